"""The one query that turns a file's cells into typed columns, and names what is wrong in a row."""

from dataclasses import dataclass, field
from typing import Any

import duckdb

from tskstream.batches.events import LARGEST_WEIGHT
from tskstream.batches.faults import quoted
from tskstream.features import FeatureOptions
from tskstream_worker.errors import Fatal
from tskstream_worker.tools.tables import cells
from tskstream_worker.tools.tables.profile import Profile, profile_columns
from tskstream_worker.tools.tables.reading import Reading
from tskstream_worker.tools.tables.roles import Roles, assign_roles
from tskstream_worker.tools.tables.source import Cells, literal

_SMALL_TIME = 1e7  # too early for seconds since 1970, and too short for 20270131


@dataclass
class TablePlan:
    """`query` gives a row's flaw or NULL, then its `roles`, then its `features`."""

    rows: int
    query: str = ""
    roles: dict[str, str] = field(default_factory=dict)  # the column that has each
    features: dict[str, bool] = field(default_factory=dict)  # whether each is numeric
    notes: list[str] = field(default_factory=list)


def make_plan(database: duckdb.DuckDBPyConnection, source: Cells, reading: Reading) -> TablePlan:
    roles = assign_roles(source, reading)
    typed = [*roles.features.values(), *([] if roles.label is None else [roles.label])]
    rows, profiles = profile_columns(database, source, typed, reading.decimal)
    planner = _Planner(database, source, TablePlan(rows))
    if unnamed := source.names.count(""):
        planner.note(f"{unnamed} column(s) with no name, such as row numbers, are left out.")
    planner.add_roles(roles, reading, profiles)
    for name, j in roles.features.items():
        planner.add_feature(name, profiles[j], reading.settings.features)
    return planner.finish()


class _Planner:
    def __init__(self, database: duckdb.DuckDBPyConnection, source: Cells, plan: TablePlan) -> None:
        self._database, self._source, self._plan = database, source, plan
        self._selected: list[str] = []
        self._flaws = ["WHEN flaw IS NOT NULL THEN flaw"]

    def note(self, text: str) -> None:
        self._plan.notes.append(text)

    def finish(self) -> TablePlan:
        selected = ", ".join((f"CASE {' '.join(self._flaws)} END", *self._selected))
        self._plan.query = f"SELECT {selected} FROM ({self._source.query})"
        return self._plan

    def add_feature(self, name: str, profile: Profile, options: FeatureOptions) -> None:
        is_numeric = profile.is_numeric
        if name in options.categorical:
            is_numeric = profile.numbers == profile.present
        is_numeric |= name in options.numeric
        self._plan.features[name] = is_numeric
        if not is_numeric:
            self._selected.append(cells.text(profile.cell))
            if profile.numbers > profile.present / 2 and name not in options.categorical:
                self.note(
                    f"Column {quoted(name)} mixes numbers with other text, so it is read as "
                    "categories. List it in features.numeric to reject the other rows instead."
                )
            return
        self._selected.append(profile.number)
        if profile.numbers < profile.present:
            is_stray = f"{profile.number} IS NULL AND NOT {cells.is_missing(profile.cell)}"
            self._reject(
                is_stray, f"feature {quoted(name)} is numeric, and its text is not a number"
            )

    def add_roles(self, roles: Roles, reading: Reading, profiles: dict[int, Profile]) -> None:
        if (j := roles.label) is not None:
            self._add("label", j, self._label(j, profiles[j]))
        if (j := roles.id) is not None:
            text = cells.text(f"c{j}")
            number = f"TRY_CAST({text} AS BIGINT)"
            (others,) = self._find(f"count_if({number}::VARCHAR IS DISTINCT FROM {text})")
            self._add("id", j, text if others or j in self._source.strings else number)
        if (j := roles.split) is not None:
            part = f"lower({cells.text(f'c{j}')})"
            is_test = f"CASE {part} WHEN 'test' THEN true WHEN 'train' THEN false END"
            self._add_required("split", j, is_test, "`train` or `test`")
        if (j := roles.key) is not None:
            self._add_required("key", j, cells.text(f"c{j}"), "a key")
        if (j := roles.time) is not None:
            time = cells.milliseconds(f"c{j}", reading.time_format)
            advice = ": give a --time-format that fits, such as '%d/%m/%Y %H:%M'"
            self._add_required("time", j, time, "a time", advice)
            (largest,) = self._find(f"max({cells.plain_number(f'c{j}')})")
            if 0 < largest < _SMALL_TIME and not reading.time_format:
                self.note(
                    f"The numbers in {quoted(self._source.names[j])} are taken for seconds. If "
                    "they are days or hours, give --time-format d or --time-format h."
                )
        if (j := roles.weight) is not None:
            weight = cells.plain_number(f"coalesce(c{j}, '1')")
            self._add("weight", j, weight)
            is_bad = f"NOT coalesce({weight} BETWEEN 0 AND {LARGEST_WEIGHT}, false)"
            self._reject(is_bad, f"'weight' is not a number from 0 to {LARGEST_WEIGHT:,.0f}")

    def _label(self, j: int, profile: Profile) -> str:
        """Booleans or integers if all the labels are, and otherwise strings."""
        text = rf"regexp_replace({cells.text(profile.cell)}, '^(-?\d+)\.0+$', '\1')"  # 1.0 is 1
        if j in self._source.strings or profile.numbers < profile.present:
            return text
        if 0 < profile.booleans == profile.present:
            return cells.boolean(profile.cell)
        number = f"nullif({profile.number}, 'nan')"
        (others,) = self._find(f"count_if({number} <> floor({number}) OR abs({number}) >= 2 ** 53)")
        if others:
            return f"CASE WHEN {number} IS NOT NULL THEN {text} END"
        return f"TRY_CAST({number} AS BIGINT)"

    def _add(self, role: str, j: int, value: str) -> None:
        self._plan.roles[role] = self._source.names[j]
        self._selected.append(value)

    def _add_required(self, role: str, j: int, value: str, what: str, advice: str = "") -> None:
        """A row without it is rejected, and so is a file where most rows are."""
        name = quoted(self._source.names[j])
        count, example = self._find(
            f"count({value})", f"min(CASE WHEN {value} IS NULL THEN c{j} END)"
        )
        if count < self._plan.rows / 2:
            raise Fatal(f"column {name} has {quoted(example or '')}, which is not {what}{advice}")
        self._add(role, j, value)
        self._reject(f"{value} IS NULL", f"column {name} does not hold {what}")

    def _reject(self, condition: str, reason: str) -> None:
        self._flaws.append(f"WHEN {condition} THEN {literal(reason)}")

    def _find(self, *aggregates: str) -> list[Any]:
        """Aggregates over the sound rows, with 0 for NULL."""
        query = f"SELECT {', '.join(aggregates)} FROM ({self._source.query}) WHERE flaw IS NULL"
        return [value or 0 for value in self._database.execute(query).fetchall()[0]]
