"""A table's rows as input messages, in the shape that the settings make a worker expect."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import orjson

from tskstream.batches.events import NO_LABEL
from tskstream.batches.rows import Rows, positions
from tskstream.numerics.arrays import Bools
from tskstream_worker.codecs.ids import key_bytes
from tskstream_worker.codecs.records import pick
from tskstream_worker.settings.schema import Fields, Role
from tskstream_worker.tools.tables.page import Page

_PARTS = {
    "events": ("id", "features"),
    "labelled": ("id", "features", "label", "weight"),
    "feedback": ("id", "label"),
}


class Messages(NamedTuple):
    role: Role
    keys: list[bytes]
    values: list[bytes]


def taught(page: Page) -> Bools:
    """The rows whose label may be sent."""
    has_label: Bools = np.asarray(page.events.label) != NO_LABEL
    return has_label if page.is_test is None else has_label & ~page.is_test


def with_labels_attached(page: Page, fields: Fields) -> Iterator[Messages]:
    is_labelled = taught(page)
    yield encode("labelled", page.take(np.flatnonzero(is_labelled)), fields)
    yield encode("events", page.take(np.flatnonzero(~is_labelled)), fields)


def encode(role: Role, page: Page, fields: Fields) -> Messages:
    """Without a key column the id is the key, so that a row's partition is always the same."""
    events, parts = page.events, _PARTS[role]
    columns: dict[str, list[Any]] = {"id": page.ids}
    if "features" in parts:
        columns["features"] = events.rows.to_features()
    if "label" in parts and events.label is not None:
        columns["label"] = pick(events.labels, events.label.astype(np.int64))
    if "weight" in parts and events.weights is not None and (events.weights != 1).any():
        columns["weight"] = events.weights.tolist()
    messages = map(dict, map(zip, repeat(columns), zip(*columns.values(), strict=True)))
    if fields != Fields():
        messages = map(partial(in_own_shape, fields), messages)
    if events.key is not None:
        keys = pick(list(map(key_bytes, events.keys)), events.key.astype(np.int64))
    else:
        ids = page.ids
        if None in ids:
            ids = [row if n is None else n for n, row in zip(ids, page.numbers, strict=True)]
        keys = list(map(str.encode, map(str, ids)))
    return Messages(role, keys, list(map(orjson.dumps, messages)))


def plainly_typed(page: Page, declared: dict[str, list[str]]) -> Page:
    """With numbers as numbers and categories as text, so that a worker need not be told which."""
    numeric, categorical = set(declared.get("numeric", ())), set(declared.get("categorical", ()))
    if not (numeric or categorical):
        return page
    rows = page.events.rows.compact()
    spelt = dict(zip(rows.texts.strings, rows.texts.numbers.tolist(), strict=True))
    features = list(map(_named, rows.to_features()))
    for row in features:
        for name in numeric.intersection(row):
            if math.isfinite(number := spelt.get(row[name], math.nan)):
                row[name] = number
        for name in categorical.intersection(row):
            if type(row[name]) is float:
                row[name] = repr(row[name]).removesuffix(".0")
    return replace(page, events=replace(page.events, rows=Rows.from_features(features)))


def _named(features: Any) -> dict[str, Any]:
    is_array = type(features) is list
    return dict(zip(positions(len(features)), features, strict=True)) if is_array else features


def in_own_shape(fields: Fields, standard: dict[str, Any]) -> dict[str, Any]:
    message: dict[str, Any] = _named(standard.pop("features", {})) if fields.features == "." else {}
    for name, value in standard.items():
        if (path := getattr(fields, name)) != "@key":
            *outer, last = path.split(".")
            place = message
            for step in outer:
                place = place.setdefault(step, {})
            place[last] = value
    return message
