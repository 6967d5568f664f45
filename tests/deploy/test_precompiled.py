"""Which kernels a process takes. test_shipped.py builds and runs them."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import archspec.cpu
import pytest

from tskstream_worker import precompiled

X86 = precompiled.X86_LEVELS
V2, V3, V4 = X86


@pytest.fixture
def choose(monkeypatch, tmp_path):
    def run(processor, built=X86, variables=None):
        for level in built:
            (tmp_path / level).mkdir(exist_ok=True)
            (tmp_path / level / "kernel.nbc").write_text(level)
        with monkeypatch.context() as patch:
            patch.setattr(precompiled, "FOLDER", tmp_path)
            patch.setattr(precompiled, "LEVELS", X86)
            patch.setattr(archspec.cpu, "host", lambda: archspec.cpu.TARGETS[processor])
            patch.setattr(os, "environ", chosen := dict(variables or {}))
            precompiled.use_precompiled()
        return chosen

    return run


@pytest.mark.parametrize(
    ("processor", "level"),
    [("icelake", V4), ("x86_64_v4", V4), ("mic_knl", V3), ("sandybridge", V2), ("core2", None)],
)
def test_the_highest_level_that_the_processor_has_whole_is_taken(choose, processor, level):
    assert choose(processor).get("NUMBA_CPU_NAME") == level


def test_a_level_that_was_not_built_is_passed_over(choose):
    cache = Path(choose("icelake", built=[V3])["NUMBA_CACHE_DIR"])
    assert (cache / "kernel.nbc").read_text() == V3


def test_a_users_own_choice_stands(choose):
    own = {"NUMBA_CACHE_DIR": "/cache"}
    assert choose("icelake", variables=own) == own


def test_shared_memory_serves_where_there_is_no_temporary_folder(choose, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert choose("icelake")["NUMBA_CACHE_DIR"].startswith("/dev/shm/")


def test_kernels_can_be_declared_where_numba_finds_no_cache():
    # Only NUMBA_CACHE_DIR is tried, and it is not set: as if package and home were read-only.
    env = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    subprocess.run([sys.executable, "-c", "import tskstream.batches.texts"], env=env, check=True)
