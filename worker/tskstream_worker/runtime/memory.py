import ctypes
import gc

# glibc's alone. Without it, the gaps between a join buffer's segments take a third as much again.
_trim_heap = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_memory() -> None:
    gc.collect()
    if _trim_heap:
        _trim_heap(0)
