"""The kernel that takes rows through the parts, one event at a time.

An event is treated alike wherever it falls in a batch, so batching cannot change a single bit.
"""

from typing import NamedTuple

import numpy as np

from tskstream.models.anticipating import blend, conclusions, memory, recent, rules, scale, space
from tskstream.models.anticipating.blend import CORRECTION, FAST, LATEST, MEMORY, OPINIONS
from tskstream.models.anticipating.conclusions import BLOCK
from tskstream.models.anticipating.parts import Handle, Parts
from tskstream.models.anticipating.recent import RECENT_TILES
from tskstream.models.anticipating.recipe import Recipe
from tskstream.numerics.arrays import Floats, Floats32, Ints
from tskstream.numerics.jit import inlined, kernel
from tskstream.numerics.vectors import LANES_32 as LANES
from tskstream.numerics.vectors import load, store

REFRAME_EVERY = 256
LIGHTEST, HEAVIEST = 1e-12, 1e6  # weights, which must stay well within float32


class Call(NamedTuple):
    """The rows that `run` is given, and the scores that it returns."""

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


@inlined
def _measure(p: Parts, w: Scratch, call: Call, i: int, done_ahead: bool) -> None:
    """Rows go in pairs. The second is measured again in the tiles that the first has changed."""
    tiles = memory.tiles_in_use(p.memory, p.space)
    for side in range(1 if done_ahead else 2):
        scale.place(p.scale, call.X[min(i + side, len(call.X) - 1)], w.both_z[side])
    for tile in range(tiles if done_ahead else 0):
        store(w.distances[tile], 0, load(w.both_distances[1, tile], 0))
    if not done_ahead or _is_learnt(call, i - 1):
        space.measure(p.space, w.both_z, w.pulls, w.both_distances, tiles, done_ahead)


@inlined
def _is_learnt(call: Call, i: int) -> bool:
    return bool(len(call.weights) > 0 and call.weights[i] > 0)


@inlined
def _score(p: Parts, w: Scratch, views: Floats) -> None:
    opinions, linear = views[1:], w.regressors[w.firing.size + 1 :]
    for j in range(len(w.z)):
        linear[j] = w.z[j] * p.conclusions.slopes[j]
    rules.fire(w.distances, w.firing)
    memory.recall(p.memory, p.space, w.distances, w.found, opinions[MEMORY])
    recent.consult(p.recent, p.space, w.distances, w.shares, opinions[LATEST], opinions[CORRECTION])
    conclusions.conclude(p.conclusions, w.regressors, w.fits, opinions)
    blend.mix(p.blend, opinions, views[0])


@inlined
def _judge(p: Parts, recipe: Recipe, w: Scratch, call: Call, i: int, mass: float) -> None:
    """Weigh the opinions by what they said when the event was served, if that is known."""
    opinions, probabilities, drift = call.scores[i, 1:], call.scores[i, 0], recipe.blend_drift
    if len(call.served) and blend.is_sound(call.served[i]):
        opinions, probabilities = call.served[i, 1:], w.probabilities
        mass, drift = mass * recipe.late_evidence, recipe.late_blend_drift
        blend.mix(p.blend, opinions, probabilities)
    blend.judge(p.blend, opinions, probabilities, call.y[i], mass, drift, w.pair)


@inlined
def _reframe(p: Parts, only_flat: bool) -> None:
    tiles = memory.tiles_in_use(p.memory, p.space)
    scale.reframe(p.scale, p.space.points[:tiles], only_flat)
    space.adopt_metric(p.space, p.scale.variance, tiles)
    conclusions.follow_metric(p.conclusions, p.space.weights)


@inlined
def _learn(p: Parts, recipe: Recipe, w: Scratch, call: Call, i: int) -> None:
    x, label, seen = call.X[i], call.y[i], p.recent.seen[0]
    mass, novel = min(HEAVIEST, max(LIGHTEST, call.weights[i])), True
    p.space.changed[:] = False
    if seen:
        pace = min(mass, 1.0)
        _judge(p, recipe, w, call, i, mass)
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
    memory.remember(p.memory, p.space, recipe, w.z, label, mass, call.scores[i, 1 + MEMORY])
    recent.note(p.recent, p.space, w.z, label, mass, w.fits[FAST])

    seen = p.recent.seen[0]
    if seen % BLOCK == 0:
        conclusions.learn_block(p.conclusions, recipe, w.block)
        restarted = scale.end_block(p.scale, p.space.points)
        if restarted or seen < REFRAME_EVERY or seen % REFRAME_EVERY == 0:
            _reframe(p, False)


@inlined
def _take_rows(p: Parts, recipe: Recipe, w: Scratch, call: Call) -> None:
    done_ahead = False
    for i in range(len(call.X)):
        if p.recent.seen[0]:
            _measure(p, w, call, i, done_ahead)
            _score(p, w, call.scores[i])
            done_ahead = not done_ahead
        else:
            call.scores[i] = np.nan
        if _is_learnt(call, i):
            _learn(p, recipe, w, call, i)


@inlined
def _is_well_formed(call: Call, columns: int) -> bool:
    """Kernels check no index, so a batch of the wrong shape would corrupt the model."""
    good = call.X.shape[1] == columns and len(call.y) == len(call.weights)
    good &= len(call.y) == 0 or len(call.y) == len(call.X)
    good &= len(call.served) == 0 or call.served.shape == call.scores.shape
    for i in range(len(call.y) if good else 0):
        good &= not call.weights[i] > 0 or 0 <= call.y[i] < call.scores.shape[2]
    return bool(good)


@kernel
def run(handle: Handle, X: Floats, y: Ints, weights: Floats, served: Floats) -> Floats:
    """Score each row, then learn it if it has a weight."""
    p, recipe = handle.parts, handle.recipe
    tiles, columns, _ = p.space.points.shape
    _, classes, n = p.conclusions.A.shape
    call = Call(X, y, weights, served, np.empty((len(X), 1 + OPINIONS, classes)))
    if not _is_well_formed(call, columns):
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
    _take_rows(p, recipe, w, call)
    return call.scores
