"""Watches the mistakes of the part of a model that forgets slowly.

A model that relearns within tens of events is right again before its own mistakes prove anything.
Its slow part stays wrong for long enough.
"""

from tskstream.drift.performance.confidence import CONFIDENCE, surprise
from tskstream.drift.performance.rates import RATE, add, clear, rebase
from tskstream.numerics.arrays import Floats
from tskstream.numerics.jit import kernel
from tskstream.numerics.structs import Struct, struct_type

SLOW_ALARM = 3e8

SLOW_VIEW = struct_type(rate=RATE, grades=CONFIDENCE)


@kernel
def has_failed(slow: Struct, scores: Floats, truth: int, rise: float, ceiling: float) -> bool:
    """Take an event's scores, and say whether the slow part's error has just been shown to rise."""
    best = 0
    for each in range(1, len(scores)):
        if scores[each] > scores[best]:
            best = each
    wrong, slow.rate.ceiling = best != truth, ceiling
    weight = surprise(slow.grades, scores[best], wrong)
    failed = add(slow.rate, wrong, weight, rise, SLOW_ALARM, 1.0)
    if failed:
        clear(slow.rate)  # or it would vouch for any chance run of mistakes, long afterwards
    return failed


@kernel
def start_again(slow: Struct) -> None:
    """After an alarm, the slow part's usual error has to be learnt anew."""
    slow.rate.events = 0.0
    rebase(slow.rate)
