"""The default model's accuracy, calibration and ablation, through the layers that backtest uses.

python -m benchmarks.anticipating DATA_FOLDER [streams] [hold_out] [tables] [rare] [ablation]
"""

import sys
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from river.forest import ARFClassifier
from sklearn.metrics import average_precision_score

from benchmarks.anticipating_streams import RARE_STREAMS
from benchmarks.common import (
    REAL_STREAMS,
    geometric_mean,
    hits,
    print_table,
    read_frame,
    to_events,
)
from tskstream.classifier import Classifier
from tskstream.evaluation import prequential
from tskstream.models.anticipating import Anticipating, AnticipatingOptions, blend
from tskstream.models.anticipating.recipe import Recipe

DELAYS, SHUFFLES, BINS = (0, 100), 5, 15


def variant(silent=None, memory=2048, **constants):
    """A model with other constants, or with one opinion held at a weight of 0."""
    model = Anticipating(AnticipatingOptions(memory=memory), Recipe(**constants))
    if silent is not None:
        for array in model.parts.blend:
            array[silent] = 0
    return model


ABLATIONS = {
    "Nothing": {},
    "Slow conclusions": {"silent": blend.SLOW},
    "Fast conclusions": {"silent": blend.FAST},
    "Memory's vote": {"silent": blend.MEMORY},
    "Latest events' vote": {"silent": blend.LATEST},
    "Correction by recent errors": {"silent": blend.CORRECTION},
    "Rules' own constants": {"slow_rule_prior": 0.0, "fast_rule_prior": 0.0},
    "Linear terms": {"number_prior": 0.0, "indicator_prior": 0.0},
    "New rules": {"credit_per_event": 0.0, "credit_per_mistake": 0.0},
    "Moving rules": {"rule_step": 0.0},
    "Learnt metric": {"metric_step": 0.0},
    "Longer metric steps for rare classes": {"rarity_power": 0.0},
    "Memory's bias to mistakes": {"familiar_share": 1.0},
    "Memory's places for rare classes": {"reserved_share": 0.0},
    "Half the memory": {"memory": 1024},
    "Steadier blend for late labels": {
        "late_blend_drift": Recipe().blend_drift,
        "late_evidence": 1.0,
    },
}

cached_frame = cache(read_frame)


def predict(make, frame, delay=0, learnt=None):
    """Each row's probabilities, the classes, and whether the row was right."""
    events = to_events(frame)
    if learnt is not None:
        events = replace(events, weights=learnt.astype(float))
    probabilities, classes = prequential(Classifier(make()), events, delay)
    return probabilities, classes, hits(probabilities, classes, events)


def calibration_error(probabilities, right):
    """The mean gap between confidence and accuracy, over bins of equal width."""
    known = ~np.isnan(probabilities[:, 0])
    confidence = probabilities[known].max(1)
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return np.abs(np.bincount(bins, right[known] - confidence)).sum() / known.sum()


def on_streams(make, folder, delay):
    baselines = cached_frame(folder / "baselines.csv")
    peers = baselines[baselines.learner.str.match("moa|river|vw") & (baselines.delay == delay)]
    rows = {}
    for name in REAL_STREAMS:
        probabilities, _, right = predict(make, cached_frame(folder / f"streams/{name}.csv"), delay)
        unchanged = baselines.query(
            "stream == @name and delay == @delay and learner == 'no_change'"
        )
        rows[name] = {
            "ours": right.mean(),
            "peer": peers[peers.stream == name].accuracy.max(),
            "no_change": unchanged.accuracy.item(),
            "calibration": calibration_error(probabilities, right),
        }
    return pd.DataFrame(rows).T.eval("ratio = (1 - ours) / (1 - peer)")


def on_hold_out(make, folder):
    accuracies = {}
    for path in sorted(folder.glob("parafis/*.csv")):
        train = (cached_frame(path)["split"] == "train").to_numpy()
        accuracies[path.stem] = predict(make, cached_frame(path), learnt=train)[2][~train].mean()
    return pd.Series(accuracies)


def on_tables(make, folder):
    accuracies = {}
    for path in sorted(folder.glob("tabular/*.csv")):
        frame = cached_frame(path)
        train = np.arange(len(frame)) < 0.8 * len(frame)
        shuffled = (frame.sample(frac=1, random_state=seed) for seed in range(SHUFFLES))
        accuracies[path.stem] = np.mean([predict(make, f, 0, train)[2][~train] for f in shuffled])
    return pd.Series(accuracies)


