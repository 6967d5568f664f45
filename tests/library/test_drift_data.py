import json
from dataclasses import asdict, replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.signal import lfilter

from tskstream.batches.rows import Rows
from tskstream.drift.data.detector import DataDetector
from tskstream.drift.options import DriftOptions
from tskstream.features import Encoder, FeatureOptions
from tskstream.features.columns import Column
from tskstream.storage.packing import pack, unpack

OPTIONS = DriftOptions()


@pytest.fixture
def random():
    return np.random.default_rng(0)


def watch(X, times=None, options=OPTIONS, detector=None, columns=None):
    X = np.ascontiguousarray(X[:, None] if X.ndim == 1 else X, float)
    columns = columns or [Column(f"x{index}") for index in range(X.shape[1])]
    findings = (detector or DataDetector()).update(X, columns, times, options)
    json.dumps([asdict(finding) for finding in findings], allow_nan=False)
    return findings


def watch_table(**table):
    """As the worker does, through an encoder that finds the columns."""
    rows, detector = Rows.from_columns(table), DataDetector()
    runs = Encoder(FeatureOptions()).encode(rows, np.ones(len(rows), bool))
    return [found for run in runs for found in watch(run.X, detector=detector, columns=run.columns)]


def firings(findings):
    return [finding for finding in findings if finding.status == "firing"]


def categories(random, *parts):
    """From (shares by name, events) pairs."""
    drawn = [
        random.choice(list(shares), events, p=list(shares.values())) for shares, events in parts
    ]
    return np.concatenate(drawn).astype(object)


@pytest.mark.parametrize("width", [20, 2000])
def test_a_shift_is_reported_soon_with_its_feature_first(random, width):
    X = random.normal(10, 2, (6000, width))
    X[3000:, 7] += 2
    fired, resolved = watch(X)
    assert (fired.kind, fired.status, resolved.status) == ("data", "firing", "resolved")
    assert 3000 < fired.events_seen == fired.row + 1 == resolved.began < 3500
    [feature] = fired.features
    assert (feature["name"], feature["measure"]) == ("x7", "mean")
    assert (feature["before"], feature["after"]) == pytest.approx((10, 12), abs=0.5)
    assert "the mean of x7 went from" in fired.summary
    assert "new normal" in resolved.summary


def test_features_are_ranked_by_how_far_they_moved(random):
    X = random.normal(size=(4000, 6)) * [1, 1000, 1, 1, 1, 1]
    X[3000:] += [3, 2000, -9, 1.5, 5, 0]
    [fired] = watch(X)
    assert [feature["name"] for feature in fired.features] == ["x2", "x4", "x0", "x1", "x3"]
    assert fired.summary.endswith("(and 2 more features).")


def test_steady_inputs_of_any_shape_raise_nothing(random):
    n = 300_000
    count = np.arange(n)
    columns = [
        random.normal(size=n),
        random.lognormal(0, 2, n),
        random.standard_t(2, n),
        (random.random(n) < 0.001) * random.lognormal(size=n),
        np.where(random.random(n) < 0.7, np.nan, random.random(n)),
        lfilter([1], [1, -0.95], random.normal(size=n)),
        1.7e12 + random.normal(size=n),
        np.full(n, 0.1),
        np.full(n, np.nan),
        count,
        -count,
        1.7e12 + 10 * count + random.normal(0, 3000, n),
        count % 48,
        count // 48 % 7,
    ]
    assert watch(np.column_stack(columns)) == []


@pytest.mark.parametrize("row", [0, 300, 2976, 2990])
def test_one_wild_value_is_no_drift_and_blinds_nothing(random, row):
    x = random.normal(size=4000) + (np.arange(4000) >= 3000)
    x[row] = 1e100
    [fired] = watch(x)
    assert 3000 < fired.row < 3500
    assert fired.features[0]["after"] == pytest.approx(1, abs=0.3)


