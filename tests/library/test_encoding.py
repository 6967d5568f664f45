"""The schema is found in the stream."""

import numpy as np
import pytest

from tskstream.batches.rows import Rows
from tskstream.features import Encoder, FeatureOptions
from tskstream.features.columns import LARGEST_INPUT
from tskstream.features.options import select
from tskstream.storage.packing import pack


def encode(encoder, features, learn=True):
    return list(encoder.encode(Rows.from_features(features), np.full(len(features), learn)))


def taught(features, horizon=None, **options):
    encoder = Encoder(FeatureOptions(**options), horizon)
    encode(encoder, features)
    return encoder


def names(encoder):
    return list(map(str, encoder.columns))


def row_of(encoder, features):
    (run,) = encode(encoder, [features], learn=False)
    return [None if np.isnan(value) else value for value in run.X[0]]


def test_columns_follow_the_names_and_not_the_order_of_keys():
    encoder = taught([{"x10": 1, "x2": 2, "a": 3}])
    assert names(encoder) == ["a", "x2", "x10"]
    assert row_of(encoder, {"x2": 5, "x10": None, "a": True, "unknown": 1}) == [1, 5, None]


def test_a_category_is_an_indicator_and_a_rare_one_has_none():
    encoder = taught([{"c": "FR"}, {"c": "DE"}] * 40 + [{"c": "rare"}])
    assert names(encoder) == ["c=FR", "c=DE"]
    rows = [row_of(encoder, {"c": value}) for value in ("DE", "rare", None)]
    assert rows == [[0, 1], [0, 0], [None, None]]


def test_a_value_is_stored_only_once_it_is_frequent():
    encoder = taught([{"card": "4111-1111"}] * 10 + [{"card": f"5500-{i}"} for i in range(3000)])
    assert names(encoder) == ["card=(unnamed)"]
    assert b"4111-" not in pack(encoder.state()) and b"5500-" not in pack(encoder.state())


def test_a_late_feature_gets_a_column_once_it_is_frequent_and_before_the_horizon():
    stream = [{"a": 1}] * 50 + [{"a": 1, "once": 1}] + [{"a": 1, "late": 2}] * 10
    assert names(taught(stream)) == ["a", "late"]
    assert names(taught(stream, horizon=50)) == ["a"]


def test_rows_that_are_only_scored_change_nothing():
    encoder = taught([{"a": 1, "c": "FR"}])
    before = pack(encoder.state())
    encode(encoder, [{"a": 1, "b": 2, "c": "DE"}] * 50, learn=False)
    assert pack(encoder.state()) == before


def test_declared_types_override_what_the_values_look_like():
    encoder = taught([{"zip": 75, "n": "1.5"}] * 40, categorical="zip", numeric="n")
    assert names(encoder) == ["n", "zip=75"]
    assert row_of(encoder, {"zip": "75", "n": " 2e3 "}) == [2000, 1]


def test_limits_bound_the_columns():
    assert len(taught([{"c": f"v{i % 9}"} for i in range(500)], max_categories=3).columns) == 3
    stream = [{"a": 1, f"f{i % 9}": 1} for i in range(500)]
    assert len(taught(stream, max_features=4).columns) == 4


def test_huge_numbers_are_clamped():
    row = row_of(taught([{"a": 1, "b": 1}]), {"a": 1e300, "b": -np.inf})
    assert row == [LARGEST_INPUT, -LARGEST_INPUT]


@pytest.mark.parametrize(
    ("bad", "reason", "detail"),
    [
        ({"x0": "secret"}, "bad_feature", "'x0' is numeric"),
        ({"x0": 1, "x1": {"secret": 1}}, "bad_feature", "'x1' is not a number, string"),
        ({"other": 1}, "no_known_feature", "no feature"),
        ([1, 2, 3], "bad_feature", "3 elements, not 2"),
        ([1] * 5, "over_limit", "max_features=4"),
    ],
)
def test_a_bad_row_is_refused_alone_and_without_its_values(bad, reason, detail):
    (run,) = encode(taught([[1, 2]] * 30, max_features=4), [[1, 2], bad, [3, 4]])
    assert run.X.tolist() == [[1, 2], [3, 4]] and run.rows.tolist() == [0, 2]
    assert run.faults[1].reason == reason
    assert detail in run.faults[1].detail and "secret" not in run.faults[1].detail


def test_missing_and_unknown_values_are_counted():
    (run,) = encode(taught([{"a": 1, "b": 1}]), [{"a": 1, "z": 1}, {"a": None}], learn=False)
    assert (run.missing, run.unknown) == (3, 1)


def test_selecting_drops_features_and_finds_rows_without_a_required_one():
    rows = Rows.from_features([{"a": 1, "b": "x", "c": 2}, {"a": 1, "b": None}])
    kept, faults = select(rows, FeatureOptions(listed="a", required="b"))
    assert kept.to_features() == [{"a": 1, "b": "x"}, {"a": 1, "b": None}]
    assert list(faults) == [1]
    assert select(rows, FeatureOptions(ignored="a,b"))[0].to_features() == [{"c": 2}, {}]


@pytest.mark.parametrize("value", [None, np.nan, np.inf, 1e101, 10**400, "3", [1]])
def test_the_shortcut_declines_what_needs_encoding(value):
    encoder = taught([{"a": 1, "b": 2}])
    assert encoder.encode_plain({"b": 4, "a": True}, learn=False).tolist() == [[1, 4]]
    before = pack(encoder.state())
    for features in ({"a": 1, "b": value}, {"a": 1}, {"a": 1, "c": 2}, {"a": 1, "b": 2, "c": 3}):
        assert encoder.encode_plain(features, learn=True) is None
    assert pack(encoder.state()) == before


@pytest.mark.parametrize("values", [["FR", "DE"], [75, "75", 1.5, "1.5"], ["x" * 256, "x" * 300]])
def test_the_shortcut_reads_a_category_as_the_encoder_does_or_declines(values):
    encoder = taught([{"a": 1, "c": value} for value in values] * 50, categorical="c")
    rows = [{"a": 2, "c": value} for value in (*values, "rare", "", None, [1])]
    read = [(row, X) for row in rows if (X := encoder.encode_plain(row, False)) is not None]
    assert read and all(X.tolist() == [row_of(encoder, row)] for row, X in read)
