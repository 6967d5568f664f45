from pathlib import Path

import orjson
import pytest

from tests.streams import feedback, stream
from tests.worker.driver import Driver, probabilities
from tskstream.models import KINDS
from tskstream.storage import files
from tskstream.storage.packing import unpack
from tskstream_worker.codecs.records import Outbox
from tskstream_worker.runtime.chunks import Assembler
from tskstream_worker.runtime.pointer import Pointer

pytestmark = pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("format-*")))


def expected(folder):
    return orjson.loads((folder / "expected.json").read_bytes())


def load(task, folder, name):
    def read(stem):
        return files.unseal((folder / f"{stem}.safetensors").read_bytes())

    task.load(read(name), lambda number: read(f"{name}.part-{number}"))


def record(path):
    return unpack(Assembler().add(path.read_bytes()).content)


@pytest.mark.parametrize("kind", KINDS)
def test_a_learner_scores_as_it_did_and_replays_its_changelog(folder, kind):
    driver, stored = Driver({"model.kind": kind}), expected(folder)
    wanted = pytest.approx([each["up"] for each in stored[kind]], abs=1e-4)
    driver.learner.models = files.models_in(record(folder / f"{kind}.models"))
    assert probabilities(driver.score(stored["probes"])) == wanted
    load(driver.learner, folder, kind)
    driver.learner.check_settings()
    assert probabilities(driver.score(stored["probes"])) == wanted
    driver.learner.replay(record(folder / f"{kind}.changelog"))
    driver.label([stored["joined"], *stream(9, features=2)])
    assert (driver.model.version, driver.refusals) == (1060, [])


def test_a_scorer_still_joins_what_it_had_buffered(folder):
    driver, buffered = Driver({"join.max_age": "1h"}), expected(folder)["buffered"]
    load(driver.scorers[0], folder, "scorer")
    driver.scorers[0].replay(record(folder / "scorer.changelog"))
    driver.give_feedback(
        [*feedback(buffered), {"id": "e1", "label": 0}, {"id": "e8295", "label": 0}]
    )
    joined = driver.messages("labelled")
    assert [{name: m[name] for name in ("id", "features", "label")} for m in joined] == buffered
    assert driver.counts["joins", "duplicate"] == 2
    assert {m["served"]["algorithm_version"] for m in joined} == {
        expected(folder)["joined"]["served"].get("algorithm_version", 1)
    }


@pytest.mark.parametrize("source", ["checkpoint", "changelog"])
def test_a_pager_resolves_the_episode_that_it_had_open(folder, source):
    pager, alert, out = Driver().merger, expected(folder)["alert"], Outbox()
    if source == "checkpoint":
        load(pager, folder, "pager")
    else:
        pager.replay(record(folder / "pager.changelog"))
    pager.hear(b"cc0".hex(), alert | {"status": "resolved", "episode": "other"}, out)
    assert [orjson.loads(value)["episode"] for value in out.values("drift")] == [alert["episode"]]


def test_a_pointer_is_read(folder):
    pointer = Pointer.parse(expected(folder)["pointer"])
    assert (pointer.lineage, pointer.sequence, pointer.checkpoints) == ("bb", 1, [(1, 2, 0)])
