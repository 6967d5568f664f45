"""What each model, each detector, the encoder and the join make of seeded streams.

`python -m tests.golden.pins` writes that down for every version that has no pins yet. The streams
come from RandomState, whose numbers NumPy has promised never to change.
"""

import sys
import zlib
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import orjson

from tskstream.batches.rows import Rows
from tskstream.drift.data.detector import DataDetector
from tskstream.drift.options import DriftOptions
from tskstream.drift.performance.detector import PerformanceDetector
from tskstream.features import Encoder, FeatureOptions
from tskstream.features.columns import Column
from tskstream.models import KINDS, new_model
from tskstream.numerics.arrays import padded
from tskstream.storage.migrations import current_version
from tskstream_worker.codecs.ids import digests
from tskstream_worker.settings.policy import JoinOptions
from tskstream_worker.tasks.join.matcher import Feedback, Matcher
from tskstream_worker.tasks.join.meeting import Arrivals

FOLDER = Path(__file__).parent / "learning"
POLL, WINDOWS = 50, 10
# Small budgets fill the memory and replace rules early, and so keep those streams short.
SMALL = {
    "anticipating": {"rules": 8, "memory": 64},
    "dia-tsk": {"rules": 12, "initial_events": 60},
    "parafis": {"extra_rules": 2},
}


def labelled_stream(count, seed):
    """Three classes, one of them rare, which move twice. Column 6 comes late, and 4 and 5 are one
    category. Column 3 is noise whose scale jumps."""
    rng, phase = np.random.RandomState(seed), 3 * np.arange(count) // count
    y = np.where(rng.rand(count) < 0.03, 2, rng.rand(count) < 0.5)
    y[: 2 * POLL] %= 2
    X = rng.randn(count, 7)
    X[:, :3] += 2 * rng.randn(3, 3, 3)[phase, y]
    X[:, 3] *= np.array([1, 4, 1000])[phase]
    category = (y + (rng.rand(count) < 0.4) * rng.randint(3, size=count)) % 3
    X[:, 4:6] = category[:, None] == [0, 1]
    X[:, 6] += y
    X[rng.rand(count) < 0.005, 0] = 300
    X[rng.rand(count, 7) < 0.03] = np.nan
    return X, y, rng.choice([0, 0.5, 1, 1, 1, 1, 3], count)


def taught(model, count, seed, late=False):
    """With `late`, each poll is served before the previous one is learnt."""
    X, y, weights = labelled_stream(count, seed)
    indicators, scores, splits, served = np.isin(range(7), (4, 5)), [], [], None
    for start in range(0, count, POLL):
        poll, width = slice(start, start + POLL), 6 if start < count // 5 else 7
        classes = 2 if start < 2 * POLL else 3
        model.grow(indicators[:width], classes)
        if served is not None:
            served = padded(served, (POLL, model.views, classes))
        upcoming = model.score(X[start + POLL : start + 2 * POLL, :width].copy()) if late else None
        learnt = model.learn(X[poll, :width].copy(), y[poll], weights[poll], served)
        scores.append(padded(learnt.scores, (POLL, model.views, 3)))
        splits += [f"{start + split.row}: {split.rule}" for split in learnt.splits]
        served = upcoming
    # A mean over a window hardly moves if rounding changes one event's neighbour.
    of_truth = np.concatenate(scores)[np.arange(count), :, y].reshape(WINDOWS, -1, model.views)
    means = np.nanmean(of_truth, 1).T.round(6).tolist()
    return {
        **{f"view {view}": each for view, each in enumerate(means)},
        "splits": splits,
        "rules": " ".join(map(str, model.rule_ids())),
        "stored": " ".join(sorted(outline(model.state()))),
    }


def model_results(kind, make=None):
    make = make or partial(new_model, kind)
    small = SMALL.get(kind, {})
    return {
        "default": taught(make(), 6000, seed=0),
        "small": taught(make(**small), 1500, seed=1),
        "late": taught(make(**small), 1500, seed=2, late=True),
    }


