import numpy as np
import pytest

from tests.streams import accuracy, stream, unlabelled
from tests.worker.driver import Driver, probabilities, reloaded, settings_from
from tskstream.models import KINDS
from tskstream.storage.packing import pack, unpack
from tskstream_worker.errors import Fatal

HOUR = 3_600_000


@pytest.mark.parametrize("kind", KINDS)
def test_a_replay_ignores_settings_that_have_changed_since(kind):
    driver, messages = (
        Driver({"model.kind": kind, "predict_labelled": True}),
        stream(3000, flip_at=1500),
    )
    for at in range(0, 3000, 700):
        driver.label(messages[at : at + 700]).score(messages[at : at + 700])
    changed = settings_from({"model.kind": kind, "learn": False, "features.max_features": 1})
    for task in (driver.learner, driver.scorers[0]):
        assert pack(driver.replayed(task, changed).state()) == pack(task.state())
        assert pack(reloaded(task).state()) == pack(task.state())


def test_a_frozen_model_learns_nothing_and_is_still_judged():
    driver, messages = Driver().label(stream(3000)), stream(2000, seed=1, flip_at=0)
    driver.learner = reloaded(driver.learner, settings_from({"learn": False}))
    before = driver.score(messages)
    assert driver.label(messages).score(messages)[0]["model_version"] == 3000
    assert probabilities(driver.score(messages)) == probabilities(before)
    assert ("performance", "firing") in [(a["kind"], a["status"]) for a in driver.alerts]


@pytest.mark.parametrize(("key", "value"), [("model.kind", "parafis"), ("model.rules", 7)])
def test_another_model_in_the_settings_is_refused_with_the_way_forward(key, value):
    learner = Driver({"model.kind": "dia-tsk"}).label(stream(5)).learner
    with pytest.raises(Fatal, match=f"{key}=.*set it to .*under another name$"):
        reloaded(learner, settings_from({"model.kind": "dia-tsk", key: value})).check_settings()


def test_a_threshold_decides_the_positive_label():
    driver = Driver({"positive_label": "up", "threshold": 0.1}).label(stream(500))
    predictions = driver.score(stream(500, seed=1))
    assert [p["prediction"] == "up" for p in predictions] == [
        p >= 0.1 for p in probabilities(predictions)
    ]
    assert any(0.1 < p < 0.5 for p in probabilities(predictions))


def test_a_retraction_leaves_the_scores_of_a_model_that_never_had_the_event():
    settings, messages = {"model.kind": "dia-tsk", "model.retraction_window": 500}, stream(1000)
    wrong = [m | {"id": f"w{n}", "label": "down", "weight": 5} for n, m in enumerate(messages[:50])]
    driver = Driver(settings).label(messages[:700] + wrong + messages[700:])
    driver.label(
        [*({"id": m["id"], "retract": True} for m in wrong[1:]), wrong[0] | {"retract": True}]
    )
    driver.label([{"id": "w0", "retract": True}, {"id": "e3", "retract": True}, {"retract": True}])
    np.testing.assert_allclose(
        *(probabilities(d.score(messages)) for d in (driver, Driver(settings).label(messages))),
        atol=1e-6,
    )
    assert [reason for reason, _ in driver.refusals] == ["bad_retraction"] * 3
    assert (driver.model.version, driver.counts["retractions",]) == (1000, 50)


def test_one_abrupt_change_gives_one_alert_and_then_recovery():
    driver = Driver().label(stream(20_000, flip_at=10_000))
    firing, resolved = driver.alerts
    assert (firing["kind"], firing["status"], resolved["status"]) == (
        "performance",
        "firing",
        "resolved",
    )
    assert firing["episode"] == resolved["episode"] and firing["id"] != resolved["id"]
    assert 10_000 < firing["model_version"] < 10_100


def test_a_shift_that_24_partitions_see_pages_once():
    driver = Driver(scorers=24)
    streams = [unlabelled(stream(12_000, seed, features=3, shift_at=3000)) for seed in range(24)]
    for at in range(0, 12_000, 500):
        for partition, events in enumerate(streams):
            driver.score(events[at : at + 500], partition)
    assert len(driver.messages("signals")) == 48
    assert [(a["status"], a["features"][0]["name"]) for a in driver.alerts[:1]] == [
        ("firing", "f1")
    ]
    assert [(a["status"], a["episode"]) for a in driver.alerts[1:]] == [
        ("resolved", driver.alerts[0]["episode"])
    ]
    assert pack(driver.replayed(driver.merger).state()) == pack(reloaded(driver.merger).state())


