"""Chooses, from a file's first lines, the settings under which a worker would read them."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from tskstream.batches.faults import quoted
from tskstream.batches.rows import UNUSABLE, Rows
from tskstream.features.options import declared_type, select
from tskstream_worker.codecs.records import Outbox
from tskstream_worker.errors import Fatal
from tskstream_worker.settings import Settings
from tskstream_worker.tools.tables.lines import documents, features_of, parse, refusals, value_at
from tskstream_worker.tools.tables.plan import TablePlan
from tskstream_worker.tools.tables.profile import is_mostly
from tskstream_worker.tools.tables.reading import Reading
from tskstream_worker.tools.tables.roles import MARKS, NO_FEATURES, clashes, find_roles


def choose_fields(
    plan: TablePlan, first: list[bytes], rest: Iterator[list[bytes]], reading: Reading
) -> dict[str, str]:
    """Returns the path of each role's column. `rest` is searched if `first` has no label."""
    settings, given = reading.settings, reading.settings.fields
    if not (paths := _paths(first, settings)):
        why = next(iter(refusals(_tried(first, settings)).values()), "its objects are empty")
        raise Fatal(f"it is not JSON Lines ({why}): write one whole object on each line")
    paths += [path for path in _late_label(paths, rest, reading) if path not in paths]
    holds = [
        type(value_at(each, given.features)) in (dict, list)
        for each in documents(first, settings).values()
    ]
    is_flat = given.features == "." or 2 * sum(holds) < len(holds)
    prefix = f"{given.features}."
    inner = {j for j, path in enumerate(paths) if not is_flat and f"{path}.".startswith(prefix)}
    inner -= {j for j in inner if paths[j] in (reading.label_name, given.id, given.weight)}
    names = [path.removeprefix(prefix) if j in inner else path for j, path in enumerate(paths)]
    roles = find_roles(names, reading, inner)
    chosen = {part: paths[j] for part, j in roles.items() if part not in MARKS}
    if is_flat:
        others = (path for path in paths if path not in chosen.values())
        unused = {part: "" for part in clashes(given, others) if part not in given.model_fields_set}
        chosen = {"features": "."} | unused | chosen
    plan.fields = {part: path for part, path in chosen.items() if path != getattr(given, part)}
    plan.declare(
        "ignored", (names[j] for r, j in roles.items() if r in MARKS and (is_flat or j in inner))
    )
    if "nested" not in given.model_fields_set and _has_objects(first, plan.adapt(settings)):
        plan.fields["nested"] = True
    return {role: paths[j] for role, j in roles.items()}


def choose_types(plan: TablePlan, first: list[bytes], settings: Settings) -> None:
    """Declares the features that a worker would mistake, since it goes by their first value."""
    settings = plan.adapt(settings)
    options = settings.features
    rows, _ = select(Rows.from_features(features_of(first, settings)), options)
    for name, numbers, spelt, words, unusable in tally(rows):
        present = numbers + spelt + words
        if not name or unusable > present:
            plan.declare("ignored", [name])
            why = "holds lists or objects" if name else "has no name"
            plan.notes.append(f"Column {quoted(name)} {why}, so it is left out.")
            continue
        is_numeric = is_mostly(numbers + spelt, present)
        if declared := declared_type(name, options):
            is_numeric = declared == "numeric"
        elif is_numeric and numbers < present:
            plan.declare("numeric", [name])
        elif numbers and not is_numeric:
            plan.declare_mixed(name, numbers + spelt > present / 2)
        if len(plan.features) < options.max_features:
            plan.features[name] = is_numeric
    plan.declare_lookalikes(options)
    if not plan.features:
        raise Fatal(next(iter(refusals(_tried(first, settings)).values()), NO_FEATURES))


def tally(rows: Rows) -> Iterator[tuple[str, int, int, int, int]]:
    """Each name, with its numbers, numbers in quotes, other strings, and lists or objects."""
    text = rows.text if len(rows.text) else np.full(len(rows.name), -1)
    is_spelt = np.isfinite(np.append(rows.texts.numbers, [np.nan, np.nan]))[text]
    kinds = ~np.isnan(rows.number), is_spelt, (text >= 0) & ~is_spelt, text == UNUSABLE
    counts = (np.bincount(rows.name[k], minlength=len(rows.names.strings)).tolist() for k in kinds)
    return zip(rows.names.strings, *counts, strict=True)


def _tried(lines: list[bytes], settings: Settings) -> Outbox:
    parse(lines, settings, out := Outbox())
    return out


def _paths(lines: list[bytes], settings: Settings) -> list[str]:
    flattened = documents(lines, settings, flattened=True)
    return list(dict.fromkeys(chain.from_iterable(flattened.values())))


def _late_label(paths: list[str], rest: Iterable[list[bytes]], reading: Reading) -> list[str]:
    """A file may begin with any number of rows that have no label."""
    wanted = f".{reading.label_name.strip().casefold()}"
    word = wanted.rpartition(".")[2]
    # Searching the bytes is far quicker than parsing them, but JSON may escape other letters.
    hopeful = (c for c in rest if not word.isascii() or word.encode() in b"".join(c).lower())
    for each in chain([paths], (_paths(chunk, reading.settings) for chunk in hopeful)):
        if found := [path for path in each if f".{path.casefold()}".endswith(wanted)]:
            return found
    return []


def _has_objects(lines: list[bytes], settings: Settings) -> bool:
    return any(
        type(value) is dict and name not in settings.features.ignored
        for features in features_of(lines, settings)
        if type(features) is dict and dict in map(type, features.values())
        for name, value in features.items()
    )
