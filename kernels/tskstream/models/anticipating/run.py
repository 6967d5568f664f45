"""The kernel that takes rows through the parts, one event at a time.

An event is treated alike wherever it falls in a batch, so batching cannot change a single bit.
"""

from typing import NamedTuple

import numpy as np

from tskstream.models.anticipating import blend, conclusions, memory, recent, rules, scale, space
from tskstream.models.anticipating.blend import CORRECTION, FAST, LATEST, MEMORY, OPINIONS
from tskstream.models.anticipating.conclusions import BLOCK
from tskstream.models.anticipating.lanes import LANES, load, step, store
from tskstream.models.anticipating.parts import Handle, Parts
from tskstream.models.anticipating.recent import RECENT_TILES
from tskstream.models.anticipating.recipe import Recipe
from tskstream.numerics.arrays import Floats, Floats32, Ints
from tskstream.numerics.jit import kernel

REFRAME_EVERY = 256
LIGHTEST, HEAVIEST = 1e-12, 1e6  # weights, which must stay well within float32


class Batch(NamedTuple):
    X: Floats
    y: Ints  # empty, like `weights`, if the rows are only scored
    weights: Floats
    served: Floats  # may be empty
    scores: Floats


class Scratch(NamedTuple):
    """What scoring an event leaves behind for learning it, and room to work in."""

    both_z: Floats32  # (2 × columns) coordinates of this row and the next
    both_distances: Floats32  # (2 × tiles × LANES)
    z: Floats32  # this row's half of each
    distances: Floats32
    pulls: Floats32  # (2 × columns)
    regressors: Floats32  # (n in whole tiles)
    firing: Floats32  # (rule tiles × LANES) the start of `regressors`
    found: Floats32  # (3 × LANES) neighbours in the memory
    fits: Floats  # (2 × classes)
    shares: Floats32  # (RECENT_TILES × LANES)
    spare: Floats32  # (columns)
    probabilities: Floats  # (classes)
    block: Floats32  # (BLOCK × n in whole tiles)
    pair: Floats  # (2 × OPINIONS)


@step
def _measure(p: Parts, w: Scratch, batch: Batch, i: int, done_ahead: bool) -> None:
    """Rows go in pairs. The second is measured again in the tiles that the first has changed."""
    tiles = memory.tiles_in_use(p.memory, p.space)
    for side in range(1 if done_ahead else 2):
        scale.place(p.scale, batch.X[min(i + side, len(batch.X) - 1)], w.both_z[side])
    for tile in range(tiles if done_ahead else 0):
        store(w.distances[tile], load(w.both_distances[1, tile]))
    if not done_ahead or _is_learnt(batch, i - 1):
        space.measure(p.space, w.both_z, w.pulls, w.both_distances, tiles, done_ahead)


@step
def _is_learnt(batch: Batch, i: int) -> bool:
    return bool(len(batch.weights) > 0 and batch.weights[i] > 0)


@step
def _score(p: Parts, w: Scratch, views: Floats) -> None:
    opinions, linear = views[1:], w.regressors[w.firing.size + 1 :]
    for j in range(len(w.z)):
        linear[j] = w.z[j] * p.conclusions.slopes[j]
    rules.fire(w.distances, w.firing)
    memory.recall(p.memory, p.space, w.distances, w.found, opinions[MEMORY])
    recent.consult(p.recent, p.space, w.distances, w.shares, opinions[LATEST], opinions[CORRECTION])
    conclusions.conclude(p.conclusions, w.regressors, w.fits, opinions)
    blend.mix(p.blend, opinions, views[0])


@step
def _judge(p: Parts, recipe: Recipe, w: Scratch, batch: Batch, i: int, mass: float) -> None:
    """Weigh the opinions by what they said when the event was served, if that is known."""
    opinions, probabilities, drift = batch.scores[i, 1:], batch.scores[i, 0], recipe.blend_drift
    if len(batch.served) and blend.is_sound(batch.served[i]):
        opinions, probabilities = batch.served[i, 1:], w.probabilities
        mass, drift = mass * recipe.late_evidence, recipe.late_blend_drift
        blend.mix(p.blend, opinions, probabilities)
    blend.judge(p.blend, opinions, probabilities, batch.y[i], mass, drift, w.pair)


@step
def _reframe(p: Parts, only_flat: bool) -> None:
    tiles = memory.tiles_in_use(p.memory, p.space)
    scale.reframe(p.scale, p.space.points[:tiles], only_flat)
    space.adopt_metric(p.space, p.scale.variance, tiles)
    conclusions.follow_metric(p.conclusions, p.space.weights)


