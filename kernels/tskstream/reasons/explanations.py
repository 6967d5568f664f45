"""The rules and features that contributed most to each prediction."""

from typing import Any

import numpy as np

from tskstream.batches.outcome import Scored
from tskstream.batches.texts import factorise
from tskstream.models.base import Model
from tskstream.numerics.arrays import Floats, Ints

LISTED = 3


def explain(model: Model, run: Scored, predicted: Ints) -> list[dict[str, Any] | None]:
    """`base`, the listed rules and `other_rules` add up to `score`, and so do the features.

    The model must be as it was when it scored the run.
    """
    if not run.classes or not model.ready:
        return [None] * len(run.rows)
    parts = model.explain(run.X, predicted)
    features, feature_of = factorise([column.feature for column in run.columns])
    by_feature = np.zeros((len(features), len(run.rows)))
    np.add.at(by_feature, feature_of, parts.by_column.T)
    rules = _largest(parts.by_rule, "id", model.rule_ids().tolist())
    return [
        {
            "score": score,
            "base": base,
            "rules": top_rules,
            "other_rules": other_rules,
            "features": top_features,
            "other_features": other_features,
        }
        for score, base, (top_rules, other_rules), (top_features, other_features) in zip(
            parts.score.tolist(),
            parts.base.tolist(),
            rules,
            _largest(by_feature.T, "name", features),
            strict=True,
        )
    ]


def _largest(parts: Floats, field: str, names: list[Any]) -> list[tuple[list[Any], float]]:
    """For each row, the parts of greatest size, and the sum of the rest."""
    top = np.argsort(-np.abs(parts), axis=1, kind="stable")[:, :LISTED]
    sizes = np.take_along_axis(parts, top, axis=1)
    listed = (
        [{field: names[j], "contribution": size} for j, size in zip(*row, strict=True)]
        for row in zip(top.tolist(), sizes.tolist(), strict=True)
    )
    return list(zip(listed, (parts.sum(1) - sizes.sum(1)).tolist(), strict=True))
