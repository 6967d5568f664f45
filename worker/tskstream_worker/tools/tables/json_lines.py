"""JSON Lines: flat objects, or messages with their `features`."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import duckdb

from tskstream.batches.rows import positions
from tskstream_worker.codecs.shape import DEEPEST
from tskstream_worker.errors import Fatal
from tskstream_worker.tools.tables.reading import Reading
from tskstream_worker.tools.tables.source import Cells, address, literal

MOST_NAMES = 4096
_SAMPLE_LINES = 5000  # that decide whether a key holds an object


class Leaf(NamedTuple):
    name: str  # `outer.inner` in a nested object
    pointer: str
    is_string: bool
    is_feature: bool


def json_source(
    database: duckdb.DuckDBPyConnection, path: Path, is_array: bool, reading: Reading
) -> Cells:
    scan = f"""read_json_objects(
        {address(path)}, format = '{"array" if is_array else "newline_delimited"}',
        ignore_errors = {not is_array}, compression = 'none', hive_partitioning = false,
        maximum_object_size = 2097152
    )"""
    explorer = _Explorer(database, scan, reading.settings.fields.features)
    leaves = list(explorer.leaves())
    if not leaves:
        raise Fatal("it is not JSON Lines: write one whole object on each line")
    features = [j for j, leaf in enumerate(leaves) if leaf.is_feature]
    flaws = " ".join(explorer.flaws)
    if features:
        flaws += " WHEN (json ->> '/retract') = 'true' THEN 'a table cannot retract an event'"
    pointers = ", ".join(literal(leaf.pointer) for leaf in leaves)
    query = f"""
        SELECT {", ".join(f"cells[{j + 1}] AS c{j}" for j in range(len(leaves)))}, flaw FROM (
            SELECT json_extract_string(json, [{pointers}]) AS cells, CASE {flaws} END AS flaw
            FROM {scan}
        )"""
    strings = {j for j, leaf in enumerate(leaves) if leaf.is_string}
    return Cells(query, [leaf.name for leaf in leaves], strings, features)


class _Explorer:
    def __init__(self, database: duckdb.DuckDBPyConnection, scan: str, features: str) -> None:
        self._database, self._scan, self._features = database, scan, features
        self._room = MOST_NAMES
        self.flaws = [
            "WHEN json IS NULL OR NOT starts_with(json, '{') THEN 'the line is not a JSON object'"
        ]

    def leaves(self, pointer: str = "", prefix: str = "", inside: bool = False) -> Iterator[Leaf]:
        """`inside` says that this object is, or is among, a message's features."""
        for key, step, kind in self._children(pointer):
            name = prefix + key
            holds_features = name == self._features and not inside
            if holds_features and kind == "OBJECT":
                yield from self.leaves(step, inside=True)
            elif holds_features and kind == "ARRAY":
                yield from self._elements(step)
            elif kind == "OBJECT" and step.count("/") <= DEEPEST:
                yield from self.leaves(step, f"{name}.", inside)
            else:
                yield Leaf(name, step, kind == "VARCHAR", inside)

    def _elements(self, pointer: str) -> Iterator[Leaf]:
        length = f"json_array_length(json, {literal(pointer)})"
        query = f"SELECT mode({length}) FROM (FROM {self._scan} LIMIT {_SAMPLE_LINES})"
        ((usual,),) = self._database.execute(query).fetchall()
        if usual > MOST_NAMES:
            raise Fatal(f"its arrays have more than {MOST_NAMES:,} elements")
        self.flaws.append(
            f"WHEN {length} <> {usual} THEN 'the array does not have {usual} elements'"
        )
        for place, name in enumerate(positions(usual)):
            yield Leaf(name, f"{pointer}/{place}", is_string=False, is_feature=True)

    def _children(self, pointer: str) -> list[tuple[str, str, str | None]]:
        """Each key, its JSON Pointer, and the type of its first value."""
        if not (keys := self._keys(pointer)):
            return []
        steps = [f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}" for key in keys]
        kinds = ", ".join(f"any_value(nullif(kinds[{j + 1}], 'NULL'))" for j in range(len(keys)))
        (found,) = self._database.execute(f"""
            SELECT {kinds} FROM (
                SELECT json_type(json, [{", ".join(map(literal, steps))}]) AS kinds
                FROM (FROM {self._scan} LIMIT {_SAMPLE_LINES})
            )""").fetchall()
        return list(zip(keys, steps, found, strict=True))

    def _keys(self, pointer: str) -> list[str]:
        """Streamed, not grouped, so that ids used as keys are refused before they fill memory."""
        shapes = self._database.execute(f"""
            SELECT keys
            FROM (SELECT json_keys(json, {literal(pointer or "$")}) AS keys FROM {self._scan})
            QUALIFY keys IS DISTINCT FROM lag(keys) OVER ()""")
        found: dict[str, None] = {}
        while batch := shapes.fetchmany(256):
            for (shape,) in batch:
                found |= dict.fromkeys(shape or ())
            if len(found) > self._room:
                raise Fatal(f"its objects have more than {MOST_NAMES:,} different keys")
        self._room -= len(found)
        return list(found)
