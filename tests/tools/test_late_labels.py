"""Late labels in batches are what a plain loop gives, one event at a time."""

from collections import deque

import numpy as np
import pytest

from tests.library.untidy import assert_same_results, by_row, cuts, events_of, new, payments, untidy
from tests.worker.driver import settings_from
from tskstream.evaluation import prequential
from tskstream.models import KINDS
from tskstream_worker.codecs.records import Outbox
from tskstream_worker.tools.backtest.delay import Delay
from tskstream_worker.tools.backtest.joining import Joining
from tskstream_worker.tools.tables.page import Page


def one_at_a_time(classifier, events, clock, delay):
    results, waiting = {}, deque()
    for row, now in enumerate(clock):
        while waiting and waiting[0][0] + delay < now:
            classifier.learn(waiting.popleft()[1])
        event = events.take(slice(row, row + 1))
        outcome = classifier.score(event.rows)
        results |= by_row(outcome, row)
        event.served = outcome.runs[0].scores.astype(np.float32) if outcome.runs else None
        waiting.append((now, event))
    return results


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("delay", "is_time"), [(1, False), (37, False), (25, True)])
def test_late_labels_equal_a_plain_loop(kind, delay, is_time):
    events = events_of(*untidy(600, delay))
    steps = np.random.default_rng(0).choice([0, 0, 1, 40], 600) if is_time else np.ones(600, int)
    clock, batched, looped, results = steps.cumsum(), new(kind), new(kind), {}
    joining, rows = (
        Joining(settings_from({"model.kind": kind}), Delay(delay), "", batched.learn),
        np.arange(600),
    )
    for part in cuts(600, delay, longest=200):
        page = Page(events.take(part), rows[part], [], None, {})
        results |= by_row(joining.play(page, clock[part], clock[part], Outbox()), part.start)
    assert_same_results(results, one_at_a_time(looped, events, clock, delay), tolerance=1e-5)
    assert batched.version == looped.version > 400


@pytest.mark.parametrize("delay", [0, 5])
def test_a_row_is_predicted_with_the_rows_before_its_delay_learnt(delay):
    classifier = new("dia-tsk", initial_events=20)
    probabilities, classes = prequential(classifier, events_of(*payments(100)), delay)
    assert set(classes) == {"ok", "fraud"}
    assert np.isnan(probabilities[: 20 + delay]).all()
    np.testing.assert_allclose(probabilities[20 + delay :].sum(1), 1)
