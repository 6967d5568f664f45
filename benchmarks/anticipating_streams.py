"""Streams of 10 features with a rare class. Two have 0.5% positives and change concept twice."""

import numpy as np
import pandas as pd

ROWS, FEATURES, CONCEPTS, SHARE = 60_000, 10, 3, 0.005
CONCEPT = np.arange(ROWS) * CONCEPTS // ROWS


def _frame(X, positive):
    return pd.DataFrame(X).add_prefix("f").assign(label=positive.astype(int))


def _directions(rng, count, length):
    directions = rng.normal(size=(count, FEATURES))
    return length * directions / np.linalg.norm(directions, axis=1, keepdims=True)


def rare_cluster(seed=7):
    """Positives lie four standard deviations from the rest, in a new direction each time."""
    rng = np.random.default_rng(seed)
    positive, centres = rng.random(ROWS) < SHARE, _directions(rng, CONCEPTS, 4)
    return _frame(
        rng.normal(size=(ROWS, FEATURES)) + positive[:, None] * centres[CONCEPT], positive
    )


def rare_box(seed=7):
    """Positives pass thresholds on two features, a new pair each time. This suits trees."""
    X, rows = np.random.default_rng(seed).random((ROWS, FEATURES)), np.arange(ROWS)
    return _frame(X, (X[rows, CONCEPT] > 0.9) & (X[rows, CONCEPT + CONCEPTS] < 10 * SHARE))


def very_rare_kinds(seed=7, rows=200_000):
    """No drift, but 0.1% positives of four kinds, so that a memory of the latest holds few."""
    rng = np.random.default_rng(seed)
    positive, centres = rng.random(rows) < 0.001, _directions(rng, 4, 4.5)
    shifts = positive[:, None] * centres[rng.integers(4, size=rows)]
    return _frame(rng.normal(size=(rows, FEATURES)) + shifts, positive)


RARE_STREAMS = {
    "moving cluster": rare_cluster,
    "moving box": rare_box,
    "four kinds": very_rare_kinds,
}
