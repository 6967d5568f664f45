"""NaN, infinities and numbers beyond 64 bits, as Python's `json.dumps` writes them."""

import json
from math import inf, nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.streams import stream
from tests.worker.driver import Driver, probabilities
from tskstream.storage.packing import pack
from tskstream_worker.codecs.formats import plain_json

GOOD = stream(400)
FRAME = b"\0\0\0\0\x07"
NOT_FINITE = ["NaN", "Infinity", "-Infinity", "1e999", "-1.5E+999", "9" * 400]


def dumps(message):
    return json.dumps(message).encode()


def event(**changes):
    return dumps({"features": {"f0": 1, "f1": nan}, "label": "up"} | changes)


@pytest.mark.parametrize("frame", [b"", FRAME], ids=["plain", "framed"])
@pytest.mark.parametrize("spelling", NOT_FINITE, ids=lambda text: text[:9])
def test_a_feature_that_is_not_finite_is_missing(spelling, frame):
    def run(gap):
        holed = [
            m | {"features": m["features"] | {f"f{n % 7}": "?", "city": ["a", "b", "?"][n % 3]}}
            for n, m in enumerate(GOOD)
        ]
        values = [frame + dumps(m).replace(b'"?"', gap.encode()) for m in holed]
        driver = Driver().label(values[:300])
        return probabilities(driver.score(values[300:])), driver.counts, driver.refusals

    scores, counts, refusals = run(spelling)
    assert (scores, counts, refusals) == run("null")
    assert len(scores) == 100 and counts["missing_values",] > 200 and not refusals


def test_an_infinity_in_an_array_or_an_object_is_missing():
    for features in ([1, inf], {"a": 1, "b": {"c": -inf}}):
        driver = Driver({"fields.nested": True}).label([event(features=features)])
        assert len(driver.model.encoder.columns) == 1 and not driver.refusals


def test_nan_does_not_satisfy_a_required_feature():
    driver = Driver({"features.required": "f1"}).label([event(), event(features={"f1": inf})])
    assert driver.refusals == [("bad_feature", "the required feature 'f1' is missing")] * 2


def test_text_that_spells_nan_stays_text():
    (prediction,) = Driver().label([event(label="NaN")]).score([event(id=": Infinity, NaN")])
    assert (prediction["id"], prediction["prediction"]) == (": Infinity, NaN", "NaN")


@pytest.mark.parametrize("value", [nan, inf, -inf, 10**30, 10**400], ids=range(5))
def test_a_label_or_a_weight_out_of_range_is_refused_by_name(value):
    driver = Driver().label([event(label=value), event(), event(weight=value)])
    assert [reason for reason, _ in driver.refusals] == ["bad_label", "bad_weight"]
    assert driver.model.version == 1


def test_an_id_beside_nan_comes_back_digit_for_digit_or_is_refused_by_name():
    kept, refused = [2**64 - 1, -(2**63), "9" * 30], [2**64, -(2**63) - 1, 10**400, inf]
    driver = Driver()
    predictions = driver.score([event(id=each) for each in [*kept, *refused, nan]])
    assert [p["id"] for p in predictions] == [*kept, None]
    assert [reason for reason, _ in driver.refusals] == ["bad_id"] * 4


def test_a_huge_integer_is_a_feature_like_the_float_beside_it():
    def state(number):
        messages = [*GOOD, event(features={"f0": number, "f1": nan})]
        return pack(Driver().label(messages).model.state())

    assert state(10**30) == state(1e30)


def test_an_event_with_nan_is_joined_with_its_late_label():
    driver = Driver({"join.max_age": "1h"}).label(GOOD)
    driver.score([event(id="late", features={"f0": 1, "f1": nan, "f2": inf})])
    driver.give_feedback([{"id": "late", "label": "up"}])
    assert driver.model.version == len(GOOD) + 1 and not driver.refusals


scalars = st.none() | st.text() | st.integers(-(10**25), 10**25) | st.floats(-1e308, 1e308)
values = st.recursive(scalars, lambda v: st.lists(v) | st.dictionaries(st.text(), v), max_leaves=8)


@given(values)
def test_a_value_reads_the_same_whether_or_not_nan_is_beside_it(value):
    (strict,) = plain_json.read_leading([dumps([value, 0])])
    assert repr(plain_json.read(dumps([value, nan]))[0]) == repr(strict[0])
