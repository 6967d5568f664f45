"""Joined events: labelled events that also carry the scores that they were served."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import orjson

from tskstream.batches.events import Label
from tskstream.batches.rows import Rows
from tskstream.models import model_type
from tskstream.numerics.arrays import Bools, Floats, Floats32
from tskstream.storage.migrations import current_version, upgraded_scores
from tskstream_worker.codecs.json_columns import json_each, literal

_LARGEST_SCORE = 1e4
_JOINED = (
    b'{"id":%b,"features":%b,"label":%b,"served":{"model_id":%b,"algorithm_version":%d,'
    b'"scores":%b}}'
)


class ServedBy(NamedTuple):
    model_id: str
    algorithm_version: int


def is_joined(message: dict[str, Any]) -> bool:
    return type(served := message.get("served")) is dict and "model_id" in served


def looks_joined(value: bytes) -> bool:
    """Before it is parsed."""
    return value.startswith(b'{"id":') and b',"served":{"model_id":' in value


def encode_joined(
    ids: Sequence[bytes], rows: Rows, labels: Sequence[Label], by: ServedBy, served: Floats32
) -> list[bytes]:
    """`ids` are JSON."""
    template = _JOINED % (b"%b", b"%b", b"%b", literal(by.model_id), by.algorithm_version, b"%b")
    scores = map(partial(orjson.dumps, option=orjson.OPT_SERIALIZE_NUMPY), _flat(served))
    features = map(orjson.dumps, rows.to_features())
    fields = zip(ids, features, json_each(list(labels)), scores, strict=True)
    return list(map(template.__mod__, fields))


def decode_served(
    fields: Sequence[Any], model_id: str, kind: str, max_classes: int
) -> tuple[Bools, Floats32]:
    """Which events this model served, and with what scores: all 0 where they are not usable.

    A later release's scores are not, as in a rolling upgrade. Their labels are learnt all the same.
    """
    joined = np.array([type(f) is dict and f.get("model_id") == model_id for f in fields])
    views, known = model_type(kind).views, range(1, current_version(kind) + 1)
    alike: dict[tuple[int, int], list[int]] = {}
    for row in np.flatnonzero(joined).tolist():
        scores, version = fields[row].get("scores"), fields[row].get("algorithm_version", 1)
        if type(scores) is list and set(map(type, scores)) == {float} and version in known:
            alike.setdefault((int(version), len(scores)), []).append(row)
    usable = []
    for (version, _), rows in alike.items():
        scores = upgraded_scores(kind, version, np.array([fields[row]["scores"] for row in rows]))
        if scores.shape[1] % views == 0 and scores.shape[1] <= views * max_classes:
            usable.append((rows, scores))
    flat = np.zeros((len(fields), max((scores.shape[1] for _, scores in usable), default=0)))
    for rows, scores in usable:
        flat[rows, : scores.shape[1]] = scores
    served = _by_view(flat, views)
    sane = (np.abs(flat) <= _LARGEST_SCORE).all(1) & (served[:, 0] >= 0).all(1)
    served[~(sane & (np.abs(served[:, 0].sum(1) - 1) < 1e-3))] = 0
    return joined, np.ascontiguousarray(served, np.float32)


def with_todays_views(served: Floats32, kind: str, version: int) -> Floats32:
    scores = upgraded_scores(kind, version, _flat(served).astype(float))
    return np.ascontiguousarray(_by_view(scores, model_type(kind).views), np.float32)


def _flat(served: Floats32) -> Floats32:
    """Class after class, so that the padding for classes added later stays at the end."""
    events, views, classes = served.shape
    return np.ascontiguousarray(served.transpose(0, 2, 1)).reshape(events, classes * views)


def _by_view(flat: Floats, views: int) -> Floats:
    return flat.reshape(len(flat), flat.shape[1] // views, views).transpose(0, 2, 1)
