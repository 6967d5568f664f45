"""How probabilities become a prediction. A model file carries it."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from tskstream.batches.events import label_text
from tskstream.options import Options


class Decision(Options):
    """The likeliest class or, with a threshold, the positive one exactly where it reaches that."""

    positive_label: Annotated[str, BeforeValidator(label_text)] | None = None
    threshold: float | None = Field(default=None, gt=0, lt=1)

    @model_validator(mode="after")
    def _has_a_class(self) -> Self:
        if self.threshold is not None and self.positive_label is None:
            raise ValueError("threshold needs positive_label")
        return self


LIKELIEST = Decision()
