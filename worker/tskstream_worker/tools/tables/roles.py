"""Which column is the label, the id, the time… and which are features."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tskstream.batches.faults import quoted
from tskstream_worker.errors import Fatal
from tskstream_worker.tools.tables.reading import Reading
from tskstream_worker.tools.tables.source import Cells


@dataclass(frozen=True)
class Roles:
    """Places among the source's columns."""

    label: int | None
    id: int | None
    split: int | None
    key: int | None
    time: int | None
    weight: int | None
    features: dict[str, int]


def assign_roles(source: Cells, reading: Reading) -> Roles:
    fields, options, names = reading.settings.fields, reading.settings.features, source.names
    # In a message, a feature called `id` is a feature. In a flat table, so is `weight`.
    outer = [j for j in range(len(names)) if j not in source.features]
    has_weight = fields.weight and (source.features or "weight" in fields.model_fields_set)
    label = _find(names, outer, reading.label_name)
    if reading.needs_label or reading.label:
        label = _require(source, outer, reading.label_name, "--label")
    event_id = _find(names, outer, fields.id)
    split = _require(source, outer, reading.split, "--split")
    key = _require(source, outer, reading.key, "--key")
    time = _require(source, outer, reading.time, "--time")
    weight = _find(names, outer, fields.weight) if has_weight else None
    taken = {label, event_id, split, key, time, weight}
    features = [
        (names[j], j)
        for j in source.features or outer
        if names[j] and j not in taken and names[j] not in options.ignored
        if not options.listed or names[j] in (*options.listed, *options.required)
    ]
    if not features:
        raise Fatal("it has no column to use as a feature")
    name, count = Counter(name for name, _ in features).most_common(1)[0]
    if count > 1:
        raise _repeated(name)
    return Roles(label, event_id, split, key, time, weight, dict(features))


def _find(names: list[str], places: Sequence[int], name: str) -> int | None:
    found = [j for j in places if names[j] == name]
    found = found or [j for j in places if names[j].casefold() == name.strip().casefold()]
    if len(found) > 1:
        raise _repeated(name)
    return found[0] if found else None


def _require(source: Cells, outer: list[int], name: str | None, flag: str) -> int | None:
    if name is None:
        return None
    for places in (outer, source.features):
        if (found := _find(source.names, places, name)) is not None:
            return found
    shown = list(map(quoted, source.names))
    shown = shown if len(shown) <= 12 else [*shown[:6], "…", *shown[-5:]]
    raise Fatal(f"it has no column {quoted(name)}: give {flag} one of {', '.join(shown)}")


def _repeated(name: str) -> Fatal:
    return Fatal(f"several columns are named {quoted(name)}: give each a name of its own")
