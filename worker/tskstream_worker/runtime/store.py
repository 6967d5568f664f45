"""Checkpoints in S3, GCS, Azure or a folder: <name>/<task>/<lineage>/<sequence>.safetensors."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from obstore.exceptions import BaseError
from obstore.store import LocalStore

from tskstream.numerics.arrays import State
from tskstream.storage.errors import UnreadableFile
from tskstream.storage.files import unseal
from tskstream_worker.errors import Fatal, Unavailable
from tskstream_worker.monitoring.logs import masked
from tskstream_worker.runtime.clouds import CLOUDS, open_bucket

_OBJECT = re.compile(r"(?:^|/)([a-z]+-\d+)/([0-9a-f]+)/(part-)?(\d+)\.safetensors$")


class Stored(NamedTuple):
    path: str  # within the store
    task: str
    lineage: str
    is_part: bool
    number: int  # the task's sequence number, or the part's
    time: datetime
    size: int


def object_path(task: str, lineage: str, number: int, is_part: bool = False) -> str:
    return f"{task}/{lineage}/{'part-' * is_part}{number:016d}.safetensors"


class Store:
    """A folder, on a disk or in a bucket."""

    def __init__(self, url: str) -> None:
        self.url, parts = url.rstrip("/"), urlsplit(url)
        if parts.scheme not in (*CLOUDS, "file"):
            raise Fatal(f"{url} does not start with s3://, gs://, az:// or file://")
        self._folder = Path(unquote(parts.netloc + parts.path)) if parts.scheme == "file" else None
        self._store: Any = None

    @contextmanager
    def _access(self, doing: str) -> Iterator[Any]:
        try:
            self._store = self._store or self._open()
            yield self._store
        except (BaseError, OSError, ValueError) as error:
            cause = " ".join(str(error).split("Debug source")[0].split())
            cause = re.sub(r"(://[^\s?]*)\?\S*", r"\1", masked(cause))  # a query may be a signature
            if status := re.search(r"<Code>.*?</Message>", cause):
                cause = re.sub(r"(<[^>]*>)+", " ", status[0]).strip()
            raise Unavailable(f"cannot {doing} the store at {self.url}: {cause[:400]}") from None

    def _open(self) -> Any:
        if self._folder:
            return LocalStore(self._folder, automatic_cleanup=False)
        return open_bucket(self.url)

    def check(self, instance_id: str) -> None:
        """Write, read, list and delete."""
        path = f"checks/{instance_id.encode().hex()[:200]}"
        self.put(path, b"written by a worker at its start")
        self.get(path)
        self.objects("checks")
        self.delete([path])

    def put(self, path: str, content: bytes | bytearray) -> None:
        if self._folder and not self._store:
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise Unavailable(f"cannot make the folder {self._folder}: {error}") from None
        with self._access("write to") as store:
            store.put(path, memoryview(content))
            if self._folder:  # a commit is about to point to it
                for written in (self._folder / path, (self._folder / path).parent):
                    descriptor = os.open(written, os.O_RDONLY)
                    os.fsync(descriptor)
                    os.close(descriptor)

    def get(self, path: str) -> bytes | None:
        if self._folder and not self._folder.exists():
            return None
        with self._access("read") as store:
            try:
                return bytes(store.get(path).bytes())
            except FileNotFoundError:
                return None

    def read_state(self, path: str) -> State:
        if (content := self.get(path)) is None:
            raise UnreadableFile("it is missing")
        return unseal(content)

    def objects(self, prefix: str = "") -> list[Stored]:
        """Checkpoints and their parts, oldest first."""
        if self._folder and not self._folder.exists():
            return []
        with self._access("list") as store:
            objects = store.list(prefix or None).collect()
        found = [
            Stored(o["path"], m[1], m[2], bool(m[3]), int(m[4]), o["last_modified"], o["size"])
            for o in objects
            if (m := _OBJECT.search(o["path"]))
        ]
        return sorted(found, key=lambda stored: (stored.time, stored.number))

    def delete(self, paths: list[str]) -> None:
        with self._access("delete from") as store:
            store.delete(paths)


def deployment_store(checkpoint_url: str | None, name: str | None) -> Store:
    return Store(f"{(checkpoint_url or '').rstrip('/')}/{name}")


def read_file(location: str) -> State:
    """A saved model or a checkpoint, by path or URL."""
    try:
        if "://" not in location:
            return unseal(Path(location).read_bytes())
        folder, _, name = location.rpartition("/")
        return Store(folder).read_state(name)
    except (UnreadableFile, OSError) as error:
        raise Fatal(f"cannot open {location}: {error}") from None


def folder_at(location: str) -> Store | None:
    """The folder at a path or URL, or None if that names a file."""
    if "://" not in location or location.startswith("file://"):
        is_url = "://" in location
        path = Path(unquote(location.removeprefix("file://")) if is_url else location)
        return Store(path.resolve().as_uri()) if path.is_dir() else None
    if location.endswith(".safetensors"):
        return None
    # A saved model may have any name, so only a listing tells it from a folder.
    store, is_bucket = Store(location), location.rstrip("/").count("/") == 2
    return store if is_bucket or store.objects() else None
