"""Finds each column's type from the whole file, so that a sorted file reads like a shuffled one."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import duckdb

from tskstream.faults import quoted
from tskstream_worker.errors import Fatal
from tskstream_worker.tables import cells
from tskstream_worker.tables.source import Source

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
        return _is_mostly(self.numbers, self.present)


class _Spellings(NamedTuple):
    """How many of a column's cells can be read in each way."""

    present: int
    booleans: int
    with_point: int
    with_comma: int
    two_ways: str  # a cell such as 1,234, if there is one

    @property
    def mark(self) -> str | None:
        """The decimal mark, if this column's numbers show it."""
        fewer, more = sorted((self.with_point, self.with_comma))
        if fewer == more or not _is_mostly(more, self.present):
            return None
        return "." if more == self.with_point else ","


def profile_columns(
    database: duckdb.DuckDBPyConnection, source: Source, places: Iterable[int], decimal: str | None
) -> tuple[int, dict[int, Profile]]:
    """The number of rows, and the columns' profiles."""
    wanted = {j: _first_counts(f"c{j}") for j in places}
    counts = aggregate(database, source, {-1: ["count(*)"], **wanted}, sound_only=False)
    profiles = {j: Profile(f"c{j}", cells.plain_number(f"c{j}"), *counts[j][:2]) for j in wanted}
    # A closer look is slow. Columns of words are spared it, and so are those of plain numbers,
    # unless their 1.234 might be a thousand.
    figures = [j for j, profile in profiles.items() if counts[j][2] <= profile.present / 2]
    doubtful = [j for j in figures if profiles[j].numbers < profiles[j].present]
    spelt = _spellings(database, source, doubtful)
    if "," in (decimal, *(each.mark for each in spelt.values())):
        spelt |= _spellings(database, source, [j for j in figures if j not in spelt])
    marks = {each.mark for each in spelt.values() if each.mark}
    usual = marks.pop() if len(marks) == 1 else None
    for j, each in spelt.items():
        mark = decimal or each.mark or usual
        profiles[j] = _profile(f"c{j}", each, mark or ".")
        if each.two_ways and not mark and profiles[j].is_numeric:
            raise Fatal(
                f"column {quoted(source.names[j])} has {quoted(each.two_ways)}, whose comma may "
                "mark decimals or thousands: give --decimal , or --decimal ."
            )
    return counts[-1][0], profiles


def _first_counts(cell: str) -> list[str]:
    number, is_word = cells.plain_number(cell), cells.is_word(cell)
    return [f"count(nullif({cell}, ''))", f"count({number})", f"count_if({is_word})"]


def _spellings(
    database: duckdb.DuckDBPyConnection, source: Source, places: list[int]
) -> dict[int, _Spellings]:
    def counts(cell: str) -> list[str]:
        point, comma = (cells.written_number(cell, mark) for mark in ".,")
        present = f"NOT {cells.is_missing(cell)}"
        return [
            f"count_if({present})",
            f"count({cells.boolean(cell)})",
            f"count_if({point} IS NOT NULL AND {present})",
            f"count_if({comma} IS NOT NULL AND {present})",
            rf"min(CASE WHEN regexp_matches({cell}, '\d,\d\d\d') THEN {cell} END)",
        ]

    found = aggregate(database, source, {j: counts(f"c{j}") for j in places})
    return {j: _Spellings(*each) for j, each in found.items()}


def _profile(cell: str, spelt: _Spellings, mark: str) -> Profile:
    number = cells.written_number(cell, mark)
    if spelt.booleans:
        number = f"coalesce({number}, {cells.boolean(cell)}::DOUBLE)"
    numbers = spelt.booleans + (spelt.with_point if mark == "." else spelt.with_comma)
    return Profile(cell, number, spelt.present, numbers, spelt.booleans)


def _is_mostly(numbers: int, present: int) -> bool:
    return present - numbers <= max(STRAY_SHARE * present, present >= 10)


def aggregate(
    database: duckdb.DuckDBPyConnection,
    source: Source,
    wanted: dict[int, list[str]],
    sound_only: bool = True,
) -> dict[int, list[Any]]:
    """Every column's aggregates, in one pass. NULL becomes 0."""
    if not wanted:
        return {}
    listed = ", ".join(each for aggregates in wanted.values() for each in aggregates)
    query = f"SELECT {listed} FROM ({source.query})" + " WHERE flaw IS NULL" * sound_only
    values = iter(database.execute(query).fetchall()[0])
    return {j: [next(values) or 0 for _ in aggregates] for j, aggregates in wanted.items()}
