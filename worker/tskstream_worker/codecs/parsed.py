"""A poll's messages as JSON objects, and the bad ones set aside.

Each step maps a C function over a column, and a bad message costs only its own handling.
"""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from itertools import compress, repeat
from operator import contains, is_not
from typing import Any

import numpy as np

from tskstream.batches.faults import Fault, Faults, Reason
from tskstream.numerics.arrays import Ints
from tskstream_worker.codecs.dead_letters import LONGEST_KEY, LONGEST_VALUE, send_dead_letters
from tskstream_worker.codecs.formats import Read, connect, frame, plain_json
from tskstream_worker.codecs.formats.numbers import is_missing
from tskstream_worker.codecs.json_columns import json_each
from tskstream_worker.codecs.records import Outbox, Records, pick
from tskstream_worker.codecs.served import looks_joined
from tskstream_worker.codecs.shape import reshape, starts_at
from tskstream_worker.settings import Settings
from tskstream_worker.settings.schema import Fields

LONGEST_ID = 1024  # bytes of JSON
_STANDARD = Fields()


class Parsed:
    """`records`, `messages` and `ids` stay aligned as bad messages go to dead letters."""

    def __init__(self, records: Records, settings: Settings, out: Outbox) -> None:
        self.records, self._out = records, out
        self.messages: list[Any] = []
        self.ids: list[bytes] = []  # as JSON
        self._skip_tombstones()
        self._refuse_oversized(settings)
        is_strict_json = self._parse(settings)
        fault = Fault("bad_message", "the message is not a JSON object")
        self.refuse(of_other_types(self.messages, {dict}, fault))
        has_payloads = any(map(contains, self.messages, repeat(connect.PAYLOAD)))
        if has_payloads:
            self._open_envelopes(settings.fields)
        if settings.fields != _STANDARD:
            standard = partial(reshape, settings.fields)
            self.messages = list(map(standard, self.messages, self.records.keys))
        if has_payloads or not is_strict_json:
            self._forget_nan("id")
            self._forget_nan("label")
        self._read_ids()

    def __len__(self) -> int:
        return len(self.records)

    def field(self, name: str) -> list[Any]:
        return list(map(dict.get, self.messages, repeat(name)))

    def field_names(self) -> set[str]:
        return set().union(*self.messages)

    def refuse(self, faults: Faults) -> None:
        if faults:
            send_dead_letters(self.records, faults, self._out)
            self._keep(np.delete(np.arange(len(self)), list(faults)))

    def _keep(self, kept: Ints) -> None:
        self.records = self.records.take(kept)
        self.messages = self.messages and pick(self.messages, kept)
        self.ids = self.ids and pick(self.ids, kept)

    def _skip_tombstones(self) -> None:
        values = self.records.values
        if not all(values) and None in values:
            self._keep(np.flatnonzero(list(map(is_not, values, repeat(None)))))
            self._out.counts["tombstones",] += len(values) - len(self)

    def _refuse_oversized(self, settings: Settings) -> None:
        limit, values = settings.max_message_bytes, self.records.values
        fault = Fault("over_limit", f"the message is over max_message_bytes={limit}")
        faults = longer_than(limit, values, fault)
        if faults and self.records.topic == settings.topic("labelled"):
            # A joined event was within the limit as it came, and has grown since.
            own = (r for r in faults if len(values[r]) <= LONGEST_VALUE and looks_joined(values[r]))
            faults = dict.fromkeys(faults.keys() - own, fault)
        self.refuse(faults)
        keys = self.records.keys
        if max(map(len, filter(None, keys)), default=0) > LONGEST_KEY:
            fault = Fault("over_limit", f"the key is over {LONGEST_KEY} bytes")
            self.refuse(longer_than(LONGEST_KEY, [key or b"" for key in keys], fault))

    def _parse(self, settings: Settings) -> bool:
        """Returns whether every message was strict JSON, which has no NaN."""
        values = self.records.values
        self.messages = plain_json.read_leading(values)
        if len(self.messages) == len(values):
            return True
        read: Read = _read_without_registry
        if settings.registry.url:
            from tskstream_worker.codecs.registry.parser import registry_parser

            read = registry_parser(settings.registry, self.records.topic).reader_for(self.records)
        self._read_each(read, values, "bad_json")
        return False

    def _open_envelopes(self, fields: Fields) -> None:
        keeps_envelope = starts_at(fields, connect.PAYLOAD)

        def opened(message: dict[str, Any]) -> Any:
            if not connect.is_envelope(message):
                return message
            payload = connect.read_payload(message)
            return message | {connect.PAYLOAD: payload} if keeps_envelope else payload

        messages, self.messages = self.messages, []
        self._read_each(opened, messages, "bad_message")

    def _read_each(self, read: Callable[[Any], Any], sources: list[Any], reason: Reason) -> None:
        """Complete `messages`, and refuse those for which `read` raises ValueError."""
        messages, faults = self.messages, {}
        rest = iter(sources[len(messages) :])
        while len(messages) < len(sources):
            try:
                messages.extend(map(read, rest))
            except ValueError as error:
                faults[len(messages)] = Fault(reason, str(error))
                messages.append(None)
        self.refuse(faults)

    def _forget_nan(self, name: str) -> None:
        """NaN is how pandas writes an id or a label that is missing."""
        values = self.field(name)
        if float in set(map(type, values)):
            for message in compress(self.messages, map(is_missing, values)):
                message[name] = None

    def _read_ids(self) -> None:
        ids = self.field("id")
        fault = Fault("bad_id", "'id' is not a string or a 64-bit integer: send it as a string")
        if faults := of_other_types(ids, {str, int, type(None)}, fault):
            self.refuse(faults)
            ids = self.field("id")
        self.ids = json_each(ids)
        fault = Fault("over_limit", f"'id' is over {LONGEST_ID} bytes")
        self.refuse(longer_than(LONGEST_ID, self.ids, fault))


def _read_without_registry(value: bytes) -> Any:
    if not frame.is_framed(value):
        return plain_json.read(value)
    try:
        return plain_json.read(frame.body(value))
    except ValueError as error:
        raise ValueError(f"{error}. If it is Avro, set registry.url") from None


def where(marks: Iterable[Any], fault: Fault, length: int) -> Faults:
    return dict.fromkeys(compress(range(length), marks), fault)


def of_other_types(values: list[Any], types: Collection[type], fault: Fault) -> Faults:
    if not (others := set(map(type, values)).difference(types)):
        return {}
    return where(map(others.__contains__, map(type, values)), fault, len(values))


def longer_than(limit: int, values: list[bytes], fault: Fault) -> Faults:
    if max(map(len, values), default=0) <= limit:
        return {}
    return where(map(limit.__lt__, map(len, values)), fault, len(values))
