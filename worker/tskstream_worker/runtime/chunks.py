"""Cuts what is too large for one Kafka message, and puts it together again.

A chunk is a header (format, lineage, sequence number, index, count) and then its bytes.
"""

import struct
import zlib
from typing import NamedTuple

from tskstream.storage.errors import NewerFile

CHUNK_BYTES = 512 * 1024
_HEADER = struct.Struct("<B16sQII")
# Release 0.1 passes a compressed chunk over, and so gets to the whole model that it refuses.
_PLAIN, _COMPRESSED = 1, 2
_FORMATS = range(1, 9)  # no text starts with one, so a stray message is told from a later format


class Whole(NamedTuple):
    lineage: str
    sequence: int
    content: bytes
    is_compressed: bool = False  # on its way; `content` never is


def cut(whole: Whole) -> list[bytes]:
    content = memoryview(zlib.compress(whole.content, 1) if whole.is_compressed else whole.content)
    form = _COMPRESSED if whole.is_compressed else _PLAIN
    starts = range(0, len(content), CHUNK_BYTES)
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
        if chunk[0] > _COMPRESSED:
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
        content = zlib.decompress(content) if form == _COMPRESSED else content
        return Whole(lineage.rstrip(b"\0").decode(), sequence, content, form == _COMPRESSED)
