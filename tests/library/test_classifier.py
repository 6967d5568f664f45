"""A model behind its encoder and classes."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import tskstream
from tests.library.untidy import (
    assert_same_results,
    by_row,
    cuts,
    events_of,
    new,
    payments,
    trained,
    untidy,
)
from tskstream.batches.faults import Fault
from tskstream.batches.outcome import NO_CLASS, decide
from tskstream.batches.rows import Rows
from tskstream.models import KINDS
from tskstream.storage.packing import pack

each_kind = pytest.mark.parametrize("kind", KINDS)


@each_kind
@pytest.mark.parametrize("seed", range(4))
def test_cutting_a_stream_into_batches_changes_nothing(kind, seed):
    features, labels = untidy(700, seed)
    weights = np.random.default_rng(seed).choice([0, 0.5, 1, 1, 3], len(labels))
    events = events_of(features, labels, weights=weights)
    whole, sliced, decoded = (new(kind, {"max_classes": 4}) for _ in range(3))
    expected = by_row(whole.learn(events))
    reasons = {result.reason for result in expected.values() if isinstance(result, Fault)}
    assert reasons == {"bad_feature", "no_known_feature", "over_limit"}
    assert len(expected) == len(labels) and len(whole.classes) == 4

    from_slices, from_batches = {}, {}
    for part in cuts(len(labels), seed):
        from_slices |= by_row(sliced.learn(events.take(part)), part.start)
        batch = events_of(features[part], labels[part], weights=weights[part])
        from_batches |= by_row(decoded.learn(batch), part.start)
    for classifier, results in ((sliced, from_slices), (decoded, from_batches)):
        assert_same_results(results, expected)
        assert pack(classifier.encoder.state()) == pack(whole.encoder.state())


@each_kind
def test_a_copy_made_at_any_point_resumes_exactly(kind):
    events = events_of(*untidy(500, 0))
    original, copy = new(kind), new(kind)
    for part in cuts(len(events), 1, longest=150):
        copy, batch = pickle.loads(pickle.dumps(copy)), events.take(part)
        assert_same_results(by_row(copy.learn(batch)), by_row(original.learn(batch)), tolerance=0)


@each_kind
def test_scoring_changes_nothing_and_is_what_learning_reports(kind):
    classifier, (features, labels) = trained(kind, *payments(400)), payments(20, seed=1)
    for x, label in zip(features, labels, strict=True):
        before = pack(classifier.state())
        scored = by_row(classifier.score(Rows.from_features([x])))
        assert pack(classifier.state()) == before
        assert_same_results(by_row(classifier.learn(events_of([x], [label]))), scored)


@each_kind
def test_the_shortcut_for_one_event_does_what_a_batch_of_one_does(kind):
    rng, quick, plain, taken = np.random.default_rng(0), new(kind), new(kind), 0
    for i in range(500):
        x = {name: rng.normal() for name in rng.permutation(list("abc"[: 2 + (i > 100)])).tolist()}
        x["country"] = str(rng.choice(["FR", "DE", "rare"], p=[0.6, 0.39, 0.01]))
        label = int(x["a"] > 0) + (i > 300)
        scores = quick.score_plain(x)
        (run,) = plain.learn(events_of([x], [label])).runs
        if scores is not None:
            np.testing.assert_allclose(scores, run.scores[0, 0], atol=1e-9)
        if quick.learn_plain(x, label):
            taken += 1
        else:
            quick.learn(events_of([x], [label]))
    assert taken > 400
    assert pack(quick.state()) == pack(plain.state())


def test_before_any_label_every_event_gets_a_null_prediction():
    outcome = new("dia-tsk").score(Rows.from_features([{"a": 1}, [1, 2]]))
    (run,) = outcome.runs
    assert not outcome.faults
    assert decide(run.scores[:, 0], run.classes).tolist() == [NO_CLASS] * 2


def test_a_label_and_its_text_are_one_class_of_the_first_type():
    assert trained("dia-tsk", [[1]] * 4, [1, "1", "true", True]).classes == (1, "true")


def test_a_threshold_decides_the_positive_class_either_way():
    probabilities = np.array([[0.8, 0.2], [0.4, 0.6], [np.nan, np.nan]])
    assert decide(probabilities, ("ok", "fraud"), "fraud", 0.2).tolist() == [1, 1, NO_CLASS]
    assert decide(probabilities, ("ok", "fraud"), "fraud", 0.7).tolist() == [0, 0, NO_CLASS]


def test_importing_the_package_loads_no_other_library_and_the_worker_neither_adapter():
    code = """import sys, tskstream
assert not {"numpy", "numba", "pydantic", "sklearn", "river"} & set(sys.modules)
import tskstream_worker.cli, tskstream_worker.runtime.worker
assert not {"sklearn", "river", "pandas"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_public_name_exists():
    assert [getattr(tskstream, name).__name__ for name in tskstream.__all__] == tskstream.__all__
    assert not hasattr(tskstream, "misspelt")
