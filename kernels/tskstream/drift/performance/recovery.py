"""Follows the rates through an episode, until each is back or has settled at a new level.

`moved` and `ended` are the event counts at which a rate's alarm began and ended. `moved` is 0
between alarms, and `came_back` says whether it ended at the old level. A rate that keeps rising to
the same level gets a `ceiling` there, which is later lowered to the `most` that it still reaches.
"""

import numpy as np

from tskstream.drift.habit import STRIKES, lapses, remember
from tskstream.drift.performance.rates import clear, quick_range, rebase, strongest
from tskstream.numerics.jit import kernel
from tskstream.numerics.structs import Struct, Structs

STRETCH = 1000  # events between two looks at a raised rate
FEWEST = 30  # of its own events in a stretch, which a rare class takes longer to gather
LONGEST_STRETCH = 20 * STRETCH
PATIENCE = 4 * STRETCH  # before a level counts as new, since a model may still be relearning
BURST = 100  # a rise that is certain within so few events is too sharp to get used to
LARGEST_CYCLE = 0.3  # and a rise beyond this is too large


@kernel
def _begin_stretch(rate: Struct, seen: float) -> None:
    rate.stretch_began, rate.lately, rate.lately_wrong = seen, 0.0, 0.0


@kernel
def raise_alarm(watched: Structs, index: int, episode: Struct, time: float) -> None:
    for each in range(len(watched)):
        if each == index or not episode.drifting:
            _begin_stretch(watched[each], episode.seen)
    rate = watched[index]
    test = strongest(rate)
    rate.before, rate.length = rate.usual[test], np.rint(rate.run[test])
    rate.after = np.rint(rate.run_wrong[test]) / rate.length
    rate.moved, rate.now, episode.drifting = episode.seen, np.nan, True
    rate.most = (max(rate.before, rate.ceiling) + rate.after) / 2 if rate.length > BURST else 0.0
    remember(rate, episode.seen, time)


@kernel
def _settle(rate: Struct, effect: float, episode: Struct) -> None:
    now = rate.lately_wrong / rate.lately if rate.lately else rate.after
    noise = np.sqrt(now * (1 - now) * (1 + rate.power) / max(rate.lately, 1.0))
    back = now - rate.before < min(max(effect, 2 * noise), (rate.after - rate.before) / 2)
    steady = abs(now - rate.now) < max(effect, 2 * noise) and episode.seen - rate.moved >= PATIENCE
    rate.now, rate.most = now, max(rate.most, now)
    if back:
        rate.moved, rate.ended, rate.came_back = 0.0, episode.seen, True
        clear(rate)
    elif not episode.firing:
        # What the cool-down holds back has yet to be reported, so it cannot become normal.
        if rate.lately:
            rate.after, rate.length = now, rate.lately
    elif steady:
        rate.moved, rate.ended, rate.came_back = 0.0, episode.seen, False
        rebase(rate)
    if episode.firing and not rate.moved:
        rate.strikes += 1
        if rate.strikes >= STRIKES and rate.most - rate.before < LARGEST_CYCLE:
            rate.ceiling = max(rate.ceiling, rate.most)
    _begin_stretch(rate, episode.seen)


@kernel
def _forget(rate: Struct) -> None:
    rate.ceiling = min(rate.ceiling, rate.most)
    usual = rate.long_wrong / max(rate.long_count, 1.0)
    if rate.most <= usual + quick_range(rate, usual):
        rate.strikes = rate.memory = rate.ceiling = 0.0
    rate.most = 0.0


@kernel
def review(watched: Structs, rise: float, drop: float, episode: Struct, time: float) -> None:
    """Look at each raised rate whose stretch is over, and end the drift once none is raised."""
    raised = lasting = False
    for index in range(len(watched)):
        rate, effect = watched[index], drop if index else rise
        length = episode.seen - rate.stretch_began
        if rate.moved and length >= (STRETCH if rate.lately >= FEWEST else LONGEST_STRETCH):
            _settle(rate, effect, episode)
        elif rate.strikes and not rate.moved and lapses(rate, episode.seen, time):
            _forget(rate)
        raised |= rate.moved > 0
        lasting |= rate.ended > episode.began and not rate.came_back
    if episode.drifting and lasting and episode.firing and not raised:
        # The same change must not be found again, later, in a rate where it shows less.
        for index in range(len(watched)):
            rate = watched[index]
            if rate.lately >= FEWEST and rate.lately_wrong * rate.count > rate.wrong * rate.lately:
                rebase(rate)
    episode.drifting = raised
