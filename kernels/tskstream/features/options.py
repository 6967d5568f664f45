"""Which features are read, as what, and how many."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
import orjson
from pydantic import BeforeValidator, Field

from tskstream.batches.faults import Fault, Faults, quoted
from tskstream.batches.rows import NOT_TEXT, Rows
from tskstream.batches.texts import CUT_TO
from tskstream.numerics.arrays import Bools
from tskstream.options import Options


def _split_names(value: Any) -> Any:
    """A variable or a flag gives a list as `a,b`, or as JSON where names hold commas."""
    if not isinstance(value, str):
        return value
    if value.startswith("["):
        return orjson.loads(value)
    return [name.strip() for name in value.split(",") if name.strip()]


Names = Annotated[tuple[str, ...], BeforeValidator(_split_names)]


class FeatureOptions(Options):
    """In each list, the name of an object covers all the features inside it."""

    listed: Names = Field((), description="Read only these features. Empty reads all.")
    ignored: Names = Field((), description="Drop these before anything is stored.")
    required: Names = Field((), description="Refuse an event without these features.")
    categorical: Names = Field((), description="Read these as categories, even numbers.")
    numeric: Names = Field((), description="Read these as numbers, even strings.")
    max_features: int = Field(1024, ge=1, description="Features in one event, and in one model.")
    max_categories: int = Field(32, ge=1, description="Categories of a feature that get a column.")
    max_classes: int = Field(128, ge=2, description="Classes in one model.")


def _covered(names: Sequence[str], given: Names) -> Bools:
    """Which names are among those given, or inside an object that is: `user` covers `user.age`."""
    exact = set(given)
    # A very long name has been cut, maybe within the name of its object.
    cut = [f"{name[:CUT_TO]}…" for name in given if len(name) >= CUT_TO]
    inside = (*(f"{name}." for name in given), *cut)
    return np.array([name in exact or name.startswith(inside) for name in names], bool)


def are_read(names: Sequence[str], options: FeatureOptions) -> Bools:
    """Which of these features the lists let through. Being ignored overrules all else."""
    wanted = ~_covered(names, options.ignored)
    if options.listed:
        wanted &= _covered(names, (*options.listed, *options.required))
    return wanted


def declared_type(name: str, options: FeatureOptions) -> Literal["categorical", "numeric"] | None:
    """The closest declaration counts, so `user.age` may be numeric in a categorical `user`."""
    while True:
        if name in options.categorical:
            return "categorical"
        if name in options.numeric:
            return "numeric"
        if "." not in name:
            return None
        name = name.rpartition(".")[0]


def select(rows: Rows, options: FeatureOptions) -> tuple[Rows, Faults]:
    """Drop the features that are not to be read, and find the rows that lack a required one."""
    if options.listed or options.ignored:
        wanted = are_read(rows.names.strings, options)
        if not wanted.all():
            rows = rows.with_names(wanted)
    faults: Faults = {}
    for name in options.required:
        is_named = _covered(rows.names.strings, (name,))[rows.name]
        has_text = rows.text != NOT_TEXT if len(rows.text) else False
        present = is_named & (~np.isnan(rows.number) | has_text)
        per_row = np.diff(np.concatenate(([0], np.cumsum(present)))[rows.starts])
        fault = Fault("bad_feature", f"the required feature {quoted(name)} is missing")
        faults |= dict.fromkeys(np.flatnonzero(per_row == 0).tolist(), fault)
    return rows, faults
