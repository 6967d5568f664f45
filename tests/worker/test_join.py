import numpy as np
import pytest

from tests.streams import feedback, stream, unlabelled
from tests.worker.driver import Driver, reloaded
from tskstream.storage.packing import pack
from tskstream_worker.tasks.join.buffer import SEALED

MINUTE = 60_000
MESSAGES = stream(400)


def joining(**options):
    return Driver({"join.max_age": "10m", **{f"join.{k}": v for k, v in options.items()}})


def outcomes(driver):
    return {key[1]: count for key, count in driver.counts.items() if key[0] == "joins"}


def joined(driver):
    return [(message["id"], message["label"]) for message in driver.messages("labelled")]


def test_a_label_meets_its_event_and_is_learnt_once():
    driver = joining()
    events = [{"id": 7, "features": {"a": 0.1, "b": "FR", "c": None}}, {"id": "x", "features": [1]}]
    driver.score(events, keys=["k", None], times=0)
    driver.give_feedback([{"id": "7", "label": True}, {"id": 7, "label": False}], times=MINUTE)
    driver.give_feedback([{"id": 7, "label": False}], times=2 * MINUTE)
    (message,) = driver.messages("labelled")
    assert {name: message[name] for name in ("id", "features", "label")} == events[0] | {
        "label": True
    }
    assert driver.sent["labelled"][0][0] == b"7"
    assert (driver.model.version, outcomes(driver)) == (1, {"joined": 1, "duplicate": 2})


def test_a_label_is_judged_against_the_prediction_that_was_served():
    driver, later = joining().label(stream(3000, seed=1)), stream(3000, seed=2, flip_at=1500)
    served = driver.score(unlabelled(later), times=0)
    driver.judged.clear()
    driver.give_feedback(feedback(later), times=MINUTE)
    judged = [each.classes[c] for each in driver.judged for c in each.predicted]
    assert judged == [prediction["prediction"] for prediction in served]


def test_early_late_and_absent_labels_each_have_an_outcome():
    driver, (early, late, never, orphan, last) = joining(), MESSAGES[:5]
    driver.give_feedback(feedback([early, early, orphan]), times=0)
    driver.score([*unlabelled([early, late, never]), {"features": {"f0": 1}}], times=MINUTE)
    driver.give_feedback(feedback([late]), times=11 * MINUTE + 1)
    driver.score(unlabelled([last]), times=30 * MINUTE)
    assert joined(driver) == [(early["id"], early["label"])]
    assert outcomes(driver) == {"early": 1, "duplicate": 1, "late": 2, "never": 2, "no_id": 1}
    assert len(driver.scorers[0].buffer) == 1


def test_feedback_without_an_id_or_a_label_is_a_dead_letter():
    driver = joining()
    driver.give_feedback([{"label": "up"}, {"id": "e1"}, {"id": "e1", "label": 0.5}])
    assert [reason for reason, _ in driver.refusals] == ["bad_id", "bad_label", "bad_label"]


def test_eviction_before_the_age_is_up_is_loud():
    driver = joining(max_events=300, max_early_labels=50)
    driver.score(unlabelled(MESSAGES))
    driver.give_feedback(feedback(MESSAGES))
    assert outcomes(driver) == {"evicted": 100, "joined": 300, "label_evicted": 50}
    assert sum("labels are being lost" in line for line in driver.warnings) == 2


