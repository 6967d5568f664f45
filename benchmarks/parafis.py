"""ParaFIS: the paper's hold-out table and McNemar tests, drift at the rule cap, and speed.

python -m benchmarks.parafis DATA_FOLDER [table] [cap] [speed]
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from river.forest import ARFClassifier

from benchmarks.common import (
    REAL_STREAMS,
    cpu_seconds,
    geometric_mean,
    hits,
    print_table,
    read_frame,
    to_events,
)
from tskstream.classifier import Classifier
from tskstream.evaluation import prequential
from tskstream.models import new_model

STREAMS = (
    "electricity", "hyperplane", "iris_plus", "car_plus", "plane10d", "weather", "sea", "sinh",
    "line", "sin",
)  # fmt: skip
STRATEGIES = ("none", "principal", "naive", "global")
# Turns off what this model adds to the paper's.
AS_PUBLISHED = {"renewal_lead": 0, "active_rules": 1000, "min_share": 0}
SEPARATIONS = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5, 0.45, 0.4)
FAST_MEMORIES = (10, 30)
EVENTS_A_SPLIT = 200


class HoldOut:
    """A stream whose train chunks are only learnt, and whose test chunks are only scored."""

    def __init__(self, path: Path) -> None:
        frame = read_frame(path)
        self.train = (frame["split"] == "train").to_numpy()
        self.events = replace(to_events(frame), weights=self.train.astype(float))

    def hits(self, **options) -> np.ndarray:
        probabilities, classes = prequential(
            Classifier(new_model("parafis", **options)), self.events
        )
        return hits(probabilities, classes, self.events)[~self.train]

    def chunk_accuracies(self, test_hits: np.ndarray) -> pd.Series:
        chunk = np.cumsum(self.train)[~self.train]
        return 100 * pd.Series(test_hits).groupby(chunk).mean()

    def separation(self, **options) -> float:
        """The largest that makes rules "in a good proportion" on the first 20% of the stream.

        The paper gives no number for that. Here it is one split in EVENTS_A_SPLIT learnt events.
        """
        first = slice(len(self.train) // 5)
        for separation in SEPARATIONS:
            model = new_model("parafis", separation=separation, **options)
            runs = Classifier(model).learn(self.events.take(first)).runs
            if sum(len(run.splits) for run in runs) * EVENTS_A_SPLIT >= self.train[first].sum():
                break
        return separation

    def chosen_options(self, fixed: dict) -> dict:
        """The paper's procedure: the fast memory and the window with the best test score."""
        windows = range(10, 201, 1 if len(self.train) < 5000 else 10)
        separations = {m: self.separation(fast_memory=m, **fixed) for m in FAST_MEMORIES}
        candidates = [
            {"fast_memory": memory, "separation": separation, "window": window, **fixed}
            for memory, separation in separations.items()
            for window in windows
        ]
        return max(candidates, key=lambda options: self.hits(**options).mean())


def mcnemar(first: np.ndarray, second: np.ndarray) -> str:
    """The statistic K and the paper's marks, with the side that is ahead."""
    only_first, only_second = int((first & ~second).sum()), int((second & ~first).sum())
    differing = only_first + only_second
    K = (only_first - only_second) ** 2 / max(differing, 1)
    mark = "+" if K > 6.63 else "≈" if K >= 2.7 else "−"
    behind = ", behind" if K >= 2.7 and only_first < only_second else ""
    return f"{K:.1f} {mark}{' (x)' if differing < 25 else ''}{behind}"


def table(folder: Path) -> None:
    streams = [HoldOut(folder / "parafis" / f"{name}.csv") for name in STREAMS]
    results = {}
    for title, fixed in ("as published", AS_PUBLISHED), ("chosen", {}):
        chosen = [stream.chosen_options(fixed) for stream in streams]
        keys = "fast_memory", "separation", "window"
        print_table([title, *STREAMS], ([key, *(c[key] for c in chosen)] for key in keys))
        for strategy in STRATEGIES:
            results[title, strategy] = [
                stream.hits(strategy=strategy, **options)
                for stream, options in zip(streams, chosen, strict=True)
            ]
    for strategy in STRATEGIES:
        results["default", strategy] = [stream.hits(strategy=strategy) for stream in streams]
    results["default, no renewal", "global"] = [stream.hits(renewal_lead=0) for stream in streams]
    rows = []
    for (title, strategy), result in results.items():
        chunks = list(map(HoldOut.chunk_accuracies, streams, result))
        cells = [f"{each.mean():.1f} ± {each.std():.0f}" for each in chunks]
        rows.append(
            [title, f"`{strategy}`", *cells, f"{np.mean([each.mean() for each in chunks]):.2f}"]
        )
    print_table(["Parameters", "Strategy", *STREAMS, "Mean"], rows)
    best = results["as published", "global"]
    print_table(
        ["`global` against", *STREAMS],
        ([f"`{s}`", *map(mcnemar, best, results["as published", s])] for s in STRATEGIES[:-1]),
    )