def outline(state, path=""):
    """The names in a state, and its arrays' types and shapes."""
    if isinstance(state, dict):
        return [name for key in state for name in outline(state[key], f"{path}/{key}")]
    if isinstance(state, np.ndarray):
        return [f"{path}:{state.dtype}[{','.join(map(str, state.shape))}]"]
    return [path]


def watched(detector, update, count):
    """The alerts, and the mean size of each stored number as the stream goes by."""
    alerts, sizes = [], {}
    for start in range(0, count, 1000):
        found = update(slice(start, start + 1000))
        alerts += [f"{each.events_seen} {each.status}: {each.summary}" for each in found]
        for name, table in detector.state().items():
            if isinstance(table, dict):
                means = np.log1p(abs(np.nan_to_num(table["values"]))).mean(0)
                for field, mean in zip(table["fields"].split(), means, strict=True):
                    sizes.setdefault(f"{name}.{field}", []).append(mean)
    state = {name: [round(float(np.mean(each)), 8)] for name, each in sizes.items()}
    return {"default": {"alerts": alerts, "stored": " ".join(outline(detector.state())), **state}}


def data_results():
    """A blip, a step, a spread, an outage, a trend, a cycle, a new share, a walk and a counter."""
    rng, count = np.random.RandomState(0), 160_000
    X, t = rng.randn(count, 9), np.arange(count)
    X[8000:9000, 0] += 2
    X[20_000:, 0] += 0.8
    X[32_000:, 1] *= 2
    X[rng.rand(count) < np.where((t > 44_000) & (t < 46_000), 0.5, 0.02), 1] = np.nan
    X[:, 2] += np.clip(t - 55_000, 0, 20_000) / 8000
    X[:, 3] += 1.5 * ((t > 80_000) & (t < 110_000) & (t % 6000 < 1500))
    X[:, 4:6] = (rng.rand(count) * np.where(t < 125_000, 3, 5)).astype(int)[:, None] == [0, 1]
    X[:, 6] += np.convolve(rng.randn(count), np.ones(200), "same") / 20
    X[:, 7] = t
    X[:140_000, 8] = np.nan
    columns = [Column(f"x{j}") for j in range(9)]
    columns[4:6] = [Column("kind", True, name) for name in "ab"]
    detector, options, times = DataDetector(), DriftOptions(), 10_000 * t
    return watched(detector, lambda p: detector.update(X[p], columns, times[p], options), count)


def performance_results():
    """A learning curve, two bursts, a step, a lost rare class, a cycle and runs of mistakes."""
    rng, count = np.random.RandomState(0), 160_000
    t, truth = np.arange(count), rng.choice(3, count, p=[0.6, 0.37, 0.03])
    error = 0.06 + 0.3 * np.exp(-t / 1000) + 0.06 * (t > 35_000)
    error[10_000:10_100], error[20_000:20_300] = 0.3, 0.7
    error[(t > 50_000) & (t < 56_000) & (truth == 2)] = 0.9
    error[(t > 60_000) & (t < 105_000) & (t % 7000 < 1000)] += 0.12
    luck = rng.rand(count)
    luck[130_000:] = luck[130_000::4].repeat(4)
    wrong, slow_wrong = luck < error, luck < error + 0.3 * (abs(t - 10_500) < 500)
    predicted, sureness = (truth + wrong) % 3, 0.4 + 0.6 * rng.rand(count) ** (1 + wrong)
    P = np.where(np.eye(3)[predicted], sureness[:, None], (1 - sureness[:, None]) / 2)
    slow = np.eye(3)[(truth + slow_wrong) % 3] * sureness[:, None]
    detector, options, times = PerformanceDetector(), DriftOptions(), 10_000 * t

    def update(p):
        return detector.update(P[p], predicted[p], truth[p], "abc", times[p], options, slow[p])

    return watched(detector, update, count)


