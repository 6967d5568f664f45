"""The one query that turns a file's cells into typed columns, and names what is wrong in a row."""

from typing import Any

import duckdb
import orjson

from tskstream.batches.events import LARGEST_WEIGHT
from tskstream.batches.faults import quoted
from tskstream.batches.texts import LONGEST_NAME
from tskstream.features import FeatureOptions
from tskstream.features.options import declared_type
from tskstream_worker.codecs.dead_letters import LONGEST_KEY
from tskstream_worker.codecs.parsed import LONGEST_ID
from tskstream_worker.errors import Fatal
from tskstream_worker.settings import Settings
from tskstream_worker.tools.tables import cells, times
from tskstream_worker.tools.tables.plan import TablePlan
from tskstream_worker.tools.tables.profile import Profile, profile_columns
from tskstream_worker.tools.tables.reading import Reading
from tskstream_worker.tools.tables.roles import MARKS, clashes, feature_columns, find_roles
from tskstream_worker.tools.tables.source import Cells, literal

_SMALL_TIME = 1e7  # too early for seconds since 1970, and too short for 20270131


def make_plan(database: duckdb.DuckDBPyConnection, source: Cells, reading: Reading) -> TablePlan:
    settings, roles = reading.settings, find_roles(source.names, reading)
    features = feature_columns(source.names, roles, settings.features)
    typed = [*features.values(), *([roles["label"]] if "label" in roles else [])]
    rows, profiles = profile_columns(database, source, typed, reading.decimal)
    planner = Planner(database, source, plan := TablePlan(rows))
    if unnamed := source.names.count(""):
        plan.notes.append(f"{unnamed} column(s) with no name, such as row numbers, are left out.")
    planner.add_roles(roles, profiles)
    planner.add_marks(roles, reading.time_format)
    for name, j in features.items():
        planner.add_feature(name, profiles[j], settings.features)
    planner.limit_size(roles, features, settings)
    planner.finish()
    plan.example = planner.example
    plan.declare_lookalikes(settings.features)
    for name in (plan.roles[role] for role in MARKS if role in roles):
        if not any(each.startswith(f"{name}.") for each in features):  # or they would go with it
            plan.declare("ignored", [name])
    if settings.fields.features == ".":
        plan.fields = {r: plan.roles.get(r, "") for r in clashes(settings.fields, features)}
    return plan


