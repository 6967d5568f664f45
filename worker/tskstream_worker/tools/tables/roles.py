"""Which column is the label, the id, the time… and which are features."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from tskstream.batches.faults import quoted
from tskstream.features import FeatureOptions
from tskstream.features.options import are_read
from tskstream_worker.errors import Fatal
from tskstream_worker.settings.schema import Fields
from tskstream_worker.tools.tables.reading import Reading

PARTS = ("id", "label", "weight", "retract")  # of a message, beside its features
MARKS = ("split", "key", "time")  # what flags say of a row, and a message does not hold
NO_FEATURES = "it has no column to use as a feature"


def find_roles(names: list[str], reading: Reading, inner: Collection[int] = ()) -> dict[str, int]:
    """Each role's place among the names. In messages, `inner` are those under `features`."""
    fields = reading.settings.fields
    # In a message, a feature called `id` is a feature. In a flat table, so is `weight`.
    outer = [j for j in range(len(names)) if j not in inner]
    found = {"id": _find(names, outer, fields.id), "label": _find(names, outer, reading.label_name)}
    if fields.weight and (inner or "weight" in fields.model_fields_set):
        found["weight"] = _find(names, outer, fields.weight)
    needed = {role: name for role in MARKS if (name := getattr(reading, role))}
    if reading.needs_label or reading.label:
        needed = {"label": reading.label_name} | needed
    for role, name in needed.items():
        found[role] = _require(names, (outer, list(inner)), name, f"--{role}")
    return {role: j for role, j in found.items() if j is not None}


def feature_columns(
    names: list[str], roles: dict[str, int], options: FeatureOptions
) -> dict[str, int]:
    is_read = are_read(names, options)
    features = [
        (name, j) for j, name in enumerate(names) if name and j not in roles.values() and is_read[j]
    ]
    if not features:
        raise Fatal(NO_FEATURES)
    name, count = Counter(name for name, _ in features).most_common(1)[0]
    if count > 1:
        raise _repeated(name)
    return dict(features)


def clashes(fields: Fields, features: Iterable[str]) -> dict[str, str]:
    """The parts of a flat record that would take one of these features for themselves."""
    return {
        part: name
        for name in features
        for part in PARTS
        if (path := getattr(fields, part))
        if f"{name}.".startswith(f"{path}.") or path.startswith(f"{name}.")
    }


def _find(names: list[str], places: Sequence[int], name: str) -> int | None:
    found = [j for j in places if name and names[j] == name]
    found = found or [j for j in places if name and names[j].casefold() == name.strip().casefold()]
    if len(found) > 1:
        raise _repeated(name)
    return found[0] if found else None


def _require(names: list[str], groups: Iterable[Sequence[int]], name: str, flag: str) -> int:
    for places in groups:
        if (found := _find(names, places, name)) is not None:
            return found
    shown = list(map(quoted, names))
    shown = shown if len(shown) <= 12 else [*shown[:6], "…", *shown[-5:]]
    raise Fatal(f"it has no column {quoted(name)}: give {flag} one of {', '.join(shown)}")


def _repeated(name: str) -> Fatal:
    return Fatal(f"several columns are named {quoted(name)}: give each a name of its own")
