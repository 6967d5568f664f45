"""DIA-TSK's firing strengths, initial fit and updates, for K rules over d columns."""

from typing import NamedTuple

import numpy as np

from tskstream.numerics.arrays import Floats, Ints
from tskstream.numerics.blas import gemm
from tskstream.numerics.jit import Fields, kernel, vector_kernel
from tskstream.numerics.least_squares import woodbury

LOW, INVERSE_RANGE, MEAN = range(3)
MARGIN = 0.5  # how far outside the initial range an input is still followed
SMALLEST_PROBABILITY = 1e-4


class Fit(NamedTuple):
    scaling: Floats  # (3 × d) each column's LOW end, INVERSE_RANGE and scaled MEAN
    # ((d + 1) × K) With z scaled, the log of a rule's Gaussian is [z, 1] times its column, up to a
    # term that all rules share and normalising removes.
    premises: Floats
    P: Floats  # (K × K) see least_squares.py
    A: Floats  # (K × classes) the conclusions
    wins: Floats  # (K × classes) the weight of the events on which each rule was the strongest
    won: Floats  # (K × (d + 1)) the weighted sum of their [z, 1]


@kernel
def scale(X: Floats, scaling: Floats) -> Floats:
    """[z, 1] for each row. A missing value is the mean."""
    d = scaling.shape[1]
    Z = np.ones((len(X), d + 1))
    for i in range(len(X)):
        for j in range(d):
            z = (X[i, j] - scaling[LOW, j]) * scaling[INVERSE_RANGE, j]
            Z[i, j] = scaling[MEAN, j] if np.isnan(z) else min(max(z, -MARGIN), 1 + MARGIN)
    return Z


@vector_kernel
def fire(Z: Floats, premises: Floats) -> tuple[Floats, Ints]:
    """Normalised firing strengths (rows × K), found in the log domain, and each row's strongest."""
    G, winners = np.empty((len(Z), premises.shape[1])), np.empty(len(Z), np.int64)
    gemm(1.0, Z, False, premises, False, 0.0, G)
    for i in range(len(Z)):
        winner, peak, total = 0, G[i, 0], 0.0
        for k in range(G.shape[1]):
            if G[i, k] > peak:
                winner, peak = k, G[i, k]
        for k in range(G.shape[1]):
            G[i, k] = np.exp(G[i, k] - peak)
            total += G[i, k]
        for k in range(G.shape[1]):
            G[i, k] /= total
        winners[i] = winner
    return G, winners


@kernel
def initial_fit(G: Floats, y: Ints, weights: Floats, ridge: float, P: Floats, A: Floats) -> None:
    """Solve by QR with the ridge as extra rows: forming GᵀG would square the condition number."""
    (rows, K), classes = G.shape, A.shape[1]
    stacked = np.zeros((rows + K, K + classes))
    for i in range(rows):
        for k in range(K):
            stacked[i, k] = np.sqrt(weights[i]) * G[i, k]
        stacked[i, K + y[i]] = np.sqrt(weights[i])
    for k in range(K):
        stacked[rows + k, k] = np.sqrt(ridge)
    R = np.ascontiguousarray(np.linalg.qr(stacked)[1])
    inverse = np.ascontiguousarray(np.linalg.inv(R[:K, :K]))
    gemm(1.0, inverse, False, inverse, True, 0.0, P)
    gemm(1.0, inverse, False, np.ascontiguousarray(R[:K, K:]), False, 0.0, A)


@kernel
def _report(raw: Floats, scores: Floats) -> None:
    for i in range(len(raw)):
        total = 0.0
        for c in range(raw.shape[1]):
            total += max(raw[i, c], SMALLEST_PROBABILITY)
        for c in range(raw.shape[1]):
            scores[i, 0, c] = max(raw[i, c], SMALLEST_PROBABILITY) / total
            scores[i, 1, c] = raw[i, c]


@kernel
def score(X: Floats, scaling: Floats, premises: Floats, A: Floats) -> Floats:
    scores = np.empty((len(X), 2, A.shape[1]))
    for start in range(0, len(X), 64):
        G, _ = fire(scale(X[start : start + 64], scaling), premises)
        raw = np.empty((len(G), A.shape[1]))
        gemm(1.0, G, False, A, False, 0.0, raw)
        _report(raw, scores[start:])
    return scores


@kernel
def credit(Z: Floats, y: Ints, weights: Floats, winners: Ints, wins: Floats, won: Floats) -> None:
    """Add each row to its strongest rule's sums."""
    for i in range(len(Z)):
        if weights[i] != 0:
            wins[winners[i], y[i]] = max(0.0, wins[winners[i], y[i]] + weights[i])
            for j in range(Z.shape[1]):
                won[winners[i], j] += weights[i] * Z[i, j]


@kernel
def learn(fit_fields: Fields, X: Floats, y: Ints, weights: Floats) -> Floats:
    """Score and learn in blocks."""
    fit = Fit(*fit_fields)
    P, A = fit.P, fit.A
    scores = np.empty((len(X), 2, A.shape[1]))
    block = min(max(16, len(P) // 6), 96)
    for start in range(0, len(X), block):
        Z = scale(X[start : start + block], fit.scaling)
        G, winners = fire(Z, fit.premises)
        credit(Z, y[start:], weights[start:], winners, fit.wins, fit.won)
        Y, raw = np.zeros((len(G), A.shape[1])), np.empty((len(G), A.shape[1]))
        for i in range(len(G)):
            if weights[start + i] != 0:
                Y[i, y[start + i]] = 1
        woodbury(P, A, G, Y, weights[start : start + block], raw)
        _report(raw, scores[start:])
    return scores