def test_a_run_of_wild_values_fires_once_and_blinds_nothing(random):
    x = random.normal(size=30_000) + (np.arange(30_000) >= 25_000)
    x[5000:8000] = random.choice([-1e100, 1e100], 3000)
    first, second = firings(watch(x))
    assert 5000 < first.row < 5500
    assert 25_000 < second.row < 25_500


@pytest.mark.parametrize(("level", "noise"), [(1.7e12, 1), (5, 0)])
def test_a_huge_or_constant_column_shows_its_change(random, level, noise):
    [fired] = watch(level + noise * random.normal(size=3500) + (np.arange(3500) >= 3000))
    before, after = fired.summary.removesuffix(".").split(" from ")[1].split(" to ")
    assert float(after) - float(before) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("factor", [0, 3])
def test_a_stuck_or_noisier_sensor_is_a_change_of_spread(random, factor):
    fired, _ = watch(random.normal(size=10_000) * np.where(np.arange(10_000) < 3000, 1, factor))
    assert fired.features[0]["measure"] == "spread"


def test_a_shift_below_the_least_effect_is_ignored(random):
    x = random.normal(size=100_000) + 0.7 * (np.arange(100_000) >= 5000)
    assert firings(watch(x))
    assert watch(x, options=DriftOptions(min_shift=1)) == []


def test_a_missing_rate_is_reported(random):
    x = random.normal(size=4000)
    x[3000:][random.random(1000) < 0.3] = np.nan
    [feature] = watch(x)[0].features
    assert (feature["measure"], feature["before"]) == ("missing", 0)
    assert feature["after"] == pytest.approx(0.3, abs=0.1)


@pytest.mark.parametrize("is_category", [False, True])
def test_a_renamed_feature_is_named_by_both_names(random, is_category):
    values, absent = random.integers(25, size=20_000), np.nan
    if is_category:
        values, absent = np.char.add("v", values.astype(str)).astype(object), None
    early = np.arange(20_000) < 5000
    old, new = np.where(early, values, absent), np.where(early, absent, values)
    fired, _ = watch_table(other=random.random(20_000), amount=old, amt=new)
    changes = {f["name"]: (f["measure"], round(f["after"])) for f in fired.features}
    assert changes == {"amount": ("missing", 1), "amt": ("missing", 0)}
    assert "amount" in fired.summary
    assert "amt" in fired.summary


def test_a_new_category_is_reported_once_under_its_feature(random):
    before, after = {"FR": 0.5, "DE": 0.5}, {"FR": 0.3, "DE": 0.3, "BR": 0.4}
    fired, _ = watch_table(country=categories(random, (before, 5000), (after, 20_000)))
    [feature] = fired.features
    assert (feature["name"], feature["category"], feature["before"]) == ("country", "BR", 0)
    assert "the share of country=BR went from 0%" in fired.summary


def test_values_that_get_no_column_are_reported_without_being_named(random):
    shares = {f"shop{index}": 1 / 30 for index in range(30)}
    shops = np.r_[categories(random, (shares, 5000)), [f"secret{index}" for index in range(999)]]
    [fired] = watch_table(shop=shops)
    assert fired.features[0]["measure"] == "other_share"
    assert "secret" not in repr(fired)


def test_a_category_without_a_name_keeps_none(random):
    first = random.random(4000) < np.where(np.arange(4000) < 3000, 0.2, 0.7)
    [fired] = watch(np.c_[first, ~first], columns=[Column("card", True), Column("card", True)])
    assert fired.features[0]["category"] is None
    assert "card=(unnamed)" in fired.summary


def test_finding_the_categories_of_a_steady_stream_raises_nothing(random):
    zipf = np.char.add("v", random.zipf(1.3, 50_000).astype(str)).astype(object)
    flat = np.char.add("v", random.integers(150, size=50_000).astype(str)).astype(object)
    assert watch_table(zipf=zipf, flat=flat, x=random.random(50_000)) == []


