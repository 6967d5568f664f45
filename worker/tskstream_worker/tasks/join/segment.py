"""A run of served events, packed tightly and never changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tskstream.batches.events import Events, Label
from tskstream.batches.outcome import Scored
from tskstream.batches.rows import Rows
from tskstream.numerics.arrays import Bytes, Floats32, Ints, State, padded
from tskstream_worker.codecs.decode import hash_ids
from tskstream_worker.codecs.parsed import Parsed
from tskstream_worker.codecs.records import Outbox, pick
from tskstream_worker.codecs.served import encode_joined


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

    def take(self, chosen: Ints) -> list[bytes]:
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
    model_id: str

    def __len__(self) -> int:
        return len(self.times)

    @staticmethod
    def extras(
        runs: Sequence[Scored], parsed: Parsed, model_id: str, by_key: bool, out: Outbox
    ) -> State:
        """What a segment needs beyond the events: which were served and have an id, and how."""
        views = runs[0].scores.shape[1] if runs else 1
        classes = max((len(run.classes) for run in runs), default=0)
        scores = np.zeros((len(parsed), views, classes), np.float32)
        served = np.zeros(len(parsed), bool)
        for run in runs:
            scores[run.rows, :, : len(run.classes)], served[run.rows] = run.scores, True
        has_id = hash_ids(parsed.ids) != 0
        out.counts["joins", "no_id"] += int((served & ~has_id).sum())
        chosen = np.flatnonzero(served & has_id)
        ids = Strings.of(pick(parsed.ids, chosen))
        keys = Strings.of(pick(parsed.records.keys, chosen) if by_key else [b""] * len(chosen))
        return {"chosen": chosen, **_saved(ids, keys, np.nan_to_num(scores[chosen]), model_id)}

    @classmethod
    def of(cls, events: Events, extras: State) -> Self:
        served = events.take(extras["chosen"])
        return cls.from_state(
            {"rows": served.rows.compact().state(), "times": served.times} | extras
        )

    def joined_with(self, later: Self) -> Self:
        pair = (self, later)
        views, classes = np.maximum(self.scores.shape[1:], later.scores.shape[1:])
        return type(self)(
            _slim(Rows.concatenate([part.rows for part in pair])),
            np.concatenate([part.times for part in pair]),
            Strings.concatenate([part.ids for part in pair]),
            Strings.concatenate([part.keys for part in pair]),
            np.concatenate([padded(part.scores, (len(part), views, classes)) for part in pair]),
            self.model_id,
        )

    def id_hashes(self, by_key: bool) -> Ints:
        every = np.arange(len(self))
        return hash_ids(self.ids.take(every), self.keys.take(every) if by_key else None)

    def labelled(self, chosen: Ints, labels: Sequence[Label]) -> tuple[list[bytes], list[bytes]]:
        """The keys and values of the chosen events' messages for `labelled`."""
        ids, rows, scores = self.ids.take(chosen), self.rows.take(chosen), self.scores[chosen]
        pairs = zip(self.keys.take(chosen), ids, strict=True)
        keys = [key or event_id.strip(b'"') for key, event_id in pairs]
        return keys, encode_joined(ids, rows, labels, self.model_id, scores)

    def state(self) -> State:
        saved = _saved(self.ids, self.keys, self.scores, self.model_id)
        return {"rows": self.rows.state(), "times": self.times, **saved}

    @classmethod
    def from_state(cls, state: State) -> Self:
        rows = _slim(Rows.from_state(state["rows"]))
        ids, keys = Strings(*state["ids"]), Strings(*state["keys"])
        return cls(rows, state["times"], ids, keys, state["scores"], state["model_id"])


def _saved(ids: Strings, keys: Strings, scores: Floats32, model_id: str) -> State:
    strings = {"ids": [ids.content, ids.lengths], "keys": [keys.content, keys.lengths]}
    return {**strings, "scores": scores, "model_id": model_id}


def _slim(rows: Rows) -> Rows:
    """No kernel reads these rows, so their indexes can take the smallest type."""
    rows.name = rows.name.astype(np.min_scalar_type(len(rows.names.strings)))
    rows.text = rows.text.astype(np.min_scalar_type(-len(rows.texts.strings) - 2))
    rows.starts = rows.starts.astype(np.int32)
    return rows
