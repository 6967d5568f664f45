"""The data detector with a schema of its own, since inputs may come with no labels at all."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np

from tskstream.batches.events import Events
from tskstream.drift.data.detector import DataDetector
from tskstream.drift.finding import Finding
from tskstream.features import Encoded, Encoder, FeatureOptions
from tskstream.numerics.arrays import State
from tskstream_worker.settings import Policy

# When this many more served events have missed its schema than have fitted it, the schema is wrong.
MOST_MISFITS = 200


class InputWatch:
    def __init__(self, generation: int = 0) -> None:
        self.generation = generation
        self.blind_from: int | None = None  # the row of the last batch at which it gave up
        self._encoder, self._detector = Encoder(FeatureOptions()), DataDetector()
        self._misfits = 0

    @property
    def firing(self) -> bool:
        return self._detector.firing

    def see(self, events: Events, policy: Policy) -> Iterator[Finding]:
        self._encoder.configure(policy.features)
        for run in self._encoder.encode(events.rows, np.ones(len(events), bool)):
            rows = run.rows[: self._count_misfits(run)]
            if len(rows):
                times = None if events.times is None else events.times[rows]
                for found in self._detector.update(
                    run.X[: len(rows)], run.columns, times, policy.drift
                ):
                    yield replace(found, row=int(rows[found.row]))
            if self.blind_from is not None:
                return

    def _count_misfits(self, run: Encoded) -> int:
        """How many of the run's rows come before it gives up."""
        counted = 0
        for row in run.faults:
            fitted = int(np.searchsorted(run.rows, row))
            self._misfits, counted = max(0, self._misfits - (fitted - counted)) + 1, fitted
            if self._misfits == MOST_MISFITS:
                self.blind_from = row
                return fitted
        self._misfits = max(0, self._misfits - (len(run.rows) - counted))
        return len(run.rows)

    def state(self) -> State:
        parts = {"encoder": self._encoder.state(), "monitor": self._detector.state()}
        return {"generation": self.generation, "misfits": self._misfits, **parts}

    @classmethod
    def from_state(cls, state: State) -> Self:
        watch = cls(state["generation"])
        watch._misfits = state["misfits"]
        watch._encoder.load(state["encoder"])
        watch._detector.load(state["monitor"])
        return watch
