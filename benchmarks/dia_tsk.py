"""The DIA-TSK paper's protocol: 50% initial, 30% incremental, 20% test.

python -m benchmarks.dia_tsk DATA_FOLDER
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.common import cpu_seconds, print_table, read_frame, to_events
from tskstream.features import Encoder, FeatureOptions
from tskstream.models import new_model
from tskstream.models.dia_tsk import kernels

RULES, WIDTHS = (10, 25, 50, 100, 200, 400), (0.25, 0.5, 1, 2, 4, 8)
SHUFFLES, FOLDS, BATCHES = 5, 4, 10


def encoded(frame, training_rows):
    """X and y, with the categories found in the training rows."""
    events, encoder = to_events(frame), Encoder(FeatureOptions())
    list(encoder.encode(events.rows, np.arange(len(frame)) < training_rows))
    (run,) = encoder.encode(events.rows, np.zeros(len(frame), bool))
    return run.X, events.label.astype(np.int64)


def fitted(X, y, classes, rules, width):
    model = new_model("dia-tsk", rules=rules, width=width, initial_events=len(X))
    model.grow(np.zeros(X.shape[1], bool), classes)
    model.learn(X, y, np.ones(len(X)))
    return model


def accuracy(model, X, y):
    return (model.score(X)[:, 0].argmax(1) == y).mean()


def choose(X, y, classes):
    """K and the width by cross-validation, on rows that are never tested."""
    fold = np.arange(len(X)) % FOLDS

    def validated(setting):
        return sum(
            accuracy(
                fitted(X[fold != f], y[fold != f], classes, *setting), X[fold == f], y[fold == f]
            )
            for f in range(FOLDS if len(X) < 3000 else 1)
        )

    return max(product(RULES, WIDTHS), key=validated)


def learn_in_steps(model, X, y, step):
    weights = np.ones(len(X))
    for at in range(0, len(X), step):
        model.learn(X[at : at + step], y[at : at + step], weights[at : at + step])


def refit_in_steps(model, X, y, initial, step):
    for stop in range(initial + step, len(X) + step, step):
        G, _ = model.fire(X[:stop])
        kernels.initial_fit(
            G, y[:stop], np.ones(len(G)), model.options.ridge, model.fit.P, model.fit.A
        )


def trial(frame, seed):
    """Test accuracy online and in batches, then CPU-seconds online, in batches and refitting."""
    initial, known = len(frame) // 2, len(frame) * 8 // 10
    X, y = encoded(frame.sample(frac=1, random_state=seed), known)
    classes, step = y.max() + 1, -((initial - known) // BATCHES)
    setting = choose(X[:known], y[:known], classes)
    online, batch, refit = (fitted(X[:initial], y[:initial], classes, *setting) for _ in range(3))
    times = (
        cpu_seconds(lambda: learn_in_steps(online, X[initial:known], y[initial:known], 1)),
        cpu_seconds(lambda: learn_in_steps(batch, X[initial:known], y[initial:known], step)),
        cpu_seconds(lambda: refit_in_steps(refit, X[:known], y[:known], initial, step)),
    )
    return *(accuracy(model, X[known:], y[known:]) for model in (online, batch)), *times


def table(folder):
    results = []
    for path in sorted((folder / "tabular").glob("*.csv")):
        frame = read_frame(path)
        results.append(np.mean([trial(frame, seed) for seed in range(SHUFFLES)], axis=0))
        yield formatted(path.stem, results[-1])
    yield formatted("**Mean**", np.mean(results, axis=0))


def formatted(name, result):
    return name, *(f"{100 * a:.1f}" for a in result[:2]), *(f"{1e3 * t:.1f}" for t in result[2:])


if __name__ == "__main__":
    fitted(np.eye(3), np.arange(3), 3, 2, 1.0)  # compiles
    header = ("Set", "Online %", "Batch %", "Online ms", "Batch ms", "Refit ms")
    print_table(header, table(Path(sys.argv[1])))