def test_a_default_label_keeps_the_order_and_so_the_shares_of_the_classes():
    driver, reported = joining(default_label="ok"), {m["id"] for m in MESSAGES[::10]}
    for at in range(0, 400, 40):
        driver.score(unlabelled(MESSAGES[at : at + 40]), times=at * MINUTE // 10)
        frauds = [{"id": m["id"], "label": "fraud"} for m in MESSAGES[at : at + 40 : 10]]
        driver.give_feedback(frauds, times=at * MINUTE // 10 + 1)
        labels = [label for _, label in joined(driver)]
        assert 10 * labels.count("fraud") == len(labels)
    expected = [(m["id"], "fraud" if m["id"] in reported else "ok") for m in MESSAGES]
    assert joined(driver) == expected[:280]


@pytest.mark.parametrize("times", [[0, 10**12, 0], [10**12, 0, 0], [0, 0, 10**12], [0, 10**9, 0]])
def test_a_stray_timestamp_expires_nothing(times):
    driver = joining()
    driver.score(unlabelled(MESSAGES[:3]), times=times)
    driver.give_feedback(feedback(MESSAGES[:3]), times=times)
    assert outcomes(driver) == {"joined": 3}


def test_an_array_with_an_ignored_element_keeps_its_positions():
    driver = Driver({"join.max_age": "1h", "features.ignored": "x1,x3"})
    driver.score([{"id": 1, "features": [5, 6, 7, 8]}])
    driver.give_feedback([{"id": 1, "label": "up"}])
    assert driver.messages("labelled")[0]["features"] == [5, None, 7]
    assert driver.score([{"features": [5, 6, 7, 8]}])[0]["prediction"] == "up"


def test_two_keys_may_use_one_id():
    driver = Driver({"join.max_age": "1h", "scope": "key"})
    driver.score([MESSAGES[0]] * 2, keys=["a", "b"])
    driver.scorers[0] = reloaded(driver.scorers[0])
    driver.give_feedback([{"id": "e0", "label": key} for key in "ab"], keys=["a", "b"])
    assert {key: m.classes for key, m in driver.learner.models.items()} == {
        "a": ("a",),
        "b": ("b",),
    }


def test_an_event_served_before_a_restore_is_not_predicted_again():
    driver = Driver({"join.max_age": "1h", "predict_labelled": True})
    driver.score(unlabelled(MESSAGES))
    driver.learner.lineage = "dd"
    driver.give_feedback(feedback(MESSAGES))
    assert len(driver.predictions) == driver.model.version == len(MESSAGES)


def test_long_texts_are_kept_short_and_stay_distinct():
    driver, texts = joining(), ["x" * 100_000 + end for end in "ab"]
    events = [{"id": n, "features": {"t": texts[n % 2]}} for n in range(100)]
    driver.score(events)
    driver.give_feedback([{"id": n, "label": n % 2} for n in range(100)])
    assert len(pack(driver.scorers[0].state())) < 100_000
    assert [p["prediction"] for p in driver.score(events[:2])] == [0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_joins_match_a_plain_dictionary_across_replays_and_reloads(seed):
    rng, messages = np.random.default_rng(seed), stream(30_000, seed)
    driver, label_of = joining(), {}
    arrival = np.arange(30_000) + rng.integers(-2000, 9000, 30_000)
    cuts = np.cumsum(rng.choice([1, 3, 50, 700, 4000], 200))
    for start, stop in zip([0, *cuts], cuts[cuts < 30_000], strict=False):
        driver.score(unlabelled(messages[start:stop]), times=np.arange(start, stop) * 50)
        due = [messages[i] for i in np.flatnonzero((arrival >= start) & (arrival < stop))]
        if due:
            driver.give_feedback(feedback(due), times=stop * 50)
        label_of |= {m["id"]: m for m in due}
        if rng.random() < 0.2:
            driver.scorers[0] = reloaded(driver.scorers[0])
    scorer, found = driver.scorers[0], driver.messages("labelled")
    assert len({m["id"] for m in found}) == len(found) > 15_000
    assert all(label_of[m["id"]] == {n: m[n] for n in ("id", "features", "label")} for m in found)
    in_time = [i for i in range(stop) if 0 <= arrival[i] < stop and arrival[i] - i < 7000]
    assert {f"e{i}" for i in in_time} <= {m["id"] for m in found}
    assert pack(driver.replayed(scorer).state()) == pack(scorer.state())


def test_a_checkpoint_holds_little_of_a_large_buffer():
    driver = joining()
    for part in range(8):
        driver.score(
            unlabelled(stream(SEALED + 100 if part < 7 else 10, first_id=part * 10**5)), times=0
        )
    scorer = driver.scorers[0]
    assert len(pack(scorer.state())) < 0.01 * sum(len(pack(p)) for p in scorer.parts().values())


def test_every_key_learns_its_own_labels_whatever_the_ids_and_keys():
    """Java's 8-byte longs beside short ids, on which a weak hash collides."""
    driver = Driver({"join.max_age": "1h", "scope": "key"})
    pairs = [(key, n) for key in range(300) for n in range(60)]
    keys = [key.to_bytes(8, "big") for key, _ in pairs]
    driver.score([{"id": n, "features": {"key": key}} for key, n in pairs], keys=keys, times=0)
    driver.give_feedback([{"id": n, "label": key} for key, n in pairs], keys=keys, times=1)
    assert [(m["label"], m["id"]) for m in driver.messages("labelled")] == pairs
    assert all(m["features"]["key"] == m["label"] for m in driver.messages("labelled"))


def test_an_id_and_a_key_cannot_pass_for_another_pair():
    driver = Driver({"join.max_age": "1h", "scope": "key"})
    driver.score([{"id": "ab", "features": {"x": 1}}], keys=["c"])
    driver.give_feedback([{"id": i, "label": 1} for i in ("a", "ab\0")], keys=["bc", "c"])
    assert joined(driver) == []


@pytest.mark.parametrize("order", ["eer", "ere", "ree", "eeer", "ee"])
def test_with_a_default_label_an_event_that_is_sent_again_is_learnt_once(order):
    driver, (event, last) = joining(default_label="ok"), unlabelled(MESSAGES[:2])
    for minute, step in enumerate(order):
        if step == "e":
            driver.score([event], times=minute * MINUTE)
        else:
            driver.give_feedback([{"id": "e0", "label": "fraud"}], times=minute * MINUTE)
        driver.scorers[0] = reloaded(driver.scorers[0])
    driver.score([last], times=60 * MINUTE)
    assert joined(driver) == [("e0", "fraud" if "r" in order else "ok")]


def test_labels_that_are_all_different_take_no_memory_once_they_have_gone():
    driver = joining(default_label="ok")
    for start in range(0, 20_000, 500):
        events = [{"id": n, "features": {"x": 1}} for n in range(start, start + 500)]
        driver.score(events, times=start * MINUTE // 100)
        labels = [{"id": e["id"], "label": f"l{e['id']}"} for e in events]
        driver.give_feedback(labels, times=start * MINUTE // 100)
    assert joined(driver) == [(n, f"l{n}") for n in range(18_500)]
    assert len(driver.scorers[0].buffer.matcher._codes) < 6000


@pytest.mark.parametrize("limit", [80, 524_288])
def test_an_event_that_the_join_has_taken_past_the_size_limit_is_learnt(limit):
    driver = Driver({"join.max_age": "1h", "fields.nested": True, "max_message_bytes": limit})
    wide = {"\x01" * 100: {f"{n}": n for n in range(1000)}}
    driver.score([{"id": 1, "features": {"x": 1} if limit == 80 else wide}])
    driver.give_feedback([{"id": 1, "label": "fraud"}])
    assert len(driver.sent["labelled"][0][1]) > limit and driver.model.version == 1
    driver.label([{"id": 2, "features": {"x": "y" * limit}, "label": "ok"}])
    assert [reason for reason, _ in driver.refusals] == ["over_limit"]


def test_no_input_makes_an_output_that_a_broker_would_refuse():
    driver = Driver({"join.max_age": "1h", "fields.nested": True, "explain": True})
    wide = {"\x01" * 250: {f"{n}": n for n in range(1020)}}
    driver.label([{"features": wide, "label": "\x02" * 250 + str(n)} for n in range(128)])
    events = [
        {"id": "\x03" * 170, "features": wide},
        {"id": 2, "features": {"\x01" * 250: {"0": 1}}},
    ]
    assert len(driver.score(events, keys=[b"k" * 16_384] * 2)) == 2
    driver.give_feedback([{"id": e["id"], "label": "\x02" * 250 + "1"} for e in events])
    assert [m["id"] for m in driver.messages("labelled")] == [2]
    assert driver.refusals == [("over_limit", "with its label, the event is over 900,000 bytes")]
    sizes = [
        len(key or b"") + len(value) for sent in driver.sent.values() for key, value, _ in sent
    ]
    assert max(sizes) < 990_000
