"""Decimals, dates and times, as numbers in the same units whichever format carried them.

A date is days since 1970, a time is milliseconds since midnight, and a timestamp is milliseconds
since 1970. No conversion raises, so an odd value in a field that is not read refuses nothing.
"""

from base64 import b64decode
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import partial
from math import nan
from typing import Any, TypeAlias

from tskstream_worker.codecs.formats.numbers import OUT_OF_RANGE, in_range

Convert: TypeAlias = Callable[[Any], Any]

_UNREADABLE = ()  # not a value of any field, so whatever reads it refuses it by name
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND, _DAY = timedelta(milliseconds=1), timedelta(days=1)


def decimal(scale: Any, value: Any) -> Any:
    """From the bytes of the unscaled integer, which JSON carries in base64."""
    if not isinstance(value, str | bytes):
        return value  # null, or already a number, as with Connect's decimal.format=NUMERIC
    try:
        raw = b64decode(value, validate=True) if isinstance(value, str) else value
        exponent = -int(scale)
    except (TypeError, ValueError):
        return _UNREADABLE
    unscaled = int.from_bytes(raw, signed=True)
    try:
        return in_range(float(f"{unscaled}e{exponent}") if exponent else unscaled)
    except ValueError:  # thousands of digits
        return OUT_OF_RANGE


def variable_decimal(value: Any) -> Any:
    return decimal(value.get("scale"), value.get("value")) if type(value) is dict else value


def from_microseconds(value: Any) -> Any:
    return value / 1000 if type(value) is int else value


def from_nanoseconds(value: Any) -> Any:
    return value / 1_000_000 if type(value) is int else value


def _since_epoch(text: str, unit: timedelta) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return nan  # such as PostgreSQL's "infinity"
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / unit


def _iso_timestamp(value: Any) -> Any:
    return _since_epoch(value, _MILLISECOND) if type(value) is str else value


def _iso_date(value: Any) -> Any:
    return _since_epoch(value.removesuffix("Z"), _DAY) if type(value) is str else value


def _iso_time(value: Any) -> Any:
    if type(value) is not str:
        return value
    return _since_epoch(f"1970-01-01T{value}", _MILLISECOND) % (_DAY / _MILLISECOND)


# Connect's and Debezium's own Date, Time and Timestamp are in the right units as they come.
_BY_CONNECT_NAME: dict[str, Convert] = {
    "io.debezium.data.VariableScaleDecimal": variable_decimal,
    "io.debezium.time.MicroTime": from_microseconds,
    "io.debezium.time.MicroTimestamp": from_microseconds,
    "io.debezium.time.MicroDuration": from_microseconds,
    "io.debezium.time.NanoTime": from_nanoseconds,
    "io.debezium.time.NanoTimestamp": from_nanoseconds,
    "io.debezium.time.NanoDuration": from_nanoseconds,
    "io.debezium.time.ZonedTime": _iso_time,
    "io.debezium.time.ZonedTimestamp": _iso_timestamp,
    "io.debezium.time.IsoDate": _iso_date,
    "io.debezium.time.IsoTime": _iso_time,
    "io.debezium.time.IsoTimestamp": _iso_timestamp,
}


def connect_type(name: Any, parameters: Any) -> Convert | None:
    """For a logical type of Kafka Connect, whose converters write its name in every format."""
    if name == "org.apache.kafka.connect.data.Decimal":
        return partial(decimal, parameters.get("scale") if type(parameters) is dict else None)
    return _BY_CONNECT_NAME.get(name) if type(name) is str else None


def in_fields(fields: Mapping[str, Convert | None]) -> Convert | None:
    """Converts the named fields of an object, in place. None means that nothing needs it."""
    needed = [(name, convert) for name, convert in fields.items() if convert]

    def convert_fields(value: Any) -> Any:
        if type(value) is dict:
            for name, convert in needed:
                if name in value:
                    value[name] = convert(value[name])
        return value

    return convert_fields if needed else None


def in_each(convert: Convert | None) -> Convert | None:
    """Converts each element of an array, or each value of a map."""
    if convert is None:
        return None

    def convert_each(value: Any) -> Any:
        if type(value) is dict:
            return dict(zip(value, map(convert, value.values()), strict=True))
        return list(map(convert, value)) if type(value) is list else value

    return convert_each
