"""A table's rows as input messages, in the shape that the settings make a worker expect."""

from collections.abc import Iterator
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import orjson

from tskstream.batches.events import NO_LABEL
from tskstream.numerics.arrays import Bools
from tskstream_worker.codecs.records import pick
from tskstream_worker.settings.schema import Fields, Role
from tskstream_worker.tools.tables.table import Page

_PARTS = {
    "events": ("id", "features"),
    "labelled": ("id", "features", "label", "weight"),
    "feedback": ("id", "label"),
}


class Messages(NamedTuple):
    role: Role
    keys: list[bytes]
    values: list[bytes]


def taught(batch: Page) -> Bools:
    """The rows whose label may be sent."""
    has_label: Bools = np.asarray(batch.events.label) != NO_LABEL
    return has_label if batch.is_test is None else has_label & ~batch.is_test


def with_labels_attached(batch: Page, fields: Fields) -> Iterator[Messages]:
    is_labelled = taught(batch)
    yield encode("labelled", batch.take(np.flatnonzero(is_labelled)), fields)
    yield encode("events", batch.take(np.flatnonzero(~is_labelled)), fields)


def encode(role: Role, batch: Page, fields: Fields) -> Messages:
    """Without a key column the id is the key, so that a row's partition is always the same."""
    events, parts = batch.events, _PARTS[role]
    columns: dict[str, list[Any]] = {"id": batch.ids}
    if "features" in parts:
        columns["features"] = events.rows.to_features()
    if "label" in parts and events.label is not None:
        columns["label"] = pick(events.labels, events.label.astype(np.int64))
    if "weight" in parts and events.weights is not None:
        columns["weight"] = events.weights.tolist()
    messages = map(dict, map(zip, repeat(columns), zip(*columns.values(), strict=True)))
    if fields != Fields():
        messages = map(partial(_in_own_shape, fields), messages)
    keys = batch.ids if events.key is None else pick(events.keys, events.key.astype(np.int64))
    if None in keys:
        keys = [row if key is None else key for key, row in zip(keys, batch.numbers, strict=True)]
    return Messages(role, list(map(str.encode, map(str, keys))), list(map(orjson.dumps, messages)))


def _in_own_shape(fields: Fields, standard: dict[str, Any]) -> dict[str, Any]:
    message: dict[str, Any] = standard.pop("features", {}) if fields.features == "." else {}
    for name, value in standard.items():
        if (path := getattr(fields, name)) != "@key":
            *outer, last = path.split(".")
            place = message
            for step in outer:
                place = place.setdefault(step, {})
            place[last] = value
    return message
