"""JSON Lines, read by a worker's own decoder under the settings that a backtest then prints."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import orjson

from tskstream.batches.events import Events, label_text
from tskstream.batches.faults import quoted
from tskstream.batches.rows import UNUSABLE, Rows
from tskstream_worker.codecs.decode import decode_rows
from tskstream_worker.codecs.records import Outbox
from tskstream_worker.settings import Settings
from tskstream_worker.tools.tables.json_settings import choose_fields, choose_types, tally
from tskstream_worker.tools.tables.lines import chunks, documents, parse, refusals, value_at
from tskstream_worker.tools.tables.page import Page
from tskstream_worker.tools.tables.plan import TablePlan
from tskstream_worker.tools.tables.planner import Planner
from tskstream_worker.tools.tables.reading import Reading
from tskstream_worker.tools.tables.roles import MARKS
from tskstream_worker.tools.tables.source import Cells, address

_FIRST_LINES = 5000


def plan_json(
    database: duckdb.DuckDBPyConnection, path: Path, scratch: Path, reading: Reading
) -> TablePlan:
    plan, rest = TablePlan(sum(map(len, chunks(path, _FIRST_LINES)))), chunks(path, _FIRST_LINES)
    first = next(rest)
    paths = choose_fields(plan, first, rest, reading)
    choose_types(plan, first, reading.settings)
    if marks := {role: paths[role] for role in MARKS if role in paths}:
        source = _mark_cells(path, scratch / "marks", list(marks.values()), reading.settings)
        planner = Planner(database, source, plan)
        planner.add_marks({role: j for j, role in enumerate(marks)}, reading.time_format)
        planner.finish()
    plan.roles |= paths
    return plan


def _mark_cells(path: Path, copy: Path, columns: list[str], settings: Settings) -> Cells:
    """The split, key and time of each line, as a table that is then read like any other."""
    with copy.open("wb") as file:
        for lines in chunks(path, _FIRST_LINES):
            found = list(map(documents(lines, settings).get, range(len(lines))))
            cells = [[_cell(value_at(record, column)) for record in found] for column in columns]
            file.write(orjson.dumps(cells, option=orjson.OPT_APPEND_NEWLINE))
    cells_sql = ", ".join(f"unnest(lists[{j + 1}]) AS c{j}" for j in range(len(columns)))
    scan = f"""read_json({address(copy)}, format = 'newline_delimited', records = false,
        columns = {{lists: 'VARCHAR[][]'}}, hive_partitioning = false)"""
    return Cells(f"SELECT {cells_sql}, NULL::VARCHAR AS flaw FROM {scan}", columns)


def _cell(value: Any) -> str | None:
    return label_text(value) if type(value) in (str, int, float, bool) and value == value else None


def json_pages(
    database: duckdb.DuckDBPyConnection, path: Path, plan: TablePlan, settings: Settings, size: int
) -> Iterator[Page]:
    settings, marks = plan.adapt(settings), [role for role in plan.roles if role in MARKS]
    result, done = database.execute(plan.query) if marks else None, 0
    for lines in chunks(path, size):
        cells = np.array(result.fetchmany(len(lines)), object) if result else None
        columns = {} if cells is None else dict(zip(("flaw", *marks), cells.T, strict=True))
        page = _decoded(lines, columns, settings, done + 1, "id" in plan.roles)
        _note_new_features(plan, page.events.rows, settings.features.max_features)
        yield page
        done += len(lines)


def _decoded(
    lines: list[bytes], columns: dict[str, Any], settings: Settings, first: int, has_ids: bool
) -> Page:
    keys = [key and key.encode() for key in columns["key"]] if "key" in columns else None
    parsed = parse(lines, settings, out := Outbox(), keys)
    found, places = decode_rows(parsed, settings), parsed.records.offsets
    # Every page has the same arrays, whichever fields its own lines happen to have.
    weights = np.ones(len(found)) if found.weights is None else found.weights
    events = Events(found.rows, found.labels, found.label, weights)
    numbers, ids = places + first, parsed.field("id")
    if not has_ids:
        ids = [
            n if given is None else given for n, given in zip(numbers.tolist(), ids, strict=True)
        ]
    page, faults = Page(events, numbers, ids, None, {}), _unusable(found.rows)
    if columns:
        faults |= {row: flaw for row, flaw in enumerate(columns["flaw"][places].tolist()) if flaw}
    rejected = refusals(out) | {int(places[row]): why for row, why in faults.items()}
    if faults:
        kept = np.delete(np.arange(len(page)), list(faults))
        page, places = page.take(kept), places[kept]
    page.rejected = {place + first: why for place, why in sorted(rejected.items())}
    return page.mark({role: column[places] for role, column in columns.items()})


def _unusable(rows: Rows) -> dict[int, str]:
    """The model would refuse these rows too, but `feed` could not even write them."""
    entries = np.flatnonzero(rows.text == UNUSABLE)
    names = (quoted(rows.names.strings[name]) for name in rows.name[entries])
    whys = (f"feature {name} is not a number, string, boolean or null" for name in names)
    return dict(
        zip((np.searchsorted(rows.starts, entries, "right") - 1).tolist(), whys, strict=True)
    )


def _note_new_features(plan: TablePlan, rows: Rows, most: int) -> None:
    if len(plan.features) < most and not plan.features.keys() >= set(rows.names.strings):
        for name, numbers, spelt, words, _ in tally(rows):
            if len(plan.features) < most and numbers + spelt + words:
                plan.features.setdefault(name, not (spelt or words))
