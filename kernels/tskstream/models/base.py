"""What every model does. tests/library/test_model_contract.py holds each one to it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

from tskstream.numerics.arrays import Bools, Floats, Ints, State
from tskstream.options import Options


class Split(NamedTuple):
    """A rule that split in two while `row` of a batch was learnt."""

    row: int
    rule: int
    new_rule: int
    class_index: int
    before: Floats  # (columns) the centre that events have left, in the inputs' own units
    after: Floats  # (columns) the centre that they have moved to
    shift: Floats  # (columns) after − before, in standard deviations


class Learnt(NamedTuple):
    scores: Floats  # (rows × views × classes), each row as scored just before it was learnt
    splits: tuple[Split, ...] = ()


class RuleBase(NamedTuple):
    """The rules in use, in the inputs' own units. NaN marks a column that a model does not read."""

    ids: Ints  # (rules) a rule keeps its id for life, and no other rule gets it
    centres: Floats  # (rules × columns)
    probabilities: Floats  # (rules × classes) what each rule concludes
    coverage: Floats  # (rules) share of recent events on which each rule fired most
    means: Floats  # (columns)
    spreads: Floats  # (columns) standard deviations
    relevance: Floats  # (columns) shares that sum to 1


class Explanation(NamedTuple):
    """One class's score for each row, and two ways to divide it: each sums, with `base`, to it."""

    score: Floats  # (rows) the quantity that the model turns into that class's probability
    base: Floats  # (rows) the part that is owed to no rule and no column
    by_rule: Floats  # (rows × rules), in the order of `rules()`
    by_column: Floats  # (rows × columns)


class Model(ABC):
    """A classifier over a matrix X (rows × columns) of raw, C-ordered inputs; NaN is missing.

    Scores are (rows × views × classes). View 0 holds the probabilities, and the others whatever
    the model wants back when the row's label arrives. A row is all NaN until a model exists.

    Its version is `migrations.current_version(kind)`, and covers its learning, views and state.
    """

    kind: ClassVar[str]
    options_type: ClassVar[type[Options]]
    views: ClassVar[int]
    options: Any

    # What a model can do beyond the abstract methods. Each default says that it cannot, or need
    # not. Callers ask these, and never what kind it is.

    # It relearns fast, but this view does not, so that view's mistakes help to prove a drift.
    slow_view: ClassVar[int | None] = None
    # It has `unlearn`, and so needs the ids of the events that it learns.
    can_unlearn: ClassVar[bool] = False
    # How many of the latest events are kept for `unlearn`, under its options.
    retraction_window: int = 0
    # It reads only the columns that it has met within this many learnt events.
    column_horizon: int | None = None
    # Options that suit a whole table better than a stream. The user's own overrule them.
    whole_table_options: ClassVar[Mapping[str, Any]] = MappingProxyType({})

    def __init__(self, options: Options) -> None:
        """Start with no columns and no classes."""
        self.options = options

    @property
    @abstractmethod
    def ready(self) -> bool:
        """Whether rows get scores. Once true, it stays true."""

    @abstractmethod
    def grow(self, indicators: Bools, classes: int) -> None:
        """Make room for columns and classes added at the end; `indicators` covers every column."""

    @abstractmethod
    def score(self, X: Floats) -> Floats:
        """Score rows, and change nothing."""

    @abstractmethod
    def learn(self, X: Floats, y: Ints, weights: Floats, served: Floats | None = None) -> Learnt:
        """Score each row, then learn it, with the same result however the rows are batched.

        A row of weight 0 is only scored, and its y is not read. `served` holds the scores that
        rows were given earlier, with NaN rows for the others and 0 for classes added since.
        """

    def settle(self) -> None:  # noqa: B027
        """For a model that waits for events before it is ready: make do with those so far."""

    def unlearn(self, x: Floats, y: int, weight: float) -> bool:
        """Remove a row that was learnt, or change nothing and return False if that would spoil it.

        Only called where `retraction_window` is above 0.
        """
        raise NotImplementedError(f"{self.kind} cannot unlearn")

    @abstractmethod
    def rules(self) -> RuleBase:
        """The rules of a model that is ready."""

    def rule_ids(self) -> Ints:
        """Called often, so a model whose `rules` is costly gives these directly."""
        return self.rules().ids

    @abstractmethod
    def explain(self, X: Floats, classes: Ints) -> Explanation:
        """Divide the score of `classes[i]` on row i among the rules, and among the columns."""

    @abstractmethod
    def state(self) -> State:
        """Everything but the options, by name, and in no layout that only suits the kernels.

        The arrays may be the model's own, so do not keep them.
        """

    @abstractmethod
    def load(self, state: State) -> None:
        """Resume exactly from `state`, whose arrays are writable and become the model's own."""
