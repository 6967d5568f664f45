"""Why one event is refused."""

from typing import Literal, NamedTuple, TypeAlias

Reason: TypeAlias = Literal[
    "bad_json", "bad_message", "bad_feature", "no_known_feature", "bad_label", "bad_weight",
    "bad_id", "bad_retraction", "over_limit",
]  # fmt: skip


class Fault(NamedTuple):
    reason: Reason
    detail: str  # names fields and features, never their values: it is logged


Faults: TypeAlias = dict[int, Fault]  # by row


class RefusedRows(ValueError):
    """What the estimators raise where the worker would send dead letters."""

    def __init__(self, message: str, faults: Faults | None = None) -> None:
        super().__init__(message)
        self.faults = faults or {}


def quoted(name: str) -> str:
    """A user's name for something, short and escaped enough for a header or a log line."""
    return repr(name if len(name) <= 80 else name[:79] + "…")
