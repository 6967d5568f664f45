"""The kernels that take rows through the parts, one event at a time.

An event is treated alike wherever it falls in a batch, so batching cannot change a single bit.
"""

from typing import NamedTuple

import numpy as np

from tskstream.arrays import Floats, Floats32, Ints
from tskstream.jit import vector_kernel
from tskstream.models.anticipating import blend, conclusions, memory, recent, rules, scale, space
from tskstream.models.anticipating.blend import CORRECTION, FAST, LATEST, MEMORY, OPINIONS, SLOW
from tskstream.models.anticipating.conclusions import BLOCK
from tskstream.models.anticipating.lanes import LANES, step
from tskstream.models.anticipating.parts import (
    BORN,
    MEMORY_CREDIT,
    REMEMBERED,
    RULE_CREDIT,
    SEEN,
    Handle,
    Parts,
)
from tskstream.models.anticipating.recent import RECENT_TILES
from tskstream.models.anticipating.recipe import Recipe

REFRAME_EVERY = 256
LIGHTEST, HEAVIEST = 1e-12, 1e6


class Scratch(NamedTuple):
    """What scoring an event leaves behind for learning it."""

    z: Floats32  # (columns) coordinates
    regressors: Floats32  # (n in whole tiles)
    firing: Floats32  # (rule tiles × LANES) the start of `regressors`
    distances: Floats32  # (tiles × LANES)
    found: Floats32  # (3 × LANES) neighbours in the memory
    shares: Floats32  # (RECENT_TILES × LANES)
    gradient: Floats32  # (columns)
    probabilities: Floats  # (classes)
    pair: Floats  # (2 × OPINIONS)


@step
def _memory_tiles(p: Parts, w: Scratch) -> tuple[int, int]:
    first = RECENT_TILES + len(w.firing)
    filled = (p.progress.counts[REMEMBERED] + LANES - 1) // LANES
    return first, min(first + filled, len(w.distances))


@step
def _score(p: Parts, w: Scratch, x: Floats, views: Floats) -> None:
    opinions, (first, stop) = views[1:], _memory_tiles(p, w)
    scale.place(p.scale, x, w.z)
    space.measure(p.space, w.z, w.distances, stop)
    linear = w.regressors[w.firing.size + 1 :]
    for j in range(len(x)):
        linear[j] = w.z[j] * p.progress.slopes[j]
    rules.fire(w.distances, w.firing)
    memory.recall(p.space, w.distances, first, stop, w.found, opinions[MEMORY])
    seen, latest, correction = p.progress.counts[SEEN], opinions[LATEST], opinions[CORRECTION]
    recent.consult(p.recent, p.space, seen, w.distances, w.shares, latest, correction)
    conclusions.conclude(p.conclusions, w.regressors, opinions)
    blend.mix(p.blend, opinions, views[0])


@step
def _judge(
    p: Parts, recipe: Recipe, w: Scratch, label: int, weight: float, views: Floats, late: bool
) -> None:
    """Weigh the opinions by what they said when the event was served."""
    probabilities, drift = views[0], recipe.blend_drift
    if late:
        probabilities, drift = w.probabilities, recipe.late_blend_drift
        weight *= recipe.late_evidence
        blend.mix(p.blend, views[1:], probabilities)
    blend.judge(p.blend, views[1:], probabilities, label, weight, drift, w.pair)


@step
def _reframe(p: Parts, only_flat: bool) -> None:
    scale.reframe(p.scale, p.space.points, only_flat)
    space.adopt_metric(p.space, p.scale.variance)
    # The linear terms of a wide input may, between them, say more than those of a narrow one.
    breadth = np.sqrt(len(p.space.weights))
    for j in range(len(p.space.weights)):
        p.progress.slopes[j] = np.sqrt(p.space.weights[j] * breadth)


