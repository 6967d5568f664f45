"""Finds each column's type from the whole file, so that a sorted file reads like a shuffled one."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import duckdb

from tskstream.batches.faults import quoted
from tskstream_worker.errors import Fatal
from tskstream_worker.tools.tables import cells
from tskstream_worker.tools.tables.source import Cells

# A column stays numeric with this share of other text, or with one such cell among ten.
STRAY_SHARE = 0.02


@dataclass
class Profile:
    """A column's cells, counted."""

    cell: str
    number: str  # SQL that reads the cell as a number, or gives NULL
    present: int  # cells that are not blank, nor a spelling of "missing"
    numbers: int  # those of them that `number` reads
    booleans: int = 0

    @property
    def is_numeric(self) -> bool:
        return is_mostly(self.numbers, self.present)


class _Glance(NamedTuple):
    """What is quick to count in a column."""

    rows: int
    filled: int
    plain: int
    words: int


class _Spellings(NamedTuple):
    """How many of a column's cells can be read in each way."""

    present: int
    booleans: int
    with_point: int
    plain_with_point: int
    with_comma: int
    plain_with_comma: int
    two_ways: str | None  # a cell such as 1,234

    @property
    def mark(self) -> str | None:
        """The decimal mark, if this column's numbers show it."""
        fewer, more = sorted((self.with_point, self.with_comma))
        if fewer == more or not is_mostly(more, self.present):
            return None
        return "." if more == self.with_point else ","

    def profile(self, cell: str, mark: str) -> Profile:
        numbers, plain = self.with_point, self.plain_with_point
        if mark == ",":
            numbers, plain = self.with_comma, self.plain_with_comma
        number = (cells.plain_number if plain == numbers else cells.written_number)(cell, mark)
        if self.booleans:
            number = f"coalesce({number}, {cells.boolean(cell)}::DOUBLE)"
        return Profile(cell, number, self.present, numbers + self.booleans, self.booleans)


def profile_columns(
    database: duckdb.DuckDBPyConnection, source: Cells, places: list[int], decimal: str | None
) -> tuple[int, dict[int, Profile]]:
    """The number of rows, and the columns' profiles."""
    if not (glances := _glances(database, source, places)):
        raise Fatal("it has no rows below its header")
    profiles = {
        j: Profile(f"c{j}", cells.plain_number(f"c{j}"), each.filled, each.plain)
        for j, each in glances.items()
    }
    # A closer look is slow. Columns of words are spared it, and so are those of plain numbers,
    # unless their 1.234 might be a thousand.
    figures = [j for j, each in glances.items() if each.words <= each.filled / 2]
    doubtful = [j for j in figures if glances[j].plain < glances[j].filled]
    spelt = _spellings(database, source, doubtful)
    if "," in (decimal, *(each.mark for each in spelt.values())):
        spelt |= _spellings(database, source, [j for j in figures if j not in spelt])
    marks = {each.mark for each in spelt.values() if each.mark}
    usual = marks.pop() if len(marks) == 1 else None
    for j, each in sorted(spelt.items()):
        mark = decimal or each.mark or usual
        profiles[j] = each.profile(f"c{j}", mark or ".")
        if each.two_ways and not mark and profiles[j].is_numeric:
            raise Fatal(
                f"column {quoted(source.names[j])} has {quoted(each.two_ways)}, whose comma may "
                "mark decimals or thousands: give --decimal , or --decimal ."
            )
    return glances[places[0]].rows, profiles


def _glances(
    database: duckdb.DuckDBPyConnection, source: Cells, places: list[int]
) -> dict[int, _Glance]:
    number, is_word = cells.plain_number("cell"), cells.is_word("cell")
    counts = f"count(*), count(nullif(cell, '')), count({number}), count(*) FILTER ({is_word})"
    return {j: _Glance(*found) for j, *found in _by_column(database, source, places, counts)}


def _spellings(
    database: duckdb.DuckDBPyConnection, source: Cells, places: list[int]
) -> dict[int, _Spellings]:
    readings = (cells.written_number, cells.plain_number)
    numbers = (f"count({read('cell', mark)})" for mark in ".," for read in readings)
    two_ways = r"min(cell) FILTER (regexp_matches(cell, '\d,\d\d\d'))"
    counts = f"count(cell), count({cells.boolean('cell')}), {', '.join(numbers)}, {two_ways}"
    value = f"CASE WHEN NOT {cells.is_missing('raw')} THEN raw END"
    rows = _by_column(database, source, places, counts, value)
    return {j: _Spellings(*found) for j, *found in rows}


def _by_column(
    database: duckdb.DuckDBPyConnection,
    source: Cells,
    places: list[int],
    aggregates: str,
    value: str = "raw",
) -> list[Any]:
    """Aggregates of `cell` over each column. Stacked, the columns make a query quick to plan."""
    if not places:
        return []
    listed = ", ".join(f"c{j}" for j in places)
    sound = f"CASE WHEN flaw IS NULL THEN [{listed}] END"
    stacked = f"SELECT unnest({places}) AS j, unnest({sound}) AS raw FROM ({source.query})"
    query = f"SELECT j, {aggregates} FROM (SELECT j, {value} AS cell FROM ({stacked})) GROUP BY j"
    return database.execute(query).fetchall()


def is_mostly(numbers: int, present: int) -> bool:
    return present - numbers <= max(STRAY_SHARE * present, present >= 10)
