"""What a detector reports. The worker adds where and when, to make it an alert."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Finding:
    row: int  # the row of the batch on which it was raised
    kind: Literal["performance", "data", "rule", "new_class"]
    status: Literal["firing", "resolved"]
    events_seen: int  # by this detector, that row included
    began: int  # `events_seen` when the episode fired, which ties `resolved` to `firing`
    summary: str
    features: list[dict[str, Any]] = field(default_factory=list)  # "name", "score", and more
    details: dict[str, Any] = field(default_factory=dict)
