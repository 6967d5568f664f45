"""Whether `positive_label` names a class. If it does not, `threshold` has no effect."""

from collections.abc import Collection

from tskstream.batches.events import label_text
from tskstream.classifier import Classifier

FAIR_NUMBER_OF_LABELS = 500
_CLASSES_NAMED = 10


def is_known(positive_label: str, models: Collection[Classifier]) -> bool | None:
    """None while it is too early to say."""
    if any(positive_label in map(label_text, model.classes) for model in models):
        return True
    return False if sum(model.version for model in models) >= FAIR_NUMBER_OF_LABELS else None


def complaint(positive_label: str, models: Collection[Classifier]) -> str:
    names = sorted({label_text(label) for model in models for label in model.classes})
    listed = ", ".join(map(repr, names[:_CLASSES_NAMED])) + ", …" * (len(names) > _CLASSES_NAMED)
    return (
        f"no class {positive_label!r} is known after {sum(m.version for m in models):,} labels, "
        f"only {listed}, so `threshold` has no effect. Unless the class is so rare that it has "
        "yet to come, set positive_label to it as the labels spell it"
    )
