"""Scores a batch while late labels come in between its events, in as few calls as can be.

A worker scores and learns in turns, a poll at a time. A backtest must give each row exactly the
labels that are due before it, and a turn for each row would take a hundred times as long.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tskstream.batches.events import NO_LABEL, Events
from tskstream.batches.faults import Faults
from tskstream.batches.outcome import Outcome
from tskstream.numerics.arrays import Ints, padded

EARLIER = -1


class Late(NamedTuple):
    """Labelled events, in the order in which they are due."""

    events: Events  # with `served`, which is filled in here for those that the batch has to score
    before: Ints  # the row of the batch that each is learnt before
    source: Ints  # the row of the batch that each one is, or EARLIER


def interleave(
    learn: Callable[[Events], Outcome], events: Events, late: Late
) -> tuple[Outcome, Faults]:
    """What scoring `events` gave, and which of the late ones were refused."""
    assert late.events.served is not None
    count, due, views = len(events), len(late.events), late.events.served.shape[1]
    served = np.zeros((count, views, 0), np.float32)
    unlabelled = replace(
        events,
        labels=[],
        label=np.full(count, NO_LABEL, np.int32),
        weights=None if late.events.weights is None else np.ones(count),
        joined=np.zeros(count, bool),
        served=served,
    )
    order = np.argsort(np.r_[late.before, np.arange(count)], kind="stable")
    labelled = replace(late.events, joined=np.ones(due, bool))
    steps = Events.concatenate([labelled, unlabelled]).take(order)
    assert steps.served is not None and steps.joined is not None
    awaited = np.r_[late.source, np.full(count, EARLIER)][order]
    newest_awaited = np.maximum.accumulate(awaited)
    # One more row, of zeros, for EARLIER to find.
    scores = np.zeros((count + 1, *steps.served.shape[1:]), np.float32)
    outcome, refused, start, scored = Outcome(), Faults(), 0, 0
    while start < len(steps):
        # As far as possible without learning an event that this same call would score.
        stop = int(np.searchsorted(newest_awaited, scored))
        part, is_late = steps.take(slice(start, stop)), steps.joined[start:stop]
        part.served = scores[awaited[start:stop]]
        part.served[:, :, : steps.served.shape[2]] += steps.served[start:stop]
        result, rows = learn(part), order[start:stop] - due
        runs = [run.take(~is_late[run.rows]) for run in result.runs]
        result.runs = [run for run in runs if len(run.rows)]
        for run in result.runs:
            if len(run.classes) > scores.shape[2]:
                scores = padded(scores, (count + 1, views, len(run.classes)))
            scores[rows[run.rows], :, : len(run.classes)] = run.scores
        for row in [row for row in result.faults if is_late[row]]:
            refused[int(order[start + row])] = result.faults.pop(row)
        outcome.include(result, rows)
        start, scored = stop, scored + int((~is_late).sum())
    return outcome, refused
