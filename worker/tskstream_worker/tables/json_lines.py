"""JSON Lines: flat objects, or messages with their `features`."""

from typing import Any

import duckdb

from tskstream_worker.errors import Fatal
from tskstream_worker.tables.source import Source, literal

MOST_NAMES = 4096


def json_source(database: duckdb.DuckDBPyConnection, address: str, head: str) -> Source:
    form = "array" if head.lstrip().startswith("[") else "newline_delimited"
    scan = f"""read_json_objects(
        {address}, format = '{form}', ignore_errors = {form != "array"}, compression = 'none',
        hive_partitioning = false, maximum_object_size = 2097152
    )"""
    outer = _names(database, scan, "")
    if not outer:
        raise Fatal("it is not JSON Lines: write one whole object on each line")
    is_message = outer.get("features") in ("OBJECT", "ARRAY")
    inner = _names(database, scan, "/features") if is_message else {}
    is_array = is_message and outer.pop("features") == "ARRAY"
    names = [*(f"x{name}" if is_array else name for name in inner), *outer]
    paths = [*(f"/features/{_escaped(n)}" for n in inner), *(f"/{_escaped(n)}" for n in outer)]
    flaws = "WHEN json IS NULL OR NOT starts_with(json, '{') THEN 'the line is not a JSON object'"
    if is_message:
        flaws += " WHEN (json ->> '/retract') = 'true' THEN 'a table cannot retract an event'"
    cells = ", ".join(f"cells[{j + 1}] AS c{j}" for j in range(len(names)))
    query = f"""
        SELECT {cells}, flaw FROM (
            SELECT json_extract_string(json, [{", ".join(map(literal, paths))}]) AS cells,
                CASE {flaws} END AS flaw
            FROM {scan}
        )"""
    strings = {j for j, kind in enumerate((*inner.values(), *outer.values())) if kind == "VARCHAR"}
    return Source(query, names, strings, set(range(len(inner))) if is_message else None)


def _names(database: duckdb.DuckDBPyConnection, scan: str, path: str) -> dict[str, Any]:
    """The keys at a path, each with the type of its first value."""
    place = literal(path or "$")
    keys = f"""CASE json_type(json, {place})
        WHEN 'ARRAY' THEN range(json_array_length(json, {place})::BIGINT)::VARCHAR[]
        ELSE json_keys(json, {place}) END"""
    found: dict[str, Any] = {}
    # Streamed, not grouped, so that a file with ids for keys is refused before it fills memory.
    shapes = database.execute(
        f"SELECT keys FROM (SELECT keys, lag(keys) OVER () AS previous FROM "
        f"(SELECT {keys} AS keys FROM {scan})) WHERE keys IS DISTINCT FROM previous"
    )
    while batch := shapes.fetchmany(256):
        for (shape,) in batch:
            found |= dict.fromkeys(shape or ())
        if len(found) > MOST_NAMES:
            raise Fatal(f"its objects have more than {MOST_NAMES:,} different keys")
    if not found:
        return {}
    paths = ", ".join(literal(f"{path}/{_escaped(name)}") for name in found)
    kinds = ", ".join(f"any_value(nullif(kinds[{j + 1}], 'NULL'))" for j in range(len(found)))
    query = (
        f"SELECT {kinds} FROM (SELECT json_type(json, [{paths}]) AS kinds FROM {scan} LIMIT 5000)"
    )
    return dict(zip(found, database.execute(query).fetchall()[0], strict=True))


def _escaped(name: str) -> str:
    """As a step of a JSON Pointer."""
    return name.replace("~", "~0").replace("/", "~1")
