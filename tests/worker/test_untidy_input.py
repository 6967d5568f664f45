"""A bad message never stops the worker, changes the model or costs its neighbours."""

import uuid

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.streams import accuracy, stream, unlabelled
from tests.worker.driver import Driver, probabilities
from tskstream.models import KINDS
from tskstream.storage.packing import pack

GOOD = stream(1200)
FEATURES = GOOD[0]["features"]


def trained(settings=None):
    return Driver(settings).label(GOOD[:1000])


def event(label="up", **changes):
    return {"features": FEATURES, "label": label} | changes


BAD_ANYWHERE = [
    (b"not json", "bad_json", "not JSON"),
    (b"", "bad_json", "not JSON"),
    (b'{"features": {"f0": "\xff"}}', "bad_json", "UTF-8"),
    (b'{"features": {"f0": NaN, "f1": }}', "bad_json", "not JSON"),
    (b"[" * 5000 + b"]" * 5000, "bad_json", "depth"),
    (b"[]", "bad_message", "not a JSON object"),
    (b"null", "bad_message", "not a JSON object"),
    ({"label": "up"}, "bad_message", "'features'"),
    (event(features="f0"), "bad_message", "'features'"),
    (event(features={}), "no_known_feature", "no feature"),
    (event(features={"other": 1}), "no_known_feature", "no feature"),
    (event(features=FEATURES | {"f1": "abc"}), "bad_feature", "'f1'"),
    (event(features=FEATURES | {"f2": {"a": 1}}), "bad_feature", "'f2'"),
    (event(features={f"g{n}": n for n in range(1025)}), "over_limit", "features.max_features=1024"),
    (event(pad="x" * 600_000), "over_limit", "max_message_bytes=524288"),
    (b'{"id": 98765432109876543210, "features": {"f0": 1}, "label": "up"}', "bad_id", "'id'"),
    (event(id=["a"]), "bad_id", "'id'"),
    (event(id="x" * 2000), "over_limit", "'id'"),
]
BAD_AS_LABELLED = [
    ({"features": FEATURES}, "bad_label", "'label'"),
    (event(label=None), "bad_label", "'label'"),
    (event(label=0.5), "bad_label", "'label'"),
    (event(label=["up"]), "bad_label", "'label'"),
    (event(label="x" * 300), "over_limit", "label"),
    (event(weight=-1), "bad_weight", "'weight'"),
    (event(weight="2"), "bad_weight", "'weight'"),
    (event(weight=1e308), "bad_weight", "'weight'"),
    (event(id="e1", retract="yes"), "bad_retraction", "'retract'"),
    (event(id="e1", retract=True), "bad_retraction", "anticipating cannot unlearn"),
]


@pytest.mark.parametrize(("bad", "reason", "words"), BAD_ANYWHERE, ids=range(len(BAD_ANYWHERE)))
def test_a_bad_event_is_a_dead_letter_and_its_neighbours_are_scored(bad, reason, words):
    driver, events = trained(), unlabelled(GOOD[1000:1020])
    predictions = driver.score([*events[:10], bad, *events[10:]])
    assert probabilities(predictions) == probabilities(driver.score(events))
    assert [p["source"]["offset"] for p in predictions] == [*range(10), *range(11, 21)]
    ((found, detail),) = driver.refusals
    assert (found, words in detail) == (reason, True), detail


def test_bad_labelled_events_are_dead_letters_and_change_no_score():
    cases, settings = BAD_ANYWHERE + BAD_AS_LABELLED, {"predict_labelled": True}
    mixed = list(GOOD)
    for place, (bad, _, _) in enumerate(cases):
        mixed.insert(300 + 9 * place, bad)
    driver, clean = Driver(settings).label(mixed), Driver(settings).label(GOOD)
    by_offset = sorted(driver.sent["dead_letters"], key=lambda sent: int(sent[2]["source_offset"]))
    for (_, _, headers), (_, reason, words) in zip(by_offset, cases, strict=True):
        assert (headers["reason"], words in headers["detail"]) == (reason, True), headers
    np.testing.assert_allclose(
        probabilities(driver.predictions), probabilities(clean.predictions), atol=1e-6
    )
    assert driver.model.classes == clean.model.classes


