"""The model's interface over its kernels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tskstream.models.anticipating import readable, stored
from tskstream.models.anticipating.blend import OPINIONS, SLOW
from tskstream.models.anticipating.parts import grown, handle_of, new_parts
from tskstream.models.anticipating.recipe import Recipe
from tskstream.models.anticipating.rules import live_rules
from tskstream.models.anticipating.run import run
from tskstream.models.base import Explanation, Learnt, Model, RuleBase
from tskstream.numerics.arrays import Bools, Floats, Ints, State
from tskstream.options import Options

_NO_LABELS, _NO_WEIGHTS, _NOT_SERVED = np.empty(0, np.int64), np.empty(0), np.empty((0, 0, 0))
_FLOAT, _INT = np.dtype(np.float64), np.dtype(np.int64)


def _plain(array: NDArray[Any], dtype: np.dtype[Any] = _FLOAT) -> NDArray[Any]:
    """A strided or read-only array would make numba compile the whole kernel again."""
    plain = array.flags.carray and array.dtype == dtype
    return array if plain else np.array(array, dtype, order="C")


class AnticipatingOptions(Options):
    rules: int = Field(
        default=32, ge=2, le=512, description="The budget of rules. Its cost rises in steps of 32."
    )
    memory: int = Field(
        default=2048,
        ge=32,
        le=65536,
        description="How many past events vote on a new one. More follow a finer boundary, and "
        "cost time and space in proportion. Above 128 columns, fewer are kept.",
    )


class Anticipating(Model):
    kind = "anticipating"
    options_type = AnticipatingOptions
    views = 1 + OPINIONS
    slow_view = 1 + SLOW

    options: AnticipatingOptions

    def __init__(self, options: AnticipatingOptions, recipe: Recipe | None = None) -> None:
        super().__init__(options)
        self._recipe = recipe or Recipe()
        self.parts = new_parts(options.rules, options.memory, np.zeros(0, bool), 0, self._recipe)
        self._handle: Any = None

    @property
    def ready(self) -> bool:
        return bool(self.parts.recent.seen[0])

    def grow(self, indicators: Bools, classes: int) -> None:
        options = self.options
        blank = new_parts(options.rules, options.memory, indicators, classes, self._recipe)
        self.parts, self._handle = grown(blank, self.parts), None

    def score(self, X: Floats) -> Floats:
        return self._run(_plain(X), _NO_LABELS, _NO_WEIGHTS, _NOT_SERVED)

    def learn(self, X: Floats, y: Ints, weights: Floats, served: Floats | None = None) -> Learnt:
        served = _NOT_SERVED if served is None else _plain(served)
        return Learnt(self._run(_plain(X), _plain(y, _INT), _plain(weights), served))

    def _run(self, X: Floats, y: Ints, weights: Floats, served: Floats) -> Floats:
        if self._handle is None:
            self._handle = handle_of(self.parts, self._recipe)
        return run(self._handle, X, y, weights, served)

    def rules(self) -> RuleBase:
        return readable.rule_base(self.parts, self.score)

    def rule_ids(self) -> Ints:
        return self.parts.rules.ids[: live_rules(self.parts.rules)].copy()

    def explain(self, X: Floats, classes: Ints) -> Explanation:
        return readable.explanation(self.parts, self.score, _plain(X), classes)

    def state(self) -> State:
        return stored.to_state(self.parts)

    def load(self, state: State) -> None:
        self.parts, self._handle = stored.from_state(state), None

    def __getstate__(self) -> State:
        """For `copy` and `pickle`, which cannot take the handle."""
        return self.__dict__ | {"_handle": None}
