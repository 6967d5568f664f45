"""Finds the models at a location: one file's, or those of a folder's newest checkpoint."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from tskstream.classifier import Classifier
from tskstream.numerics.arrays import State
from tskstream.storage import files
from tskstream_worker.errors import Fatal, opening
from tskstream_worker.runtime.store import Store, Stored, read_file
from tskstream_worker.tools.restore.sources import newest_checkpoint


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
    path = _local_path(location)
    if path and path.is_dir():
        store = Store(path.resolve().as_uri())
        return _open_folder(store, store.objects(), key)
    if not path and not location.endswith(".safetensors"):
        store = Store(location)
        # A saved model may have any name, so only a listing tells it from a folder.
        if (stored := store.objects()) or location.rstrip("/").count("/") == 2:
            return _open_folder(store, stored, key)
    return _opened(location, read_file(location))


def _local_path(location: str) -> Path | None:
    if location.startswith("file://"):
        return Path(unquote(location.removeprefix("file://")))
    return None if "://" in location else Path(location)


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
