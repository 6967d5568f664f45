"""Gathers evidence that a rate of mistakes rose: the model's error, or its misses of one class.

Three Shiryaev–Roberts statistics ask whether a small, a middling or a large share of right answers
has turned wrong. Each sums the likelihood ratios of every possible start of the rise. On
independent mistakes, their mean takes at least A events on average to reach A by chance.
"""

import numpy as np

from tskstream.drift.records import Record, record_type
from tskstream.jit import kernel

SIZES = (2.0, 7.0, 24.0)  # the rises that are tested for, in least effects
TESTS = len(SIZES)
LARGEST_SHARE = 0.9
MEMORY, LONG_MEMORY = 4000.0, 1e6
BLOCK, BLOCKS = 32, 200  # for measuring how mistakes cluster
FEWEST_MISTAKES = 8  # that can raise an alarm, however surprising they are

RATE = record_type(
    *("events", "count", "wrong", "long_count", "long_wrong", "ceiling"),  # the usual rate
    *("was_wrong", "repeats", "sticky", "block_wrong", "last_block", "scatter", "chance", "power"),
    *("moved", "before", "after", "length", "ended"),  # the last alarm; see performance.py
    *("stretch_began", "lately", "lately_wrong", "now"),
    evidence=TESTS,
    # Averaged over the possible starts: the events and mistakes since, and the rate until then.
    run=TESTS,
    run_wrong=TESTS,
    usual=TESTS,
)


@kernel
def rebase(rate: Record, wrong: float, count: float) -> None:
    """Take these counts as the usual rate, and start the evidence again."""
    rate.wrong, rate.count = wrong, count
    rate.long_wrong, rate.long_count = wrong, count
    clear(rate)


@kernel
def clear(rate: Record) -> None:
    for test in range(TESTS):
        rate.evidence[test] = 0.0


@kernel
def strongest(rate: Record) -> int:
    best = 0
    for test in range(1, TESTS):
        if rate.evidence[test] > rate.evidence[best]:
            best = test
    return best


@kernel
def _measure_clusters(rate: Record) -> None:
    """Find how often a mistake follows a mistake, and how much they cluster beyond that.

    Both are taken at the low end of their uncertainty, so independent mistakes lose no evidence.
    """
    both, keep = rate.block_wrong + rate.last_block, 1 - 1 / BLOCKS
    if rate.events > BLOCK:
        rate.scatter = keep * rate.scatter + (rate.block_wrong - rate.last_block) ** 2
        rate.chance = keep * rate.chance + both * (2 * BLOCK - both) / (2 * BLOCK - 1)
    rate.last_block, rate.block_wrong = rate.block_wrong, 0.0
    if rate.evidence[1] + rate.evidence[2] > 1e3:
        return  # what may be a rise must not be explained away as a cluster
    usual = rate.wrong / rate.count
    rate.sticky = max(rate.repeats - 2 * np.sqrt(rate.repeats * (1 - usual)), 0) / (rate.wrong + 1)
    rate.sticky = min(rate.sticky, 0.999)
    kinship = max(rate.sticky - usual, 0.0) / max(1 - usual, 1e-9)
    doubt = 1 + 2 / np.sqrt(min(rate.events / BLOCK, BLOCKS))
    clustering = (rate.scatter + 1) / (rate.chance + 1) * (1 - kinship) / (1 + kinship) / doubt
    rate.power = max(clustering - 1, 0.0)


@kernel
def _learn(rate: Record, wrong: bool) -> None:
    rate.events += 1
    # Fading from the start soon forgets the mistakes of a model that was still learning.
    keep = 1 - 1 / min(rate.events + 1, MEMORY)
    rate.count, rate.wrong = keep * rate.count + 1, keep * rate.wrong + wrong
    rate.repeats = keep * rate.repeats + wrong * rate.was_wrong
    keep = 1 - 1 / min(rate.events + 1, LONG_MEMORY)
    rate.long_count, rate.long_wrong = keep * rate.long_count + 1, keep * rate.long_wrong + wrong
    rate.was_wrong = wrong
    rate.block_wrong += wrong
    if int(rate.events) % BLOCK == 0:
        _measure_clusters(rate)


@kernel
def add(rate: Record, wrong: bool, surprise: float, effect: float, alarm: float) -> bool:
    """Take an event, and say whether the rate has risen by `effect` or more.

    `surprise` weighs a mistake, and averages 1 over the mistakes of a steady stream.
    """
    recent = (rate.wrong + 0.5) / (rate.count + 1)
    # The smallest test also looks far back, for a rise so slow that the recent rate follows it.
    lasting = min(recent, max((rate.long_wrong + 0.5) / (rate.long_count + 1), rate.ceiling))
    unit, total = effect / (1 - recent), 0.0
    for test in range(TESTS):
        usual = recent if test else lasting
        share = min(SIZES[test] * unit, LARGEST_SHARE)
        ratio = 1 - share
        if wrong:
            expected = usual / surprise
            ratio += share / (max(expected, rate.sticky) if rate.was_wrong else expected)
        fresh = 1 / (1 + rate.evidence[test])
        rate.run[test] = (1 - fresh) * rate.run[test] + 1
        rate.run_wrong[test] = (1 - fresh) * rate.run_wrong[test] + wrong
        rate.usual[test] += fresh * (usual - rate.usual[test])
        rate.evidence[test] = min((1 + rate.evidence[test]) * ratio, 1e200)
        total += rate.evidence[test] / TESTS
    _learn(rate, wrong)
    if total < alarm or np.log(total) < np.log(alarm) * (1 + rate.power):
        return False
    test = strongest(rate)
    mistakes = rate.run_wrong[test]
    return bool(
        mistakes >= FEWEST_MISTAKES and mistakes / rate.run[test] - rate.usual[test] >= effect
    )
