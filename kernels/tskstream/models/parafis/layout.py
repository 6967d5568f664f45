"""The arrays that the kernels work on.

An event's n regressors are a constant 1, the columns read, and spare ones that are always 0.
"""

from typing import NamedTuple

from tskstream.numerics.arrays import Floats, Ints

# Each rule has three parts, along axis 1: itself and its two sub-rules.
PRINCIPAL, SLOW, FAST = range(3)
PARTS = 3
WORK_ROWS = 3

# These three are in scaled units, in which a column spans about 1.
FIRST_VARIANCE = 0.01
LEAST_VARIANCE = 1e-3
OMEGA = 100.0  # a correlation matrix starts at Ω·I, which is a ridge of 1/Ω

# The places in a model's `gauges`.
SHARPNESS = 0  # multiplies the scores before their softmax
LEAD = 1  # how many more events the slow sub-rules have got right, since they were last behind

# Regressors get room in multiples of this, which LANES must divide. It belongs to the method and
# not to the layout, since spare regressors take their turn in `premises.adapt`.
ROOM_STEP = 8


def with_spares(regressors: int) -> int:
    return -(-regressors // ROOM_STEP) * ROOM_STEP


class KernelOptions(NamedTuple):
    """The options as the kernels take them."""

    slow_memory: float
    fast_memory: float
    separation: float
    renewal_lead: float
    min_events: int
    min_share: float
    window: int
    active_rules: int
    first_forgetful: int  # the conclusions of this part and the later ones forget


class Rules(NamedTuple):
    ids: Ints  # (rules)
    classes: Ints  # (rules)
    wins: Ints  # (rules) events that the rule has won since it was made or last split
    usage: Floats  # (rules) fading share of its class's events that it has won
    masses: Floats  # (rules × parts) events behind each premise
    centres: Floats  # (rules × parts × n) μ
    precisions: Floats  # (rules × parts × tiled n × n) A⁻¹
    conclusions: Floats  # (rules × parts × classes × n) Π
    correlations: Floats  # (rules × parts × tiled n × n) C
    windows: Floats  # (rules × parts × HISTORY) the weight with which C holds each recent event


class Recent(NamedTuple):
    """The last events learnt, in a ring: event t is in row t mod HISTORY."""

    raw: Floats  # (HISTORY × columns read)
    scaled: Floats  # (HISTORY × n)
