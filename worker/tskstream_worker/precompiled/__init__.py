"""Kernels compiled ahead of time for each kind of processor, as the image has them.

numba keys its cache on the exact processor, so a cache from the builder would serve nobody else.
`python -m tskstream_worker.precompiled` makes one for each x86-64 level instead.
"""

import atexit
import os
import platform
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import archspec.cpu

FOLDER = Path(sys.prefix) / "share" / "tskstream" / "kernels"
X86_LEVELS = ("x86-64-v2", "x86-64-v3", "x86-64-v4")  # by LLVM's names
LEVELS = X86_LEVELS if platform.machine() == "x86_64" else ("generic",)


def numba_variables(level: str, cache: Path | str) -> dict[str, str]:
    return {"NUMBA_CPU_NAME": level, "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(cache)}


def supported_levels() -> list[str]:
    host = archspec.cpu.host()
    runs = {"generic", *(kind.name.replace("_", "-") for kind in (host, *host.ancestors))}
    return [level for level in LEVELS if level in runs]


def use_precompiled() -> None:
    """Call before numba is imported. Whoever sets one of its variables has chosen otherwise."""
    if not FOLDER.is_dir() or numba_variables("", "").keys() & os.environ.keys():
        return
    built = [level for level in supported_levels() if (FOLDER / level).is_dir()]
    if built and (cache := _writable_view(FOLDER / built[-1])):
        os.environ.update(numba_variables(built[-1], cache))


def _writable_view(folder: Path) -> str | None:
    """numba reads no cache that it cannot write to. It replaces files, so links will do."""
    for parent in (None, "/dev/shm"):  # a read-only container may have no /tmp to write to
        with suppress(OSError):
            view = tempfile.mkdtemp(prefix="tskstream-kernels-", dir=parent)
            atexit.register(shutil.rmtree, view, ignore_errors=True)
            shutil.copytree(folder, view, copy_function=os.symlink, dirs_exist_ok=True)
            return view
    return None
