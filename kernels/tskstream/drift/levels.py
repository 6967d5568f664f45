"""Watches the level of one signal, such as a feature's mean or its missing rate.

A signal arrives as blocks of about 32 values, and 8 blocks make a window. The noise is measured on
the last 9 windows with medians, so it includes short cycles and excludes a wild value. Blocks and
windows each feed a CUSUM of their distance from the band of normal levels.
"""

import numpy as np

from tskstream.arrays import Floats
from tskstream.drift.episode import DAY
from tskstream.drift.records import Record, record_type
from tskstream.jit import kernel

BLOCK = 32
BLOCKS = 8  # in a window
WINDOWS = 9  # kept
FIRST_WINDOWS = 3  # before the first test
SPAN = BLOCK * BLOCKS * WINDOWS

ALLOWANCE = 2.5  # standard errors of distance that are no evidence
STEP = 3.0  # the most that one block or window adds, so that no single one raises an alarm
ALARM = 11.0
MOST_CHECKS = 4  # of whether a moved signal has settled, before it is taken as it is
STRIKES = 3  # jumps before their levels count as a cycle

# `level` is the mean of the `length` blocks or windows since the evidence was last 0.
RUN = record_type("evidence", "side", "length", "level")
SIGNAL = record_type(
    *("is_share", "muted"),
    *("blocks", "count", "mean", "between", "within"),  # the window being filled
    *("windows", "rises", "falls"),
    *("level", "variance", "block_noise", "window_noise"),  # of the windows kept
    *("low", "high", "former"),  # the normal band, and the level that was normal before it
    *("moved", "before", "after", "score", "crept"),  # the last alarm; `moved` is when
    *("checks", "checked", "checked_level", "ended", "back"),  # and how it settles
    *("strikes", "least", "most", "since", "since_time", "memory"),  # the habit
    fast=RUN,
    slow=RUN,
    means=WINDOWS,
    variances=WINDOWS,
    betweens=WINDOWS,
)


@kernel
def assume(signal: Record, level: float) -> None:
    """Give a new signal a past at a constant level."""
    signal.windows = WINDOWS
    signal.level = signal.low = signal.high = signal.least = signal.most = level
    for i in range(WINDOWS):
        signal.means[i] = level


@kernel
def is_clock(signal: Record) -> bool:
    """Whether the signal has nearly always moved one way, like a counter or a timestamp."""
    more, fewer = max(signal.rises, signal.falls), min(signal.rises, signal.falls)
    return bool(more >= 4 and more > 8 * fewer and not signal.is_share)


@kernel
def _ranked(values: Floats, count: int, rank: int) -> float:
    """Sort the first `count` values, without branches, and return one."""
    for i in range(1, count):
        carried = values[i]
        for j in range(i):
            values[j], carried = min(values[j], carried), max(values[j], carried)
        values[i] = carried
    return float(values[rank])


@kernel
def _measure(signal: Record, scratch: Floats) -> None:
    count = int(min(signal.windows, WINDOWS))
    middle = count // 2
    for i in range(count):
        scratch[i] = signal.means[i]
    signal.level = _ranked(scratch, count, middle)
    for i in range(count):
        scratch[i] = (scratch[i] - signal.level) ** 2
    wander = _ranked(scratch, count, max(middle, count - 3))
    for i in range(count):
        scratch[i] = signal.variances[i]
    signal.variance = _ranked(scratch, count, middle)
    for i in range(count):
        scratch[i] = signal.betweens[i]
    between = _ranked(scratch, count, middle)
    signal.block_noise = max(between + wander, signal.variance / BLOCK)
    signal.window_noise = max(wander, signal.block_noise / BLOCKS)


@kernel
def _margin(signal: Record, effect: float) -> float:
    """The least distance from the band that matters. It grows with the band, so a trend tires."""
    least = effect if signal.is_share else effect * np.sqrt(signal.variance)
    rounding = 1e-14 * abs(signal.level) + 1e-150
    return float(max(least, signal.high - signal.low, rounding))


@kernel
def _weigh(signal: Record, run: Record, mean: float, usual: float, own: float, gap: float) -> None:
    """Add a mean to a CUSUM. `usual` and `own` are two estimates of its sampling variance.

    A wild value inflates `own` as much as the mean, so it is worth one standard error at most.
    """
    side = 1.0 if mean > signal.high else -1.0
    distance = max(mean - signal.high, signal.low - mean)
    error = max(np.sqrt(max(usual, own)), gap / 20)
    step = max(-STEP, min(STEP, (distance - max(gap, ALLOWANCE * error)) / error))
    if step > 0 and side != run.side:
        run.side, run.evidence = side, 0.0
    if run.evidence == 0:
        run.length, run.level = 0.0, mean  # likely to straddle the change, so soon replaced
    elif step > 0 or own <= 100 * usual:
        run.length += 1
        run.level = run.level * (1 - 1 / run.length) + mean / run.length
    run.evidence = max(0.0, min(2 * ALARM, run.evidence + step))


@kernel
def describe(signal: Record) -> None:
    """Set `before`, `after` and `score` from the stronger run."""
    run = signal.fast if signal.fast.evidence >= signal.slow.evidence else signal.slow
    signal.before = signal.high if run.side > 0 else signal.low
    signal.after = run.level
    variance = signal.variance
    if signal.is_share:
        middle = (signal.before + signal.after) / 2
        variance = middle * (1 - middle)
    distance = abs(signal.after - signal.before)
    signal.score = distance / max(np.sqrt(variance), distance / 100, 1e-150)