def agreement(make, frame, checks=10, rows=200):
    """How often the nearest rule concludes what the model predicts, for the next rows to come."""
    events, classifier, agreed = to_events(frame), Classifier(make()), []
    stride = len(events) // checks
    for stop in range(stride, stride * checks, stride):
        classifier.learn(events.take(slice(stop - stride, stop)))
        rules = classifier.model.rules()
        for run in classifier.score(events.take(slice(stop, stop + rows)).rows).runs:
            gaps = np.nan_to_num((run.X[:, None] - rules.centres) / (rules.spreads + 1e-12))
            concluded = rules.probabilities.argmax(1)[(gaps**2 @ rules.relevance).argmin(1)]
            agreed.extend(concluded == run.scores[:, 0].argmax(1))
    return np.mean(agreed)


def pr_auc(make, frame):
    """Of the rarest class."""
    rarest = frame["label"].value_counts().idxmin()
    probabilities, classes, _ = predict(make, frame)
    scores = np.nan_to_num(probabilities[:, classes.index(rarest)])
    return average_precision_score(frame["label"] == rarest, scores)


def forest_pr_auc(frame):
    rarest, forest, scores = frame["label"].value_counts().idxmin(), ARFClassifier(seed=0), []
    features = pd.get_dummies(frame.drop(columns="label"), dtype=float)
    for x, label in zip(features.to_dict("records"), frame["label"], strict=True):
        scores.append(forest.predict_proba_one(x).get(rarest, 0))
        forest.learn_one(x, label)
    return average_precision_score(frame["label"] == rarest, scores)


def streams(folder):
    for delay in DELAYS:
        found = on_streams(variant, folder, delay)
        rows = [
            [
                r.Index,
                *percent(r.ours, r.peer, r.no_change),
                f"{r.ratio:.2f}",
                f"{r.calibration:.3f}",
            ]
            for r in found.itertuples()
        ]
        rows.append(["Geometric mean", "", "", "", f"{geometric_mean(found.ratio):.3f}", ""])
        header = "Accuracy", "Best peer", "No change", "Error over the peer's", "Calibration error"
        print_table([f"Delay {delay}", *header], rows)


def percent(*shares):
    return [f"{100 * share:.2f}" for share in shares]


def print_accuracies(accuracies):
    print_table([*accuracies.index, "Mean"], [percent(*accuracies, accuracies.mean())])


def hold_out(folder):
    print_accuracies(on_hold_out(variant, folder))


def tables(folder):
    print_accuracies(on_tables(variant, folder))


def rare(folder):
    frames = {n: cached_frame(folder / f"streams/{n}.csv") for n in ("ozone", "pakdd_credit")}
    frames |= {name: stream() for name, stream in RARE_STREAMS.items()}
    rows = (
        [name, f"{frame.label.value_counts(normalize=True).min():.2%}"]
        + [f"{measure(frame):.3f}" for measure in (partial(pr_auc, variant), forest_pr_auc)]
        for name, frame in frames.items()
    )
    print_table(["Stream", "Positives", "PR-AUC", "River's forest"], rows)


def ablation(folder):
    def row(name):
        make = partial(variant, **ABLATIONS[name])
        ratios = (geometric_mean(on_streams(make, folder, delay).ratio) for delay in DELAYS)
        accuracies = on_hold_out(make, folder).mean(), on_tables(make, folder).mean()
        found = np.mean([pr_auc(make, stream()) for stream in RARE_STREAMS.values()])
        frames = (cached_frame(folder / f"streams/{stream}.csv") for stream in REAL_STREAMS)
        agreed = np.mean([agreement(make, frame) for frame in frames])
        return [name, *(f"{r:.3f}" for r in (*ratios, found)), *percent(*accuracies, agreed)]

    header = [
        "Without",
        *(f"Delay {d}" for d in DELAYS),
        "Rare",
        "Hold-out",
        "Tables",
        "Rules agree",
    ]
    print_table(header, map(row, ABLATIONS))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (streams, hold_out, tables, rare, ablation)}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(parts):
        sys.exit(__doc__)
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
