"""Opens a file, by what it holds rather than by its name."""

import codecs
import gzip
import re
import shutil
from pathlib import Path

import duckdb

from tskstream_worker.errors import Fatal
from tskstream_worker.tools.tables.delimited import delimited_source
from tskstream_worker.tools.tables.reading import Reading
from tskstream_worker.tools.tables.source import Cells, address, literal

_HEAD_BYTES = 1 << 20
_REFUSED = {
    b"PK\x03\x04": "a workbook or a ZIP archive",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"SQLite format": "a database",
}


def open_source(
    database: duckdb.DuckDBPyConnection, path: Path, scratch: Path, reading: Reading
) -> Cells | Path:
    """The cells of CSV or Parquet, or a file of JSON Lines."""
    if not path.is_file():  # a pipe can be read only once
        with path.open("rb") as pipe, (path := scratch / "piped").open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
    head = _head(path)
    if head.startswith(b"PAR1"):
        return _parquet_source(database, path)
    for start, kind in _REFUSED.items():
        if head.startswith(start):
            raise Fatal(f"it is {kind}: save the table as CSV, JSON Lines or Parquet")
    encoding = reading.encoding
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = encoding or "utf-16"
    is_packed = head.startswith(b"\x1f\x8b")
    if encoding or is_packed:
        # duckdb would unpack a file again on each pass, and needs a download for most encodings.
        with (
            (gzip.open if is_packed else open)(path, "rt", encoding=encoding or "utf-8") as text,
            (path := scratch / "text").open("w", encoding="utf-8", newline="") as plain,
        ):
            shutil.copyfileobj(text, plain)
        head = _head(path)
    if not head.strip():
        raise Fatal("it is empty")
    if re.match(rb"\s*\[\s*\{", head):
        return _array_as_lines(database, path, scratch / "lines")
    if any(re.fullmatch(rb'\s*\{\s*(".*\}\s*)?', line) for line in head.split(b"\n", 20)[:20]):
        return path
    return delimited_source(database, path, reading.label_name)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)


def _array_as_lines(database: duckdb.DuckDBPyConnection, path: Path, lines: Path) -> Path:
    database.execute(f"""
        COPY (SELECT json(json) FROM read_json_objects(
            {address(path)}, format = 'array', compression = 'uncompressed',
            hive_partitioning = false
        )) TO {literal(str(lines))} (FORMAT csv, HEADER false, QUOTE '', ESCAPE '')""")
    return lines


def _parquet_source(database: duckdb.DuckDBPyConnection, path: Path) -> Cells:
    scan = f"read_parquet({address(path)}, hive_partitioning = false)"
    described = database.execute(f"DESCRIBE FROM {scan}").fetchall()
    # pandas stores a frame's row numbers under this name.
    names = ["" if name.startswith("__index_level_") else name for name, *_ in described]
    cells = ", ".join(f"#{j + 1}::VARCHAR AS c{j}" for j in range(len(names)))
    strings = {j for j, (_, kind, *_) in enumerate(described) if kind == "VARCHAR"}
    return Cells(f"SELECT {cells}, NULL::VARCHAR AS flaw FROM {scan}", names, strings)