class Planner:
    def __init__(self, database: duckdb.DuckDBPyConnection, source: Cells, plan: TablePlan) -> None:
        self._database, self._source, self._plan = database, source, plan
        self._selected: list[str] = []
        self._flaws = ["WHEN flaw IS NOT NULL THEN flaw"]
        self._found: dict[str, Any] = {}
        self.example: dict[str, Any] = {"id": 1, "features": {}}

    def finish(self) -> None:
        selected = ", ".join((f"CASE {' '.join(self._flaws)} END", *self._selected))
        self._plan.query = f"SELECT {selected} FROM ({self._source.query})"

    def add_feature(self, name: str, profile: Profile, options: FeatureOptions) -> None:
        is_numeric, declared = profile.is_numeric, declared_type(name, options)
        if declared == "categorical":
            is_numeric = profile.numbers == profile.present
        is_numeric |= declared == "numeric"
        self._plan.features[name] = is_numeric
        self.example["features"][name] = 1.5 if is_numeric else "text"
        if not is_numeric:
            self._selected.append(cells.text(profile.cell))
            if profile.numbers and declared != "categorical":
                self._plan.declare_mixed(name, profile.numbers > profile.present / 2)
            return
        self._selected.append(profile.number)
        if profile.numbers < profile.present:
            is_stray = f"{profile.number} IS NULL AND NOT {cells.is_missing(profile.cell)}"
            self._reject(
                is_stray, f"feature {quoted(name)} is numeric, and its text is not a number"
            )

    def add_roles(self, roles: dict[str, int], profiles: dict[int, Profile]) -> None:
        """The parts of a message, within the limits that a worker sets on them."""
        if (j := roles.get("label")) is not None:
            label, self.example["label"] = self._label(j, profiles[j])
            self._add("label", j, label)
            is_long = f"length({cells.text(f'c{j}')}) > {LONGEST_NAME}"
            self._reject_long(
                j, LONGEST_NAME, is_long, f"'label' is over {LONGEST_NAME} characters"
            )
        if (j := roles.get("id")) is not None:
            text = cells.text(f"c{j}")
            number = f"TRY_CAST({text} AS BIGINT)"
            (others,) = self._find(f"count_if({number}::VARCHAR IS DISTINCT FROM {text})")
            is_text = others or j in self._source.strings
            self._add("id", j, text if is_text else number)
            self.example["id"] = "text" if is_text else 1
            is_long = f"strlen(to_json({text})) > {LONGEST_ID}"
            self._reject_long(j, LONGEST_ID // 7, is_long, f"'id' is over {LONGEST_ID} bytes")
        if (j := roles.get("weight")) is not None:
            weight = cells.plain_number(f"coalesce(c{j}, '1')")
            self._add("weight", j, weight)
            self.example["weight"] = 1.5
            is_bad = f"NOT coalesce({weight} BETWEEN 0 AND {LARGEST_WEIGHT}, false)"
            self._reject(is_bad, f"'weight' is not a number from 0 to {LARGEST_WEIGHT:,.0f}")

    def add_marks(self, roles: dict[str, int], time_format: str | None) -> None:
        if (j := roles.get("split")) is not None:
            part = f"lower({cells.text(f'c{j}')})"
            is_test = f"CASE {part} WHEN 'test' THEN true WHEN 'train' THEN false END"
            self._add_required("split", j, is_test, "`train` or `test`")
        if (j := roles.get("key")) is not None:
            self._add_required("key", j, key := cells.text(f"c{j}"), "a key")
            self._reject(f"strlen({key}) > {LONGEST_KEY}", f"the key is over {LONGEST_KEY} bytes")
        if (j := roles.get("time")) is not None:
            name = quoted(self._source.names[j])
            time, largest = times.milliseconds(f"c{j}", name, time_format, self._find)
            advice = ": give a --time-format that fits, such as '%d/%m/%Y %H:%M'"
            self._add_required("time", j, time, "a time", advice)
            if 0 < largest < _SMALL_TIME:
                self._plan.notes.append(
                    f"The numbers in {name} are taken for seconds. If they are days or hours, "
                    "give --time-format d or --time-format h."
                )

    def limit_size(
        self, roles: dict[str, int], features: dict[str, int], settings: Settings
    ) -> None:
        """Rejects the rows whose message a worker would find too large."""
        texts = [f"c{j}" for role, j in roles.items() if role not in MARKS]
        numbers: list[str] = []
        for name, j in features.items():
            (numbers if self._plan.features[name] else texts).append(f"c{j}")
        # Beside its values, a message has names, its row's number, and `null` for an empty cell.
        names = [*features, *settings.fields.model_dump(exclude={"nested", "retract"}).values()]
        room = settings.max_message_bytes - len(orjson.dumps(names)) - 2 * len(features)
        at_most = f"6 * strlen(concat({', '.join(texts or ['NULL'])})) + {28 * len(features)}"
        size = f"strlen(to_json([{', '.join(texts + numbers)}]))"
        self._reject(
            f"CASE WHEN {at_most} > {room} THEN {size} > {room} END",
            f"the message is over max_message_bytes={settings.max_message_bytes}",
        )

    def _label(self, j: int, profile: Profile) -> tuple[str, Any]:
        """Booleans or integers if all the labels are, and otherwise strings; and an example."""
        text = rf"regexp_replace({cells.text(profile.cell)}, '^(-?\d+)\.0+$', '\1')"  # 1.0 is 1
        if j in self._source.strings or profile.numbers < profile.present:
            return text, "text"
        if 0 < profile.booleans == profile.present:
            return cells.boolean(profile.cell), True
        number = f"nullif({profile.number}, 'nan')"
        is_grade = rf"regexp_matches({profile.cell}, '\d[-)]')"  # as a label, 2- is not -2
        is_other = f"{number} <> floor({number}) OR abs({number}) >= 2 ** 53 OR {is_grade}"
        (others,) = self._find(f"count_if({is_other})")
        if others:
            return f"CASE WHEN {number} IS NOT NULL THEN {text} END", "text"
        return f"TRY_CAST({number} AS BIGINT)", 1

    def _add(self, role: str, j: int, value: str) -> None:
        self._plan.roles[role] = self._source.names[j]
        self._selected.append(value)

    def _add_required(self, role: str, j: int, value: str, what: str, advice: str = "") -> None:
        """A row without it is rejected, and so is a file where most rows are."""
        name = quoted(self._source.names[j])
        if self._find(f"count({value})")[0] < self._plan.rows / 2:
            (example,) = self._find(f"min(CASE WHEN {value} IS NULL THEN c{j} END)")
            raise Fatal(f"column {name} has {quoted(example or '')}, which is not {what}{advice}")
        self._add(role, j, value)
        self._reject(f"{value} IS NULL", f"column {name} does not hold {what}")

    def _reject(self, condition: str, reason: str) -> None:
        self._flaws.append(f"WHEN {condition} THEN {literal(reason)}")

    def _reject_long(self, j: int, safe_bytes: int, condition: str, reason: str) -> None:
        """The condition is slow, so short cells are spared it."""
        self._reject(f"CASE WHEN strlen(c{j}) > {safe_bytes} THEN {condition} END", reason)

    def _find(self, *aggregates: str) -> list[Any]:
        """Aggregates over the sound rows, with 0 for NULL. New ones cost a pass of the file."""
        if new := [each for each in aggregates if each not in self._found]:
            query = f"SELECT {', '.join(new)} FROM ({self._source.query}) WHERE flaw IS NULL"
            self._found.update(zip(new, self._database.execute(query).fetchall()[0], strict=True))
        return [self._found[each] or 0 for each in aggregates]
