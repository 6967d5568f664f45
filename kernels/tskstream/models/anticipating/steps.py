"""Scoring and learning, one event at a time."""

from typing import NamedTuple

import numpy as np

from tskstream.arrays import Floats, Ints
from tskstream.jit import vector_kernel
from tskstream.least_squares import sherman_morrison

BLOCK = 16
FORGETTING = (2e-4, 5e-2)
PRIOR = 4.0


class Parts(NamedTuple):
    seen: Ints  # (2) events learnt, rules placed
    block: Floats  # (BLOCK × columns) the latest events
    scale: Floats  # (3 × columns) count, mean, variance
    centres: Floats  # (rules × columns)
    ids: Ints  # (rules)
    use: Floats  # (rules)
    P: Floats  # (2 × n × n), where n = 1 + rules + columns
    A: Floats  # (2 × n × classes)
    blend: Floats  # (2)


@vector_kernel
def fire(s: Parts, x: Floats, g: Floats) -> None:
    rules, live = len(s.ids), min(len(s.ids), s.seen[1])
    g[:] = 0
    g[0] = 1
    g[1 : 1 + live] = 1e-3
    for j in range(len(x)):
        if s.scale[2, j] > 0:
            factor = 1 / np.sqrt(s.scale[2, j] * len(x))
            z = 0.0 if np.isnan(x[j]) else min(2.0, max(-2.0, (x[j] - s.scale[1, j]) * factor))
            g[1 + rules + j] = z
            for k in range(live):
                centre = min(2.0, max(-2.0, (s.centres[k, j] - s.scale[1, j]) * factor))
                g[1 + k] += (z - centre) ** 2
    total = 0.0
    for k in range(1, 1 + live):
        g[k] = 1 / g[k] ** 2
        total += g[k]
    for k in range(1, 1 + live):
        g[k] /= total


@vector_kernel
def track_scale(s: Parts) -> None:
    for j in range(s.block.shape[1]):
        low, high = np.inf, -np.inf
        for x in s.block[:, j]:
            if not np.isnan(x):
                low, high = min(low, x), max(high, x)
        count, mean, variance = s.scale[0, j], s.scale[1, j], s.scale[2, j]
        if 0 < (high - low) * count < 0.3 * np.sqrt(variance):
            count = mean = variance = 0.0
        reach = 8 * np.sqrt(variance) if variance > 0 else np.inf
        for x in s.block[:, j]:
            if not np.isnan(x):
                count = min(count + 1, 2000)
                error = min(reach, max(-reach, x - mean))
                mean += error / count
                variance = (1 - 1 / count) * (variance + error**2 / count)
        s.scale[0, j], s.scale[1, j], s.scale[2, j] = count, mean, variance


@vector_kernel
def place_rule(s: Parts, x: Floats) -> None:
    k = s.seen[1] if s.seen[1] < len(s.ids) else s.use.argmin()
    for j in range(len(x)):
        s.centres[k, j] = s.scale[1, j] if np.isnan(x[j]) else x[j]
    s.ids[k], s.use[k] = s.seen[1], s.use.mean() + 1e-9
    s.seen[1] += 1
    s.P[:, 1 + k, :] = s.P[:, :, 1 + k] = s.A[:, 1 + k] = 0
    s.P[:, 1 + k, 1 + k] = PRIOR


@vector_kernel
def run(s: Parts, X: Floats, y: Ints, weights: Floats, served: Floats, scores: Floats) -> None:
    n, classes = s.A.shape[1:]
    g, target = np.empty(n), np.empty(classes)
    for i in range(len(X)):
        fire(s, X[i], g)
        own, weight = scores[i], min(weights[i], 1e3)
        for c in range(classes):
            target[c] = c == y[i]
        for v in range(2):
            sherman_morrison(s.P[v], s.A[v], g, target, weight, own[1 + v])
        odds = s.blend[0] * own[1] + s.blend[1] * own[2]
        odds = np.exp(odds - odds.max())
        for c in range(classes):
            own[0, c] = odds[c] / odds.sum()
        if weight > 0:
            judged = served[i] if len(served) and not np.isnan(served[i, 0, 0]) else own
            for v in range(2):
                step = (judged[1 + v] * (target - judged[0])).sum()
                s.blend[v] = max(0.0, s.blend[v] + 0.05 * step)
            for k in range(len(s.use)):
                s.use[k] = 0.999 * s.use[k] + g[1 + k]
            for j in range(X.shape[1]):
                s.block[s.seen[0] % BLOCK, j] = X[i, j]
            if s.seen[0] < len(s.ids) or s.seen[0] % 64 == 0:
                place_rule(s, X[i])
            s.seen[0] += 1
            if s.seen[0] % BLOCK == 0:
                track_scale(s)
                for v in range(2):
                    for k in range(n):
                        for j in range(n):
                            s.P[v, k, j] += FORGETTING[v] * (PRIOR * (j == k) - s.P[v, k, j])
        if s.seen[0] == (weight > 0):
            own[:] = np.nan
