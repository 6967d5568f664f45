"""Which column is the label, the id, the time… and which are features."""

from collections import Counter
from dataclasses import dataclass

from tskstream.encoding import FeatureOptions
from tskstream.faults import quoted
from tskstream_worker.errors import Fatal
from tskstream_worker.tables.source import Source


@dataclass(frozen=True)
class Reading:
    """How the user has asked for a table to be read."""

    label: str = "label"
    needs_label: bool = True
    id: str = "id"
    split: str | None = None
    key: str | None = None
    time: str | None = None
    time_format: str | None = None
    decimal: str | None = None
    encoding: str | None = None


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


def assign_roles(source: Source, reading: Reading, options: FeatureOptions) -> Roles:
    inner = source.features or set()

    def find(name: str | None, flag: str | None = None) -> int | None:
        if name is None:
            return None
        # In a message, a feature called `id` or `weight` is a feature.
        places = [j for j in range(len(source.names)) if j not in inner]
        return (
            _find(source.names, places, name) if not flag else _require(source, places, name, flag)
        )

    label = find(reading.label, "--label" if reading.needs_label else None)
    event_id, split = find(reading.id), find(reading.split, "--split")
    key, time = find(reading.key, "--key"), find(reading.time, "--time")
    weight = find("weight") if inner else None
    taken = {label, event_id, split, key, time}
    listed = {*options.listed, *options.required} if options.listed else None
    features = [
        (name, j)
        for j, name in enumerate(source.names)
        if name and j not in taken and (source.features is None or j in inner)
        if name not in options.ignored and (listed is None or name in listed)
    ]
    if not features:
        raise Fatal("it has no column to use as a feature")
    name, count = Counter(name for name, _ in features).most_common(1)[0]
    if count > 1:
        raise Fatal(f"{count} columns are named {quoted(name)}: give each a name of its own")
    return Roles(label, event_id, split, key, time, weight, dict(features))


def _find(names: list[str], places: list[int], name: str) -> int | None:
    found = [j for j in places if names[j] == name]
    found = found or [j for j in places if names[j].casefold() == name.strip().casefold()]
    if len(found) > 1:
        raise Fatal(f"{len(found)} columns are named {quoted(name)}: give each a name of its own")
    return found[0] if found else None


def _require(source: Source, places: list[int], name: str, flag: str) -> int:
    names = source.names
    for among in (places, sorted(source.features or ())):
        if (found := _find(names, among, name)) is not None:
            return found
    shown = [*map(quoted, names)]
    shown = shown if len(shown) <= 12 else [*shown[:6], "…", *shown[-5:]]
    raise Fatal(f"it has no column {quoted(name)}: give {flag} one of {', '.join(shown)}")
