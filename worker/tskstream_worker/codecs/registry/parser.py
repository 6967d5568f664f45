"""Finds a reader for each schema id in a poll, before any of its messages is refused.

"Not found" may come from a replica that is behind, so it is believed only after a wait. It may
also be the answer to a flood of garbage, so the waits and the requests are both bounded.
"""

import time
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from cachetools import TTLCache

from tskstream_worker.codecs.formats import Read, avro, frame, json_schema, plain_json
from tskstream_worker.codecs.records import Records
from tskstream_worker.codecs.registry.client import Client, Schema
from tskstream_worker.settings.schema import Registry

# By the registry's name for the format. Each takes a schema's text and those of its references.
READERS: dict[str, Callable[[str, dict[str, str]], Read]] = {
    "AVRO": avro.reader,
    "JSON": json_schema.reader,
}

PATIENCE_SECONDS = 10  # how far behind a replica may be
REMEMBERED_SECONDS = 60  # for how long an id stays unknown after its last message
# Ids that may be asked for in vain at one go: normally, and once that many are remembered.
MOST_MISSES, FEWEST_MISSES = 20, 2
# Registries count up from 1, or from 100,001. Of random ids, 99.6% are outside this range.
_LIKELY_IDS = range(1, 2**24)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0


@lru_cache(maxsize=16)
def registry_parser(registry: Registry, topic: str) -> "Parser":
    """One for each topic, which has its own subject and its own garbage."""
    return Parser(Client(registry, topic))


class Parser:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._readers: dict[int, Read] = {}
        self._unknown: TTLCache[int, None] = TTLCache(1024, REMEMBERED_SECONDS, time.monotonic)
        self._next_full_wait = time.monotonic()
        self._unanswered: list[int] = []  # the ids of a request that met an outage

    def ask_again(self) -> None:
        """Raises Unavailable if the registry still does not answer what it last failed to."""
        if self._unanswered:
            self._ask(self._unanswered)

    def reader_for(self, records: Records) -> Read:
        """May wait for PATIENCE_SECONDS. Raises Unavailable if the registry does not answer."""
        ids = [frame.schema_id(v) if frame.is_framed(v) else None for v in records.values]
        if wanted := set(ids).difference(self._readers, [None]):
            stamped = zip(ids, records.times.tolist(), strict=True)
            self._find([(n, ms / 1000) for n, ms in stamped if n in wanted and n is not None])
        return self._read

    def _read(self, value: bytes) -> Any:
        if not frame.is_framed(value):
            return plain_json.read(value)
        number = frame.schema_id(value)
        if number not in self._readers:
            raise ValueError(f"schema {number}, or one that it refers to, is not in the registry")
        return self._readers[number](frame.body(value))

    def _find(self, messages: list[tuple[int, float]]) -> None:
        """`messages` are the id and the timestamp, in seconds, of each that has no reader."""
        counts = Counter(number for number, _ in messages if number >= 0)
        # Likeliest first: a real schema has many messages, and a low id.
        ids = sorted(counts, key=lambda n: (n in self._unknown, -counts[n], n))
        new = [(n, stamp) for n, stamp in messages if n in counts and n not in self._unknown]
        began, pause = time.monotonic(), _FIRST_PAUSE
        may_wait_in_full = began >= self._next_full_wait
        while True:
            missed = self._ask(ids)
            ids = [number for number in ids if number not in self._readers]
            new = [message for message in new if message[0] not in self._readers]
            left = began + PATIENCE_SECONDS - time.monotonic() if new else 0
            if not may_wait_in_full:
                left = min(left, self._until_old_enough(new))
            if left <= 0:
                break
            time.sleep(min(pause, left))
            pause = min(2 * pause, _LONGEST_PAUSE)
        self._unknown.update(dict.fromkeys([*missed, *filter(self._unknown.__contains__, ids)]))
        if new and may_wait_in_full:
            self._next_full_wait = time.monotonic() + REMEMBERED_SECONDS

    def _until_old_enough(self, messages: list[tuple[int, float]]) -> float:
        """A schema is older than its messages, so every replica has that of an old message.

        Waiting only for that, a worker stays seconds behind a flood and still keeps up with it.
        """
        now = time.time()
        stamps = (s for n, s in messages if n in _LIKELY_IDS and s < now + PATIENCE_SECONDS)
        return float(max(stamps, default=0) + PATIENCE_SECONDS - now)

    def _ask(self, ids: list[int]) -> list[int]:
        """Fetch what the registry has of these, and return those that were asked for in vain."""
        allowed, missed = max(MOST_MISSES - len(self._unknown), FEWEST_MISSES), list[int]()
        self._unanswered = ids
        for place, number in enumerate(ids):
            if len(missed) == allowed:
                # Too many to ask for one by one, so see which of them the topic's subjects have.
                for listed in self._client.topic_ids().intersection(ids[place:]):
                    self._fetch(listed)
                break
            if not self._fetch(number):
                missed.append(number)
        self._unanswered = []
        return missed

    def _fetch(self, number: int) -> bool:
        if schema := self._client.schema(number):
            self._readers[number] = _reader(number, schema)
        return schema is not None


def _reader(number: int, schema: Schema) -> Read:
    """For a schema that cannot be read, one that refuses every message."""
    problem = f"it is {schema.kind}, and only {' and '.join(READERS)} are read"
    if schema.kind in READERS:
        try:
            return READERS[schema.kind](schema.text, schema.references)
        except ValueError as error:
            problem = str(error)

    def refuse(_body: bytes) -> Any:
        raise ValueError(f"schema {number} cannot be used: {problem}")

    return refuse
