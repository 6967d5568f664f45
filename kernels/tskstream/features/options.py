"""Which features are read, as what, and how many."""

from typing import Annotated, Any

import numpy as np
import orjson
from pydantic import BeforeValidator, Field

from tskstream.batches.faults import Fault, Faults, quoted
from tskstream.batches.rows import NOT_TEXT, Rows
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
    listed: Names = Field((), description="Read only these features. Empty reads all.")
    ignored: Names = Field((), description="Drop these before anything is stored.")
    required: Names = Field((), description="Refuse an event without these features.")
    categorical: Names = Field((), description="Read these as categories, even numbers.")
    numeric: Names = Field((), description="Read these as numbers, even strings.")
    max_features: int = Field(1024, ge=1, description="Features in one event, and in one model.")
    max_categories: int = Field(32, ge=1, description="Categories of a feature that get a column.")
    max_classes: int = Field(128, ge=2, description="Classes in one model.")


def select(rows: Rows, options: FeatureOptions) -> tuple[Rows, Faults]:
    """Drop the features that are not to be read, and find the rows that lack a required one."""
    if options.listed or options.ignored:
        listed = {*options.listed, *options.required} if options.listed else None
        wanted = np.array(
            [
                name not in options.ignored and (listed is None or name in listed)
                for name in rows.names.strings
            ],
            bool,
        )
        if not wanted.all():
            rows = rows.with_names(wanted)
    faults: Faults = {}
    for name in options.required:
        index = rows.names.strings.index(name) if name in rows.names.strings else -1
        has_text = rows.text != NOT_TEXT if len(rows.text) else False
        present = (rows.name == index) & (~np.isnan(rows.number) | has_text)
        per_row = np.diff(np.concatenate(([0], np.cumsum(present)))[rows.starts])
        fault = Fault("bad_feature", f"the required feature {quoted(name)} is missing")
        faults |= dict.fromkeys(np.flatnonzero(per_row == 0).tolist(), fault)
    return rows, faults