@pytest.mark.parametrize(("length", "outcome"), [(500, "recovered"), (20_000, "new_normal")])
def test_an_incident_fires_once_and_its_end_does_not(random, length, outcome):
    x = random.normal(size=50_000)
    x[5000 : 5000 + length] += 2
    _, resolved = watch(x)
    assert resolved.details["outcome"] == outcome


@pytest.mark.parametrize("length", [2000, 20_000, 200_000])
def test_a_gradual_shift_fires_once(random, length):
    ramp = 2 * np.clip((np.arange(400_000) - 10_000) / length, 0, 1)
    assert len(watch(random.normal(size=400_000) + ramp)) == 2


@pytest.mark.parametrize("day", [1440, 20_000])
@pytest.mark.parametrize(
    "wave", [np.sin, lambda phase: np.sin(phase) > 0.5], ids=["sine", "square"]
)
def test_a_daily_cycle_stops_firing_but_a_new_level_fires(random, day, wave):
    x = random.normal(size=50 * day) + 2 * wave(2 * np.pi * np.arange(50 * day) / day)
    fired = firings(watch(np.r_[x, random.normal(10, 1, 1000)]))
    assert len(fired) <= 5
    assert fired[-1].row > len(x)


def test_a_habit_is_forgotten_after_quiet_weeks(random):
    x = random.normal(size=200_000)
    for start in (30_000, 40_000, 50_000, 60_000, 190_000):
        x[start : start + 1000] = np.nan
    fired = firings(watch(x, times=60_000 * np.arange(len(x))))
    assert [finding.row // 10_000 for finding in fired] == [3, 4, 5, 19]


def test_the_cool_down_drops_a_blip_and_delays_a_lasting_shift(random):
    X = random.normal(size=(50_000, 3))
    X[5000:5500, 0] += 2
    X[10_000:10_500, 1] += 2
    X[15_000:, 2] += 2
    times = 10 * np.arange(len(X))
    _, resolved, held, _ = watch(X, times)
    assert 300_000 <= times[held.row] - times[resolved.row] < 301_000
    assert [feature["name"] for feature in held.features] == ["x2"]
    assert len(firings(watch(X, times, DriftOptions(cool_down_seconds=0)))) == 3


def test_batching_early_columns_and_restarts_change_nothing(random):
    n = 20_000
    kind = random.integers(np.where(np.arange(n) < 9000, 2, 3))
    X = np.c_[random.normal(size=(n, 6)), kind == 0, kind == 1, kind == 2, random.random(n)]
    X[random.random(n) < 0.4, 1] = X[:15_000, 9] = np.nan
    X[3000:, 1] += 2
    columns = [Column(f"x{index}") for index in range(10)]
    columns[6:9] = [Column("kind", True, name) for name in "abc"]
    times = 100 * np.arange(n)
    whole, detector, found = DataDetector(), DataDetector(), []
    expected = watch(X, times, detector=whole, columns=columns)
    for start, stop in pairwise([0, *np.sort(random.integers(n, size=500)).tolist(), n]):
        known = 8 + (stop > 9000) + (stop > 15_000)
        part = watch(X[start:stop, :known], times[start:stop], OPTIONS, detector, columns[:known])
        found += [replace(finding, row=finding.row + start) for finding in part]
        saved, firing, detector = pack(detector.state()), detector.firing, DataDetector()
        detector.load(unpack(saved))
        assert detector.firing == firing
    assert len(expected) == 6
    assert found == expected
    np.testing.assert_equal(detector.state()["signals"], whole.state()["signals"])
    assert len(saved) < 15_000


def test_rows_of_the_wrong_width_are_refused():
    detector = DataDetector()
    watch(np.zeros((5, 3)), detector=detector)
    with pytest.raises(ValueError, match="2 columns, but 3"):
        watch(np.zeros((5, 2)), detector=detector)
