"""The settings of both drift detectors."""

from functools import lru_cache

from pydantic import Field

from tskstream.numerics.structs import Structs, struct_of, struct_type
from tskstream.options import Options


class DriftOptions(Options):
    min_error_rise: float = Field(
        default=0.02, gt=0, lt=1, description="Smallest rise in the error rate to report."
    )
    min_recall_drop: float = Field(
        default=0.1, gt=0, lt=1, description="Smallest drop in one class's recall to report."
    )
    min_shift: float = Field(
        default=0.4,
        gt=0,
        description="Smallest move of a number's mean or spread to report, in standard deviations.",
    )
    min_share_change: float = Field(
        default=0.05,
        gt=0,
        lt=1,
        description="Smallest change in a category's share or a missing rate to report.",
    )
    cool_down_seconds: float = Field(
        default=300,
        ge=0,
        description="Record time after a resolved alert before the next of its kind may fire.",
    )


_LIMITS = struct_type(*DriftOptions.model_fields)


@lru_cache(maxsize=4)
def limits_of(options: DriftOptions) -> Structs:
    """The options as kernels take them: one struct, with the same names."""
    return struct_of(_LIMITS, **options.model_dump())
