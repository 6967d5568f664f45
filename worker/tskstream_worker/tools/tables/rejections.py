"""The rows that were left out, counted by reason."""

from collections.abc import Iterator, Mapping
from typing import Any

_MOST_REASONS, _MOST_ROWS = 20, 5


class Rejections:
    def __init__(self) -> None:
        self.count = 0
        self._reasons: dict[str, dict[str, Any]] = {}

    def add(self, reasons: Mapping[int, str]) -> None:
        self.count += len(reasons)
        for row, reason in sorted(reasons.items()):
            if reason not in self._reasons and len(self._reasons) >= _MOST_REASONS:
                reason = "other reasons"
            entry = self._reasons.setdefault(reason, {"reason": reason, "count": 0, "rows": []})
            entry["count"] += 1
            if len(entry["rows"]) < _MOST_ROWS:
                entry["rows"].append(row)

    def as_json(self) -> list[dict[str, Any]]:
        return list(self._reasons.values())

    def sentences(self) -> Iterator[str]:
        for entry in self._reasons.values():
            rows, more = entry["rows"], entry["count"] - len(entry["rows"])
            which = ", ".join(map(str, rows)) + f" and {more:,} more" * (more > 0)
            yield f"Rejected row{'s' * (len(rows) > 1)} {which}: {entry['reason']}."
