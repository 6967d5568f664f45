"""From a batch's labels and weights to what a model is told about each row."""

import numpy as np

from tskstream.batches.outcome import NO_CLASS
from tskstream.numerics.arrays import Bools, Floats, Ints, Ints32
from tskstream.numerics.jit import kernel

UNSEEN = -2


@kernel
def targets(
    rows: Ints, learn: Bools, label: Ints32, class_of_label: Ints, weights: Floats, version: int
) -> tuple[Ints, Ints, Floats, Ints, int]:
    """Go through `rows` up to the first that is to be learnt and whose class is UNSEEN.

    Returns each row's class or NO_CLASS, the same with 0 for NO_CLASS, its weight, the version
    that scores it, and the version after them all. Empty `weights` stands for ones.
    """
    y, versions = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    safe_y, row_weights = np.zeros(len(rows), np.int64), np.zeros(len(rows))
    done = 0
    for row in rows:
        y[done], versions[done] = NO_CLASS, version
        if learn[row]:
            if class_of_label[label[row]] == UNSEEN:
                break
            y[done] = safe_y[done] = class_of_label[label[row]]
            row_weights[done] = weights[row] if len(weights) else 1.0
            version += 1
        done += 1
    return y[:done], safe_y[:done], row_weights[:done], versions[:done], version
