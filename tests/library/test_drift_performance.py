import json
from dataclasses import asdict, replace
from itertools import pairwise

import numpy as np
import pytest

from tskstream.drift.options import DriftOptions
from tskstream.drift.performance.detector import PerformanceDetector
from tskstream.models import new_model
from tskstream.storage.packing import pack, unpack

OPTIONS = DriftOptions()


def steps(*parts):
    """An error rate for each event, from (rate, events) pairs."""
    return np.concatenate([np.full(events, float(rate)) for rate, events in parts])


def stream(rates, classes=2, seed=0):
    random = np.random.default_rng(seed)
    truth = random.integers(classes, size=len(rates))
    predicted = (truth + (random.random(len(rates)) < rates)) % classes
    return random.random((len(rates), 1)).repeat(classes, axis=1), predicted, truth


def watch(probabilities, predicted, truth, times=None, options=OPTIONS, detector=None, slow=None):
    names = [f"c{index}" for index in range(probabilities.shape[1])]
    detector = detector or PerformanceDetector()
    findings = detector.update(probabilities, predicted, truth, names, times, options, slow)
    json.dumps([asdict(finding) for finding in findings], allow_nan=False)
    return findings


def slow_scores(rates):
    """Of two classes. With the seed of `stream`, they are wrong wherever it is, rates allowing."""
    return np.eye(2)[stream(rates)[1] % 2]


def firings(findings):
    return [finding for finding in findings if finding.status == "firing"]


@pytest.mark.parametrize(
    "rates",
    [
        steps((0, 50_000)),
        steps((1, 1_000_000)),
        steps((0.15, 2_000_000)),
        np.linspace(0.5, 0.05, 50_000),
        steps((0.4, 10_000), (0.1, 10_000)),
    ],
    ids=["always right", "always wrong", "steady", "improving", "suddenly better"],
)
def test_no_alert_unless_the_error_rises(rates):
    assert watch(*stream(rates)) == []


def test_mistakes_that_always_come_in_runs_are_no_drift():
    random = np.random.default_rng(1)
    wrong = (random.random(500_000) < 0.15)[np.cumsum(random.random(500_000) < 0.2)]
    assert watch(*stream(wrong)) == []


def test_an_error_that_always_wanders_a_little_is_no_drift_but_a_jump_is():
    wandering = np.random.default_rng(1).normal(0.3, 0.015, 8000).repeat(500)
    [fired] = firings(watch(*stream(np.r_[wandering, steps((0.6, 200))])))
    assert fired.row > len(wandering)


@pytest.mark.parametrize("classes", [2, 128])
def test_a_brief_rise_fires_once_and_recovers(classes):
    detector = PerformanceDetector()
    rates = steps((0.15, 5000), (0.5, 300), (0.15, 30_000))
    fired, resolved = watch(*stream(rates, classes), detector=detector)
    assert (fired.kind, fired.status, resolved.status) == ("performance", "firing", "resolved")
    assert 5000 < fired.events_seen == fired.row + 1 == resolved.began < 5100
    assert fired.details["error"]["before"] == pytest.approx(0.15, abs=0.02)
    assert fired.details["error"]["after"] == pytest.approx(0.5, abs=0.2)
    assert resolved.details["outcome"] == "recovered"
    assert not detector.firing


@pytest.mark.parametrize("classes", [2, 10])
def test_a_lasting_rise_fires_once_and_becomes_the_new_normal(classes):
    _, resolved = watch(*stream(steps((0.1, 5000), (0.3, 200_000)), classes))
    assert resolved.details["error"]["after"] == pytest.approx(0.3, abs=0.04)
    assert "new normal" in resolved.summary


def test_a_very_slow_rise_is_found():
    assert firings(watch(*stream(np.r_[steps((0.1, 10_000)), np.linspace(0.1, 0.2, 500_000)])))


def test_a_relapse_to_below_the_old_error_is_found():
    fired, _ = watch(*stream(steps((0.3, 50_000), (0.1, 3000), (0.25, 5000))))
    assert fired.row > 53_000


