"""The default model's vector kernels against plain references."""

import numpy as np
import pytest

from tskstream.models import new_model
from tskstream.models.anticipating.blend import MEMORY
from tskstream.models.anticipating.scale import BOUND, GRAIN, to_inputs
from tskstream.models.anticipating.space import with_spares
from tskstream.models.anticipating.woodbury import woodbury
from tskstream.numerics import least_squares
from tskstream.numerics.arrays import padded
from tskstream.numerics.jit import vector_kernel
from tskstream.numerics.vectors import LANES_32 as LANES

compiled_woodbury = vector_kernel(lambda *arguments: woodbury(*arguments))


def block_diagonal(stack, group):
    n = len(stack)
    same_group = np.arange(n)[:, None] // group == np.arange(n) // group
    return stack[:, np.arange(n) % group] * same_group


@pytest.mark.parametrize(("n", "group", "classes"), [(5, 32, 1), (43, 64, 2), (75, 32, 7)])
def test_the_float32_step_is_the_woodbury_step_within_each_group(n, group, classes):
    rng, width = np.random.default_rng(n), with_spares(n)
    stack, A = np.zeros((n, group), np.float32), np.zeros((classes, width), np.float32)
    stack[np.arange(n), np.arange(n) % group] = 2
    for _ in range(5):
        G, Y, weights = rng.normal(size=(16, n)), rng.random((16, classes)), rng.random(16) + 0.1
        exact_P, exact_A = block_diagonal(stack, group).astype(float), A[:, :n].T.astype(float, "C")
        inputs = padded(G, (16, width)), Y - G @ exact_A, 1 / weights
        scratch = np.zeros((16, width), np.float32)
        compiled_woodbury(stack, A, *(part.astype(np.float32) for part in inputs), 0.9, scratch)
        least_squares.woodbury(exact_P, exact_A, G, Y, weights, np.empty_like(Y))
        kept = block_diagonal(np.ones_like(stack), group)
        np.testing.assert_allclose(block_diagonal(stack, group), 0.9 * exact_P * kept, atol=1e-4)
        np.testing.assert_allclose(A[:, :n].T, exact_A, atol=1e-3)


def trained(X, y, weights):
    model = new_model("anticipating")
    model.grow(np.zeros(X.shape[1], bool), y.max() + 1)
    model.learn(X, y, weights)
    return model


def test_the_memory_holds_its_events_through_every_change_of_scale_and_votes_by_distance():
    rng = np.random.default_rng(0)
    X, y = 1e9 + 50 * rng.normal(size=(1024, 3)), rng.integers(3, size=1024)
    model = trained(X, y, np.ones(len(y)))
    scale, space, first = model.parts.scale, model.parts.space, model.parts.memory.first_tile[0]
    points = space.points[first : first + 32].transpose(0, 2, 1).reshape(-1, 3)
    np.testing.assert_allclose(to_inputs(scale, points)[16:] - 1e9, X[16:] - 1e9, atol=0.2)

    standard = (X[:1] + 10 - scale.origin) / scale.unit
    z = GRAIN * standard / (1 + np.abs(standard) / BOUND)
    distances = ((points - z) ** 2 @ space.weights + 1e-3).reshape(32, LANES)
    neighbours = y.reshape(32, LANES)[distances.argmin(0), np.arange(LANES)]
    vote = np.bincount(neighbours, distances.min(0) ** -2.0)
    found = model.score(X[:1] + 10)[0, 1 + MEMORY]
    np.testing.assert_allclose(found**2, vote / vote.sum(), atol=2e-3)


@pytest.mark.parametrize("weight", [1, 1e6])
def test_p_stays_positive_and_below_its_prior_on_collinear_columns(weight):
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(100_000, 2)) @ rng.normal(size=(2, 12))
    model = trained(X, rng.integers(2, size=len(X)), np.full(len(X), float(weight)))
    for P in model.parts.conclusions.P:
        eigenvalues = np.linalg.eigvalsh(P[:, : len(P)].astype(float))
        assert 0 < eigenvalues[0] < eigenvalues[-1] < 1.001 * model.parts.conclusions.prior.max()
