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
    from tskstream.classifier import Classifier as Classifier
    from tskstream.encoding import FeatureOptions as FeatureOptions
    from tskstream.events import Events as Events
    from tskstream.faults import RefusedRows as RefusedRows
    from tskstream.files import UnreadableFile as UnreadableFile
    from tskstream.models import new_model as new_model
    from tskstream.replay import prequential as prequential
    from tskstream.rows import Rows as Rows
    from tskstream.rule_text import describe_rules as describe_rules
    from tskstream.rule_text import feature_relevance as feature_relevance

# Imported on first use: the command line must set NumPy's threads before NumPy loads.
_MODULE_OF = {
    "Classifier": "classifier",
    "Events": "events",
    "FeatureOptions": "encoding",
    "RefusedRows": "faults",
    "Rows": "rows",
    "UnreadableFile": "files",
    "describe_rules": "rule_text",
    "feature_relevance": "rule_text",
    "new_model": "models",
    "prequential": "replay",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'tskstream' has no attribute {name!r}")
    return getattr(import_module(f"tskstream.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
