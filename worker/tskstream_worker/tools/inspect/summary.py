"""One location's checkpoints, keys and model."""

from typing import Any, TypeAlias

from tskstream.classifier import Classifier
from tskstream.reasons.rules import Rule, describe_rules, feature_relevance
from tskstream.storage.files import SHARED
from tskstream_worker.tools.inspect.opening import Opened

Report: TypeAlias = dict[str, Any]


def summarise(opened: Opened, key: str | None) -> Report:
    """`model` is None where the file has none yet, or has several and no key picks one."""
    keys = [{"key": k, "model_version": m.version} for k, m in opened.models.items() if k != SHARED]
    model = None
    if key is not None or len(opened.models) == 1:
        classifier = opened.model(key)
        relevance = feature_relevance(classifier)
        model = outline(opened, classifier) | {
            "relevance": [{"feature": name, "share": share} for name, share in relevance],
            "rules": list(map(rule_fields, describe_rules(classifier))),
        }
    return {
        "location": opened.location,
        "checkpoints": opened.checkpoints,
        "keys": sorted(keys, key=lambda each: each["model_version"], reverse=True),
        "model": model,
    }


def outline(opened: Opened, classifier: Classifier) -> Report:
    key = next(key for key, model in opened.models.items() if model is classifier)
    return {
        "location": opened.location,
        "key": None if key == SHARED else key,
        "kind": classifier.model.kind,
        "options": classifier.model.options.model_dump(mode="json"),
        "model_id": opened.lineage,
        "model_version": classifier.version,
        "ready": classifier.ready,
        "classes": list(classifier.classes),
        "features": list(dict.fromkeys(column.feature for column in classifier.encoder.columns)),
    }


def rule_fields(rule: Rule) -> Report:
    return {
        "id": rule.id,
        "text": str(rule),
        "conditions": [condition._asdict() for condition in rule.conditions],
        "label": rule.label,
        "probability": rule.probability,
        "coverage": rule.coverage,
    }
