"""The join's labels in format 1, which kept a weak hash of each id and not the id.

Such a hash cannot be turned into today's digest. It is stored as a placeholder, and the label gets
its digest from the event that has the same hash, once that event is at hand.
"""

from itertools import repeat

import numpy as np

from tskstream.batches.texts import hash_each
from tskstream.numerics.arrays import Bools, Ints


def placeholders(hashes: Ints) -> Ints:
    return np.column_stack((hashes, np.zeros_like(hashes)))


def is_placeholder(digests: Ints) -> Bools:
    return np.asarray(digests[:, 1] == 0)


def placeholders_of(ids: list[bytes], keys: list[bytes] | None) -> Ints:
    """What format 1 would have made of these ids, which are JSON."""
    hashes = _hash(list(map(bytes.strip, ids, repeat(b'"'))))
    return placeholders(hashes if keys is None else hashes * 31 + _hash(keys))


def _hash(strings: list[bytes]) -> Ints:
    lengths = np.fromiter(map(len, strings), np.int64, len(strings))
    return hash_each(np.frombuffer(b"".join(strings), np.uint8), lengths)


class KnownIds:
    """The digests of waiting events by their placeholders, for replaying format 1's feedback."""

    def __init__(self) -> None:
        self.end = 0  # events numbered below this are known
        self._digests: dict[int, bytes] = {}

    def add(self, former: Ints, digests: Ints, end: int) -> None:
        self._digests.update(zip(former[:, 0].tolist(), map(bytes, digests), strict=True))
        self.end = end

    def translated(self, former: Ints) -> Ints:
        found = map(self._digests.get, former[:, 0].tolist(), map(bytes, former))
        return np.frombuffer(bytearray().join(found), np.int64).reshape(-1, 2)