def test_a_partition_that_goes_quiet_does_not_hide_the_next_shift():
    driver = Driver({"drift.cool_down_seconds": 0}, scorers=2)
    driver.score(unlabelled(stream(3500, shift_at=3000)), 0)
    driver.score(unlabelled(stream(15_000, seed=1, shift_at=3000)), 1)
    driver.score([{"features": m["features"] | {"f1": -9}} for m in stream(1000, seed=2)], 1)
    assert [alert["status"] for alert in driver.alerts] == ["firing", "resolved", "firing"]


class TestKeys:
    def test_each_key_has_its_own_model_and_outputs_keep_their_order(self):
        plain, flipped = stream(600), stream(600, seed=1, flip_at=0, first_id=600)
        mixed = [message for pair in zip(plain, flipped, strict=True) for message in pair]
        keys = [b"\xff", b"\xfe"] * 600
        driver = Driver({"scope": "key"}).label(mixed[:1000], keys=keys[:1000])
        predictions = driver.score([*mixed[1000:], mixed[0]], keys=[*keys[1000:], "unheard of"])
        assert [p["id"] for p in predictions[:-1]] == [m["id"] for m in mixed[1000:]]
        assert accuracy(predictions[:-1], mixed) > 0.85
        assert (predictions[0]["model_version"], predictions[-1]["prediction"]) == (500, None)

    def test_no_key_or_one_key_too_many_is_a_dead_letter(self):
        driver = Driver({"scope": "key", "keys.max_per_partition": 2})
        driver.label(stream(5), keys=["a", None, "b", "c", "a"])
        assert [reason for reason, _ in driver.refusals] == ["bad_message", "over_limit"]
        assert "keys.max_per_partition=2" in driver.refusals[1][1]

    def test_a_new_key_starts_from_the_saved_model_and_leaves_it_unchanged(self):
        driver, messages = Driver({"scope": "key"}), stream(200, seed=1)
        driver.start_model = Driver().label(stream(1000)).model
        assert accuracy(driver.score(messages, keys=["new"] * 200), messages) > 0.85
        driver.label(messages[:2], keys=["a", "b"]).label(messages[:1], keys=["a"])
        replayed = driver.replayed(driver.learner)
        assert {key: model.version for key, model in replayed.models.items()} == {
            "a": 1002,
            "b": 1001,
        }
        assert driver.start_model.version == 1000

    def test_a_key_expires_only_when_it_has_neither_labels_nor_events(self):
        driver = Driver({"scope": "key", "keys.expire_after": "1h"})
        driver.label(stream(3), keys=["idle", "served", "taught"], times=0)
        driver.score(stream(1), keys=["served"], times=2 * HOUR)
        driver.label(stream(1), keys=["taught"], times=HOUR // 2)
        driver.label(stream(1), keys=["taught"], times=HOUR + HOUR // 4)
        assert list(driver.replayed(driver.learner).models) == ["served", "taught"]

    def test_data_alerts_are_per_key_and_need_no_labels(self):
        driver = Driver({"scope": "key"})
        driver.score(unlabelled(stream(4000, shift_at=3000)), keys=["moved"] * 4000)
        driver.score(unlabelled(stream(4000, seed=1)), keys=["still"] * 4000)
        assert [(a["kind"], a["key"]) for a in driver.alerts] == [("data", "moved")]


class TestShapes:
    def assert_same_as_standard(self, settings, reshape, keys=None):
        messages = stream(300)
        driver = Driver(settings).label([reshape(m) for m in messages], keys=keys)
        found = driver.score([reshape(m) for m in messages], keys=keys)
        expected = Driver().label(messages).score(messages)
        assert [p["id"] for p in found] == [p["id"] for p in expected]
        assert probabilities(found) == probabilities(expected)
        return driver

    def test_a_flat_record_never_has_its_label_as_a_feature(self):
        settings = {"fields.features": ".", "fields.label": "outcome", "features.ignored": "email"}
        driver = self.assert_same_as_standard(
            settings,
            lambda m: {"id": m["id"], "outcome": m["label"], "email": "a@b.c", **m["features"]},
        )
        assert b"a@b.c" not in b"".join(driver.changes["aa"] + driver.changes["cc0"])

    def test_nested_paths_and_the_id_in_the_key(self):
        settings = {"fields.features": "body.inputs", "fields.label": "body.y", "fields.id": "@key"}
        self.assert_same_as_standard(
            settings,
            lambda m: {"body": {"inputs": m["features"], "y": m["label"]}},
            keys=[f"e{n}" for n in range(300)],
        )

    def test_nested_features_can_be_listed(self):
        listed = "v.f0,v.f1,v.f2,v.f3"
        self.assert_same_as_standard(
            {"fields.nested": True, "features.listed": listed},
            lambda m: m | {"features": {"v": m["features"], "tags": ["x"], "y": m["label"]}},
        )

    def test_a_required_feature_must_have_a_value(self):
        driver = Driver({"features.required": "f0,city"})
        features = [{"f0": 1, "city": "Lyon"}, {"f0": None, "city": "Lyon"}, {"f0": 1}]
        assert len(driver.score([{"features": each} for each in features])) == 1
        assert ["'f0'" in detail for _, detail in driver.refusals] == [True, False]

    def test_integer_codes_can_be_categories(self):
        messages = [{"id": n, "features": {"shop": n % 9}, "label": n % 9 % 2} for n in range(900)]
        driver = Driver({"features.categorical": "shop"}).label(messages)
        assert {str(column) for column in driver.model.encoder.columns} == {
            f"shop={n}" for n in range(9)
        }
        assert driver.score([{"features": {"shop": "7"}}])[0]["prediction"] == 1


@pytest.mark.parametrize("first", [{"features": [1]}, {"features": {"ping": 1}}])
def test_odd_first_events_do_not_blind_the_data_detector(first):
    events = [
        {"features": list(m["features"].values()) if first["features"] == [1] else m["features"]}
        for m in stream(6000, shift_at=5000)
    ]
    whole, in_polls = Driver(), Driver()
    whole.score([first] * 30 + events)
    for at in range(-30, 6000, 90):
        in_polls.score([first] * 30 + events[:60] if at < 0 else events[at : at + 90])
    assert [alert["status"] for alert in whole.alerts] == ["firing"]
    assert in_polls.alerts == whole.alerts


def test_a_scorer_replays_its_open_alert_with_the_model_that_was_served():
    driver = Driver().label(stream(300))
    driver.score(stream(3500, shift_at=3000))
    assert driver.alerts[0]["model_version"] == 300
    assert pack(driver.replayed(driver.scorers[0]).state()) == pack(driver.scorers[0].state())


def test_refused_events_fix_no_schema_and_take_no_key():
    driver = Driver({"scope": "key", "keys.max_per_partition": 1})
    refused = [{"features": [1], "label": "x" * 300}, {"features": {}, "label": 1}]
    driver.label([*refused, {"id": 1, "retract": True}], keys=["a", "b", "c"])
    driver.label([{"features": [1, 2], "label": 1}], keys=["a"])
    assert (len(driver.refusals), driver.learner.models["a"].version) == (3, 1)


def test_a_stray_signal_is_passed_over():
    driver = Driver()
    driver.score(stream(3500, shift_at=3000))
    strays = [None, b"?", [], driver.alerts[0] | {"key": 5}, driver.alerts[0] | {"features": [1]}]
    driver.poll(driver.merger, {"signals": driver.records("signals", strays, ["other"] * 5)})
    assert len(driver.alerts) == 1


def test_state_with_more_text_than_a_header_holds_is_packed():
    state = {"texts": ["x" * 1000] * 110_000}
    assert unpack(pack(state)) == state


def test_scores_do_not_depend_on_where_arrays_lie_in_memory():
    rng, messages, runs, spacers = np.random.default_rng(0), stream(300, features=3), [], []
    for message in messages:
        message["features"] |= {name: str(rng.choice(list("abc"))) for name in ("shop", "doors")}
    for _ in range(40):
        spacers += [np.ones(size, np.float32) for size in rng.integers(1, 30, 50)]
        del spacers[::3]
        runs.append(
            probabilities(Driver({"predict_labelled": True}).label(messages).predictions[9:])
        )
    assert runs[1:] == runs[:-1]
