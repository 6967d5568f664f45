"""What a column of a model's input matrix stands for."""

from dataclasses import dataclass

# Inputs are clamped to this size, so that sums of their squares stay finite.
LARGEST_INPUT = 1e100


@dataclass(frozen=True)
class Column:
    """A feature's number, or a 0/1 indicator of one of its categories. NaN means missing.

    A category that has no column of its own leaves all the feature's indicators at 0.
    """

    feature: str
    is_indicator: bool = False
    category: str | None = None  # None until the value is frequent enough to be named

    @property
    def is_named(self) -> bool:
        return not self.is_indicator or self.category is not None

    def __str__(self) -> str:
        if not self.is_indicator:
            return self.feature
        return f"{self.feature}={'(unnamed)' if self.category is None else self.category}"
