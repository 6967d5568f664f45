"""Keeps the matrices true over a long stream, as scales change and rounding errors gather."""

import numpy as np

from tskstream.models.parafis.layout import FIRST_VARIANCE, LEAST_VARIANCE, OMEGA, Rules
from tskstream.models.parafis.symmetric import column, combine, tiled, update
from tskstream.numerics.arrays import Floats
from tskstream.numerics.jit import kernel

_TINY = 1e-12


@kernel
def _add_to_diagonals(inverses: Floats, solutions: Floats, amounts: Floats) -> None:
    """Add `amounts` (n; up to infinity) to the diagonals of the matrices that these invert.

    That is a ridge, so the least-squares solutions (rules × parts × any × n) shrink with it.
    """
    n = len(amounts)
    u, zeros = np.empty(n), np.zeros(n)
    for r in range(inverses.shape[0]):
        for part in range(inverses.shape[1]):
            for k in range(n):
                if amounts[k] == 0:
                    continue
                column(inverses[r, part], k, u)
                gain = 1 / (1 / amounts[k] + max(u[k], _TINY))
                for c in range(solutions.shape[2]):
                    solution = solutions[r, part, c]
                    combine(1.0, solution, -gain * solution[k], u, solution)
                combine(np.sqrt(gain), u, 0.0, u, u)
                update(inverses[r, part], u, 1.0, zeros, 1.0)


def rescale(rules: Rules, factors: Floats) -> None:
    """Restate the rules as if each regressor had always been multiplied by its factor (0 to 1).

    The priors stay as strong in the new units as they were in the old.
    """
    with np.errstate(divide="ignore"):
        excess, stretch = 1 / factors**2 - 1, np.where(factors > 0, 1 / factors, 0)
    stretches, afresh = tiled(np.outer(stretch, stretch)), tiled(np.diag(1.0 * (factors == 0)))
    no_solutions = np.empty((*rules.masses.shape, 0, len(factors)))
    for inverses, solutions, prior, first in (
        (rules.precisions, no_solutions, LEAST_VARIANCE, 1 / FIRST_VARIANCE),
        (rules.correlations, rules.conclusions, 1 / OMEGA, OMEGA),
    ):
        _add_to_diagonals(inverses, solutions, prior * excess)
        inverses *= stretches
        inverses += first * afresh
        solutions *= stretch
    rules.centres[:] *= factors


def rebuild_correlations(rules: Rules, Z: Floats, first_part: int) -> None:
    """Compute each C that forgets from its window, which clears the rounding errors of removals."""
    ridge = np.eye(Z.shape[1]) / OMEGA
    for windows, correlations in zip(rules.windows, rules.correlations, strict=True):
        C = np.linalg.inv((Z.T * windows[first_part:, None]) @ Z + ridge)
        correlations[first_part:] = tiled((C + C.swapaxes(1, 2)) / 2)
