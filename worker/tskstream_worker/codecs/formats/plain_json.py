"""JSON, with the NaN and Infinity that Python's `json.dumps` writes.

pydantic-core's parser alone would do, but it takes 30% to 65% longer than orjson. So it reads
only what orjson will not, and its results are made the same as orjson's.
"""

from contextlib import suppress
from math import isfinite
from typing import Any

import orjson
from pydantic_core import from_json

from tskstream_worker.codecs.formats.numbers import in_range


def read_leading(values: list[bytes]) -> list[Any]:
    """The messages up to the first that is not strict JSON, with no Python call for each."""
    messages: list[Any] = []
    with suppress(orjson.JSONDecodeError):
        messages.extend(map(orjson.loads, values))
    return messages


def read(text: bytes) -> Any:
    """Raises ValueError, whose text quotes nothing from the message."""
    # A failure costs orjson more than a whole parse, so a likely one is not tried first.
    is_lax = text.find(b"NaN") >= 0 or text.find(b"Infinity") >= 0
    first, second = (_lenient, orjson.loads) if is_lax else (orjson.loads, _lenient)
    try:
        return first(text)
    except ValueError as error:
        try:
            return second(text)
        except ValueError:
            raise ValueError(f"the message is not JSON: {error}") from None


def _lenient(text: bytes) -> Any:
    return _with_numbers_in_range(from_json(text))


def _with_numbers_in_range(value: Any) -> Any:
    """Changes objects and arrays in place, and makes no call for a string or a finite float."""
    kind = type(value)
    if kind is not dict and kind is not list:
        return in_range(value) if kind is int or kind is float else value
    for place, each in value.items() if kind is dict else enumerate(value):
        if not ((type(each) is float and isfinite(each)) or type(each) is str):
            value[place] = _with_numbers_in_range(each)
    return value
