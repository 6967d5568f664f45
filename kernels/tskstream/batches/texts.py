"""The distinct strings of a batch, with what kernels need to know of each."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import compress, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tskstream.numerics.arrays import Floats, Ints, Ints32
from tskstream.numerics.jit import kernel

LONGEST_NAME = 256  # characters, of a feature, category or class
CUT_TO = 64  # characters that are kept of a longer one
_DECIMAL = re.compile(r"\s*[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?\s*", re.ASCII)

# FNV-1a over code points, by hand and for good. Format 1 holds these hashes of unnamed categories
# and of retractable ids without their texts, so no migration could compute other ones.
_BASIS, _PRIME = -3750763034362895579, 1099511628211


@kernel
def hash_each(code_points: NDArray[np.unsignedinteger], lengths: Ints) -> Ints:
    hashes, at = np.empty(len(lengths), np.int64), 0
    for i, length in enumerate(lengths):
        value = _BASIS
        for code_point in code_points[at : at + length]:
            value = (value ^ np.int64(code_point)) * _PRIME  # type: ignore[assignment]
        hashes[i] = value
        at += length
    return hashes


@kernel
def hash_number(number: float) -> int:
    """For a whole number, the hash of its digits, so that 7 and "7" are one category."""
    if number != np.floor(number) or abs(number) >= 1e18:
        return int(np.float64(number).view(np.int64))
    value = (_BASIS ^ 45) * _PRIME if number < 0 else _BASIS
    whole, unit = int(abs(number)), 1
    while unit <= whole // 10:
        unit *= 10
    while unit:
        value = (value ^ (48 + whole // unit % 10)) * _PRIME
        unit //= 10
    return value


def hash_strings(strings: Sequence[str]) -> Ints:
    code_points = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), np.uint32)
    return hash_each(code_points, np.fromiter(map(len, strings), np.int64, len(strings)))


def factorise(values: Sequence[Any]) -> tuple[list[Any], Ints32]:
    """The distinct values in order of appearance, and each value's place among them."""
    places = dict(zip(dict.fromkeys(values), count()))
    return list(places), np.fromiter(map(places.__getitem__, values), np.int32, len(values))


def _shortened(text: str) -> str:
    """Still distinct from other texts, and short enough to be logged and buffered."""
    if len(text) <= LONGEST_NAME:
        return text
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()
    return f"{text[:CUT_TO]}…{digest}"


class Texts:
    """Shared by all the slices of a batch, so that each string is examined once."""

    def __init__(self, strings: Iterable[str] = ()) -> None:
        self.strings = list(strings)
        if max(map(len, self.strings), default=0) > LONGEST_NAME:
            self.strings = list(map(_shortened, self.strings))

    @cached_property
    def hashes(self) -> Ints:
        return hash_strings(self.strings)

    @cached_property
    def numbers(self) -> Floats:
        """What each string spells as a decimal number, or NaN."""
        spelt = list(map(bool, map(_DECIMAL.fullmatch, self.strings)))
        numbers = np.full(len(spelt), np.nan)
        numbers[spelt] = list(map(float, compress(self.strings, spelt)))
        return numbers


NO_TEXTS = Texts()
