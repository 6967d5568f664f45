"""CSV and its kin, as spreadsheets save them.

duckdb reads the cells, with their quotes, line ends and byte-order mark. The layout is found here,
since its sniffer takes a title for the header, and a title or a ragged row can make it choose the
wrong delimiter.
"""

import csv
from collections import Counter
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np

from tskstream.batches.texts import Texts
from tskstream_worker.errors import Fatal
from tskstream_worker.tools.tables.source import Cells, address, literal

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 200
_LONGEST_CELL = 1 << 21


class Layout(NamedTuple):
    has_label: bool
    regularity: float  # the share of rows that are as wide as most are
    delimiter: str
    header: list[str]
    skip: int  # rows up to and with the header


def delimited_source(database: duckdb.DuckDBPyConnection, path: Path, label: str) -> Cells:
    csv.field_size_limit(_LONGEST_CELL)
    layouts = [found for each in _DELIMITERS if (found := _layout(path, each, label))]
    if not layouts:
        raise Fatal("it has one column: separate cells with commas, semicolons, tabs or |")
    best = max(layouts, key=lambda each: (each.has_label, each.regularity, len(each.header)))
    if not best.has_label and np.isfinite(Texts(best.header).numbers).mean() > 0.5:
        raise Fatal("its first row holds numbers: add a header that names the columns")
    if spans_lines := _check_quotes(path, best):
        # Only the serial reader takes these, and it holds on to the file until it meets a limit.
        database.execute("SET memory_limit = '256MB'")
    names = [name.strip() for name in best.header]
    return Cells(_query(path, names, best, parallel=not spans_lines), names)


def _layout(path: Path, delimiter: str, label: str) -> Layout | None:
    """The header names the label, or else is the first row that is about as full as the rest."""
    with path.open(encoding="utf-8-sig") as file:
        sample = islice(csv.reader(file.readlines(1 << 20), delimiter=delimiter), _SAMPLE_ROWS)
    rows = {place: row for place, row in enumerate(sample, 1) if _filled(row)}
    if not rows:
        return None
    width, count = Counter(map(len, reversed(rows.values()))).most_common(1)[0]
    fullest = max(_filled(row) for row in rows.values() if len(row) == width)
    full = [place for place, row in rows.items() if _filled(row) > fullest / 2]
    named = [p for p in full if label.casefold() in (cell.strip().casefold() for cell in rows[p])]
    place = (named or [p for p in full if len(rows[p]) >= width - 1])[0]
    if len(rows[place]) < 2:
        return None
    return Layout(bool(named), count / len(rows), delimiter, rows[place], place)


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _check_quotes(path: Path, layout: Layout) -> bool:
    """Returns whether a cell spans lines.

    duckdb would let a quote that is left open swallow the rows below it, in silence, even in
    its strict mode.
    """
    with path.open(encoding="utf-8-sig") as file:
        if not any('"' in block for block in iter(partial(file.read, 1 << 20), "")):
            return False
        file.seek(0)
        above = csv.reader(file, delimiter=layout.delimiter)
        list(islice(above, layout.skip))
        rows = csv.reader(file, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
        count = sound = 0  # rows, and their lines
        try:
            for _ in rows:
                count, sound = count + 1, rows.line_num
        except csv.Error:
            raise Fatal(
                f"line {above.line_num + sound + 1:,} opens a quote that does not close where its "
                'cell ends: close it, and write any quote inside it as ""'
            ) from None
    return above.line_num + sound > layout.skip + count


def _query(path: Path, names: list[str], layout: Layout, parallel: bool) -> str:
    cells, surplus = [f"c{j}" for j in range(len(names))], ["extra0", "extra1"]
    last = [cell for cell, name in zip(cells, names, strict=True) if name][-1]
    whole_row, delimiter = f"concat({', '.join(cells + surplus)})", literal(layout.delimiter)
    columns = ", ".join(f"{cell}: 'VARCHAR'" for cell in cells + surplus)
    # No usual text stands for NULL, so it marks the cells that a short row lacks. duckdb's own
    # table of rejects would grow in memory, and numbers lines rather than rows.
    scan = f"""read_csv(
        {address(path)}, columns = {{{columns}}}, delim = {delimiter}, skip = {layout.skip},
        quote = '"', escape = '"', nullstr = chr(1), header = false, auto_detect = false,
        null_padding = true, strict_mode = false, parallel = {parallel}, compression = 'none',
        hive_partitioning = false, buffer_size = 4194304
    )"""
    return f"""
        SELECT {", ".join(cells)}, CASE
            WHEN {last} IS NULL THEN 'the row has fewer cells than the header'
            WHEN trim(concat({", ".join(surplus)})) <> ''
                THEN 'the row has more cells than the header'
        END AS flaw
        FROM {scan}
        WHERE CASE WHEN c0 > '!' THEN true ELSE trim({whole_row}) <> '' END"""
