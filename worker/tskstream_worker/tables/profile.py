"""Finds each column's type from the whole file, so that a sorted file reads like a shuffled one."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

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
    present: int  # those that are not blank, or a spelling of "missing"
    numbers: int  # those that `number` reads
    number: str  # SQL
    is_clean: bool = False  # every cell is a plain number or blank
    booleans: int = 0

    @property
    def is_numeric(self) -> bool:
        strays = self.present - self.numbers
        return strays <= max(STRAY_SHARE * self.present, self.present >= 10)

    @property
    def is_boolean(self) -> bool:
        return 0 < self.booleans == self.present


def profile_columns(
    database: duckdb.DuckDBPyConnection, source: Source, places: Iterable[int], decimal: str | None
) -> tuple[int, dict[int, Profile]]:
    """The number of rows, and the columns' profiles."""
    plain = {j: cells.plain_number(f"c{j}") for j in places}
    counts = {j: [f"count(nullif(c{j}, ''))", f"count({number})"] for j, number in plain.items()}
    found = aggregate(database, source, {-1: ["count(*)"], **counts}, sound_only=False)
    profiles = {j: Profile(f"c{j}", *found[j], plain[j], len(set(found[j])) == 1) for j in plain}
    # Only the other columns pay for a closer look.
    doubtful = [j for j, profile in profiles.items() if not profile.is_clean or decimal == ","]
    closer = aggregate(database, source, {j: _closer_counts(f"c{j}") for j in doubtful})
    marks = {j: "," if c[3] > c[2] else "." for j, c in closer.items() if c[2] != c[3]}
    shown = {mark for j, mark in marks.items() if max(closer[j][2:4]) > 0.9 * closer[j][0]}
    if source.delimiter in (";", "\t") and "," in shown and not decimal:
        # 1.234 passed for a plain number, but here the point may part thousands.
        clean = {j: _closer_counts(f"c{j}") for j in profiles if j not in closer}
        closer |= aggregate(database, source, clean)
        marks |= {j: "." for j in clean if closer[j][2] > closer[j][3]}
    for j, (present, booleans, with_point, with_comma, two_ways) in closer.items():
        cell, mark = f"c{j}", decimal or marks.get(j) or (min(shown) if len(shown) == 1 else None)
        number = cells.written_number(cell, mark or ".")
        if mark != ",":
            number = f"coalesce({plain[j]}, {number})"
        numbers = with_comma if mark == "," else with_point
        if booleans:
            number = f"coalesce({number}, {cells.boolean(cell)}::DOUBLE)"
        profiles[j] = Profile(cell, present, numbers + booleans, number, booleans=booleans)
        if two_ways and not mark and profiles[j].is_numeric:
            raise Fatal(
                f"column {quoted(source.names[j])} has {quoted(two_ways)}, whose comma may mark "
                "decimals or thousands: give --decimal , or --decimal ."
            )
    return found[-1][0], profiles


def _closer_counts(cell: str) -> list[str]:
    plain = cells.plain_number(cell)
    point, comma = (cells.written_number(cell, mark) for mark in ".,")
    present = f"NOT {cells.is_missing(cell)}"
    return [
        f"count_if({present})",
        f"count({cells.boolean(cell)})",
        f"count_if({present} AND coalesce({plain}, {point}) IS NOT NULL)",
        f"count({comma})",
        f"min(CASE WHEN contains({cell}, ',') AND {point} <> {comma} THEN {cell} END)",
    ]


def aggregate(
    database: duckdb.DuckDBPyConnection,
    source: Source,
    wanted: dict[int, list[str]],
    sound_only: bool = True,
) -> dict[int, list[Any]]:
    """Every column's aggregates, in one pass. A count of no rows is 0."""
    if not wanted:
        return {}
    listed = ", ".join(each for aggregates in wanted.values() for each in aggregates)
    query = f"SELECT {listed} FROM ({source.query})" + " WHERE flaw IS NULL" * sound_only
    values = iter(database.execute(query).fetchall()[0])
    return {j: [next(values) or 0 for _ in aggregates] for j, aggregates in wanted.items()}
