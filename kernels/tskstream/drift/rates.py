"""Watches one rate of mistakes: the model's error, or the share of one class that it misses.

CUSUMs of log likelihood ratios test the usual rate against a small, a middling and a large rise.
Events join the usual rate only once the evidence has fallen to 0, so a rise cannot hide itself.
"""

import numpy as np

from tskstream.drift.records import Record, record_type
from tskstream.jit import kernel

SIZES = (0.0, 0.15, 0.5)  # shares of right answers that turn wrong; the least effect is a floor
TESTS = len(SIZES)
BLOCK = 32
FIRST = 16  # events before the first test
MEMORY = 3000.0
LONG_MEMORY = 1e6
DOUBT = 1.5  # standard errors added to the usual rate

RATE = record_type(
    *("count", "wrong", "long_count", "long_wrong", "ceiling"),  # the usual rate
    *("waiting", "waiting_wrong"),  # events that have yet to join it
    *("filled", "block_wrong", "last_block", "blocks", "scatter", "expected"),  # runs of mistakes
    *("stale", "usual", "bound", "temper"),
    *("moved", "before", "after", "length", "ended", "back", "lately", "lately_wrong", "last"),
    sizes=TESTS,
    if_right=TESTS,
    if_wrong=TESTS,
    evidence=TESTS,
    run=TESTS,
    run_wrong=TESTS,
)


@kernel
def upper(wrong: float, count: float, temper: float) -> float:
    """A rate that the true one is unlikely to exceed: Wilson's bound, on fewer events for runs."""
    doubt = DOUBT**2 / temper
    spread = np.sqrt(doubt * (wrong * (count - wrong) / max(count, 1.0) + doubt / 4))
    return float(min(1.0, (wrong + doubt / 2 + spread) / (count + doubt)))


@kernel
def refresh(rate: Record, effect: float) -> None:
    rate.stale = 0.0
    rate.temper = min(1.0, (rate.expected + 1) / (rate.scatter + 1) * 1.2)
    rate.usual = rate.wrong / max(rate.count, 1.0)
    rate.bound = upper(rate.wrong, rate.count, rate.temper)
    # The long memory catches a rise so slow that the short one follows it.
    long_bound = max(upper(rate.long_wrong, rate.long_count, rate.temper), rate.ceiling)
    if long_bound + effect / 2 < rate.bound:
        rate.usual = max(rate.long_wrong / max(rate.long_count, 1.0), rate.ceiling)
        rate.bound = long_bound + effect / 2
    for test in range(TESTS):
        size = min(0.95, max(SIZES[test], 2 * effect / max(1 - rate.usual, 1e-9)))
        rate.sizes[test] = size
        rate.if_right[test] = rate.temper * np.log(1 - size)
        rate.if_wrong[test] = rate.temper * np.log(1 + size * (1 - rate.bound) / rate.bound)


@kernel
def _measure_runs(rate: Record, wrong: bool) -> None:
    """Compare how neighbouring blocks differ with how they would if mistakes were independent."""
    rate.filled += 1
    rate.block_wrong += wrong
    if rate.filled < BLOCK:
        return
    if rate.blocks:
        both = rate.block_wrong + rate.last_block
        keep = 1 - 1 / 200
        rate.scatter = keep * rate.scatter + (rate.block_wrong - rate.last_block) ** 2
        rate.expected = keep * rate.expected + both * (2 * BLOCK - both) / (2 * BLOCK - 1)
    rate.blocks += 1
    rate.last_block, rate.block_wrong, rate.filled = rate.block_wrong, 0.0, 0.0


@kernel
def _accept(rate: Record) -> None:
    keep = MEMORY / (MEMORY + rate.waiting)
    rate.count = keep * rate.count + rate.waiting
    rate.wrong = keep * rate.wrong + rate.waiting_wrong
    keep = LONG_MEMORY / (LONG_MEMORY + rate.waiting)
    rate.long_count = keep * rate.long_count + rate.waiting
    rate.long_wrong = keep * rate.long_wrong + rate.waiting_wrong
    rate.stale += rate.waiting
    rate.waiting = rate.waiting_wrong = 0.0


@kernel
def raise_alarm(rate: Record, length: float, wrong: float, effect: float, seen: float) -> None:
    if not rate.moved and wrong / length - rate.usual >= effect:
        rate.moved = seen
        rate.before, rate.after, rate.length = rate.usual, wrong / length, length
        rate.lately, rate.lately_wrong, rate.last = 0.0, 0.0, np.nan


@kernel
def add(rate: Record, wrong: bool, effect: float, alarm: float, seen: float) -> None:
    _measure_runs(rate, wrong)
    if rate.moved:
        rate.lately += 1
        rate.lately_wrong += wrong
        return
    rate.waiting += 1
    rate.waiting_wrong += wrong
    most = 0.0
    for test in range(TESTS):
        step = rate.if_wrong[test] if wrong else rate.if_right[test]
        evidence = rate.evidence[test] = max(0.0, rate.evidence[test] + step)
        rate.run[test] = (rate.run[test] + 1) * (evidence > 0)
        rate.run_wrong[test] = (rate.run_wrong[test] + wrong) * (evidence > 0)
        most = max(most, evidence)
        if evidence >= alarm:
            raise_alarm(rate, rate.run[test], rate.run_wrong[test], effect, seen)
    if (most == 0 or rate.waiting >= MEMORY) and not rate.moved:
        _accept(rate)
        if rate.count >= FIRST and rate.stale >= min(2 * BLOCK, rate.count / 8):
            refresh(rate, effect)


@kernel
def settle(rate: Record, effect: float, reported: bool, seen: float) -> None:
    """End a stretch of an alarm, and the alarm too if the rate is back or has stopped moving."""
    count = rate.lately
    now = rate.lately_wrong / count if count else rate.after
    noise = np.sqrt(now * (1 - now) / max(count, 1.0) / rate.temper)
    back = now - rate.before < min(max(effect, noise), (rate.after - rate.before) / 2)
    steady = abs(now - rate.last) < max(effect, 2 * noise)
    # A rise that the cool-down holds back has yet to be reported, so it cannot become normal.
    if back or (steady and reported):
        rate.moved, rate.ended, rate.back = 0.0, seen, back
        rate.waiting = rate.waiting_wrong = 0.0
        if not back:
            rate.count, rate.wrong, rate.ceiling = count, now * count, now
        for test in range(TESTS):
            rate.evidence[test] = rate.run[test] = rate.run_wrong[test] = 0.0
        refresh(rate, effect)
    elif not reported:
        rate.after, rate.length = now, max(count, 1.0)
    rate.last, rate.lately, rate.lately_wrong = now, 0.0, 0.0
