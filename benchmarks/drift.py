"""False alarms, delays and speed of the drift detectors, and their alerts on real streams.

python -m benchmarks.drift [DATA_FOLDER] [--events N] [--only PART ...]
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from river.drift import ADWIN
from scipy.signal import lfilter

from benchmarks.common import REAL_STREAMS, cpu_seconds, print_table, read_frame, to_events
from tskstream.batches.outcome import decide
from tskstream.classifier import Classifier
from tskstream.drift.data.detector import DataDetector
from tskstream.drift.options import DriftOptions
from tskstream.drift.performance.detector import PerformanceDetector
from tskstream.features import Encoder, FeatureOptions
from tskstream.features.columns import Column
from tskstream.models import KINDS, new_model
from tskstream.storage.packing import pack

OPTIONS = DriftOptions()
CHUNK = 50_000
RUNS = 101
PATIENCE = 3000  # events after a change; a later alert counts as missed
COLUMNS = [Column(f"x{index}") for index in range(20)]


def line(random, changed, noise=0.1, turn=0, later_noise=None):
    """Two classes either side of a line that turns by so many degrees, with some labels flipped."""
    X, angle = random.random((len(changed), 6)), 0.6 + np.radians(turn) * changed
    side = (X[:, 0] - 0.5) * np.cos(angle) + (X[:, 1] - 0.5) * np.sin(angle) > 0
    flipped = random.random(len(X)) < np.where(changed, later_noise or noise, noise)
    return X, (side ^ flipped).astype(np.int64)


def blobs(random, changed):
    """Five overlapping classes, of which two swap."""
    y = random.integers(5, size=len(changed))
    return random.normal(size=(len(y), 6)) + 2.2 * np.eye(6)[y], np.where(
        changed & (y < 2), 1 - y, y
    )


def rare(random, changed):
    """One event in 200 is of a class that stands apart, until it looks like the others."""
    y = (random.random(len(changed)) < 0.005).astype(np.int64)
    return random.normal(size=(len(y), 6)) + 5 * np.outer(y * ~changed, np.eye(6)[0]), y


CHANGES = {
    "Labels reverse": partial(line, turn=180),
    "Boundary turns 90°": partial(line, turn=90),
    "Boundary turns 30°, clean labels": partial(line, turn=30, noise=0),
    "Two of five classes swap": blobs,
    "Label noise 10% to 40%": partial(line, later_noise=0.4),
    "Label noise 10% to 20%": partial(line, later_noise=0.2),
}
INPUTS = {
    "Normal": lambda random, shape: random.normal(size=shape),
    "Log-normal": lambda random, shape: random.lognormal(size=shape) / 2.161,
    "Student's t, 3 degrees": lambda random, shape: random.standard_t(3, shape) / 3**0.5,
    "0 or 1, 5% ones": lambda random, shape: (random.random(shape) < 0.05) / 0.218,
    "Normal, autocorrelation 0.5": lambda random, shape: correlated(random, shape, 0.5),
    "Normal, autocorrelation 0.9": lambda random, shape: correlated(random, shape, 0.9),
}  # each with a standard deviation of 1


def correlated(random, shape, kinship):
    noise = random.normal(size=shape)
    return lfilter([(1 - kinship**2) ** 0.5], [1, -kinship], noise, axis=0).copy()


def judged(model, scores, truth):
    slow = None if model.slow_view is None else scores[:, model.slow_view].copy()
    return scores[:, 0].copy(), truth, slow


def modelled(kind, concept):
    """A source of (probabilities, truth, slow scores) from a model that learns as it goes."""
    model = new_model(kind)
    model.grow(np.zeros(6, bool), 5 if concept is blobs else 2)

    def draw(random, changed):
        X, y = concept(random, changed)
        return judged(model, model.learn(X, y, np.ones(len(y))).scores, y)

    return draw


def simulated(before, after):
    """A source of independent mistakes, whose probabilities tell nothing."""

    def draw(random, changed):
        y = random.integers(2, size=len(changed))
        return np.eye(2)[y ^ (random.random(len(y)) < np.where(changed, after, before))], y

    return draw


def fired(findings):
    return [finding for finding in findings if finding.status == "firing"]


def watch(monitor, probabilities, truth, slow=None):
    """The rows at which the monitor fires, and whether each row was a mistake."""
    classes = tuple(map(str, range(probabilities.shape[1])))
    predicted = decide(probabilities, classes)
    found = monitor.update(probabilities, predicted, truth, classes, None, OPTIONS, slow)
    return [finding.row for finding in fired(found)], predicted != truth


def adwin_rows(adwin, mistakes):
    rows = []
    for row, wrong in enumerate(mistakes.tolist()):
        adwin.update(wrong)
        if adwin.drift_detected:
            rows.append(row)
    return rows


def delay(rows, change):
    return min((row - change + 1 for row in rows if row >= change), default=np.inf)


def shown(events):
    return f"{events:,.0f}" if np.isfinite(events) else "missed"


def median_delays(new_source, scale=1):
    """`scale` lengthens the wait before the change, and after it."""
    delays = []
    for seed in range(RUNS):
        random = np.random.default_rng(seed)
        change = scale * random.integers(5000, 6000)
        scored = new_source()(random, np.arange(change + scale * PATIENCE) >= change)
        rows, mistakes = watch(PerformanceDetector(), *scored)
        delays.append((delay(rows, change), delay(adwin_rows(ADWIN(), mistakes), change)))
    return " / ".join(map(shown, np.median(delays, axis=0)))


def performance_delays(_):
    print("Median delay in events: performance / ADWIN\n")

    def row(name, concept, scale=1):
        return name, *(median_delays(partial(modelled, kind, concept), scale) for kind in KINDS)

    rows = [row(name, concept) for name, concept in CHANGES.items()]
    print_table(["Change", *KINDS], [*rows, row("A 0.5% class stops being caught", rare, 5)])
    rises = (0.15, 0.5), (0.15, 0.25), (0.05, 0.1), (0.01, 0.05)
    print_table(
        ["Simulated error", "Delay"],
        ([f"{a:.0%} to {b:.0%}", median_delays(partial(simulated, a, b))] for a, b in rises),
    )


def performance_false_alarms(arguments):
    def count(source):
        random, monitor, adwin = np.random.default_rng(0), PerformanceDetector(), ADWIN()
        ours = theirs = 0
        for _ in range(arguments.events // CHUNK):
            rows, mistakes = watch(monitor, *source(random, np.zeros(CHUNK, bool)))
            ours, theirs = ours + len(rows), theirs + len(adwin_rows(adwin, mistakes))
        return ours, theirs

    sources = {f"Simulated, {rate:.0%}": simulated(rate, rate) for rate in (0.01, 0.15, 0.4)}
    for kind in KINDS:
        sources[f"{kind}, 2 classes"] = modelled(kind, line)
        sources[f"{kind}, 5 classes"] = modelled(kind, blobs)
        sources[f"{kind}, a 0.5% class"] = modelled(kind, rare)
        sources[f"{kind}, 30% label noise"] = modelled(kind, partial(line, noise=0.3))
    print_table(
        [f"Errors of {arguments.events:,} steady events", "performance", "ADWIN"],
        ([name, *count(source)] for name, source in sources.items()),
    )


def data(arguments):
    def measure(draw):
        random, monitor, alarms, delays = np.random.default_rng(0), DataDetector(), 0, []
        for _ in range(arguments.events // CHUNK):
            alarms += len(fired(monitor.update(draw(random, (CHUNK, 20)), COLUMNS, None, OPTIONS)))
        for _ in range(2 * RUNS):
            change, moved = random.integers(2000, 6000), random.integers(20)
            X = draw(random, (change + PATIENCE, 20))
            X[change:, moved] += 1
            found = fired(DataDetector().update(X, COLUMNS, None, OPTIONS))
            rows = [each.row for each in found if each.features[0]["name"] == f"x{moved}"]
            delays.append(delay(rows, change))
        return alarms, shown(np.median(delays)), shown(max(delays))

    print_table(
        ["20 features", f"False alarms in {arguments.events:,}", "Median delay", "Longest"],
        ([name, *measure(draw)] for name, draw in INPUTS.items()),
    )


def speed(_):
    random, rows = np.random.default_rng(0), 1_000_000
    X, columns, classes = random.normal(size=(rows, 10)), COLUMNS[:10], ("a", "b")
    probabilities, truth = simulated(0.15, 0.15)(random, np.zeros(rows, bool))
    predicted, times = probabilities.argmax(1), np.arange(rows)
    peer = cpu_seconds(lambda: adwin_rows(ADWIN(), predicted != truth))

    def measure(name, monitor, arguments):
        def microseconds(size):
            calls = [arguments(slice(start, start + size)) for start in range(0, 1000 * size, size)]
            return 1e3 / size * cpu_seconds(lambda: [monitor.update(*a) for a in calls])

        microseconds(1)  # compiles
        each, single = microseconds(1000), microseconds(1)
        size = len(pack(monitor.state())) / 1000
        return name, f"{each:.3f}", f"{peer / each:.1f}×", f"{single:.1f}", f"{size:.1f}"

    def scored(at):
        return probabilities[at], predicted[at], truth[at], classes, times[at], OPTIONS

    print_table(
        ["10 features", "µs an event", "Speed beside one ADWIN", "µs a call", "State, KB"],
        [
            measure("performance", PerformanceDetector(), scored),
            measure(
                "performance, with a slow view",
                PerformanceDetector(),
                lambda at: (*scored(at), probabilities[at]),
            ),
            measure("data", DataDetector(), lambda at: (X[at], columns, times[at], OPTIONS)),
        ],
    )


def real_streams(arguments):
    def performance_alerts(kind, events):
        model, monitor, count = new_model(kind), PerformanceDetector(), 0
        for run in Classifier(model).learn(events).runs:
            if run.new_class is None:
                count += len(watch(monitor, *judged(model, run.scores, run.y))[0])
        return count

    def counts(name):
        events = to_events(read_frame(arguments.folder / "streams" / f"{name}.csv"))
        monitor = DataDetector()
        runs = Encoder(FeatureOptions()).encode(events.rows, np.ones(len(events), bool))
        moved = sum(len(fired(monitor.update(r.X, r.columns, None, OPTIONS))) for r in runs)
        return name, f"{len(events):,}", moved, *(performance_alerts(k, events) for k in KINDS)

    if arguments.folder:
        print_table(["Stream", "Events", "data", *KINDS], map(counts, REAL_STREAMS))


def main():
    parts = speed, performance_delays, real_streams, data, performance_false_alarms
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--events", type=int, default=20_000_000, help="for counting false alarms")
    parser.add_argument("--only", nargs="+", choices=[part.__name__ for part in parts])
    arguments = parser.parse_args()
    for part in parts:
        if not arguments.only or part.__name__ in arguments.only:
            part(arguments)


if __name__ == "__main__":
    main()
