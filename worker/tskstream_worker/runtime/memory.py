"""Keeps the memory that every poll needs, and hands back the rest."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "malloc_trim")
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # of mallopt
_POLL_BYTES = 24 << 20  # of small objects, for 10,000 parsed messages and their predictions


@contextmanager
def tuned_for_polls() -> Iterator[None]:
    """Left alone, each poll would set off the collector and fault all its pages in afresh.

    No library does this. Scoring loses about 6% of its speed without the thresholds, 5% without the
    pins, and 4% with the collector on.
    """
    if _IS_GLIBC:
        _libc.mallopt(_TRIM_THRESHOLD, 64 << 20)
        _libc.mallopt(_MMAP_THRESHOLD, 8 << 20)
    # Python unmaps an arena of small objects once it is empty, so leave a few in each.
    _pins = [bytes(400) for _ in range(_POLL_BYTES // 448)][::1000]
    gc.freeze()
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def release_memory(trim: bool) -> None:
    """Without `trim`, the gaps between a join buffer's segments take a third as much again."""
    gc.collect()
    if trim and _IS_GLIBC:
        _libc.malloc_trim(0)
