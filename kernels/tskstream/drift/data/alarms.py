"""The life of a signal's alarm: when it is raised, when it ends, and what is normal afterwards.

`moved` and `ended` are the event counts at which it began and ended; `moved` is 0 between alarms,
and `came_back` says whether it ended at the old level.

After one jump the new level replaces the normal one. A level that the signal crept to, or keeps
jumping to, widens the normal band instead, so that trends and cycles stop raising alarms. The band
is later cut back to the levels still visited, from `least` to `most`.
"""

import numpy as np

from tskstream.drift.data.levels import ALARM, BLOCKS, SPAN, allowance, margin, restart
from tskstream.drift.habit import STRIKES, lapses, remember
from tskstream.numerics.jit import kernel
from tskstream.numerics.structs import Struct

MOST_CHECKS = 4  # of whether a moved signal has settled, before it is taken as it is


@kernel
def evidence(signal: Struct) -> float:
    """The stronger run's, negative below the band."""
    fast, slow = signal.fast.evidence, signal.slow.evidence
    return float(fast if abs(fast) >= abs(slow) else slow)


@kernel
def describe(signal: Struct) -> None:
    """Set `before` and `after` from the stronger run."""
    stronger = evidence(signal)
    signal.before = signal.high if stronger > 0 else signal.low
    signal.after = signal.fast.level if stronger == signal.fast.evidence else signal.slow.level


@kernel
def _tolerance(signal: Struct, effect: float) -> float:
    return float(max(margin(signal, effect), allowance(signal, BLOCKS)))


@kernel
def _widen(signal: Struct) -> None:
    signal.low, signal.high = min(signal.low, signal.least), max(signal.high, signal.most)
    signal.fast.evidence = signal.slow.evidence = 0.0
    signal.former = np.nan


@kernel
def _raise(signal: Struct, effect: float, seen: float, time: float) -> None:
    describe(signal)
    side, distance = np.sign(evidence(signal)), abs(signal.after - signal.before)
    tolerance = _tolerance(signal, effect)
    if signal.strikes and abs(signal.after - signal.former) < min(distance / 2, tolerance):
        restart(signal, signal.former)  # the end of a long incident is no new one
        return
    signal.least, signal.most = min(signal.least, signal.after), max(signal.most, signal.after)
    remember(signal, seen, time)
    # It crept if it was on its way before the evidence began, and has not gone far.
    crept = side * (signal.calm - signal.before) > tolerance / 3 and distance < 2 * tolerance
    trend = side if crept else 0.0
    if trend and trend == signal.trend and signal.strikes:
        _widen(signal)  # more of a trend that has been reported
    else:
        signal.moved, signal.trend, signal.checks, signal.checked = seen, trend, 0.0, signal.after


@kernel
def _settle(signal: Struct, effect: float, seen: float, reported: bool) -> None:
    near, lasted = _tolerance(signal, effect) / 2, seen - signal.moved
    outside = max(signal.level - signal.high, signal.low - signal.level)
    back = evidence(signal) == 0 and outside < near and lasted >= SPAN / 2
    if not reported:
        # What the cool-down holds back has yet to be reported, so it cannot become normal.
        if back:
            signal.moved = 0.0
        return
    steady = False
    if lasted and lasted % SPAN == 0:
        signal.checks += 1
        steady = abs(signal.level - signal.checked) < near
        signal.checked = signal.level
    if not (back or steady or signal.checks >= MOST_CHECKS):
        return
    signal.moved, signal.ended, signal.came_back = 0.0, seen, back
    signal.strikes += 1
    if signal.strikes >= STRIKES or signal.trend or not (back or steady):
        _widen(signal)
    else:
        signal.former = signal.before
        if not back:
            restart(signal, signal.level)


@kernel
def _forget(signal: Struct, effect: float) -> None:
    if signal.high > signal.low and signal.most - signal.least > effect:
        signal.low, signal.high = signal.least, signal.most
    else:
        if signal.high > signal.low:
            restart(signal, signal.level)
        signal.strikes = signal.memory = 0.0
    signal.least = signal.most = signal.level
    signal.former = np.nan


@kernel
def judge(signal: Struct, effect: float, episode: Struct, time: float) -> None:
    """Called at every block's end, whether or not the signal had enough values for one."""
    if signal.moved:
        _settle(signal, effect, episode.seen, episode.firing > 0)
    elif abs(evidence(signal)) >= ALARM:
        _raise(signal, effect, episode.seen, time)
    elif signal.strikes and lapses(signal, episode.seen, time):
        _forget(signal, effect)
