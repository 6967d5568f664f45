"""The loop that scores and learns events. Changes to the whole rule base are its caller's."""

import numpy as np

from tskstream.models.parafis.conclusions import learn_and_forget
from tskstream.models.parafis.layout import (
    FAST,
    LEAD,
    PARTS,
    PRINCIPAL,
    SHARPNESS,
    SLOW,
    WORK_ROWS,
    KernelOptions,
    Recent,
    Rules,
)
from tskstream.models.parafis.options import HISTORY
from tskstream.models.parafis.premises import adapt, membership, separability
from tskstream.models.parafis.scaling import scale
from tskstream.models.parafis.scoring import (
    blend,
    fire,
    likeliest,
    memberships_of,
    sharpened,
    softmax,
)
from tskstream.numerics.arrays import Floats, Ints
from tskstream.numerics.jit import inlined_kernel, kernel

# What `learn_rows` asks of its caller, if not to split a rule.
NOTHING, FIRST_RULE, RENEWAL = -1, -2, -3

# Removing an event from C loses about as many digits as its weight has.
HEAVIEST = 1000.0
USAGE_RATE = 0.02


@inlined_kernel
def _winner(classes: Ints, memberships: Floats, label: int) -> int:
    """The rule of this class that fires most, active or not. -1 if the class has none."""
    winner = -1
    for r in range(len(classes)):
        if classes[r] == label and (winner < 0 or memberships[r] > memberships[winner]):
            winner = r
    return winner


@inlined_kernel
def _weigh(
    precisions: Floats,
    centres: Floats,
    z: Floats,
    firing: Floats,
    total: float,
    shares: Floats,
    work: Floats,
) -> None:
    """Fill in β̄ (rules × parts). A sub-rule's is that of the system in which its rule has split."""
    for r in range(len(firing)):
        shares[r, PRINCIPAL] = shares[r, SLOW] = shares[r, FAST] = 0.0
        if firing[r] > 0:
            slow = membership(precisions[r, SLOW], centres[r, SLOW], z, work)
            fast = membership(precisions[r, FAST], centres[r, FAST], z, work)
            anticipated = (total - firing[r]) + slow + fast
            shares[r, PRINCIPAL] = firing[r] / total
            shares[r, SLOW], shares[r, FAST] = slow / anticipated, fast / anticipated


@inlined_kernel
def _adapt_winner(
    rules: Rules, options: KernelOptions, winner: int, z: Floats, weight: float, work: Floats
) -> bool:
    """Move the winner's three premises, and say whether it must now split."""
    # One heavy event must not look like a drift, so it counts as a single one here.
    weight = min(weight, 1.0)
    memories = (np.inf, options.slow_memory, options.fast_memory)
    centres, precisions = rules.centres[winner], rules.precisions[winner]
    for part in range(PARTS):
        mass = min(rules.masses[winner, part] + weight, memories[part])
        rules.masses[winner, part] = mass
        adapt(centres[part], precisions[part], z, weight / mass, rules.wins[winner], work)
    rules.wins[winner] += 1
    for r in range(len(rules.usage)):
        if rules.classes[r] == rules.classes[winner]:
            rules.usage[r] += USAGE_RATE * ((r == winner) - rules.usage[r])
    if rules.wins[winner] <= options.min_events or rules.usage[winner] < options.min_share:
        return False
    return separability(precisions, centres, work) > options.separation


@inlined_kernel
def _note(recent: Recent, slot: int, x: Floats, z: Floats) -> None:
    for j in range(recent.raw.shape[1]):
        recent.raw[slot, j] = x[j]
    for j in range(len(z)):
        recent.scaled[slot, j] = z[j]


@inlined_kernel
def _learn_conclusions(
    rules: Rules,
    options: KernelOptions,
    scaled: Floats,
    time: int,
    label: int,
    weight: float,
    shares: Floats,
    outputs: Floats,
    work: Floats,
) -> None:
    """Teach every part the event at `time`, and have it forget the one that leaves its window."""
    slot, old_slot = time % HISTORY, (time - options.window) % HISTORY
    z, old, windows = scaled[slot], scaled[old_slot], rules.windows
    for r in range(len(shares)):
        for part in range(PARTS):
            new_weight, old_weight = weight * shares[r, part], windows[r, part, old_slot]
            windows[r, part, old_slot] = 0.0
            if part >= options.first_forgetful:
                windows[r, part, slot] = new_weight
            if new_weight > 0 or old_weight > 0:
                C, conclusion = rules.correlations[r, part], rules.conclusions[r, part]
                learn_and_forget(
                    C, conclusion, z, outputs[part, r], label, new_weight, old, old_weight, work
                )


@kernel
def learn_rows(
    rules: Rules,
    recent: Recent,
    frame: Floats,
    gauges: Floats,
    options: KernelOptions,
    seen: int,
    pause_at: int,
    X: Floats,
    y: Ints,
    weights: Floats,
    scores: Floats,
    start: int,
) -> tuple[int, int, int]:
    """Go on from row `start`, until `pause_at` events have been learnt or the caller must act.

    Returns the next row, the count of events learnt, and a rule to split or another request.
    """
    precisions, centres, conclusions = rules.precisions, rules.centres, rules.conclusions
    count, _, classes, n = conclusions.shape
    z, work = np.zeros(n), np.empty((WORK_ROWS, n))
    by_rule, shares = np.empty((2, count)), np.empty((count, PARTS))
    memberships, firing = by_rule[0], by_rule[1]
    outputs, means = np.empty((PARTS, count, classes)), np.empty((PARTS, classes))
    for i in range(start, len(X)):
        scale(frame, X[i], z)
        memberships_of(precisions, centres, z, memberships, work)
        total = fire(memberships, options.active_rules, firing)
        blend(conclusions, PRINCIPAL, z, firing, total, outputs[PRINCIPAL], means[PRINCIPAL])
        softmax(means[PRINCIPAL], gauges[SHARPNESS], scores[i, 0])
        if weights[i] == 0:
            continue
        label, weight = y[i], min(weights[i], HEAVIEST)
        winner = _winner(rules.classes, memberships, label)
        if winner < 0:
            return i, seen, FIRST_RULE

        _note(recent, seen % HISTORY, X[i], z)
        _weigh(precisions, centres, z, firing, total, shares, work)
        for part in range(SLOW, PARTS):
            blend(conclusions, part, z, firing, total, outputs[part], means[part])
        _learn_conclusions(
            rules, options, recent.scaled, seen, label, weight, shares, outputs, work
        )
        seen += 1

        gauges[SHARPNESS] = sharpened(gauges[SHARPNESS], means[PRINCIPAL], scores[i, 0], label)
        gained = (likeliest(means[SLOW]) == label) - (likeliest(means[PRINCIPAL]) == label)
        gauges[LEAD] = max(gauges[LEAD] + gained, 0.0)
        if _adapt_winner(rules, options, winner, z, weight, work):
            return i + 1, seen, winner
        if gauges[LEAD] >= options.renewal_lead:
            return i + 1, seen, RENEWAL
        if seen == pause_at:
            return i + 1, seen, NOTHING
    return len(X), seen, NOTHING
