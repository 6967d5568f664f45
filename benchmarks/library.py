"""The library's speed beside River's, in one run: `python -m benchmarks.library [DATA_FOLDER]`.

Every learner predicts and then learns the same rows, from a fresh start, with its input already
in the form that it takes. Times are CPU time on one thread, and the best of a few runs.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from river import forest, linear_model, preprocessing
from scipy.linalg.blas import dgemm
from threadpoolctl import threadpool_limits

from benchmarks.common import (
    REAL_STREAMS,
    cpu_seconds,
    geometric_mean,
    print_table,
    read_frame,
    to_events,
)
from tskstream import Classifier, new_model
from tskstream.models import DEFAULT_KIND, KINDS
from tskstream.river import TSKClassifier

ROWS, BATCH, RUNS = 10_000, 1000, 3
SYNTHETIC = "synthetic, 10 features"


def synthetic(features=10, classes=2, rows=ROWS):
    """Each class wins where its noisy score, with one product of features in it, is largest."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features))
    terms = np.c_[X / np.sqrt(features), 0.5 * X[:, 0] * X[:, 1]]
    scores = terms @ rng.normal(size=(features + 1, classes))
    scores += 0.3 * rng.normal(size=scores.shape)
    return pd.DataFrame(X).add_prefix("f").assign(label=scores.argmax(1))


def microseconds(make_run, rows, runs=RUNS):
    """An event. `make_run` gives a fresh learner's work, and its own time does not count."""
    return 1e6 * min(cpu_seconds(make_run()) for _ in range(runs)) / rows


def in_batches(frame, kind, size=BATCH, **options):
    events = to_events(frame)
    batches = [events.take(slice(at, at + size)) for at in range(0, len(events), size)]

    def make_run():
        classifier = Classifier(new_model(kind, **options))
        return lambda: [classifier.learn(batch) for batch in batches]

    return microseconds(make_run, len(frame))


def one_a_call(frame, make_model, runs=RUNS):
    labels = frame["label"]
    # River's logistic regression takes booleans.
    labels = labels == labels.iloc[0] if labels.nunique() == 2 else labels
    records = frame.drop(columns="label").to_dict("records")
    present = [{name: v for name, v in record.items() if v == v} for record in records]
    pairs = list(zip(present, labels.tolist(), strict=True))

    def run(model):
        for x, y in pairs:
            model.predict_proba_one(x)
            model.learn_one(x, y)

    return microseconds(lambda: partial(run, make_model()), len(pairs), runs)


def river_linear(classes):
    regression = linear_model.LogisticRegression if classes == 2 else linear_model.SoftmaxRegression
    return preprocessing.StandardScaler() | regression()


def measure(frame):
    """River gets categories as indicators, untimed. Its forest is far faster on those."""
    nominal = list(frame.drop(columns="label").select_dtypes(exclude="number"))
    numeric = pd.get_dummies(frame, columns=nominal, dtype=float)
    return {
        "forest": one_a_call(numeric, partial(forest.ARFClassifier, seed=0), runs=2),
        "linear": one_a_call(numeric, partial(river_linear, frame["label"].nunique()), runs=2),
        **{("batch", kind): in_batches(frame, kind) for kind in KINDS},
        **{("one", kind): one_a_call(frame, partial(TSKClassifier, kind)) for kind in KINDS},
    }


def beside_river(frames):
    times = {name: measure(frame) for name, frame in frames.items()}
    if real := [each for name, each in times.items() if name != SYNTHETIC]:
        means = {key: geometric_mean(each[key] for each in real) for key in real[0]}
        times["**Real streams, geometric mean**"] = means

    def row(name, t, way):
        ours = [f"{t[way, kind]:.2f} ({t['forest'] / t[way, kind]:.1f}×)" for kind in KINDS]
        linear = f"{t['linear']:.1f} ({t['linear'] / t[way, DEFAULT_KIND]:.1f}×)"
        return name, f"{t['forest']:.0f}", *ours, linear

    header = ("Stream", "Forest", *KINDS, "Linear")
    legend = f"µs an event (speed over the forest's; last column, {DEFAULT_KIND}'s over linear's)"
    for way, title in (("batch", f"In batches of {BATCH:,}"), ("one", "One event a call")):
        print(f"{title}, {legend}\n")
        print_table(header, (row(name, t, way) for name, t in times.items()))


def beside_dgemm(rules=500, size=1000):
    """Two products with the K × K matrix P, so 4 K² operations an event. No other counts."""
    frame = synthetic()
    X, y = frame.drop(columns="label").to_numpy().copy(), frame["label"].to_numpy().copy()
    model, weights = new_model("dia-tsk", rules=rules), np.ones(len(X))
    model.grow(np.zeros(X.shape[1], bool), 2)
    model.learn(X, y, weights)
    ours = 4 * rules**2 / microseconds(lambda: partial(model.learn, X, y, weights), len(X), 5) / 1e3
    A = np.asfortranarray(np.random.default_rng(0).random((size, size)))
    peak = 2 * size**3 / microseconds(lambda: partial(dgemm, 1.0, A, A), 1, 10) / 1e3
    header = (f"dia-tsk, K = {rules}, GFLOP/s", f"dgemm, n = {size:,}, GFLOP/s", "Share")
    print_table(header, [(f"{ours:.1f}", f"{peak:.1f}", f"{ours / peak:.0%}")])


def growth(what, values, cost):
    """The default model's cost, as one thing varies."""
    costs = [f"{cost(value):.2f}" for value in values]
    print_table((what, *(f"{value:,}" for value in values)), [("µs an event", *costs)])


def main(folder):
    for kind in KINDS:  # compiles
        one_a_call(synthetic(rows=500), partial(TSKClassifier, kind), runs=1)
    streams = REAL_STREAMS if folder else ()
    frames = {name: read_frame(folder / "streams" / f"{name}.csv")[:ROWS] for name in streams}
    beside_river({SYNTHETIC: synthetic()} | frames)
    beside_dgemm()
    cost = partial(in_batches, kind=DEFAULT_KIND)
    growth("Features", (2, 10, 30, 100, 300, 1000), lambda n: cost(synthetic(features=n)))
    growth("Classes", (2, 5, 10, 30, 100), lambda n: cost(synthetic(classes=n)))
    growth("Events a batch", (1, 10, 100, 1000), lambda n: cost(synthetic(), size=n))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(Path(sys.argv[1]) if sys.argv[1:] else None)
