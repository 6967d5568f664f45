"""Takagi–Sugeno–Kang fuzzy classifiers that learn from a stream.

`tskstream.sklearn` and `tskstream.river` each hold a `TSKClassifier`. Beneath both:

>>> import tskstream
>>> classifier = tskstream.Classifier(tskstream.new_model("anticipating"))
>>> rows = tskstream.Rows.from_features([{"amount": 5}, {"amount": 900}] * 100)
>>> outcome = classifier.learn(tskstream.Events.labelled(rows, ["ok", "fraud"] * 100))
>>> classifier.classes, classifier.version
(('ok', 'fraud'), 200)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tskstream.batches.events import Events as Events
    from tskstream.batches.faults import RefusedRows as RefusedRows
    from tskstream.batches.rows import Rows as Rows
    from tskstream.classifier import Classifier as Classifier
    from tskstream.evaluation import prequential as prequential
    from tskstream.features import FeatureOptions as FeatureOptions
    from tskstream.models import new_model as new_model
    from tskstream.reasons.rules import describe_rules as describe_rules
    from tskstream.reasons.rules import feature_relevance as feature_relevance
    from tskstream.storage.errors import UnreadableFile as UnreadableFile

# Imported on first use: the command line must set NumPy's threads before NumPy loads.
_MODULE_OF = {
    "Classifier": "classifier",
    "Events": "batches.events",
    "FeatureOptions": "features",
    "RefusedRows": "batches.faults",
    "Rows": "batches.rows",
    "UnreadableFile": "storage.errors",
    "describe_rules": "reasons.rules",
    "feature_relevance": "reasons.rules",
    "new_model": "models",
    "prequential": "evaluation",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'tskstream' has no attribute {name!r}")
    return getattr(import_module(f"tskstream.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
