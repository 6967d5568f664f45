"""Seeded messages for tests."""

import numpy as np
import orjson


def stream(count, seed=0, features=4, flip_at=None, shift_at=None, first_id=0):
    """Labelled messages. The labels swap at `flip_at`, and feature f1 moves at `shift_at`."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, features)).round(4)
    y = X[:, 0] + 0.5 * X[:, -1] + 0.2 * rng.normal(size=count) > 0
    if flip_at is not None:
        y[flip_at:] ^= True
    if shift_at is not None:
        X[shift_at:, 1] += 2
    names = [f"f{j}" for j in range(features)]
    return [
        {
            "id": f"e{first_id + i}",
            "features": dict(zip(names, row, strict=True)),
            "label": "up" if label else "down",
        }
        for i, (row, label) in enumerate(zip(X.tolist(), y, strict=True))
    ]


def unlabelled(messages):
    return [{"id": m["id"], "features": m["features"]} for m in messages]


def feedback(messages):
    return [{"id": m["id"], "label": m["label"]} for m in messages]


def as_bytes(message):
    return message if message is None or isinstance(message, bytes) else orjson.dumps(message)


def accuracy(predictions, messages):
    labels = {message["id"]: message["label"] for message in messages}
    return np.mean([p["prediction"] == labels[p["id"]] for p in predictions])
