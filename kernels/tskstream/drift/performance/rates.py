"""Gathers evidence that a rate of mistakes rose: the model's error, or its misses of one class.

Four Shiryaev–Roberts statistics, from a small rise to a huge one, ask whether some right answers
have turned wrong. Each sums the likelihood ratios of every possible start of the rise. On
independent mistakes, their weighted mean takes at least A events on average to reach A by chance.
"""

import numpy as np

from tskstream.drift.habit import HABIT
from tskstream.numerics.jit import kernel
from tskstream.numerics.structs import Struct, struct_type

# The rises that are tested for, in least effects or in standard deviations of one event if larger.
EFFECTS, DEVIATIONS = (2.0, 3.0, 12.0, 30.0), (0.0, 0.26, 0.0, 0.0)
WEIGHTS = (0.05, 0.65, 0.24, 0.06)
# How far each test weighs a mistake by its surprise. A model that adapts loses its confidence
# during a small rise, which takes long to show.
TRUST = (0.3, 0.4, 0.8, 0.8)
TESTS = len(WEIGHTS)
LARGEST_SHARE = 0.9
MEMORY, LONG_MEMORY = 16_000.0, 1e6
# A rise drags the usual rate up, so tests lean towards the rate before it: by half once that rests
# on WELL_KNOWN events. Leaning on fewer would mistake a lucky past for a rise.
WELL_KNOWN = 8000.0
BLOCK, BLOCKS = 32, 200  # for measuring how mistakes cluster
QUICK_BLOCKS = 16  # for noticing that the rate fell
# The error of a model that is learning from noisy labels wanders over thousands of events. That
# would fool the tests for small rises, which lose this many nats for each doubling of its variance.
SMALL_TESTS, WANDER_COST, WANDER_BLOCKS = 2, 22.0, 8000
FEWEST_MISTAKES = 8  # that can raise an alarm, however surprising they are

# `sticky` is the chance of a mistake after a mistake, where that is above the usual rate. `power`
# is how much more mistakes cluster than it explains, and raises the evidence that an alarm needs.
RATE = struct_type(
    *("events", "count", "wrong", "long_count", "long_wrong", "quick"),  # the usual rate
    *("was_wrong", "repeats", "sticky", "block_wrong", "last_block", "scatter", "chance", "power"),
    *("wander", "discount"),  # the variance of `quick` beyond chance, and the evidence it costs
    *("last_seen", "gap"),  # of a class: the usual count of events from one of its own to the next
    *("moved", "before", "after", "length", "ended", "came_back"),  # see recovery.py
    *("stretch_began", "lately", "lately_wrong", "now", "ceiling", "most", *HABIT),
    evidence=TESTS,
    # Averaged over the possible starts: the events and mistakes since, and the rate until then.
    run=TESTS,
    run_wrong=TESTS,
    usual=TESTS,
)


@kernel
def rebase(rate: Struct) -> None:
    """Take the stretch that just ended as the usual rate, and start the evidence again."""
    rate.wrong = rate.long_wrong = rate.lately_wrong
    rate.count = rate.long_count = rate.lately
    rate.quick = rate.wrong / max(rate.count, 1.0)
    rate.repeats = max(rate.sticky, rate.quick) * rate.wrong
    clear(rate)


@kernel
def clear(rate: Struct) -> None:
    for test in range(TESTS):
        rate.evidence[test] = 0.0


@kernel
def strongest(rate: Struct) -> int:
    best = 0
    for test in range(1, TESTS):
        if rate.evidence[test] > rate.evidence[best]:
            best = test
    return best


@kernel
def _measure_clusters(rate: Struct) -> None:
    """Find how often a mistake follows a mistake, and how much they cluster beyond that.

    Each counts only where it is beyond doubt, so independent mistakes lose no evidence.
    """
    both, keep = rate.block_wrong + rate.last_block, 1 - 1 / BLOCKS
    if rate.events > BLOCK:
        rate.scatter = keep * rate.scatter + (rate.block_wrong - rate.last_block) ** 2
        rate.chance = keep * rate.chance + both * (2 * BLOCK - both) / (2 * BLOCK - 1)
    rate.last_block, rate.block_wrong = rate.block_wrong, 0.0
    if rate.evidence[1] + rate.evidence[2] + rate.evidence[3] > 1e3:
        return  # what may be a rise must not be explained away as a cluster
    usual = rate.wrong / rate.count
    expected = usual * rate.wrong
    is_sticky = rate.repeats > expected + 3 * np.sqrt(expected) + 2
    rate.sticky = min(rate.repeats / rate.wrong, 0.999) if is_sticky else 0.0
    # Sticky mistakes are a Markov chain. If neighbours have correlation r, it multiplies the
    # variance of a block's count by (1 + r) / (1 - r), so that much clustering is explained.
    r = max(rate.sticky - usual, 0.0) / max(1 - usual, 1e-9)
    doubt = 2 / np.sqrt(min(rate.events / BLOCK, BLOCKS))
    clustering = (rate.scatter + 1) / (rate.chance + 1) * (1 - r) / (1 + r)
    rate.power = clustering / (1 + doubt) - 1 if clustering > 1 + 2.5 * doubt else 0.0


