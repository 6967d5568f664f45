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

# Reduces a text to the outline of its numbers, so that `-12.5E+3` becomes ` 00.0e00`.
_SIGNS = dict(zip(b"0123456789+.eE", b"00000000000.ee", strict=True))
_OUTLINE = bytes(_SIGNS.get(byte, ord(" ")) for byte in range(256))
_LONG_INTEGER, _LONG_EXPONENT = b" " + b"0" * 19, b"e000"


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
    message, outline = from_json(text), text.translate(_OUTLINE)
    # Forwards, these searches would stop at every digit, and take three times as long.
    if max(outline.rfind(_LONG_INTEGER), outline.rfind(_LONG_EXPONENT), text.rfind(b"Inf")) >= 0:
        return _with_numbers_in_range(message)
    return message


def _with_numbers_in_range(value: Any) -> Any:
    if type(value) is dict:
        for name, each in value.items():
            if not (type(each) is str or (type(each) is float and isfinite(each))):
                value[name] = _with_numbers_in_range(each)
        return value
    if type(value) is list:
        return list(map(_with_numbers_in_range, value))
    return in_range(value) if type(value) in (int, float) else value
