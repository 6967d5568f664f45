"""Finds the models at a location: one file's, or those of a folder's newest checkpoint."""

from dataclasses import dataclass, field
from typing import Any

from tskstream.classifier import Classifier
from tskstream.numerics.arrays import State
from tskstream.storage import files
from tskstream_worker.errors import Fatal, opening
from tskstream_worker.runtime.history import newest_checkpoint
from tskstream_worker.runtime.store import Store, Stored, folder_at, read_file


@dataclass
class Opened:
    location: str  # of the file that was read
    models: dict[str, Classifier]
    lineage: str | None
    checkpoints: list[dict[str, Any]] = field(default_factory=list)  # newest first

    def model(self, key: str | None) -> Classifier:
        with opening(self.location):
            return files.one_of(self.models, key)


def open_location(location: str, key: str | None) -> Opened:
    if store := folder_at(location):
        return _open_folder(store, store.objects(), key)
    return _opened(location, read_file(location))


def _open_folder(store: Store, stored: list[Stored], key: str | None) -> Opened:
    learners = [s for s in reversed(stored) if s.task.startswith("learner-") and not s.is_part]
    if not learners:
        raise Fatal(f"{store.url} holds no learner's checkpoint: give checkpoint_url, or a file")
    newest = None
    # A key's model is with one learner of many.
    for task_folder in dict.fromkeys(each.path.rsplit("/", 2)[0] for each in learners):
        if found := newest_checkpoint(store, task_folder):
            opened = _opened(*found)
            if key is None or key in opened.models:
                newest = opened
                break
            newest = newest or opened
    if newest is None:
        raise Fatal(f"every learner's checkpoint in {store.url} is truncated or corrupt")
    newest.checkpoints = [
        {
            "url": f"{store.url}/{each.path}",
            "time": each.time.isoformat(timespec="seconds"),
            "task": each.task,
            "model_id": each.lineage,
            "sequence": each.number,
            "bytes": each.size,
        }
        for each in learners
    ]
    return newest


def _opened(location: str, state: State) -> Opened:
    with opening(location):
        return Opened(location, files.models_in(state), state.get("lineage"))