@kernel
def _restart(signal: Record, level: float) -> None:
    signal.low = signal.high = level
    signal.fast.evidence = signal.slow.evidence = 0.0


@kernel
def _close_window(signal: Record, gap: float, scratch: Floats) -> None:
    between = signal.between / (BLOCKS - 1)
    variance = (signal.within + signal.between) / BLOCKS
    if signal.windows >= FIRST_WINDOWS:
        _weigh(signal, signal.slow, signal.mean, signal.window_noise, between / BLOCKS, gap)
    if signal.windows:
        last = signal.means[int(signal.windows - 1) % WINDOWS]
        signal.rises += signal.mean > last
        signal.falls += signal.mean < last
    slot = int(signal.windows) % WINDOWS
    signal.means[slot], signal.variances[slot] = signal.mean, variance
    signal.betweens[slot] = between
    signal.windows += 1
    signal.blocks = signal.mean = signal.between = signal.within = 0.0
    young = signal.windows <= WINDOWS
    _measure(signal, scratch)
    if signal.muted:
        _restart(signal, signal.level)
    if signal.muted or (young and not signal.moved):
        signal.low = signal.high = signal.least = signal.most = signal.level
    signal.least, signal.most = min(signal.least, signal.level), max(signal.most, signal.level)


@kernel
def add_block(
    signal: Record, mean: float, variance: float, count: float, effect: float, scratch: Floats
) -> None:
    gap = _margin(signal, effect)
    if signal.windows >= FIRST_WINDOWS:
        _weigh(signal, signal.fast, mean, signal.block_noise, variance / count, gap)
    signal.blocks += 1
    change = mean - signal.mean
    signal.mean += change / signal.blocks
    signal.between += change * (mean - signal.mean)
    signal.within += variance
    if signal.blocks == BLOCKS:
        _close_window(signal, gap, scratch)


@kernel
def _tolerance(signal: Record, effect: float) -> float:
    return float(max(_margin(signal, effect), ALLOWANCE * np.sqrt(signal.window_noise)))


@kernel
def _raise(signal: Record, effect: float, seen: float, time: float) -> None:
    describe(signal)
    distance = abs(signal.after - signal.before)
    if signal.strikes and abs(signal.after - signal.former) < min(
        distance / 2, _tolerance(signal, effect)
    ):
        _restart(signal, signal.former)  # the end of a long incident is no new one
        return
    signal.moved = signal.checked = seen
    signal.checks, signal.checked_level = 0.0, signal.after
    signal.crept = abs(signal.level - signal.before) > 0.7 * distance
    signal.least, signal.most = min(signal.least, signal.after), max(signal.most, signal.after)
    signal.memory = max(8 * (seen - signal.since), signal.memory)
    signal.since, signal.since_time = seen, time


@kernel
def _end(signal: Record, back: bool, seen: float) -> None:
    signal.moved, signal.ended, signal.back = 0.0, seen, back
    signal.strikes += 1
    signal.fast.evidence = signal.slow.evidence = 0.0
    if signal.strikes >= STRIKES or signal.crept or signal.checks >= MOST_CHECKS:
        signal.low, signal.high = min(signal.low, signal.least), max(signal.high, signal.most)
        signal.former = np.nan
    else:
        signal.former = signal.before
        if not back:
            _restart(signal, signal.level)


@kernel
def judge(signal: Record, effect: float, episode: Record, time: float) -> None:
    """Raise, settle or forget an alarm. Called every BLOCK events, with or without a block."""
    seen = episode.seen
    evidence = max(signal.fast.evidence, signal.slow.evidence)
    if not signal.moved:
        if evidence >= ALARM and not signal.muted:
            _raise(signal, effect, seen, time)
        elif signal.strikes and seen - signal.since > 8 * SPAN:
            if seen - signal.since > signal.memory or time - signal.since_time > 8 * DAY:
                # Keep only the part of the band that is still visited.
                signal.low = min(max(signal.low, signal.least), signal.high)
                signal.high = max(min(signal.high, signal.most), signal.low)
                signal.least = signal.most = signal.level
                signal.strikes = 1.0 if signal.high > signal.low else 0.0
                signal.since, signal.since_time, signal.former = seen, time, np.nan
        return
    tolerance = _tolerance(signal, effect)
    outside = max(signal.level - signal.high, signal.low - signal.level)
    if evidence == 0 and outside < tolerance / 2 and seen - signal.moved >= SPAN / 2:
        _end(signal, True, seen)
    # Drift that the cool-down holds back has yet to be reported, so it cannot become normal.
    elif episode.firing and seen - signal.checked >= SPAN:
        signal.checks += 1
        steady = abs(signal.level - signal.checked_level) < tolerance / 2
        signal.checked, signal.checked_level = seen, signal.level
        if steady or signal.checks >= MOST_CHECKS:
            _end(signal, False, seen)


@kernel
def describe_if_moving(signal: Record) -> None:
    """Bring the figures up to date for a report. A signal close to its alarm is named too."""
    evidence = max(signal.fast.evidence, signal.slow.evidence)
    if evidence >= ALARM / 2 and not signal.muted:
        describe(signal)
    elif not signal.moved:
        signal.score = 0.0
