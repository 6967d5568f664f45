"""CSV and its kin, as spreadsheets save them."""

import csv
import io
from collections import Counter
from itertools import islice
from typing import NamedTuple

from tskstream_worker.errors import Fatal
from tskstream_worker.tables.source import Source, literal

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 200


class Layout(NamedTuple):
    has_label: bool
    regularity: float  # the share of rows that are as wide as most are
    width: int
    delimiter: str
    header: list[str]
    skip: int  # lines up to the first row


def delimited_source(address: str, head: str, label: str) -> Source:
    try:
        layouts = [_layout(head, delimiter, label) for delimiter in _DELIMITERS]
    except csv.Error as error:
        raise Fatal(f"it is not a table: {error}") from None
    best = max(layouts, key=lambda each: (each.width > 1, each.has_label, each[1:3]))
    if best.width < 2:
        raise Fatal("it has one column: separate cells with commas, semicolons, tabs or |")
    names = [name.strip() for name in best.header]
    while names and not names[-1]:
        names.pop()
    cells = [f"c{j}" for j in range(len(names))]
    # With no text standing for NULL, it marks the cells that a short row lacks.
    columns = ", ".join(f"{cell}: 'VARCHAR'" for cell in (*cells, "surplus"))
    scan = f"""read_csv(
        {address}, columns = {{{columns}}}, delim = {literal(best.delimiter)}, skip = {best.skip},
        quote = '"', escape = '"', nullstr = chr(1), header = false, auto_detect = false,
        null_padding = true, strict_mode = false, parallel = false, compression = 'none',
        hive_partitioning = false, buffer_size = 4194304
    )"""
    query = f"""
        SELECT {", ".join(cells)}, CASE
            WHEN {cells[-1]} IS NULL THEN 'the row has fewer cells than the header'
            WHEN trim(surplus) <> '' THEN 'the row has more cells than the header'
        END AS flaw
        FROM {scan} WHERE CASE WHEN c0 > ' ~' THEN true ELSE trim(concat(*COLUMNS(*))) <> '' END"""
    return Source(query, names, delimiter=best.delimiter)


def _layout(head: str, delimiter: str, label: str) -> Layout:
    """The header names the label, or else is the first row that is about as full as the rest."""
    reader = csv.reader(io.StringIO(head), delimiter=delimiter)
    rows = [(row, reader.line_num) for row in islice(reader, _SAMPLE_ROWS) if _filled(row)]
    if not rows:
        return Layout(False, 0, 0, delimiter, [], 0)
    width, count = Counter(len(row) for row, _ in reversed(rows)).most_common(1)[0]
    fullest = max(_filled(row) for row, _ in rows if len(row) == width)
    full = [(row, line) for row, line in rows if _filled(row) > fullest / 2]
    named = [
        (row, line)
        for row, line in full
        if label.casefold() in (cell.strip().casefold() for cell in row)
    ]
    header, skip = (named or [each for each in full if len(each[0]) >= width - 1])[0]
    width = max(width, len(header)) if named else width
    return Layout(bool(named), count / len(rows), width, delimiter, header, skip)


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
