"""Conclusions: weighted recursive least squares (eq. 9, 10) with deferred forgetting (eq. 13)."""

from tskstream.arrays import Floats
from tskstream.jit import vector_kernel

# A removal whose denominator is this close to 0 would be all rounding error, and is skipped.
LEAST_DENOMINATOR = 1e-9


@vector_kernel
def conclude(conclusion: Floats, z: Floats, outputs: Floats) -> None:
    """Each class's linear function of z (eq. 2)."""
    for c in range(len(outputs)):
        total = 0.0
        for j in range(len(z)):
            total += conclusion[c, j] * z[j]
        outputs[c] = total


@vector_kernel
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
    n = len(z)
    u, v = work[0], work[1]
    leverage = old_leverage = overlap = 0.0
    for i in range(n):
        along_new = along_old = 0.0
        for j in range(n):
            along_new += C[i, j] * z[j]
            along_old += C[i, j] * old[j]
        u[i], v[i] = along_new, along_old
        leverage += along_new * z[i]
        overlap += along_new * old[i]
        old_leverage += along_old * old[i]
    gain = weight / (1 + weight * max(leverage, 0.0))
    for c in range(len(outputs) if weight > 0 else 0):
        step = gain * ((c == label) - outputs[c])
        for j in range(n):
            conclusion[c, j] += step * u[j]
    for i in range(n):
        v[i] -= gain * overlap * u[i]
    denominator = 1 - old_weight * (old_leverage - gain * overlap * overlap)
    loss = old_weight / denominator if denominator > LEAST_DENOMINATOR else 0.0
    for i in range(n):
        down, up = gain * u[i], loss * v[i]
        for j in range(n):
            C[i, j] += up * v[j] - down * u[j]
