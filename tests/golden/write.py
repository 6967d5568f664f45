"""Stores what this version stores, in a new folder: `python -m tests.golden.write FOLDER`."""

import sys
from pathlib import Path

import orjson

from tests.streams import feedback, stream, unlabelled
from tests.worker.driver import Driver
from tskstream.models import KINDS
from tskstream.storage import files
from tskstream_worker.kafka.cluster import Partition
from tskstream_worker.runtime.chunks import Whole, cut
from tskstream_worker.runtime.inbox import Inbox
from tskstream_worker.runtime.layout import Place
from tskstream_worker.runtime.model_feed import Publisher
from tskstream_worker.runtime.pointer import Checkpoint, Pointer
from tskstream_worker.runtime.slot import Slot


def messages(count, **changes):
    made = stream(count, features=2, **changes)
    for n, message in enumerate(made):
        message["features"]["country"] = ["FR", "DE", None][n % 3]
    return made


def slot_of(task, role):
    pointer = Pointer(
        lineage=task.lineage,
        sequence=1,
        changelog_partition=0,
        checkpoints=[Checkpoint(1, 2, 0)],
        scope="shared",
        partitions=1,
        open=True,
    )
    source = Partition(role, 0)
    return Slot(Place(type(task), 0, (source,), source), task, pointer, Inbox({source: 9}, 0), 0)


def store(folder, name, slot):
    (folder / f"{name}.safetensors").write_bytes(files.seal(slot.snapshot()))
    for number, part in slot.task.parts().items():
        (folder / f"{name}.part-{number}.safetensors").write_bytes(files.seal(part))


def store_change(folder, name, driver, task):
    (chunk,) = cut(Whole(task.lineage, 2, driver.changes[task.lineage][-1]))
    (folder / f"{name}.changelog").write_bytes(chunk)


def write(folder):
    folder.mkdir()
    expected = {"probes": unlabelled(messages(20, seed=1))}
    for kind in KINDS:
        driver = Driver({"model.kind": kind, "predict_labelled": True}).label(messages(1000))
        slot = slot_of(driver.learner, "labelled")
        store(folder, kind, slot)
        (folder / f"{kind}.models").write_bytes(*Publisher(slot).due()[-1].values)
        expected[kind] = [p["probabilities"] for p in driver.score(expected["probes"])]
        store_change(folder, kind, driver.label(messages(50, seed=2)), driver.learner)

    driver, events = (
        Driver({"join.max_age": "1h"}).label(messages(300)),
        messages(8300, shift_at=7500),
    )
    for part in (events[:8200], events[8200:8290]):
        driver.score(unlabelled(part))
    driver.give_feedback(feedback([events[1], events[8295]]))
    store(folder, "scorer", slot_of(driver.scorers[0], "events"))
    store(folder, "pager", slot := slot_of(driver.merger, "signals"))
    store_change(folder, "pager", driver, driver.merger)
    driver.score(unlabelled(events[8290:]))
    store_change(folder, "scorer", driver, driver.scorers[0])
    expected |= {"buffered": [events[0], events[8250], events[8299]], "alert": driver.alerts[0]}
    expected |= {
        "joined": driver.messages("labelled")[0],
        "pointer": slot.pointer.model_dump_json(),
    }
    (folder / "expected.json").write_bytes(orjson.dumps(expected, option=orjson.OPT_INDENT_2))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