def test_a_poll_of_tombstones_is_counted_and_skipped():
    driver = trained().label([None] * 3)
    assert driver.score([None] * 4) == []
    assert (driver.counts["tombstones",], driver.refusals) == (7, [])


@pytest.mark.parametrize("framed_first", [True, False])
def test_json_behind_a_registry_frame_is_read(framed_first):
    framed = b"\0\0\0\0\x07" + orjson.dumps(event())
    first, second = trained().score([framed, event()] if framed_first else [event(), framed])
    assert first["probabilities"] == second["probabilities"]


def test_key_order_and_the_spelling_of_numbers_change_nothing():
    spellings = [
        {"f0": 3, "f1": 3.5, "f2": 1, "f3": 0},
        {"f3": 0.0, "f2": True, "f1": "3.5", "f0": 3.0},
        {"f1": " 35e-1", "f0": "3", "f3": False, "f2": 1, "unheard of": "x"},
    ]
    assert len(set(probabilities(trained().score([{"features": f} for f in spellings])))) == 1


def test_absent_and_null_are_missing_and_counted():
    driver = trained()
    absent, null = driver.score([{"features": {"f0": 2}}, {"features": {"f0": 2, "f1": None}}])
    assert absent["probabilities"] == null["probabilities"] and absent["prediction"] == "up"
    assert driver.counts["missing_values",] == 6


def test_a_feature_that_is_always_null_does_no_harm():
    driver = Driver().label([m | {"features": m["features"] | {"gone": None}} for m in GOOD[:1000]])
    assert probabilities(driver.score(GOOD[1000:])) == probabilities(trained().score(GOOD[1000:]))


def test_arrays_are_features_and_must_keep_their_length():
    arrays = [m | {"features": list(m["features"].values())} for m in GOOD]
    driver = Driver().label(arrays[:1000])
    assert accuracy(driver.score([*arrays[1000:], {"features": [1, 2]}]), GOOD) > 0.85
    assert driver.refusals == [("bad_feature", "'features' has 2 elements, not 4")]


@pytest.mark.parametrize("kind", KINDS)
def test_a_huge_value_costs_no_accuracy(kind):
    driver = trained({"model.kind": kind})
    before = accuracy(driver.score(GOOD[1000:]), GOOD)
    driver.label([event(features=FEATURES | {"f0": 1e308})])
    assert accuracy(driver.score(GOOD[1000:]), GOOD) >= before - 0.02


def test_a_renamed_feature_raises_a_data_alert_that_names_it():
    driver, events = trained(), unlabelled(stream(6000, seed=1))
    for each in events[4000:]:
        each["features"]["f2_eur"] = each["features"].pop("f2")
    driver.score(events)
    firing = [alert for alert in driver.alerts if alert["status"] == "firing"]
    assert [alert["kind"] for alert in firing] == ["data"]
    assert "f2" in {feature["name"] for feature in firing[0]["features"]}


@pytest.mark.parametrize("value", [lambda label: label, lambda label: 5.0 * (label == "up")])
def test_the_default_model_starts_using_a_late_feature_and_dia_tsk_counts_it_as_unknown(value):
    later = [
        {**m, "features": other["features"] | {"late": value(m["label"])}}
        for m, other in zip(stream(2000, seed=1), stream(2000, seed=2), strict=True)
    ]
    assert accuracy(trained().label(later[:1800]).score(later[1800:]), later) > 0.95
    assert trained({"model.kind": "dia-tsk"}).label(later).counts["unknown_values",] == 2000


@pytest.mark.parametrize("where", ["category", "name", "label"])
def test_uuids_leave_memory_flat_and_accuracy_whole(where):
    driver, sizes, rng = Driver({"features.max_classes": 8}), [], np.random.default_rng(0)
    for part in range(6):
        messages = stream(2000, seed=part)
        for n, message in enumerate(messages):
            unique = str(uuid.UUID(bytes=rng.bytes(16)))
            if where != "label":
                message["features"] |= {"user": unique} if where == "category" else {unique: 1}
            elif n % 20 == 19:
                message["label"] = unique
        sizes.append(len(pack(driver.label(messages).learner.state())))
    assert sizes[-1] < 1.02 * sizes[2]
    unseen, clean = stream(3000, seed=9), Driver().label(stream(12_000))
    assert accuracy(driver.score(unseen), unseen) > accuracy(clean.score(unseen), unseen) - 0.01
    assert where != "label" or "features.max_classes=8" in driver.refusals[-1][1]


