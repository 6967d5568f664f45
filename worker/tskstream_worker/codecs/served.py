"""Joined events: labelled events that also carry the scores that they were served."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import orjson

from tskstream.batches.events import Label
from tskstream.batches.rows import Rows
from tskstream.numerics.arrays import Bools, Floats32
from tskstream_worker.codecs.json_columns import json_each, literal

_LARGEST_SCORE = 1e4
_JOINED = b'{"id":%b,"features":%b,"label":%b,"served":{"model_id":%b,"scores":%b}}'


def is_joined(message: dict[str, Any]) -> bool:
    return type(served := message.get("served")) is dict and "model_id" in served


def encode_joined(
    ids: Sequence[bytes], rows: Rows, labels: Sequence[Label], model_id: str, served: Floats32
) -> list[bytes]:
    """`ids` are JSON. The scores go flat, class after class, so that padding stays at the end."""
    flat = np.ascontiguousarray(served.transpose(0, 2, 1)).reshape(len(served), -1)
    template = _JOINED % (b"%b", b"%b", b"%b", literal(model_id), b"%b")
    scores = map(partial(orjson.dumps, option=orjson.OPT_SERIALIZE_NUMPY), flat)
    features = map(orjson.dumps, rows.to_features())
    fields = zip(ids, features, json_each(list(labels)), scores, strict=True)
    return list(map(template.__mod__, fields))


def decode_served(
    fields: Sequence[Any], model_id: str, views: int, max_classes: int
) -> tuple[Bools, Floats32]:
    """Which events this model served, and with what scores: all 0 where they are not usable."""
    joined = np.array([type(f) is dict and f.get("model_id") == model_id for f in fields])
    by_length: dict[int, list[int]] = {}
    for row in np.flatnonzero(joined).tolist():
        scores = fields[row].get("scores")
        if type(scores) is list and len(scores) % views == 0 and set(map(type, scores)) == {float}:
            by_length.setdefault(len(scores), []).append(row)
    lengths = [length for length in by_length if length <= views * max_classes]
    flat = np.zeros((len(fields), max(lengths, default=0)))
    for length in lengths:
        flat[by_length[length], :length] = [fields[row]["scores"] for row in by_length[length]]
    served = flat.reshape(len(fields), flat.shape[1] // views, views).transpose(0, 2, 1)
    sane = (np.abs(flat) <= _LARGEST_SCORE).all(1) & (served[:, 0] >= 0).all(1)
    served[~(sane & (np.abs(served[:, 0].sum(1) - 1) < 1e-3))] = 0
    return joined, np.ascontiguousarray(served, np.float32)