@step
def _learn(p: Parts, recipe: Recipe, w: Scratch, batch: Batch, i: int) -> None:
    x, label, seen = batch.X[i], batch.y[i], p.recent.seen[0]
    mass, novel = min(HEAVIEST, max(LIGHTEST, batch.weights[i])), True
    p.space.changed[:] = False
    if seen:
        pace = min(mass, 1.0)
        _judge(p, recipe, w, batch, i, mass)
        memory.teach_metric(p.memory, p.space, recipe, w.z, label, pace, w.found, w.spare)
        novel = rules.adapt(
            p.rules, p.space, w.distances, w.z, label, pace * recipe.rule_step, w.spare
        )
    mistaken = conclusions.enqueue(p.conclusions, seen % BLOCK, w.regressors, w.fits, label, mass)

    stirred = scale.track(p.scale, x)
    if stirred or seen < BLOCK:
        _reframe(p, seen >= BLOCK)
        scale.place(p.scale, x, w.z)
    if rules.is_due(p.rules, recipe, mistaken) and (novel or stirred):
        rule = rules.found_rule(p.rules, p.space, w.z, label)
        conclusions.restart(p.conclusions, rule, w.regressors[: w.firing.size])
    memory.remember(p.memory, p.space, recipe, w.z, label, mass, batch.scores[i, 1 + MEMORY])
    recent.note(p.recent, p.space, w.z, label, mass, w.fits[FAST])

    seen = p.recent.seen[0]
    if seen % BLOCK == 0:
        conclusions.learn_block(p.conclusions, recipe, w.block)
        restarted = scale.end_block(p.scale, p.space.points)
        if restarted or seen < REFRAME_EVERY or seen % REFRAME_EVERY == 0:
            _reframe(p, False)


@step
def _take_rows(p: Parts, recipe: Recipe, w: Scratch, batch: Batch) -> None:
    done_ahead = False
    for i in range(len(batch.X)):
        if p.recent.seen[0]:
            _measure(p, w, batch, i, done_ahead)
            _score(p, w, batch.scores[i])
            done_ahead = not done_ahead
        else:
            batch.scores[i] = np.nan
        if _is_learnt(batch, i):
            _learn(p, recipe, w, batch, i)


@step
def _is_well_formed(batch: Batch, columns: int) -> bool:
    """Kernels check no index, so a batch of the wrong shape would corrupt the model."""
    good = batch.X.shape[1] == columns and len(batch.y) == len(batch.weights)
    good &= len(batch.y) == 0 or len(batch.y) == len(batch.X)
    good &= len(batch.served) == 0 or batch.served.shape == batch.scores.shape
    for i in range(len(batch.y) if good else 0):
        good &= not batch.weights[i] > 0 or 0 <= batch.y[i] < batch.scores.shape[2]
    return bool(good)


@kernel
def run(handle: Handle, X: Floats, y: Ints, weights: Floats, served: Floats) -> Floats:
    """Score each row, then learn it if it has a weight."""
    p, recipe = handle.parts, handle.recipe
    tiles, columns, _ = p.space.points.shape
    _, classes, n = p.conclusions.A.shape
    batch = Batch(X, y, weights, served, np.empty((len(X), 1 + OPINIONS, classes)))
    if not _is_well_formed(batch, columns):
        raise ValueError("the batch does not match the model's columns and classes")
    rule_tiles = p.memory.first_tile[0] - RECENT_TILES
    regressors = np.zeros(n, np.float32)
    regressors[rule_tiles * LANES] = 1
    both_z = np.zeros((2, columns), np.float32)
    both_distances = np.empty((2, tiles, LANES), np.float32)
    w = Scratch(
        both_z,
        both_distances,
        both_z[0],
        both_distances[0],
        np.empty((2, columns), np.float32),
        regressors,
        regressors[: rule_tiles * LANES].reshape(rule_tiles, LANES),
        np.empty((3, LANES), np.float32),
        np.zeros((2, classes)),
        np.empty((RECENT_TILES, LANES), np.float32),
        np.empty(columns, np.float32),
        np.empty(classes),
        np.zeros((BLOCK if len(y) else 0, n), np.float32),
        np.empty((2, OPINIONS)),
    )
    _take_rows(p, recipe, w, batch)
    return batch.scores
