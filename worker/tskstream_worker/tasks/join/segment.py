"""A run of served events, packed tightly and never changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tskstream.batches.events import Events
from tskstream.batches.outcome import Scored
from tskstream.batches.rows import Rows
from tskstream.numerics.arrays import Bytes, Floats32, Ints, State, padded
from tskstream.storage.migrations import stamped, upgraded
from tskstream_worker.codecs.ids import key_bytes
from tskstream_worker.codecs.records import pick
from tskstream_worker.codecs.served import ServedBy


@dataclass(slots=True)
class Strings:
    """Byte strings end to end, without the 33 bytes that Python adds to each."""

    content: Bytes
    lengths: NDArray[np.uint16]

    @classmethod
    def of(cls, strings: list[bytes]) -> Self:
        lengths = np.fromiter(map(len, strings), np.uint16, len(strings))
        return cls(np.frombuffer(b"".join(strings), np.uint8), lengths)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        content = np.concatenate([part.content for part in parts])
        return cls(content, np.concatenate([part.lengths for part in parts]))

    def take(self, chosen: Ints | slice) -> list[bytes]:
        stops = self.lengths.cumsum(dtype=np.int64)[chosen]
        spans = map(slice, (stops - self.lengths[chosen]).tolist(), stops.tolist())
        return list(map(bytes, map(self.content.data.__getitem__, spans)))


@dataclass(slots=True)
class Segment:
    rows: Rows
    times: Ints
    ids: Strings  # as JSON
    keys: Strings  # empty unless they choose the model
    scores: Floats32  # (events × views × classes) all 0 where the prediction was null
    served_by: ServedBy

    def __len__(self) -> int:
        return len(self.times)

    @staticmethod
    def extras(
        events: Events, ids: list[bytes], chosen: Ints, runs: Sequence[Scored], served_by: ServedBy
    ) -> State:
        """What a segment of the chosen events needs beyond `events`, which a change logs anyway."""
        views = runs[0].scores.shape[1] if runs else 1
        classes = max((len(run.classes) for run in runs), default=0)
        scores = np.zeros((len(events), views, classes), np.float32)
        for run in runs:
            scores[run.rows, :, : len(run.classes)] = run.scores
        strings = Strings.of(pick(ids, chosen)), Strings.of(keys_of(events, chosen) or [])
        return {"chosen": chosen, **_saved(*strings, np.nan_to_num(scores[chosen]), served_by)}

    @classmethod
    def of(cls, events: Events, extras: State) -> Self:
        served = events.take(extras["chosen"])
        assert served.times is not None
        return cls._with(served.rows.compact(), served.times, extras)

    def joined_with(self, later: Self) -> Self:
        pair = (self, later)
        views, classes = np.maximum(self.scores.shape[1:], later.scores.shape[1:])
        return type(self)(
            _slim(Rows.concatenate([part.rows for part in pair])),
            np.concatenate([part.times for part in pair]),
            Strings.concatenate([part.ids for part in pair]),
            Strings.concatenate([part.keys for part in pair]),
            np.concatenate([padded(part.scores, (len(part), views, classes)) for part in pair]),
            self.served_by,
        )

    def identities(self, chosen: Ints | slice) -> tuple[list[bytes], list[bytes] | None]:
        """The ids, and the keys if they choose the model."""
        return self.ids.take(chosen), self.keys.take(chosen) if len(self.keys.content) else None

    def state(self) -> State:
        saved = _saved(self.ids, self.keys, self.scores, self.served_by)
        return stamped("join segment", {"rows": self.rows.state(), "times": self.times, **saved})

    @classmethod
    def from_state(cls, state: State) -> Self:
        state = upgraded("join segment", state)
        return cls._with(Rows.from_state(state["rows"]), state["times"], state)

    @classmethod
    def _with(cls, rows: Rows, times: Ints, saved: State) -> Self:
        ids, keys = Strings(*saved["ids"]), Strings(*saved["keys"])
        served_by = ServedBy(saved["model_id"], saved["algorithm_version"])
        return cls(_slim(rows), times, ids, keys, saved["scores"], served_by)


def keys_of(events: Events, chosen: Ints) -> list[bytes] | None:
    if events.key is None:
        return None
    return pick(list(map(key_bytes, events.keys)), events.key[chosen].astype(np.int64))


def _saved(ids: Strings, keys: Strings, scores: Floats32, served_by: ServedBy) -> State:
    strings = {"ids": [ids.content, ids.lengths], "keys": [keys.content, keys.lengths]}
    return {**strings, "scores": scores, **served_by._asdict()}


def _slim(rows: Rows) -> Rows:
    """No kernel reads these rows, so their indexes can take the smallest type."""
    rows.name = rows.name.astype(np.min_scalar_type(len(rows.names.strings)))
    rows.text = rows.text.astype(np.min_scalar_type(-len(rows.texts.strings) - 2))
    rows.starts = rows.starts.astype(np.int32)
    return rows
