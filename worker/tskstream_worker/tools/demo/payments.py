"""A made-up stream of card payments, whose inputs and labels both change half-way through."""

import csv
from pathlib import Path

import numpy as np

from tskstream.numerics.arrays import Bools

EVENTS = 20_000
STORY = (
    "Made-up card payments. Fraud is large amounts, far from home. Half-way through the holidays "
    "begin: everyone is far from home, and fraud turns to small amounts from new devices."
)
_COUNTRIES = ("FR", "DE", "ES", "IT", "NL")
_CHUNK = 10_000


def write_payments(path: Path, count: int = EVENTS) -> None:
    rng = np.random.default_rng(0)
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(("amount", "distance_km", "device_age_days", "hour", "country", "label"))
        for start in range(0, count, _CHUNK):
            writer.writerows(_rows(rng, np.arange(start, min(count, start + _CHUNK)) >= count // 2))


def _rows(rng: np.random.Generator, changed: Bools) -> "zip[tuple[object, ...]]":
    amount, distance, age, noise = rng.normal(size=(4, len(changed)))
    risk = np.where(changed, -amount - age, amount + distance) + 0.15 * noise
    return zip(
        np.exp(4 + 0.5 * amount).round(2).tolist(),
        np.exp(3 + 0.5 * distance + changed).round(1).tolist(),
        np.exp(5 + 0.5 * age).round().astype(int).tolist(),
        rng.integers(24, size=len(changed)).tolist(),
        rng.choice(_COUNTRIES, len(changed)).tolist(),
        np.where(risk > 0.7, "fraud", "ok").tolist(),
        strict=True,
    )
