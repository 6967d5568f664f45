"""Cuts what is too large for one Kafka message, and puts it together again.

A chunk is a header (format, lineage, sequence number, index, count) and then its bytes.
"""

import struct
from typing import NamedTuple

from tskstream.storage.errors import NewerFile

CHUNK_BYTES = 512 * 1024
_HEADER = struct.Struct("<B16sQII")
_PLAIN, _UPDATE = (
    1,
    2,
)  # release 0.1 passes an update over, and so gets to the model that it refuses
_FORMATS = range(1, 9)  # no text starts with one, so a stray message is told from a later format


class Whole(NamedTuple):
    lineage: str
    sequence: int
    content: bytes
    is_update: bool = False  # on `models`: changes to the model, and not the model


def cut(whole: Whole) -> list[bytes]:
    content, starts = memoryview(whole.content), range(0, len(whole.content), CHUNK_BYTES)
    form = _UPDATE if whole.is_update else _PLAIN
    return [
        _HEADER.pack(form, whole.lineage.encode(), whole.sequence, index, len(starts))
        + content[start : start + CHUNK_BYTES]
        for index, start in enumerate(starts)
    ]


class Assembler:
    """Takes one writer's chunks in order. A whole that lacks a chunk is passed over."""

    def __init__(self) -> None:
        self._of: tuple[bytes, int] | None = None
        self._pieces: list[memoryview] = []

    def add(self, chunk: bytes | None) -> Whole | None:
        if chunk is None or len(chunk) < _HEADER.size or chunk[0] not in _FORMATS:
            return None
        if chunk[0] > _UPDATE:
            raise NewerFile("it was written by a later release: upgrade tskstream")
        form, lineage, sequence, index, count = _HEADER.unpack_from(chunk)
        if index == 0:
            self._of, self._pieces = (lineage, sequence), []
        if self._of != (lineage, sequence) or index != len(self._pieces):
            return None
        self._pieces.append(memoryview(chunk)[_HEADER.size :])
        if index + 1 < count:
            return None
        content, self._of, self._pieces = b"".join(self._pieces), None, []
        return Whole(lineage.rstrip(b"\0").decode(), sequence, content, form == _UPDATE)
