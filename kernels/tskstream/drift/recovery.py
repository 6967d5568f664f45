"""Follows the rates through an episode, until each is back or has settled at a new level.

`moved` and `ended` are the event counts at which a rate's alarm began and ended. `moved` is 0
between alarms, and `ended` is negative if the rate came back.
"""

import numpy as np

from tskstream.drift.rates import clear, rebase, strongest
from tskstream.drift.records import Record, Records
from tskstream.jit import kernel

STRETCH = 1000  # events between two looks at a raised rate
FEWEST = 30  # of its own events in a stretch, which a rare class takes longer to gather
LONGEST_STRETCH = 20 * STRETCH


@kernel
def _begin_stretch(rate: Record, seen: float) -> None:
    rate.stretch_began, rate.lately, rate.lately_wrong = seen, 0.0, 0.0


@kernel
def describe(rate: Record) -> None:
    """Set `before`, `after` and `length` from the strongest evidence."""
    test = strongest(rate)
    rate.before, rate.length = rate.usual[test], rate.run[test]
    rate.after = rate.run_wrong[test] / max(rate.run[test], 1.0)


@kernel
def raise_alarm(watched: Records, index: int, episode: Record) -> None:
    for each in range(len(watched)):
        if each == index or not episode.drifting:
            _begin_stretch(watched[each], episode.seen)
    rate = watched[index]
    describe(rate)
    rate.moved, rate.now, episode.drifting = episode.seen, np.nan, True


@kernel
def _accept(rate: Record) -> None:
    """Make the last stretch the usual rate. A slow cycle may return to it without an alarm."""
    rebase(rate, rate.lately_wrong, rate.lately)
    rate.ceiling = rate.lately_wrong / max(rate.lately, 1.0)


@kernel
def _settle(rate: Record, effect: float, episode: Record) -> None:
    now = rate.lately_wrong / rate.lately if rate.lately else rate.after
    noise = np.sqrt(now * (1 - now) * (1 + rate.power) / max(rate.lately, 1.0))
    back = now - rate.before < min(max(effect, 2 * noise), (rate.after - rate.before) / 2)
    steady = abs(now - rate.now) < max(effect, 2 * noise)
    rate.now = now
    if back:
        rate.moved, rate.ended = 0.0, -episode.seen
        clear(rate)
    elif not episode.firing:
        # What the cool-down holds back has yet to be reported, so it cannot become normal.
        if rate.lately:
            rate.after, rate.length = now, rate.lately
    elif steady:
        rate.moved, rate.ended = 0.0, episode.seen
        _accept(rate)
    _begin_stretch(rate, episode.seen)


@kernel
def review(watched: Records, rise: float, drop: float, episode: Record) -> None:
    """Look at each raised rate whose stretch is over, and end the drift once none is raised."""
    raised = lasting = False
    for index in range(len(watched)):
        rate = watched[index]
        length = episode.seen - rate.stretch_began
        if rate.moved and length >= (STRETCH if rate.lately >= FEWEST else LONGEST_STRETCH):
            _settle(rate, drop if index else rise, episode)
        raised |= rate.moved > 0
        lasting |= rate.ended > episode.began
    episode.drifting = raised
    if raised or not (lasting and episode.firing):
        return
    # The same change must not be found again, later, in a rate where it shows less.
    for index in range(len(watched)):
        rate = watched[index]
        if rate.lately >= FEWEST and rate.lately_wrong * rate.count > rate.wrong * rate.lately:
            _accept(rate)
