"""The checkpoints and changelog records of the worker's tasks."""

from collections.abc import Callable

from tskstream.numerics.arrays import State

STEPS: dict[str, tuple[Callable[[State], State], ...]] = {}
