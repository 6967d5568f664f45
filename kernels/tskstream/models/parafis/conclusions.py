"""Conclusions: weighted recursive least squares (eq. 9, 10) with deferred forgetting (eq. 13)."""

import numpy as np

from tskstream.models.parafis.symmetric import combine, times, update
from tskstream.numerics.arrays import Floats
from tskstream.numerics.jit import inlined_kernel
from tskstream.numerics.vectors import dot

# A removal whose denominator is this close to 0 would be all rounding error, and is skipped.
LEAST_DENOMINATOR = 1e-9


@inlined_kernel
def _times_if(needed: bool, C: Floats, z: Floats, out: Floats) -> None:
    if needed:
        times(C, z, out)
    else:
        combine(0.0, z, 0.0, z, out)


@inlined_kernel
def learn_and_forget(
    C: Floats,
    conclusion: Floats,
    z: Floats,
    outputs: Floats,
    label: int,
    weight: float,
    old: Floats,
    old_weight: float,
    work: Floats,
) -> None:
    """Learn z, on which `conclusion` gave `outputs`; then take `old` out of C, and of C alone."""
    u, v = work[0], work[1]
    _times_if(weight > 0, C, z, u)
    _times_if(old_weight > 0, C, old, v)
    gain = weight / (1 + weight * max(dot(u, z), 0.0))
    if weight > 0:
        for c in range(len(outputs)):
            combine(1.0, conclusion[c], gain * ((c == label) - outputs[c]), u, conclusion[c])
    overlap = dot(u, old)
    denominator = 1 - old_weight * (dot(v, old) - gain * overlap * overlap)
    root = np.sqrt(old_weight / denominator) if denominator > LEAST_DENOMINATOR else 0.0
    combine(root, v, -root * gain * overlap, u, v)
    combine(np.sqrt(gain), u, 0.0, u, u)
    update(C, u, 1.0, v, 1.0)
