"""What goes into a task and what comes out. Neither knows of a broker."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import length_hint
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from tskstream.batches.events import Label
from tskstream.numerics.arrays import Ints
from tskstream_worker.settings.schema import Role

Item = TypeVar("Item")
RECORD_BYTES = 128  # what it takes to hold a record, beside its key and value


def pick(items: list[Item], chosen: Ints | slice) -> list[Item]:
    if isinstance(chosen, slice):
        return items[chosen]
    return list(map(items.__getitem__, chosen.tolist()))


@dataclass(slots=True)
class Records:
    """Messages of one topic, column by column. A value of None is a tombstone."""

    topic: str
    partitions: Ints
    offsets: Ints
    times: Ints
    keys: list[Any]
    values: list[Any]
    steady_times: Ints | None = None  # set by the inbox: see clock.py

    @property
    def clock(self) -> Ints:
        return self.times if self.steady_times is None else self.steady_times

    def __len__(self) -> int:
        return len(self.offsets)

    def sizes(self) -> Ints:
        """The bytes that each takes. `length_hint` is `len`, with 0 for None."""
        keys = np.fromiter(map(length_hint, self.keys), np.int64, len(self))
        values = np.fromiter(map(length_hint, self.values), np.int64, len(self))
        return keys + values + RECORD_BYTES

    def take(self, chosen: Ints | slice) -> Self:
        places = self.partitions[chosen], self.offsets[chosen], self.times[chosen]
        keys, values = pick(self.keys, chosen), pick(self.values, chosen)
        return type(self)(self.topic, *places, keys, values, self.clock[chosen])

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(
            parts[0].topic,
            np.concatenate([part.partitions for part in parts]),
            np.concatenate([part.offsets for part in parts]),
            np.concatenate([part.times for part in parts]),
            list(chain.from_iterable(part.keys for part in parts)),
            list(chain.from_iterable(part.values for part in parts)),
            np.concatenate([part.clock for part in parts]),
        )


class Output(NamedTuple):
    """Messages for one topic. A partition is taken modulo the topic's count."""

    role: Role
    partitions: Ints
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[dict[str, str]] | None = None


class Judged(NamedTuple):
    """Predictions beside their labels, as indexes into `classes`."""

    classes: tuple[Label, ...]
    predicted: Ints
    truth: Ints


@dataclass(slots=True)
class Outbox:
    """What a poll gives rise to. None of it is seen, or counted, until its transaction commits."""

    outputs: list[Output] = field(default_factory=list)
    counts: Counter[tuple[str, ...]] = field(default_factory=Counter)  # (metric, *label values)
    judged: list[Judged] = field(default_factory=list)
    warnings: dict[str, dict[str, Any]] = field(default_factory=dict)  # log lines by event

    @property
    def messages(self) -> int:
        """How many were taken in."""
        return sum(count for series, count in self.counts.items() if series[0] == "messages")

    def send(self, role: Role, key: bytes | None, value: bytes) -> None:
        self.outputs.append(Output(role, np.zeros(1, np.int64), [key], [value]))

    def values(self, role: Role) -> list[Any]:
        return [value for out in self.outputs if out.role == role for value in out.values]