def test_a_rare_value_is_never_named_in_a_checkpoint_or_an_alert():
    messages = stream(3000)
    for n, message in enumerate(messages):
        message["features"]["card"] = "none" if n % 2 else f"4111-{n // 20}"
    driver = Driver({"predict_labelled": True}).label(messages)
    stored = pack(driver.learner.state()) + orjson.dumps(driver.alerts)
    assert b"none" in stored and b"4111-" not in stored


def test_a_late_class_is_learnt_and_announced():
    late = [event("sideways", features=FEATURES | {"f1": 9 + n / 100}) for n in range(60)]
    driver = trained({"predict_labelled": True}).label(late)
    assert "sideways" not in driver.predictions[1000]["probabilities"], "that would leak the label"
    assert driver.score(late[:1])[0]["prediction"] == "sideways"
    (alert,) = [alert for alert in driver.alerts if alert["kind"] == "new_class"]
    assert (alert["details"], alert["severity"]) == ({"class": "sideways"}, "info")


def test_one_class_has_many_spellings_and_comes_back_as_first_sent():
    driver = Driver().label([event(1), event(1.0), event("1"), event(True), event("true")])
    assert [(type(c), c) for c in driver.model.classes] == [(int, 1), (bool, True)]
    driver.label([event("1")] * 50)
    (prediction,) = driver.score([event()])
    assert (prediction["prediction"], list(prediction["probabilities"])) == (1, ["1", "true"])


def test_ids_and_labels_come_back_as_they_were_sent():
    label = 'a "%b" 100%\n\u2028\\'
    ids = [18446744073709551615, -1, "12345678901234567890123", '%b"\\', None]
    predictions = Driver().label([event(label)]).score([event(id=each) for each in ids])
    assert [p["id"] for p in predictions] == ids
    assert (predictions[0]["prediction"], predictions[0]["probabilities"]) == (label, {label: 1})


def test_an_event_before_any_label_gets_a_null_prediction():
    (prediction,) = Driver().score([event()])
    assert (prediction["prediction"], prediction["probabilities"]) == (None, {})


def test_a_weight_of_zero_is_scored_and_not_learnt():
    driver = trained({"predict_labelled": True}).label([event("new", weight=0)])
    assert (len(driver.predictions), driver.model.version, len(driver.model.classes)) == (
        1001,
        1000,
        2,
    )


scalars = st.one_of(
    st.none(), st.booleans(), st.integers(-(2**63), 2**64 - 1), st.text(max_size=4),
    st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["1e999", "up", "", "aa"]),
)  # fmt: skip
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=4), max_leaves=6)
names = st.sampled_from(["f0", "f1", "f2", "x0", "", "\0"])
served = st.fixed_dictionaries(
    {"model_id": st.just("aa"), "scores": values | st.lists(st.floats())}
)
shaped = st.fixed_dictionaries(
    {"features": st.dictionaries(names, scalars | values) | values, "label": scalars},
    optional={"id": scalars, "weight": scalars, "retract": scalars, "served": served | values},
)
any_message = st.one_of(shaped, shaped, shaped, values, st.binary(max_size=30))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=60)
@given(st.lists(st.lists(any_message, min_size=1, max_size=12), max_size=3), st.booleans())
def test_no_bytes_stop_a_task_or_spoil_a_model(kind, polls, is_trained):
    driver = Driver({"model.kind": kind, "predict_labelled": True, "join.max_age": "1s"})
    driver.label(GOOD[: 300 * is_trained + 1])
    for poll in polls:
        letters = len(driver.refusals)
        answered = len(driver.score(poll)) + len(driver.refusals) - letters
        assert answered == sum(message is not None for message in poll)
        driver.label(poll)
        driver.give_feedback(poll)
    driver.label(GOOD[:300])
    for prediction in driver.score(GOOD[1000:1010]):
        assert sum(prediction["probabilities"].values()) == pytest.approx(1, abs=1e-5)
    assert pack(driver.replayed(driver.learner).state()) == pack(driver.learner.state())
