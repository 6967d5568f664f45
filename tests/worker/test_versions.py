"""Stored state says which version made it, and outlives that version."""

import numpy as np
import orjson
import pytest

from tests.streams import feedback, stream, unlabelled
from tests.worker.driver import Driver, reloaded
from tskstream.storage import migrations
from tskstream.storage.errors import NewerFile
from tskstream.storage.packing import pack, unpack
from tskstream_worker.errors import Fatal
from tskstream_worker.runtime.chunks import Assembler, Whole, cut
from tskstream_worker.runtime.pointer import POINTER_FORMAT, Pointer

MESSAGES = stream(3500, shift_at=3000)


@pytest.fixture
def driver():
    driver = Driver({"join.max_age": "1h"}).label(MESSAGES[:300])
    driver.score(unlabelled(MESSAGES))
    driver.give_feedback(feedback(MESSAGES[:100]))
    return driver


def tasks(driver):
    return driver.learner, driver.scorers[0], driver.merger


def test_a_later_releases_checkpoints_and_changes_are_refused(driver):
    for task in tasks(driver):
        state, change = task.state(), unpack(driver.changes[task.lineage][0])
        with pytest.raises(NewerFile, match=r"upgrade tskstream$"):
            task.load(state | {"made_by": state["made_by"] + 1}, {}.get)
        with pytest.raises(NewerFile, match=r"upgrade tskstream$"):
            task.replay(change | {"made_by": change["made_by"] + 1})
        policy = orjson.dumps(orjson.loads(change["policy"]) | {"future": 1}).decode()
        with pytest.raises(NewerFile, match=r"settings of a later release"):
            task.replay(change | {"policy": policy})


def test_labels_that_a_later_algorithm_learnt_are_not_replayed_by_this_one(driver):
    change = unpack(driver.changes["aa"][0])
    with pytest.raises(NewerFile, match="of anticipating"):
        driver.learner.replay(change | {"algorithm_version": change["algorithm_version"] + 1})


@pytest.mark.parametrize(
    ("lineage", "part"),
    [
        ("aa", "encoder"),
        ("aa", "performance detector"),
        ("cc0", "encoder"),
        ("cc0", "data detector"),
    ],
)
def test_a_change_is_refused_if_only_the_encoder_or_a_detector_is_later(monkeypatch, lineage, part):
    with monkeypatch.context() as later:
        later.setitem(migrations._STEPS, part, (*migrations._STEPS[part], dict))
        driver = Driver().label(MESSAGES[:50])
        driver.score(unlabelled(MESSAGES[:50]))
    (task,) = (task for task in tasks(driver) if task.lineage == lineage)
    with pytest.raises(NewerFile, match=f"of {part}"):
        driver.replayed(task)


def test_a_later_releases_chunks_and_pointers_are_refused():
    (chunk,) = cut(Whole("ab", 1, b"content"))
    with pytest.raises(NewerFile):
        Assembler().add(b"\x08" + chunk[1:])
    with pytest.raises(Fatal, match="upgrade tskstream"):
        Pointer.parse(f'{{"tskstream":{POINTER_FORMAT + 1}}}')


def test_a_label_with_a_later_releases_scores_is_learnt_and_not_judged(driver):
    message = driver.messages("labelled")[0]
    message["served"]["algorithm_version"] += 1
    driver.judged.clear()
    assert driver.label([message]).model.version == 401
    assert driver.judged[0].predicted.tolist() == [-1]


def test_scores_served_by_an_earlier_version_are_migrated_in_messages_and_replays(
    driver, monkeypatch
):
    kind, version, seen = "anticipating", migrations.current_version("anticipating"), []

    def swap_classes(scores):
        seen.append(len(scores))
        return np.roll(scores, scores.shape[1] // 2, axis=1)

    message = driver.messages("labelled")[0]
    assert message["served"]["algorithm_version"] == version
    served = driver.judged[-1].predicted[0]
    monkeypatch.setitem(migrations._STEPS, kind, (*migrations._STEPS[kind], lambda state: state))
    monkeypatch.setitem(migrations.tasks.SCORE_STEPS, (kind, version), swap_classes)
    assert driver.replayed(driver.learner).models[""].version == 400 and seen == [100]
    assert driver.label([message]).judged[-1].predicted.tolist() == [1 - served]


def test_an_alert_is_resolved_once_though_another_versions_replay_does_not_raise_it():
    driver = Driver().label(stream(3200, flip_at=3000))
    (firing,) = driver.alerts
    (change,) = map(unpack, driver.changes["aa"])
    calm = unpack(Driver().label(stream(3200)).changes["aa"][0])
    driver.changes["aa"] = [pack(change | {"events": calm["events"]})]
    driver.learner = reloaded(driver.replayed(driver.learner))
    driver.label(stream(10, seed=1)).label(stream(6000, seed=2))
    assert [(a["status"], a["episode"]) for a in driver.alerts[1:]] == [
        ("resolved", firing["episode"])
    ]


def test_an_alert_that_only_another_versions_replay_raises_is_never_resolved():
    driver = Driver().label(stream(3200))
    (change,) = map(unpack, driver.changes["aa"])
    drifted = unpack(Driver().label(stream(3200, flip_at=3000)).changes["aa"][0])
    driver.changes["aa"] = [pack(change | {"events": drifted["events"]})]
    driver.learner = driver.replayed(driver.learner)
    assert driver.label(stream(6000, seed=2, flip_at=0)).alerts == []


def test_settings_are_logged_only_when_they_change_and_survive_a_checkpoint(driver):
    first, *others = map(unpack, driver.changes["cc0"])
    assert "policy" in first and not any("policy" in change for change in others)
    heir = reloaded(driver.scorers[0], Driver().settings)
    driver.give_feedback(feedback(MESSAGES[100:200]))
    heir.replay(unpack(driver.changes["cc0"][-1]))
    assert pack(heir.state()) == pack(driver.scorers[0].state())
