from typing import Literal, NamedTuple


class Verdict(NamedTuple):
    """A `note` is worth knowing, and stops nothing. A `FAIL` says what to change."""

    status: Literal["ok", "note", "FAIL"]
    subject: str
    text: str