def test_a_rise_below_the_least_effect_is_ignored():
    events = stream(steps((0.1, 20_000), (0.16, 50_000)))
    assert firings(watch(*events))
    assert watch(*events, options=DriftOptions(min_error_rise=0.15, min_recall_drop=0.2)) == []


def test_a_rare_class_that_stops_being_caught_is_named():
    random = np.random.default_rng(0)
    truth = (random.random(60_000) < 0.005).astype(np.int64)
    caught = (random.random(60_000) < 0.8) & (np.arange(60_000) < 30_000)
    predicted = np.where(truth, caught, random.random(60_000) < 0.05).astype(np.int64)
    fired, resolved = watch(np.eye(2)[predicted], predicted, truth)
    assert 30_000 < fired.row < 34_000
    assert "error" not in fired.details
    assert fired.details["classes"][0]["before"] == pytest.approx(0.8, abs=0.1)
    assert "the recall of c1 went from" in fired.summary
    assert resolved.details["classes"][0]["after"] == 0


def test_recalls_that_waver_against_each_other_are_no_drift_but_a_lasting_trade_is():
    random = np.random.default_rng(0)
    truth = random.integers(2, size=203_000)
    favour = np.r_[random.normal(0, 0.08, 2000).repeat(100), np.full(3000, 0.3)]
    predicted = truth ^ (random.random(len(truth)) < 0.35 + np.where(truth, favour, -favour))
    [fired] = firings(watch(np.eye(2)[predicted], predicted, truth))
    assert fired.row > 200_000
    assert [each["name"] for each in fired.details["classes"]] == ["c1"]


def test_the_classes_that_the_mistakes_fall_on_come_first():
    probabilities, predicted, truth = stream(steps((0.1, 6000)), classes=10)
    predicted[5000:][truth[5000:] == 7] = 0
    assert watch(probabilities, predicted, truth)[0].details["classes"][0]["name"] == "c7"


def test_confident_mistakes_are_found_sooner():
    random = np.random.default_rng(0)
    confidence = random.random(9000)
    wrong = (confidence < 0.15) | ((random.random(9000) < 0.08) & (np.arange(9000) >= 5000))
    _, predicted, truth = stream(wrong)
    informed = watch(confidence[:, None].repeat(2, axis=1), predicted, truth)[0].row
    uninformed = watch(np.ones((9000, 2)), predicted, truth)[0].row
    assert 0 < informed - 5000 < (uninformed - 5000) / 2


@pytest.mark.parametrize("seed", range(5))
def test_a_turn_that_the_default_model_soon_relearns_fires_once_and_recovers(seed):
    random, model = np.random.default_rng(seed), new_model()
    X = random.normal(size=(12_000, 4))
    side = np.where(np.arange(len(X)) < 5000, X[:, 0], X[:, 1]) > 0
    truth = (side ^ (random.random(len(X)) < 0.1)).astype(np.int64)
    model.grow(np.zeros(4, bool), 2)
    scores = model.learn(X, truth, np.ones(len(X))).scores[1:]
    probabilities, slow = scores[:, 0].copy(), scores[:, model.slow_view].copy()
    fired, resolved = watch(probabilities, probabilities.argmax(1), truth[1:], slow=slow)
    assert 5000 < fired.row < 5150
    assert resolved.details["outcome"] == "recovered"


def test_the_slow_view_proves_a_short_rise_but_the_figures_are_the_served_ones():
    _, predicted, truth = events = stream(steps((0.1, 5000), (0.5, 30), (0.1, 4970)))
    assert watch(*events) == []
    fired, _ = watch(*events, slow=slow_scores(steps((0.1, 5000), (0.9, 300), (0.1, 4700))))
    error = fired.details["error"]
    mistakes = (predicted != truth)[: fired.row + 1][-error["events"] :]
    assert error["after"] == pytest.approx(mistakes.mean(), abs=0.1)


def test_a_slow_view_that_fails_alone_raises_nothing():
    slow = slow_scores(steps((0.1, 5000), (0.5, 500), (0.1, 50_000)))
    assert watch(*stream(steps((0.1, 55_500))), slow=slow) == []


