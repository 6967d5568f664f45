"""Gathers evidence that one signal, such as a feature's mean or missing rate, left its normal band.

A signal arrives as blocks of about 32 values, and 8 blocks make a window. Blocks and windows each
feed a CUSUM of their distance from the band. The noise is taken from medians over recent windows,
so it includes short cycles and slow wandering, and excludes a wild value.
"""

import numpy as np

from tskstream.drift.habit import HABIT
from tskstream.numerics.arrays import Floats
from tskstream.numerics.jit import kernel
from tskstream.numerics.structs import Struct, struct_type

BLOCK = 32
BLOCKS = 8  # in a window
WINDOWS = 9  # whose means are kept
NOISE_WINDOWS = 5  # whose variances are kept
FIRST_WINDOWS = 3  # before the first test
SPAN = BLOCK * BLOCKS * WINDOWS

# Standard errors of distance that are no evidence. Noise beyond that of independent values gets
# more, since its excursions last.
ALLOWANCE, LASTING_ALLOWANCE = 2.0, 3.0
STEP = 3.0  # the most that one block or window adds, so that no single one raises an alarm
ALARM = 11.0

# `evidence` is negative below the band. `level` is the mean of the last `length` blocks or windows.
RUN = struct_type("evidence", "length", "level")
SIGNAL = struct_type(
    *("blocks", "mean", "between", "within"),  # the window being filled
    *("windows", "level", "variance", "wander", "block_noise"),  # of the windows before it
    *("low", "high"),  # the normal band
    *("calm", "moved", "before", "after", "checks", "checked"),  # see alarms.py
    *("ended", "came_back", "former", "trend", "least", "most", *HABIT),
    fast=RUN,
    slow=RUN,
    means=WINDOWS,
    variances=NOISE_WINDOWS,
    betweens=NOISE_WINDOWS,
)


@kernel
def restart(signal: Struct, level: float) -> None:
    """Make `level` the normal one."""
    signal.low = signal.high = signal.calm = level
    signal.fast.evidence = signal.slow.evidence = 0.0


@kernel
def assume(signal: Struct, level: float) -> None:
    """Give a new signal a past at a constant level."""
    restart(signal, level)
    signal.windows = WINDOWS
    signal.level = signal.least = signal.most = level
    for i in range(WINDOWS):
        signal.means[i] = level


@kernel
def margin(signal: Struct, effect: float) -> float:
    """The least distance from the band that matters, given the least effect in its own units."""
    rounding = 1e-14 * abs(signal.level) + 1e-150
    return float(max(effect, (signal.high - signal.low) / 2, rounding))


@kernel
def _noise(signal: Struct, blocks: int) -> float:
    """The usual variance of a mean over so many blocks."""
    return float(max(signal.wander, signal.block_noise / blocks))


