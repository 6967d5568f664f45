import numpy as np
import pytest

from tskstream.numerics.least_squares import sherman_morrison, woodbury

RIDGE = 1e-3


def ridge_solution(G, Y, weights):
    root, n = np.sqrt(weights)[:, None], G.shape[1]
    rows = np.r_[G * root, np.sqrt(RIDGE) * np.eye(n)]
    return np.linalg.lstsq(rows, np.r_[Y * root, np.zeros((n, Y.shape[1]))])[0]


@pytest.mark.parametrize("seed", range(10))
def test_any_mix_of_steps_scores_each_row_as_a_fit_to_the_rows_before_it(seed):
    rng = np.random.default_rng(seed)
    n, classes, rows = rng.integers(1, 30), rng.integers(1, 5), 120
    G, Y = rng.random((rows, n)), rng.random((rows, classes))
    weights = rng.choice([0, 0.1, 1, 20], rows)
    P, A, scores = np.eye(n) / RIDGE, np.zeros((n, classes)), np.empty_like(Y)
    start = 0
    while start < rows:
        block = slice(start, start := start + rng.choice([1, 2, 3, 16, 40]))
        woodbury(P, A, G[block], Y[block], weights[block], scores[block])
    expected = [G[i] @ ridge_solution(G[:i], Y[:i], weights[:i]) for i in range(rows)]
    np.testing.assert_allclose(scores, expected, atol=1e-8)


def test_a_negative_weight_removes_a_row():
    rng = np.random.default_rng(0)
    G, Y, weights = rng.random((40, 6)), rng.random((40, 2)), rng.random(40)
    P, A = np.eye(6) / RIDGE, np.zeros((6, 2))
    woodbury(P, A, G, Y, weights, np.empty_like(Y))
    sherman_morrison(P, A, G[0], Y[0], -weights[0], np.empty(2))
    np.testing.assert_allclose(A, ridge_solution(G[1:], Y[1:], weights[1:]), atol=1e-9)