@kernel
def quick_range(rate: Struct, usual: float) -> float:
    """How far `quick`, the rate over the last few blocks, may stray from `usual` by chance."""
    return float(4 * np.sqrt(usual * (1 - usual) * (1 + rate.power) / (2 * QUICK_BLOCKS * BLOCK)))


@kernel
def _follow_improvement(rate: Struct) -> None:
    """Forget faster while the rate is clearly lower than usual, or a relapse would be missed."""
    rate.quick += (rate.block_wrong / BLOCK - rate.quick) / min(rate.events / BLOCK, QUICK_BLOCKS)
    rate.most = max(rate.most, rate.quick)
    usual = rate.wrong / rate.count
    if rate.quick < usual - quick_range(rate, usual) and rate.count > QUICK_BLOCKS * BLOCK:
        rate.count *= 0.8
        rate.wrong *= 0.8
        rate.repeats *= 0.8


@kernel
def _measure_wander(rate: Struct) -> None:
    usual = rate.wrong / rate.count
    strayed = 4 * (rate.quick - usual) / max(quick_range(rate, usual), 1e-9)
    rate.wander += (min(strayed**2, 9.0) - 1 - rate.wander) / WANDER_BLOCKS
    rate.discount = 1 - np.exp(-WANDER_COST * min(max(rate.wander, 0.0), 1.0))


@kernel
def _learn(rate: Struct, wrong: bool) -> None:
    rate.events += 1
    # Fading from the start soon forgets the mistakes of a model that was still learning.
    memory = rate.events * max(1.0, rate.events / 1000)
    keep = 1 - 1 / min(memory, MEMORY)
    rate.count, rate.wrong = keep * rate.count + 1, keep * rate.wrong + wrong
    rate.repeats = keep * rate.repeats + wrong * rate.was_wrong
    keep = 1 - 1 / min(memory, LONG_MEMORY)
    rate.long_count, rate.long_wrong = keep * rate.long_count + 1, keep * rate.long_wrong + wrong
    rate.was_wrong = wrong
    rate.block_wrong += wrong
    if int(rate.events) % BLOCK == 0:
        _follow_improvement(rate)
        _measure_clusters(rate)
        _measure_wander(rate)


@kernel
def add(
    rate: Struct, wrong: bool, surprise: float, effect: float, alarm: float, caution: float
) -> bool:
    """Take an event, and say whether the rate has risen by `effect` or more.

    `surprise` weighs a mistake, and averages 1 over the mistakes of a steady stream. The evidence
    must reach `alarm` to the power of `caution`.
    """
    recent = (rate.wrong + 0.5) / (rate.count + 0.5)  # never too low, which would feign a rise
    # The smallest test also looks far back, for a rise so slow that the recent rate follows it.
    lasting = min(recent, (rate.long_wrong + 0.5) / (rate.long_count + 0.5))
    deviation, total = np.sqrt(recent * (1 - recent)), 0.0
    lean = rate.count / (rate.count + WELL_KNOWN)
    for test in range(TESTS):
        usual = recent if test else lasting
        fresh = 1 / (1 + rate.evidence[test])
        rate.usual[test] += fresh * (usual - rate.usual[test])
        usual += lean * (rate.usual[test] - usual)
        size = max(EFFECTS[test] * effect, DEVIATIONS[test] * deviation)
        share = size / max(1 - usual, size / LARGEST_SHARE)
        ratio = 1 - share
        if wrong:
            expected = max(usual, rate.ceiling) / (1 + TRUST[test] * (surprise - 1))
            ratio += share / (max(expected, rate.sticky) if rate.was_wrong else expected)
        rate.run[test] = (1 - fresh) * rate.run[test] + 1
        rate.run_wrong[test] = (1 - fresh) * rate.run_wrong[test] + wrong
        rate.evidence[test] = min((1 + rate.evidence[test]) * ratio, 1e200)
        kept = 1 - rate.discount if test < SMALL_TESTS else 1.0
        total += kept * WEIGHTS[test] * rate.evidence[test]
    _learn(rate, wrong)
    if total < alarm or np.log(total) < min(np.log(alarm) * caution * (1 + rate.power), 400.0):
        return False
    test = strongest(rate)
    rise = rate.run_wrong[test] / rate.run[test] - max(rate.usual[test], rate.ceiling)
    return bool(rate.run_wrong[test] >= FEWEST_MISTAKES and rise >= effect)