def encoder_results():
    """Categories of every frequency, ids, late and mixed features, gaps, and rows to refuse."""
    rng, count, features = np.random.RandomState(0), 9000, []
    for n in range(count):
        row = {"amount": rng.randn(), "shop": f"s{rng.zipf(1.3)}", "card": f"c{rng.randint(10**9)}"}
        row["code"] = rng.choice([7, "7", "x", "", None, 2.5 if n > 3000 else 8]) if n else "x"
        row |= {"late": rng.rand()} if n > 5000 and rng.rand() < 0.02 else {}
        odd = [{"amount": "a lot"}, {"amount": [1]}, {f"stray{n % 3}": 1}, {"amount": "1e200"}]
        features.append(odd[rng.randint(4)] if rng.rand() < 0.02 else row)
    encoder, changes, counts, sums = Encoder(FeatureOptions()), {}, Counter(), np.zeros(0)
    for run in encoder.encode(Rows.from_features(features), rng.rand(count) < 0.9):
        for place, column in enumerate(run.columns):
            changes.setdefault(f"column {place} is {column}", run.rows[:1].tolist())
        counts.update([fault.reason for fault in run.faults.values()])
        counts.update(missing=run.missing, unknown=run.unknown)
        sums = padded(sums, run.X.shape[1:]) + np.nansum(np.arcsinh(run.X), 0)
    results = {
        "schema": [f"{change} from row {row}" for change, row in changes.items()],
        "counts": [f"{name}: {number}" for name, number in sorted(counts.items())],
        "sums": sums.round(8).tolist(),
        "stored": " ".join(outline(encoder.state())),
    }
    return {"default": results}


def joined(**options):
    """Repeated ids, ties in time, and labels that are early, late, repeated or never come."""
    rng, count = np.random.RandomState(0), 3000
    numbers = np.arange(count) - rng.choice([0, 0, 0, 0, 0, 0, 0, 3], count)
    ids, times = digests([b"%d" % n for n in numbers]), rng.choice([0, 10, 20], count).cumsum()
    about = rng.randint(count, size=count)
    arrivals = times[about] + 10 * rng.randint(-130, 130, count)
    order = np.argsort(arrivals, kind="stable")
    about, arrivals, labels = about[order], arrivals[order], rng.choice(["a", "b"], count)
    matcher, learnt, outcomes = Matcher(), [], Counter()
    for poll in range(-3, times[-1] // 700 + 3):
        events, feedback = times // 700 == poll, arrivals // 700 == poll
        due = matcher.match(
            Arrivals(ids[events], times[events]),
            Feedback(ids[about[feedback]], arrivals[feedback], labels[feedback].tolist()),
            JoinOptions(max_age="1s", **options),
        )
        learnt += zip(due.numbers.tolist(), due.labels, strict=True)
        outcomes.update(due.outcomes)
    return {
        "outcomes": [f"{name}: {number}" for name, number in sorted(outcomes.items())],
        "checksum of what is learnt": zlib.crc32(orjson.dumps(learnt)),
        "stored": " ".join(outline(matcher.state())),
    }


def join_results():
    return {
        "default": joined(),
        "with a default label": joined(default_label="c"),
        "at its limits": joined(max_events=100, max_early_labels=40),
    }


RESULTS = {
    **{kind: partial(model_results, kind) for kind in KINDS},
    "encoder": encoder_results,
    "data detector": data_results,
    "performance detector": performance_results,
    "scorer change": join_results,  # a scorer's replay runs the join again
}


def path_of(what):
    return FOLDER / f"{what.replace(' ', '-')}-{current_version(what)}.json"


def write_missing():
    """Returns the files that it wrote."""
    missing = [what for what in RESULTS if not path_of(what).exists()]
    for what in missing:
        content = orjson.dumps(RESULTS[what](), option=orjson.OPT_INDENT_2)
        path_of(what).write_bytes(content + b"\n")
    return list(map(path_of, missing))


if __name__ == "__main__":
    if not (written := write_missing()):
        sys.exit("Every version has its pins, and they never change. Add a migration first.")
    print(*written, sep="\n")
