"""A file's lines as the messages of a topic, for a worker's decoder."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tskstream_worker.codecs.formats.connect import PAYLOAD
from tskstream_worker.codecs.parsed import Parsed
from tskstream_worker.codecs.records import Outbox, Records
from tskstream_worker.codecs.shape import reshape, starts_at
from tskstream_worker.settings import Settings
from tskstream_worker.settings.schema import Fields, Registry

_CHUNK_BYTES = 2 << 20
_WHOLE = Fields(features=".", id="", label="", weight="", retract="")  # takes nothing out


def chunks(path: Path, most_lines: int) -> Iterator[list[bytes]]:
    """The lines that are not empty."""
    with path.open("rb") as file:
        if file.read(3) != codecs.BOM_UTF8:
            file.seek(0)
        while block := file.read(_CHUNK_BYTES) + file.readline():
            lines = list(filter(None, map(bytes.strip, block.splitlines())))
            for start in range(0, len(lines), most_lines):
                yield lines[start : start + most_lines]


def parse(
    lines: list[bytes], settings: Settings, out: Outbox, keys: list[bytes | None] | None = None
) -> Parsed:
    """Each record's offset is its place among the lines."""
    zeros, places = np.zeros(len(lines), np.int64), np.arange(len(lines))
    records = Records("table", zeros, places, zeros, keys or [None] * len(lines), lines)
    return Parsed(records, settings.model_copy(update={"registry": Registry()}), out)


def documents(lines: list[bytes], settings: Settings, flattened: bool = False) -> dict[int, Any]:
    """By their place among the lines, the objects, with all their fields."""
    # A path into Kafka Connect's envelope keeps it from being opened, and this one leads nowhere.
    kept = f"{PAYLOAD}." if starts_at(settings.fields, PAYLOAD) else ""
    whole = _WHOLE.model_copy(update={"nested": flattened, "retract": kept})
    parsed = parse(lines, settings.model_copy(update={"fields": whole}), Outbox())
    found = parsed.field("features")
    if "served" in parsed.field_names():  # a worker's own joined events, which are not reshaped
        for row, message in enumerate(parsed.messages):
            if message.pop("served", None):
                found[row] = reshape(whole, message, None)["features"]
    return dict(zip(parsed.records.offsets.tolist(), found, strict=True))


def features_of(lines: list[bytes], settings: Settings) -> list[Any]:
    """Of the lines that have some."""
    found = parse(lines, settings, Outbox()).field("features")
    return [features for features in found if type(features) in (dict, list)]


def value_at(record: Any, path: str) -> Any:
    """A dot goes into a nested object, unless it is part of a name."""
    if type(record) is not dict:
        return None
    value, dot = record.get(path), 0
    while value is None and (dot := path.find(".", dot) + 1):
        value = value_at(record.get(path[: dot - 1]), path[dot:])
    return value


def refusals(out: Outbox) -> dict[int, str]:
    """By their place among the lines, why some became dead letters."""
    headers = (each for output in out.outputs for each in output.headers or ())
    return {int(each["source_offset"]): each["detail"] for each in headers}