def cap(_folder: Path, events: int = 10_000_000, period: int = 10_000, columns: int = 5) -> None:
    """Every `period` events, one of three classes jumps by four standard deviations."""
    rng, model = np.random.default_rng(0), new_model("parafis")
    model.grow(np.zeros(columns, bool), 3)
    centres, rows, periods = rng.normal(0, 2, (3, columns)), [], []
    for count in range(period, events + 1, period):
        moved = rng.integers(3)
        towards = rng.normal(0, 2, columns) - centres[moved]
        centres[moved] += 4 * towards / np.linalg.norm(towards)
        y = rng.integers(3, size=period)
        X = centres[y] + rng.normal(size=(period, columns))
        scores, splits = model.learn(X, y, np.ones(period))
        found = [split.row for split in splits if split.class_index == moved and split.row < 1000]
        nearest = ((X[:, None] - centres) ** 2).sum(2).argmin(1)
        right, possible = (scores[:, 0].argmax(1) == y).mean(), (nearest == y).mean()
        periods.append((found[0] if found else np.nan, len(splits) - len(found), right, possible))
        if count in (events // 10, events // 2, events):
            delays, others, right, possible = np.array(periods[-100:]).T
            rows.append([
                f"{count:,}", len(model.rules().ids), int(np.isfinite(delays).sum()),
                f"{np.nanmedian(delays):.0f}", int(others.sum()), f"{right.mean():.1%}",
                f"{possible.mean():.1%}",
            ])  # fmt: skip
    header = "Events", "Rules", "Of the last 100 drifts, found", "Median delay", "Other splits"
    print_table([*header, "Accuracy", "Best possible"], rows)


def _forest(frame: pd.DataFrame) -> tuple[float, float]:
    """Accuracy and CPU seconds. Text is one-hot coded, which keeps River on its compiled path."""
    features = pd.get_dummies(frame.drop(columns="label"), dtype=float)
    labels = frame["label"].tolist()
    events = [{k: v for k, v in row.items() if v == v} for row in features.to_dict("records")]
    forest, right = ARFClassifier(seed=0), []

    def work() -> None:
        for x, label in zip(events, labels, strict=True):
            right.append(forest.predict_one(x) == label)
            forest.learn_one(x, label)

    seconds = cpu_seconds(work)
    return float(np.mean(right)), seconds


def _parafis(frame: pd.DataFrame) -> tuple[float, float]:
    events = to_events(frame)
    # This first pass also compiles or loads the kernels, so the second is the one timed.
    right = hits(*prequential(Classifier(new_model("parafis")), events), events)
    return right.mean(), cpu_seconds(partial(prequential, Classifier(new_model("parafis")), events))


def speed(folder: Path) -> None:
    rows, ratios = [], []
    for name in REAL_STREAMS:
        frame = read_frame(folder / "streams" / f"{name}.csv")
        (ours, our_time), (theirs, their_time) = _parafis(frame), _forest(frame)
        ratios.append(their_time / our_time)
        rate = f"{len(frame) / our_time:,.0f}"
        rows.append([name, f"{ours:.1%}", f"{theirs:.1%}", rate, f"{ratios[-1]:.1f}"])
    rows.append(["geometric mean", "", "", "", f"{geometric_mean(ratios):.1f}"])
    print_table(["Stream", "Accuracy", "Forest's", "Events a CPU-second", "Times the forest"], rows)


if __name__ == "__main__":
    parts = {"table": table, "cap": cap, "speed": speed}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(parts):
        sys.exit(__doc__)
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
