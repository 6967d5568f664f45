"""Seeded events with all that a schema can meet, and ways to compare what came of them."""

import numpy as np

from tskstream.batches.events import Events
from tskstream.batches.rows import Rows
from tskstream.classifier import Classifier
from tskstream.features import FeatureOptions
from tskstream.models import new_model

BAD_ROWS = ({"amount": "a lot"}, {"amount": [1]}, {"stray": 1}, {})


def payments(count, seed=0, flipped=False):
    """Fraud is a large amount from FR. `noise` is irrelevant, and no card is frequent."""
    rng = np.random.default_rng(seed)
    features = [
        {
            "amount": float(rng.normal(500, 200)),
            "noise": float(rng.normal()),
            "country": str(rng.choice(["FR", "DE", "US"])),
            "card": f"card-{rng.integers(10**9)}",
        }
        for _ in range(count)
    ]
    is_fraud = [(f["amount"] > 550 and f["country"] == "FR") != flipped for f in features]
    return features, ["fraud" if fraud else "ok" for fraud in is_fraud]


def untidy(count, seed):
    """Payments with gaps, bad rows, unlabelled rows, a late feature and late classes."""
    features, labels = payments(count, seed)
    rng = np.random.default_rng(seed)
    for i in range(count):
        if i > count // 5:
            features[i]["late"] = float(rng.normal())
        if rng.random() < 0.1:
            features[i]["noise"] = None
        if rng.random() < 0.03:
            features[i] = BAD_ROWS[rng.integers(len(BAD_ROWS))]
        if i > count // 2 and rng.random() < 0.1:
            labels[i] = [7, True, "one too many", "x" * 300][rng.integers(4)]
        if rng.random() < 0.1:
            labels[i] = None
    return features, labels


def events_of(features, labels, **fields):
    return Events.labelled(Rows.from_features(features), labels, **fields)


def new(kind, features=None, **options):
    return Classifier(new_model(kind, **options), FeatureOptions(**(features or {})))


def trained(kind, features, labels, **options):
    classifier = new(kind, **options)
    classifier.learn(events_of(features, labels))
    return classifier


def cuts(count, seed, longest=40):
    """Slices of random length that cover `count` rows, many of them single."""
    rng, start = np.random.default_rng(seed), 0
    while start < count:
        stop = min(count, start + int(rng.choice([1, 2, rng.integers(1, longest)])))
        yield slice(start, stop)
        start = stop


def by_row(outcome, offset=0):
    """Each row's fault, or else its classes, version and probabilities."""
    results = {offset + row: fault for row, fault in outcome.faults.items()}
    for run in outcome.runs:
        for row, version, scores in zip(run.rows, run.versions, run.scores, strict=True):
            assert offset + row not in results
            results[offset + int(row)] = (run.classes, int(version), scores[0])
    return results


def assert_same_results(results, expected, tolerance=1e-6):
    assert results.keys() == expected.keys()
    for row, wanted in expected.items():
        assert results[row][:2] == wanted[:2], row
        if len(wanted) == 3:
            np.testing.assert_allclose(results[row][2], wanted[2], atol=tolerance, err_msg=str(row))
