"""Everything that a model holds, and how it is built, grown and handed to kernels."""

from typing import Any, NamedTuple

from numba import types
from numba.experimental import structref
from numpy.typing import NDArray

from tskstream.models.anticipating.blend import Blend, new_blend
from tskstream.models.anticipating.conclusions import Conclusions, new_conclusions
from tskstream.models.anticipating.memory import Memory, new_memory, recount
from tskstream.models.anticipating.recent import RECENT_TILES, Recent, new_recent
from tskstream.models.anticipating.recipe import Recipe
from tskstream.models.anticipating.rules import Rules, new_rules
from tskstream.models.anticipating.scale import Scale, new_scale
from tskstream.models.anticipating.space import Space, new_space, with_spares
from tskstream.numerics.arrays import Bools, aligned
from tskstream.numerics.jit import kernel
from tskstream.numerics.vectors import LANES_32 as LANES

# Beyond this many columns the memory holds fewer events, so that it stays in cache.
FULL_MEMORY_COLUMNS = 128
LEAST_MEMORY = 256


class Parts(NamedTuple):
    scale: Scale
    space: Space
    recent: Recent
    rules: Rules
    memory: Memory
    conclusions: Conclusions
    blend: Blend


def new_parts(rules: int, events: int, indicators: Bools, classes: int, recipe: Recipe) -> Parts:
    columns, memory_start = len(indicators), RECENT_TILES + with_spares(rules) // LANES
    events = min(events, max(LEAST_MEMORY, events * FULL_MEMORY_COLUMNS // max(1, columns)))
    return Parts(
        new_scale(indicators),
        new_space(memory_start + with_spares(events) // LANES, columns),
        new_recent(classes),
        new_rules(rules),
        new_memory(memory_start, classes),
        new_conclusions(with_spares(rules), indicators, classes, recipe),
        new_blend(),
    )


def _carried_over(blank: NDArray[Any], old: NDArray[Any]) -> NDArray[Any]:
    if blank.shape == old.shape:
        return old
    corner = tuple(map(slice, map(min, blank.shape, old.shape)))
    blank[corner] = old[corner]
    return blank


def grown(blank: Parts, old: Parts) -> Parts:
    """Every array keeps its leading corner, since columns and classes are added at the end."""
    pairs: Any = zip(blank, old, strict=True)
    parts = Parts._make(part._make(map(_carried_over, part, before)) for part, before in pairs)
    recount(parts.memory, parts.space)
    return _aligned(parts)


def _aligned(parts: Parts) -> Parts:
    return parts._replace(
        space=parts.space._replace(points=aligned(parts.space.points)),
        conclusions=parts.conclusions._replace(P=aligned(parts.conclusions.P)),
    )


@structref.register
class _HandleType(types.StructRef):  # type: ignore[misc]
    pass


class Handle(structref.StructRefProxy):  # type: ignore[misc]
    """The parts as one argument: unpacking their arrays at each call would cost microseconds."""

    parts: Parts
    recipe: Recipe


structref.define_proxy(Handle, _HandleType, ["parts", "recipe"])


@kernel
def handle_of(parts: Parts, recipe: Recipe) -> Handle:
    return Handle(parts, recipe)