@kernel
def allowance(signal: Struct, blocks: int) -> float:
    """How far from the band such a mean may stray by chance."""
    chance = signal.variance / (BLOCK * blocks)
    lasting = _noise(signal, blocks) - chance
    return float(np.sqrt(ALLOWANCE**2 * chance + LASTING_ALLOWANCE**2 * lasting))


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
def _median(ring: Floats, filled: float, scratch: Floats) -> float:
    count = min(int(filled), len(ring))
    for i in range(count):
        scratch[i] = ring[i]
    return _ranked(scratch, count, count // 2)


@kernel
def _measure(signal: Struct, scratch: Floats) -> None:
    # A sparse signal is often flat for a while, which says little about its scale.
    signal.variance = _median(signal.variances, signal.windows, scratch) or signal.variance
    between = _median(signal.betweens, signal.windows, scratch)
    signal.level = _median(signal.means, signal.windows, scratch)
    count = min(int(signal.windows), WINDOWS)
    for i in range(count):
        scratch[i] = (scratch[i] - signal.level) ** 2
    wander = 0.75 * _ranked(scratch, count, max(count // 2, count - 3))  # as a variance
    if signal.windows <= WINDOWS:
        # Too few windows have passed to show their wander, so it is guessed from the share of the
        # variance that lies between blocks. That is about 1/BLOCK for independent values, and near
        # 1 for a slow walk. The cube is a rule of thumb and is not derived: it keeps the guess
        # below a window's chance variance, 1/256, for the first, and near the whole for the second.
        share = min(1.0, between / signal.variance) if signal.variance else 0.0
        signal.wander = max(wander, signal.variance * share**3 * WINDOWS / signal.windows)
    elif signal.wander > 10 * (wander + signal.variance):
        signal.wander = wander  # it dates from a spell of far larger values
    else:
        # Follow slowly, or a small shift would pass for noise while it crosses the kept windows.
        rise = min(wander, 4 * max(signal.wander, between / BLOCKS)) - signal.wander
        signal.wander += rise / 32
    chance = signal.variance / BLOCK
    # The estimates are rough, so up to twice what independent values would give is taken as chance.
    signal.block_noise = max(between + signal.wander - chance, chance)


@kernel
def _weigh(signal: Struct, run: Struct, blocks: int, mean: float, own: float, gap: float) -> None:
    """Add a mean over `blocks` to a CUSUM. `own` is its variance, as judged from its own values.

    A wild value inflates `own` as much as the mean, so it is worth one standard error at most.
    """
    side = 1.0 if mean > signal.high else -1.0
    distance = max(mean - signal.high, signal.low - mean)
    if run.evidence == 0 and distance <= gap:
        return
    usual = _noise(signal, blocks)
    excess = distance - max(gap, allowance(signal, blocks), ALLOWANCE * np.sqrt(own))
    step = max(-STEP, min(STEP, excess / max(np.sqrt(max(usual, own)), gap / 20)))
    if run.evidence == 0 or (step > 0 and side * run.evidence < 0):
        run.evidence = side * max(step, 0.0)
        run.length, run.level = 0.0, mean  # likely to straddle the change, so soon replaced
        return
    if step > 0 or own <= 100 * usual:
        run.length += 1
        run.level = run.level * (1 - 1 / run.length) + mean / run.length
    run.evidence = np.sign(run.evidence) * max(0.0, min(2 * ALARM, abs(run.evidence) + step))


@kernel
def _close_window(signal: Struct, gap: float, scratch: Floats) -> None:
    between, windows = signal.between / (BLOCKS - 1), int(signal.windows)
    if windows >= FIRST_WINDOWS:
        _weigh(signal, signal.slow, BLOCKS, signal.mean, between / BLOCKS, gap)
    signal.means[windows % WINDOWS] = signal.mean
    signal.variances[windows % NOISE_WINDOWS] = (signal.within + signal.between) / BLOCKS
    signal.betweens[windows % NOISE_WINDOWS] = between
    signal.windows += 1
    signal.blocks = signal.mean = signal.between = signal.within = 0.0
    _measure(signal, scratch)
    if signal.windows <= WINDOWS and not signal.moved:
        signal.low = signal.high = signal.least = signal.most = signal.level
    signal.least, signal.most = min(signal.least, signal.level), max(signal.most, signal.level)
    if signal.slow.evidence == 0:
        signal.calm = signal.level


@kernel
def add_block(
    signal: Struct, mean: float, variance: float, count: float, effect: float, scratch: Floats
) -> None:
    """Take the mean and variance of `count` values. `scratch` has room for WINDOWS numbers."""
    gap = margin(signal, effect)
    if signal.windows >= FIRST_WINDOWS:
        _weigh(signal, signal.fast, 1, mean, variance / count, gap)
    signal.blocks += 1
    change = mean - signal.mean
    signal.mean += change / signal.blocks
    signal.between += change * (mean - signal.mean)
    signal.within += variance
    if signal.blocks == BLOCKS:
        _close_window(signal, gap, scratch)