@step
def _learn(
    p: Parts, recipe: Recipe, w: Scratch, x: Floats, label: int, weight: float, views: Floats
) -> None:
    counts, credits, opinions = p.progress.counts, p.progress.credits, views[1:]
    seen, live, novel = counts[SEEN], min(counts[BORN], len(p.rules.ids)), True
    if seen:
        pace = min(weight, 1.0)
        memory.teach_metric(p.space, w.z, label, w.found, w.gradient, pace * recipe.metric_step)
        novel = rules.adapt(
            p.rules, p.space, live, w.distances, w.z, label, pace * recipe.rule_step
        )
    conclusions.enqueue(p.conclusions, seen, w.regressors, label, weight)
    if scale.track(p.scale, x) or seen < BLOCK:
        _reframe(p, seen >= BLOCK)
        scale.place(p.scale, x, w.z)
        novel |= seen < 4

    mistaken = False
    for c in range(views.shape[1]):
        lead = opinions[SLOW, c] + opinions[FAST, c] - opinions[SLOW, label] - opinions[FAST, label]
        mistaken |= lead > 1e-9
    credits[RULE_CREDIT] += recipe.credit_per_event + recipe.credit_per_mistake * mistaken
    if novel and (live < len(p.rules.ids) or credits[RULE_CREDIT] >= 1):
        rule = rules.found_rule(p.rules, p.space, counts[BORN], w.z, label)
        conclusions.restart(p.conclusions, rule, w.regressors[: w.firing.size])
        credits[RULE_CREDIT] = 0
        counts[BORN] += 1

    first = (RECENT_TILES + len(w.firing)) * LANES
    room = w.distances.size - first
    familiar = counts[REMEMBERED] >= room and opinions[MEMORY, label] > memory.FAMILIAR
    credits[MEMORY_CREDIT] += recipe.familiar_share if familiar else 1.0
    if credits[MEMORY_CREDIT] >= 1:
        space.put(p.space, first + counts[REMEMBERED] % room, w.z, memory.PADDING, label, weight)
        credits[MEMORY_CREDIT] -= 1
        counts[REMEMBERED] += 1

    recent.note(p.recent, p.space, seen, w.z, label, weight, opinions[FAST])
    seen = counts[SEEN] = seen + 1
    if seen % BLOCK == 0:
        scale.end_block(p.scale, p.space.points)
        if seen < REFRAME_EVERY or seen % REFRAME_EVERY == 0:
            _reframe(p, False)


@step
def _until_block_ends(
    p: Parts,
    recipe: Recipe,
    w: Scratch,
    X: Floats,
    y: Ints,
    weights: Floats,
    served: Floats,
    scores: Floats,
    start: int,
) -> int:
    """Return the row that ended a block, or len(X)."""
    for i in range(start, len(X)):
        ready, learn = p.progress.counts[SEEN] > 0, len(weights) > 0 and weights[i] > 0
        if ready:
            _score(p, w, X[i], scores[i])
        else:
            scores[i] = 0
        if learn:
            weight = min(HEAVIEST, max(LIGHTEST, weights[i]))
            late = len(served) > 0 and not np.isnan(served[i, 0, 0])
            _judge(p, recipe, w, y[i], weight, served[i] if late else scores[i], late)
            _learn(p, recipe, w, X[i], y[i], weight, scores[i])
        if not ready:
            scores[i] = np.nan
        if learn and p.progress.counts[SEEN] % BLOCK == 0:
            return i
    return len(X)


@vector_kernel
def run(handle: Handle, X: Floats, y: Ints, weights: Floats, served: Floats) -> Floats:
    """Score each row, then learn it if it has a weight. `weights` and `served` may be empty."""
    p, recipe = handle.parts, handle.recipe
    tiles, columns, _ = p.space.points.shape
    _, classes, n = p.conclusions.served.shape
    rule_tiles = (len(p.rules.ids) + LANES - 1) // LANES
    regressors = np.zeros(n, np.float32)
    regressors[rule_tiles * LANES] = 1
    w = Scratch(
        np.zeros(columns, np.float32),
        regressors,
        regressors[: rule_tiles * LANES].reshape(rule_tiles, LANES),
        np.empty((tiles, LANES), np.float32),
        np.empty((3, LANES), np.float32),
        np.empty((RECENT_TILES, LANES), np.float32),
        np.empty(columns, np.float32),
        np.empty(classes),
        np.empty((2, OPINIONS)),
    )
    scores, start = np.empty((len(X), 1 + OPINIONS, classes)), np.int64(0)
    while start < len(X):
        start = 1 + _until_block_ends(p, recipe, w, X, y, weights, served, scores, start)
        if start <= len(X):
            conclusions.learn_block(p.conclusions, recipe.slow_forgetting, recipe.fast_forgetting)
    return scores
