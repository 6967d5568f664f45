"""Drifting streams of 10 features with 0.5% positives, whose concept changes twice."""

import numpy as np
import pandas as pd

ROWS, FEATURES, CONCEPTS, SHARE = 60_000, 10, 3, 0.005
CONCEPT = np.arange(ROWS) * CONCEPTS // ROWS


def _frame(X, positive):
    return pd.DataFrame(X).add_prefix("f").assign(label=positive.astype(int))


def rare_cluster(seed=7):
    """Positives lie four standard deviations from the rest, in a new direction each time."""
    rng = np.random.default_rng(seed)
    positive, centres = rng.random(ROWS) < SHARE, rng.normal(size=(CONCEPTS, FEATURES))
    centres *= 4 / np.linalg.norm(centres, axis=1, keepdims=True)
    return _frame(
        rng.normal(size=(ROWS, FEATURES)) + positive[:, None] * centres[CONCEPT], positive
    )


def rare_box(seed=7):
    """Positives pass thresholds on two features, a new pair each time. This suits trees."""
    X, rows = np.random.default_rng(seed).random((ROWS, FEATURES)), np.arange(ROWS)
    return _frame(X, (X[rows, CONCEPT] > 0.9) & (X[rows, CONCEPT + CONCEPTS] < 10 * SHARE))
