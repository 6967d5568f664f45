"""A file's lines as the messages of a topic, for a worker's decoder."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tskstream_worker.codecs.parsed import Parsed
from tskstream_worker.codecs.records import Outbox, Records
from tskstream_worker.settings import Settings
from tskstream_worker.settings.schema import Fields, Registry

_CHUNK_BYTES = 2 << 20
WHOLE = Fields(features=".", id="", label="", weight="", retract="")  # takes nothing out


def chunks(path: Path, most_lines: int) -> Iterator[list[bytes]]:
    """The lines that are not empty."""
    with path.open("rb") as file:
        if file.read(3) != codecs.BOM_UTF8:
            file.seek(0)
        while lines := file.readlines(_CHUNK_BYTES):
            lines = list(filter(None, map(bytes.strip, lines)))
            for start in range(0, len(lines), most_lines):
                yield lines[start : start + most_lines]


def parse(
    lines: list[bytes], settings: Settings, out: Outbox, keys: list[bytes | None] | None = None
) -> Parsed:
    """Each record's offset is its place among the lines."""
    zeros, places = np.zeros(len(lines), np.int64), np.arange(len(lines))
    records = Records("table", zeros, places, zeros, keys or [None] * len(lines), lines)
    return Parsed(records, settings.model_copy(update={"registry": Registry()}), out)


def features_of(lines: list[bytes], settings: Settings, fields: Fields) -> dict[int, Any]:
    """By their place among the lines, the features of those that have some under `fields`."""
    parsed = parse(lines, settings.model_copy(update={"fields": fields}), Outbox())
    found = zip(parsed.records.offsets.tolist(), parsed.field("features"), strict=True)
    return {place: features for place, features in found if type(features) in (dict, list)}


def refusals(out: Outbox) -> dict[int, str]:
    """By their place among the lines, why some became dead letters."""
    headers = (each for output in out.outputs for each in output.headers or ())
    return {int(each["source_offset"]): each["detail"] for each in headers}
