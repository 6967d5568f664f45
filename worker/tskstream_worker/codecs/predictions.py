"""Writes prediction messages, a column at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from tskstream.batches.events import Label, label_spelling
from tskstream.batches.outcome import NO_CLASS, Scored, decide
from tskstream.numerics.arrays import Floats, Ints
from tskstream_worker.codecs.json_columns import json_each, json_numbers, literal
from tskstream_worker.codecs.records import Outbox, Output, Records, pick
from tskstream_worker.settings import Policy

_MESSAGE = (
    b'{"id":%b,"time":%b,"prediction":%b,"probabilities":{%b},"model_id":%b,"model_version":%b,'
    b'"source":{"topic":%b,"partition":%b,"offset":%b}%b}'
)


class Predictions(NamedTuple):
    rows: Ints  # in rising order
    messages: list[bytes]


def encode_predictions(
    runs: Sequence[Scored], records: Records, ids: list[bytes], model_id: str, policy: Policy
) -> Predictions:
    """`ids` are JSON, and `runs` index them and `records`."""
    by_classes: dict[bytes, list[Scored]] = {}
    for run in runs:
        by_classes.setdefault(orjson.dumps(run.classes), []).append(run)
    messages: list[bytes] = []
    places = [np.empty(0, np.int64)]
    for alike in by_classes.values():
        classes = alike[0].classes
        rows = np.concatenate([run.rows for run in alike])
        probabilities = np.concatenate([run.scores[:, 0] for run in alike])
        predicted = decide(probabilities, classes, policy.positive_label, policy.threshold)
        columns = _Columns(
            rows, predicted, probabilities, np.concatenate([run.versions for run in alike])
        )
        explanations = [e for run in alike for e in run.explanations or ()]
        for chosen, known in ((predicted == NO_CLASS, ()), (predicted != NO_CLASS, classes)):
            if chosen.any():
                part = columns if chosen.all() else _Columns(*(c[chosen] for c in columns))
                extra = pick(explanations, np.flatnonzero(chosen)) if explanations else None
                messages += _encode(part, known, extra, records, ids, model_id)
                places.append(part.rows)
    rows = np.concatenate(places)
    if (rows[1:] < rows[:-1]).any():
        order = np.argsort(rows)
        rows, messages = rows[order], pick(messages, order)
    return Predictions(rows, messages)


def send_predictions(predictions: Predictions, records: Records, out: Outbox) -> None:
    rows, messages = predictions
    keys = records.keys if len(rows) == len(records) else pick(records.keys, rows)
    out.outputs.append(Output("predictions", records.partitions[rows], keys, messages))
    out.counts["predictions",] += len(rows)


class _Columns(NamedTuple):
    rows: Ints
    predicted: Ints
    probabilities: Floats
    versions: Ints


def _encode(
    columns: _Columns,
    classes: tuple[Label, ...],
    explanations: list[Any] | None,
    records: Records,
    ids: list[bytes],
    model_id: str,
) -> list[bytes]:
    rows, predicted, probabilities, versions = columns
    if classes and not np.isfinite(probabilities).all():
        raise FloatingPointError("the model gave a probability that is not a number")
    fields: list[list[bytes]] = []

    def varying(texts: list[bytes]) -> bytes:
        fields.append(texts)
        return b"%b"

    def whole(numbers: Ints) -> bytes:
        is_constant = numbers[0] == numbers[-1] and (numbers == numbers[0]).all()
        return b"%d" % numbers[0] if is_constant else varying(json_numbers(numbers))

    template = _MESSAGE % (
        varying(ids if len(rows) == len(ids) and (rows[1:] > rows[:-1]).all() else pick(ids, rows)),
        whole(records.times[rows]),
        varying(np.array(json_each([*classes, None]), object)[predicted].tolist()),
        b",".join(
            literal(label_spelling(label)) + b":" + varying(json_numbers(shares.round(9)))
            for label, shares in zip(classes, probabilities.T, strict=False)
        ),
        literal(model_id),
        whole(versions),
        literal(records.topic),
        whole(records.partitions[rows]),
        whole(records.offsets[rows]),
        varying([b',"explanation":' + orjson.dumps(e) for e in explanations])
        if explanations
        else b"",
    )
    return list(map(template.__mod__, zip(*fields, strict=True)))
