"""Compiles the kernels for each level, even those that this processor cannot run."""

import argparse
import multiprocessing
import os
import pickle
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from typing import Any, TypeAlias

from tskstream.models import KINDS
from tskstream_worker.precompiled import FOLDER, LEVELS, numba_variables

Signatures: TypeAlias = dict[tuple[str, str], list[Any]]  # by module and name


def rehearse_and_list(kinds: list[str]) -> bytes:
    """The types that each kernel is called with, pickled so that the parent needs no numba."""
    from numba.extending import is_jitted

    from tskstream_worker.precompiled.rehearsal import rehearse

    for kind in kinds:
        rehearse(kind)
    modules = [module for name, module in sys.modules.items() if name.startswith("tskstream")]
    signatures: Signatures = {
        (module.__name__, name): value.signatures
        for module in modules
        for name, value in vars(module).items()
        if is_jitted(value)
    }
    return pickle.dumps(signatures)


def compile_only(listed: bytes) -> None:
    signatures: Signatures = pickle.loads(listed)
    for (module, name), calls in signatures.items():
        for types in calls:
            getattr(import_module(module), name).compile(types)


def at_level(level: str, work: Callable[[Any], Any], argument: Any) -> Any:
    """In a new process, since numba fixes its target when it is imported."""
    print(f"compiling for {level}", flush=True)
    os.environ.update(numba_variables(level, FOLDER / level))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, argument).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--levels", nargs="*", choices=LEVELS, help="default: all")
    parser.add_argument("--kinds", nargs="*", choices=KINDS, help="default: all")
    chosen = parser.parse_args()
    lowest, *others = sorted(chosen.levels or LEVELS)
    shutil.rmtree(FOLDER, ignore_errors=True)
    signatures = at_level(lowest, rehearse_and_list, chosen.kinds or KINDS)
    for level in others:
        at_level(level, compile_only, signatures)
