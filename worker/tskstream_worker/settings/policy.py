"""The settings that decide how a task's state changes.

The changelog notes each change to them, so a record replays as it ran.
"""

from functools import cached_property, lru_cache
from typing import Literal, Self

from pydantic import ConfigDict, Field, ValidationError, model_validator

from tskstream.decision import Decision
from tskstream.drift.options import DriftOptions
from tskstream.features import FeatureOptions
from tskstream.models import DEFAULT_KIND, KINDS, model_type, new_model
from tskstream.models.base import Model
from tskstream.options import Options
from tskstream.storage.errors import NewerFile
from tskstream_worker.settings.values import Duration, LabelText, TypedLabel


class ModelChoice(Options):
    """The model's own options sit beside `kind`."""

    model_config = ConfigDict(extra="allow")
    kind: str = Field(DEFAULT_KIND, description=f"One of {', '.join(f'`{k}`' for k in KINDS)}.")

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        self.options()
        return self

    def options(self) -> Options:
        return model_type(self.kind).options_type(**(self.model_extra or {}))

    def new(self) -> Model:
        return new_model(self.kind, **(self.model_extra or {}))


class KeyOptions(Options):
    max_per_partition: int = Field(
        1000, ge=1, description="With `scope=key`, the most models that one partition holds."
    )
    expire_after: Duration | None = Field(
        None, description="Forget a key that has had no message for this much record time."
    )
    start_model: str | None = Field(
        None, description="Path or URL of a saved model that each new key starts from."
    )


class JoinOptions(Options):
    max_age: Duration | None = Field(
        None, description="How long an event waits for its label on `feedback`. Unset: no join."
    )
    max_events: int = Field(1_000_000, ge=1, description="Events kept for each partition.")
    max_early_labels: int = Field(
        100_000, ge=1, description="Labels kept for each partition while their event has not come."
    )
    default_label: TypedLabel | None = Field(
        None, description="The label of an event that reaches `max_age` without one."
    )


class Policy(Options):
    scope: Literal["shared", "key"] = Field(
        "shared", description="`shared`: one model. `key`: a model for each message key."
    )
    learn: bool = Field(True, description="`false` serves a frozen model, and still judges it.")
    predict_labelled: bool = Field(
        False, description="Also publish the prediction made for a labelled event."
    )
    positive_label: LabelText | None = Field(None, description="The rare class that matters.")
    threshold: float | None = Field(
        None, gt=0, lt=1, description="Predict `positive_label` from this probability up."
    )
    model: ModelChoice = Field(default_factory=ModelChoice)
    features: FeatureOptions = FeatureOptions()
    drift: DriftOptions = DriftOptions()
    keys: KeyOptions = KeyOptions()
    join: JoinOptions = JoinOptions()

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if self.threshold is not None and self.positive_label is None:
            raise ValueError("threshold needs positive_label")
        if self.join.default_label is not None and not self.join.max_age:
            raise ValueError("join.default_label needs join.max_age")
        if not self.by_key and (self.keys.start_model or self.keys.expire_after):
            raise ValueError("keys.start_model and keys.expire_after need scope=key")
        return self

    @property
    def by_key(self) -> bool:
        return self.scope == "key"

    @property
    def decision(self) -> Decision:
        return Decision(positive_label=self.positive_label, threshold=self.threshold)

    def deciding(self, inherited: Decision) -> Self:
        """With the decision rule that came with a saved model, unless these settings have one."""
        is_overruled = self.threshold or self.positive_label not in (None, inherited.positive_label)
        if is_overruled or inherited.threshold is None:
            return self
        return self.model_copy(update=dict(inherited))

    @cached_property
    def as_logged(self) -> str:
        return self.model_dump_json(include=set(Policy.model_fields))


@lru_cache(maxsize=4)
def logged_policy(text: str) -> Policy:
    try:
        return Policy.model_validate_json(text or "{}")
    except ValidationError:
        raise NewerFile("it holds settings of a later release: upgrade tskstream") from None
