"""The settings of ParaFIS."""

from typing import Literal

from pydantic import Field

from tskstream.options import Options

# How many recent events are kept: the longest window, and the sample that columns are scaled on.
HISTORY = 256
# The first events are held back until there are enough to scale the columns on.
WARM_UP = 16


class ParaFisOptions(Options):
    strategy: Literal["none", "principal", "naive", "global"] = Field(
        default="global",
        description="Which conclusions forget. `none`: none. `naive`: the sub-rules', and a split "
        "takes those of the rule that splits. `global`: the same, and a split renews every rule's. "
        "`principal`: as `global`, and the rules' own forget too.",
    )
    separation: float = Field(
        default=0.5,
        gt=0,
        description="A rule splits when its sub-rules' centres are this many times the sum of "
        "their radii apart (the paper's k_s). Lower values split more often.",
    )
    slow_memory: int = Field(
        default=200,
        ge=2,
        description="Events that the slow sub-rule's premise remembers (α₁). It is raised to "
        "four times the fast memory if it is less.",
    )
    fast_memory: int | None = Field(
        default=None,
        ge=2,
        description="Events that the fast sub-rule's premise remembers (α₂), at least one a "
        "column. Unset, it is 10 + 1.5 a column, so that chance seldom causes a split.",
    )
    window: int = Field(
        default=50,
        ge=1,
        lt=HISTORY,
        description="Events after which a conclusion that forgets lets an event go (ws).",
    )
    min_events: int = Field(
        default=20,
        ge=WARM_UP,
        description="A rule must win more events than this to split (n_min).",
    )
    min_share: float = Field(
        default=0.25,
        ge=0,
        lt=1,
        description="To split, a rule must also be winning this share of its class's events. "
        "Without that, a rule left behind by a drift keeps splitting on stray events.",
    )
    renewal_lead: int = Field(
        default=8,
        ge=0,
        description="With `global` or `principal`, conclusions are also renewed without a split, "
        "once the slow sub-rules have been right this many more times than the rules. "
        "0 turns that off.",
    )
    active_rules: int = Field(
        default=4,
        ge=1,
        description="Only this many rules, those that fire most, score and learn an event.",
    )
    extra_rules: int = Field(
        default=12,
        ge=1,
        description="Rules allowed beyond one a class. After that, each split retires a rule.",
    )
    max_columns: int = Field(
        default=128,
        ge=1,
        description="Only this many columns are read, in order of discovery. Time and memory grow "
        "with its square.",
    )
