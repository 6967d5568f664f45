"""Classifiers, their models and their encoders."""

from collections.abc import Callable

from tskstream.numerics.arrays import State

STEPS: dict[str, tuple[Callable[[State], State], ...]] = {}
