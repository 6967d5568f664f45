"""What changed between two models. Rules are matched by id, and columns by name."""

from typing import Any

import numpy as np

from tskstream.batches.events import label_text
from tskstream.classifier import Classifier
from tskstream.reasons.rules import Rule, RuleReader, describe_rules, feature_relevance
from tskstream_worker.tools.inspect.opening import Opened
from tskstream_worker.tools.inspect.summary import Report, outline, rule_fields

# Smaller changes are left out: standard deviations, probability, and share of relevance.
_MOVE, _CONCLUSION, _RELEVANCE = 0.5, 0.15, 0.03
_MOVES_LISTED = 3


def compare(first: Opened, second: Opened, key: str | None) -> Report:
    old, new = first.model(key), second.model(key)
    before, after = outline(first, old), outline(second, new)
    old_rules, new_rules = ({rule.id: rule for rule in describe_rules(c)} for c in (old, new))
    kept = [i for i in new_rules if i in old_rules and old.model.kind == new.model.kind]
    # A rule that wins no event has no conclusion or place worth comparing.
    pairs = [(old_rules[i], new_rules[i]) for i in kept]
    pairs = [(was, now) for was, now in pairs if min(was.coverage, now.coverage) > 1e-6]
    return {
        "before": before,
        "after": after,
        "classes": _membership(*([label_text(c) for c in m.classes] for m in (old, new))),
        "features": _membership(before["features"], after["features"]),
        "relevance": _relevance(old, new),
        "rules": {
            "kept": len(kept),
            "added": [rule_fields(rule) for i, rule in new_rules.items() if i not in kept],
            "gone": [rule_fields(rule) for i, rule in old_rules.items() if i not in kept],
            "moved": _moves(old, new, [now.id for _, now in pairs]),
            "conclusions": [_conclusion(*pair) for pair in pairs if _concludes_otherwise(*pair)],
        },
    }


def _membership(old: list[Any], new: list[Any]) -> Report:
    return {"added": [x for x in new if x not in old], "gone": [x for x in old if x not in new]}


def _relevance(old: Classifier, new: Classifier) -> list[Report]:
    was, now = dict(feature_relevance(old)), dict(feature_relevance(new))
    shares = [(name, was.get(name, 0.0), now.get(name, 0.0)) for name in was | now]
    return [
        {"feature": name, "before": before, "after": after}
        for name, before, after in sorted(shares, key=lambda each: -abs(each[2] - each[1]))
        if abs(after - before) >= _RELEVANCE
    ]


def _concludes_otherwise(was: Rule, now: Rule) -> bool:
    is_other = label_text(was.label) != label_text(now.label)
    return is_other or abs(now.probability - was.probability) >= _CONCLUSION


def _conclusion(was: Rule, now: Rule) -> Report:
    return {
        "id": now.id,
        "premise": now.premise,
        "before": {"label": was.label, "probability": was.probability},
        "after": {"label": now.label, "probability": now.probability},
    }


def _moves(old: Classifier, new: Classifier, ids: list[int]) -> list[Report]:
    if not ids:
        return []
    old_base, new_base = old.model.rules(), new.model.rules()
    was, now = RuleReader(old_base, old.encoder.columns), RuleReader(new_base, new.encoder.columns)
    # The later model's columns, in the earlier one. An unnamed category cannot be matched.
    place = {column: j for j, column in enumerate(old.encoder.columns) if column.is_named}
    source = np.array([place.get(column, -1) for column in new.encoder.columns])
    spreads = np.fmax(old_base.spreads[source], new_base.spreads)
    spreads[(source < 0) | ~(spreads > 0)] = np.inf
    moves = []
    for rule in ids:
        start, end = was.centre(rule), now.centre(rule)
        shift = np.nan_to_num(np.abs(end - start[source]) / spreads)
        features: dict[str, Report] = {}
        for j in np.argsort(-shift * now.weights, kind="stable"):
            if shift[j] >= _MOVE and len(features) < _MOVES_LISTED:
                (name, before), (_, after) = was.condition(start, source[j]), now.condition(end, j)
                if before != after:
                    features.setdefault(name, {"feature": name, "before": before, "after": after})
        if features:
            moves.append({"id": rule, "features": list(features.values())})
    return moves
