"""A batch of events as arrays: what classifiers take, and what the changelog holds."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np

from tskstream.batches.rows import Rows, merge_coded
from tskstream.batches.texts import factorise
from tskstream.numerics.arrays import Bools, Floats, Floats32, Ints, Ints32, State, padded

Label: TypeAlias = str | int | bool
NO_LABEL = -1
LARGEST_WEIGHT = 1e6

_BOOLEANS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
_WHOLE = re.compile(r"(?:0|-?[1-9][0-9]*)\.0")
_PER_EVENT = ("label", "weights", "times", "key", "ids", "retract", "joined", "served")


def label_text(label: Label) -> str:
    """A class's identity, which is the same for a value and for the ways that programs print it.

    So 1, "1" and "1.0" are one class, and so are true, "true", "True" and "TRUE".
    """
    text = str(label)
    if text.endswith(".0") and _WHOLE.fullmatch(text):
        return text[:-2]
    return _BOOLEANS.get(text, text)


def label_spelling(label: Label) -> str:
    """A class as its first event spelt it, for where it must be text, as in a JSON key."""
    return str(label).lower() if type(label) is bool else str(label)


def class_places(classes: Sequence[Label]) -> dict[str, int]:
    """By `label_text`. Release 0.1 could hold a class under two spellings, and the last counts."""
    return {label_text(label): place for place, label in enumerate(classes)}


def code_labels(values: Sequence[Any]) -> tuple[list[Label], Ints32]:
    """The distinct labels, and each value's index among them: NO_LABEL if it cannot be one."""
    types = set(map(type, values))
    if types <= {str, int, float} or types <= {str, bool}:
        distinct, codes = factorise(values)
    else:
        # As dict keys, True and 1 would be one label, and lists would raise.
        pairs, codes = factorise([(type(v), _as_label(v)) for v in values])
        distinct = [label for _, label in pairs]
    labels = list(map(_as_label, distinct))
    if None in labels:
        usable = np.array([label is not None for label in labels])
        codes = np.where(usable, np.cumsum(usable) - 1, NO_LABEL).astype(np.int32)[codes]
    return [label for label in labels if label is not None], codes


def _as_label(value: Any) -> Label | None:
    if type(value) is float and value.is_integer() and abs(value) <= 2**53:
        return int(value)
    return value if type(value) in (str, int, bool) and value != "" else None


@dataclass(slots=True)
class Events:
    """Each array has one element an event, or is None where no event has that field."""

    rows: Rows
    labels: list[Label] = field(default_factory=list)
    label: Ints32 | None = None  # index into `labels`; an event with NO_LABEL is only scored
    weights: Floats | None = None
    times: Ints | None = None  # record time, in milliseconds
    keys: list[str] = field(default_factory=list)
    key: Ints32 | None = None  # index into `keys`
    ids: Ints | None = None  # hash of the id, or 0; only retraction reads it
    retract: Bools | None = None
    joined: Bools | None = None  # whether the event was served earlier, and its label came late
    served: Floats32 | None = None  # (events × views × classes) NaN where unknown

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def labelled(cls, rows: Rows, labels: Sequence[Any], **fields: Any) -> Self:
        return cls(rows, *code_labels(labels), **fields)

    def _arrays(self) -> dict[str, Any]:
        return {name: array for name in _PER_EVENT if (array := getattr(self, name)) is not None}

    def take(self, chosen: Ints | slice) -> Self:
        arrays = {name: array[chosen] for name, array in self._arrays().items()}
        return type(self)(self.rows.take(chosen), self.labels, keys=self.keys, **arrays)

    def without(self, rows: Collection[int]) -> Self:
        return self.take(np.delete(np.arange(len(self)), list(rows))) if rows else self

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join batches that have the same fields."""
        arrays = {name: [getattr(part, name) for part in parts] for name in parts[0]._arrays()}
        if "served" in arrays:
            classes = max(served.shape[2] for served in arrays["served"])
            arrays["served"] = [padded(s, (*s.shape[:2], classes)) for s in arrays["served"]]
        joined = {name: np.concatenate(each) for name, each in arrays.items()}
        events = cls(Rows.concatenate([part.rows for part in parts]), **joined)  # type: ignore[arg-type]
        if events.label is not None:
            typed = [[(type(label), label) for label in part.labels] for part in parts]
            pairs, events.label = merge_coded(list(zip(typed, arrays["label"], strict=True)))
            events.labels = [label for _, label in pairs]
        if events.key is not None:
            keys = [part.keys for part in parts]
            events.keys, events.key = merge_coded(list(zip(keys, arrays["key"], strict=True)))
        return events

    def state(self) -> State:
        lists = {"labels": self.labels, "keys": self.keys}
        return {"rows": self.rows.state(), **lists, **self._arrays()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        fields: dict[str, Any] = state | {"rows": Rows.from_state(state["rows"])}
        return cls(**fields)
