"""The JSON of each value in a column, from one call.

Calling orjson for each is far slower: every result keeps a buffer of several kilobytes.
"""

from typing import Any

import orjson

from tskstream.numerics.arrays import Floats, Ints


def json_each(scalars: list[Any]) -> list[bytes]:
    # Indented, each value has a line of its own, since JSON escapes line breaks in strings.
    lines = orjson.dumps(scalars, option=orjson.OPT_INDENT_2)
    return lines[len(b"[\n  ") : -len(b"\n]")].split(b",\n  ") if scalars else []


def json_numbers(numbers: Floats | Ints) -> list[bytes]:
    return orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")


def literal(value: Any) -> bytes:
    """JSON to stand in a % template."""
    return orjson.dumps(value).replace(b"%", b"%%")
