"""Turns a poll's messages into arrays."""

from dataclasses import replace
from typing import Any

import numpy as np

from tskstream.batches.events import (
    LARGEST_WEIGHT,
    NO_LABEL,
    Events,
    Label,
    code_labels,
    label_text,
)
from tskstream.batches.faults import Fault, Faults
from tskstream.batches.rows import Rows
from tskstream.batches.texts import LONGEST_NAME, factorise
from tskstream.features.options import select
from tskstream.models import model_type
from tskstream.numerics.arrays import Ints, Ints32
from tskstream_worker.codecs.ids import digests, has_id, key_text, retraction_ids
from tskstream_worker.codecs.parsed import Parsed, of_other_types, where
from tskstream_worker.codecs.records import pick
from tskstream_worker.codecs.served import decode_served, is_joined
from tskstream_worker.settings import Settings

_NO_FEATURES = Fault("bad_message", "'features' is missing, or is not an object or an array")
_BAD_LABEL = Fault("bad_label", "'label' is missing, or is not a string, an integer or a boolean")
_LONG_LABEL = Fault("over_limit", f"'label' is over {LONGEST_NAME} characters")
_BAD_WEIGHT = Fault("bad_weight", f"'weight' is not a number from 0 to {LARGEST_WEIGHT:,.0f}")


def decode_events(parsed: Parsed, settings: Settings) -> Events:
    """The events that remain in `parsed` once the bad ones have been refused."""
    return _without(*_unlabelled(parsed, settings), parsed)


def decode_labelled(
    parsed: Parsed, settings: Settings, model_id: str, needs_label: bool = True
) -> Events:
    present = parsed.field_names()
    retract = parsed.field("retract") if "retract" in present else None
    for message, flag in zip(parsed.messages, retract or (), strict=False):
        if flag is True:
            message["features"] = {}  # a retraction goes by id alone
    events, faults = _unlabelled(parsed, settings)
    events.labels, events.label, label_faults = _read_labels(parsed)
    if label_faults and not needs_label:
        given = parsed.field("label")
        label_faults = {r: fault for r, fault in label_faults.items() if given[r] not in (None, "")}
    faults |= label_faults
    if retract and (retract := _optional(parsed, "retract", present)):
        events.retract = np.array([flag is True for flag in retract])
        faults = {
            row: fault
            for row, fault in faults.items()
            if not (events.retract[row] and fault.reason in ("bad_feature", "bad_label"))
        }
        if not settings.learn:
            fault = Fault("bad_retraction", "nothing is retracted while learn=false")
            faults |= where(events.retract, fault, len(events))
        fault = Fault("bad_retraction", "'retract' is not true or false")
        faults |= of_other_types(retract, {bool, type(None)}, fault)
    if weights := _optional(parsed, "weight", present):
        events.weights = np.array(list(map(_as_weight, weights)))
        usable = (events.weights >= 0) & (events.weights <= LARGEST_WEIGHT)
        faults |= where(~usable, _BAD_WEIGHT, len(weights))
    if served := _optional(parsed, "served", present):
        kind, classes = settings.model.kind, settings.features.max_classes
        events.joined, events.served = decode_served(served, model_id, kind, classes)
        if settings.join.max_age:  # its own join made them, if need be before a restore
            events.joined = np.array(list(map(is_joined, parsed.messages)))
    if model_type(settings.model.kind).can_unlearn:
        events.ids = retraction_ids(parsed.ids)
    return _without(events, faults, parsed)


def decode_rows(parsed: Parsed, settings: Settings) -> Events:
    """A file's messages, read as on `labelled` where they have a label, and else as on `events`."""
    fault = Fault("bad_retraction", "a table cannot retract an event")
    parsed.refuse(where((flag is True for flag in parsed.field("retract")), fault, len(parsed)))
    return decode_labelled(parsed, settings, "", needs_label=False)


def decode_feedback(parsed: Parsed, settings: Settings) -> tuple[Ints, list[Label]]:
    """The digests of the ids, and their labels."""
    _refuse_keyless(parsed, settings)
    fault = Fault("bad_id", "feedback needs the 'id' of its event")
    parsed.refuse(where(~has_id(parsed.ids), fault, len(parsed)))
    labels, codes, faults = _read_labels(parsed)
    parsed.refuse(faults)
    keys = parsed.records.keys if settings.by_key else None
    return digests(parsed.ids, keys), pick(labels, np.delete(codes, list(faults)).astype(np.int64))


def _read_labels(parsed: Parsed) -> tuple[list[Label], Ints32, Faults]:
    labels, codes = code_labels(parsed.field("label"))
    faults = dict.fromkeys(np.flatnonzero(codes == NO_LABEL).tolist(), _BAD_LABEL)
    if too_long := [n for n, label in enumerate(labels) if len(label_text(label)) > LONGEST_NAME]:
        faults |= where(np.isin(codes, too_long), _LONG_LABEL, len(codes))
        for place in too_long:
            labels[place] = ""  # to keep it out of the changelog
    return labels, codes, faults


def _refuse_keyless(parsed: Parsed, settings: Settings) -> None:
    if settings.by_key and not all(keys := parsed.records.keys):
        fault = Fault("bad_message", "with scope=key, a message needs a key")
        parsed.refuse(where((not key for key in keys), fault, len(keys)))


def _unlabelled(parsed: Parsed, settings: Settings) -> tuple[Events, Faults]:
    _refuse_keyless(parsed, settings)
    features = parsed.field("features")
    if faults := of_other_types(features, {dict, list}, _NO_FEATURES):
        parsed.refuse(faults)
        features = parsed.field("features")
    rows, faults = select(Rows.from_features(features), settings.features)
    events = Events(rows, times=parsed.records.clock)
    if settings.by_key:
        keys, events.key = factorise(parsed.records.keys)
        events.keys = list(map(key_text, keys))
    return events, faults


def _without(events: Events, faults: Faults, parsed: Parsed) -> Events:
    if not faults:
        return events
    parsed.refuse(faults)
    events = events.without(faults)
    return replace(events, rows=events.rows.compact())


def _optional(parsed: Parsed, name: str, present: set[str]) -> list[Any] | None:
    values = parsed.field(name) if name in present else []
    return None if values.count(None) == len(values) else values


def _as_weight(value: Any) -> float:
    if value is None:
        return 1.0
    return float(value) if type(value) in (int, float) else np.nan