@pytest.mark.parametrize("has_slow_view", [False, True])
def test_a_daily_cycle_stops_firing_but_a_worse_day_fires(has_slow_view):
    rates = np.r_[np.tile(steps((0.1, 7000), (0.3, 3000)), 100), steps((0.7, 500))]
    fired = firings(watch(*stream(rates), slow=slow_scores(1.3 * rates) if has_slow_view else None))
    assert len(fired) <= 7
    assert fired[-1].row > 1_000_000


@pytest.mark.parametrize("rise", [(0.9, 40), (0.45, 150), (0.5, 5000)])
def test_a_sharp_or_large_rise_fires_however_often_it_comes(rise):
    cycle = steps((0.05, 8000), rise)
    fired = firings(watch(*stream(np.tile(cycle, 12))))
    assert [finding.row // len(cycle) for finding in fired] == list(range(12))


def test_the_cool_down_drops_a_burst_and_delays_a_lasting_rise():
    rates = steps((0.1, 5000), (0.6, 100), (0.1, 4900), (0.6, 100), (0.1, 4900), (0.4, 35_000))
    times = 10 * np.arange(len(rates))
    _, resolved, held, _ = watch(*stream(rates), times)
    assert times[held.row] - times[resolved.row] == 300_000
    assert held.details["error"]["after"] == pytest.approx(0.4, abs=0.05)
    assert len(firings(watch(*stream(rates), times, DriftOptions(cool_down_seconds=0)))) == 3


def test_a_time_from_the_far_future_does_not_silence_later_alerts():
    rates = np.tile(steps((0.1, 5000), (0.6, 100)), 2)
    times = np.where(np.arange(len(rates)) < 9000, 2**62, 0)
    assert len(firings(watch(*stream(rates), times))) == 2


def test_rows_without_a_model_count_for_nothing():
    probabilities, predicted, truth = stream(steps((0.1, 5000), (0.6, 100)))
    expected = watch(probabilities[500:], predicted[500:], truth[500:])
    probabilities[:500], predicted[:500] = np.nan, -1
    assert watch(probabilities, predicted, truth) == [
        replace(expected[0], row=expected[0].row + 500)
    ]


def test_batching_new_classes_and_restarts_change_nothing():
    rates = np.tile(steps((0.1, 3000), (0.5, 1500)), 5)
    probabilities, predicted, truth = stream(rates, classes=4)
    predicted[:1000] %= 2
    truth[:1000] %= 2
    times = 100 * np.arange(len(rates))
    whole, detector, found = PerformanceDetector(), PerformanceDetector(), []
    slow = np.eye(4)[predicted] + probabilities
    expected = watch(probabilities, predicted, truth, times, detector=whole, slow=slow)
    cuts = np.sort(np.random.default_rng(0).integers(len(rates), size=300)).tolist()
    for start, stop in pairwise([0, *cuts, len(rates)]):
        rows, known = slice(start, stop), 2 if stop <= 1000 else 4
        part = probabilities[rows, :known].copy(), predicted[rows], truth[rows], times[rows]
        findings = watch(*part, detector=detector, slow=slow[rows, :known].copy())
        found += [replace(finding, row=finding.row + start) for finding in findings]
        saved, firing, detector = pack(detector.state()), detector.firing, PerformanceDetector()
        detector.load(unpack(saved))
        assert detector.firing == firing
    assert len(expected) >= 4
    assert found == expected
    np.testing.assert_equal(detector.state(), whole.state())
    assert len(saved) < 15_000


def test_an_unknown_class_or_too_few_times_are_refused():
    probabilities, predicted, truth = stream(steps((0.1, 10)))
    with pytest.raises(ValueError, match="known classes"):
        watch(probabilities, predicted, truth + 1)
    with pytest.raises(ValueError, match="3 times for 10 rows"):
        watch(probabilities, predicted, truth, np.arange(3))


def test_slow_scores_of_another_shape_are_refused():
    with pytest.raises(ValueError, match="slow scores"):
        watch(*stream(steps((0.1, 10))), slow=np.zeros((9, 2)))
