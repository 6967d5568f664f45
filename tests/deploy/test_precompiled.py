"""Which kernels a process takes. test_shipped.py builds and runs them."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import llvmlite.binding
import pytest

from tskstream_worker import precompiled

X86 = precompiled.X86_LEVELS
V2, V3, V4 = X86


@pytest.fixture
def choose(monkeypatch, tmp_path):
    def run(features, built=X86, variables=None):
        for level in built:
            (tmp_path / level).mkdir(exist_ok=True)
            (tmp_path / level / "kernel.nbc").write_text(level)
        with monkeypatch.context() as patch:
            patch.setattr(precompiled, "FOLDER", tmp_path)
            patch.setattr(precompiled, "LEVELS", X86)
            patch.setattr(llvmlite.binding, "get_host_cpu_features", lambda: features)
            patch.setattr(os, "environ", chosen := dict(variables or {}))
            precompiled.use_precompiled()
        return chosen

    return run


def processor(without=None):
    return {feature: feature != without for needs in X86.values() for feature in needs}


@pytest.mark.parametrize(
    ("without", "level"), [(None, V4), ("avx512bw", V3), ("fma", V2), ("popcnt", None)]
)
def test_the_highest_level_that_the_processor_has_whole_is_taken(choose, without, level):
    assert choose(processor(without)).get("NUMBA_CPU_NAME") == level


def test_a_level_that_was_not_built_is_passed_over(choose):
    cache = Path(choose(processor(), built=[V3])["NUMBA_CACHE_DIR"])
    assert (cache / "kernel.nbc").read_text() == V3


def test_a_users_own_choice_stands(choose):
    own = {"NUMBA_CACHE_DIR": "/cache"}
    assert choose(processor(), variables=own) == own


def test_shared_memory_serves_where_there_is_no_temporary_folder(choose, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert choose(processor())["NUMBA_CACHE_DIR"].startswith("/dev/shm/")


def test_kernels_can_be_declared_where_numba_finds_no_cache():
    # Only NUMBA_CACHE_DIR is tried, and it is not set: as if package and home were read-only.
    env = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    subprocess.run([sys.executable, "-c", "import tskstream.batches.texts"], env=env, check=True)
