"""Kinds of value that come as text from a variable or a flag."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field

from tskstream.batches.events import Label, label_text

_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}


def milliseconds(text: str) -> int:
    """By hand: pydantic reads no `15m`, and durationpy no `15 m`, which changelogs may hold."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(ms|[smhdw])", text)
    if not match or not (length := round(float(match[1]) * _MILLISECONDS[match[2]])):
        raise ValueError("expected a duration above zero, such as 500ms, 30s, 15m, 1h or 3d")
    return length


def _duration(value: Any) -> str:
    milliseconds(str(value))
    return str(value)


def moment(value: Any) -> Literal["earliest", "latest"] | int:
    """A place in a topic. A time becomes milliseconds since 1970, and is UTC unless it says."""
    if value in ("earliest", "latest"):
        return "earliest" if value == "earliest" else "latest"
    try:
        time = datetime.fromisoformat(str(value))
    except ValueError:
        raise ValueError("expected earliest, latest or a time such as 2027-01-31T12:00Z") from None
    return round(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000)


def _moment(value: Any) -> str:
    moment(value)
    return str(value)


def _typed_label(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"0|-?[1-9]\d{0,17}", value):
        return int(value)
    return {"true": True, "false": False}.get(value, value) if isinstance(value, str) else value


Duration: TypeAlias = Annotated[str, BeforeValidator(_duration)]
Moment: TypeAlias = Annotated[str, BeforeValidator(_moment)]
TypedLabel: TypeAlias = Annotated[Label, BeforeValidator(_typed_label)]
LabelText: TypeAlias = Annotated[str, BeforeValidator(label_text)]
KafkaName: TypeAlias = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$")]
