"""The harness's input, and what a reader must find once it has all been processed."""

import random
import threading
import time
from collections import Counter, defaultdict
from itertools import cycle, islice

import numpy as np
from confluent_kafka import murmur2

from tests.streams import feedback, stream, unlabelled
from tests.worker.driver import START, Driver, probabilities

PARTITIONS = 6
TICK, TICK_SECONDS = 60, 0.1  # messages a topic
TICKS_A_CONCEPT = 100
KEYS = [f"key-{n}" for n in range(20)]
HOUR_MS = 3_600_000
MODES = {
    "shared": ({"predict_labelled": True}, {"labelled": 1}),
    "key": ({"predict_labelled": True, "scope": "key"}, {"labelled": PARTITIONS}),
    "join": ({"join.max_age": "1h"}, {"labelled": PARTITIONS, "feedback": PARTITIONS}),
}


class Traffic(threading.Thread):
    """Labels flip and a feature shifts every so often, and one message in 60 is bad."""

    def __init__(self, deployment, mode, seed):
        super().__init__(daemon=True)
        self.deployment, self.mode, self.seed = deployment, mode, seed
        self.sent = defaultdict(list)  # by topic: (message, key, time)
        self.time = round(time.time() - 6 * 86_400) * 1000  # past, yet within retention
        self.counts = MODES[mode][1] | {"events": PARTITIONS}
        self.quiet = set()  # of (topic, partition), which get nothing
        self.is_straying = False
        self._random = random.Random(seed)
        self.sending = threading.Lock()
        self.ticks, self.finished = 0, threading.Event()

    def run(self):
        while not self.finished.wait(TICK_SECONDS):
            if len(self.deployment.producer) < 5000:  # or the broker is away
                with self.sending:
                    self.tick()
            self.deployment.producer.poll(0)

    def tick(self, upstream=None):
        """`upstream` has, by topic, another producer to send through."""
        upstream = upstream or {}
        concept, first = self.ticks // TICKS_A_CONCEPT, 2 * TICK * self.ticks
        changes = {"flip_at": 0, "shift_at": 0} if concept % 2 else {}
        messages = stream(2 * TICK, [self.seed, self.ticks], first_id=first, **changes)
        labelled, events = messages[:TICK], messages[TICK:]
        labelled[0]["label"] = f"new-{concept % 8}" if self.ticks % 50 == 49 else "up"
        topics = {
            "events": [*unlabelled(events), b"[]"],
            "labelled": [*labelled, {"features": {"f0": "abc"}, "label": "up"}],
            "feedback": feedback(events),
        }
        for topic in sorted(self.counts):
            self._send(topic, topics[topic], upstream.get(topic))
        self.ticks += 1
        self.time += 4000  # so that the alerts' cool-down passes

    def _send(self, topic, messages, through):
        keys, times = list(islice(cycle(KEYS), len(messages))), [self.time] * len(messages)
        if self.is_straying:
            # A key's second message of three, so that it has neighbours in its partition.
            now = round(time.time() * 1000)
            stray = self._random.choice([1, self.time - 24 * HOUR_MS - 1, now, now + HOUR_MS // 2])
            times[len(KEYS) + self._random.randrange(len(KEYS))] = stray
        chosen = [n for n, key in enumerate(keys) if self.place(topic, key) not in self.quiet]
        messages, keys, times = ([each[n] for n in chosen] for each in (messages, keys, times))
        self.sent[topic] += zip(messages, keys, times, strict=True)
        self.deployment.send(
            topic, messages, keys, times, wait=through is not None, through=through
        )

    def send_ghosts(self, topic, through):
        """Messages to be aborted. The checks do not expect them, and so fail if one is read."""
        ghosts = stream(len(KEYS), first_id=-len(KEYS))
        self.deployment.send(topic, ghosts, KEYS, [self.time] * len(KEYS), through=through)

    def place(self, topic, key):
        return topic, murmur2(key.encode(), self.counts[topic])

    def busy(self):
        """Each (topic, partition) that is getting messages."""
        return {self.place(topic, key) for topic in self.counts for key in KEYS} - self.quiet

    def ids(self, topic):
        return [m["id"] for m, _, _ in self.sent[topic] if isinstance(m, dict) and "id" in m]


def expected_predictions(traffic):
    return traffic.ids("events") + ([] if traffic.mode == "join" else traffic.ids("labelled"))


def check(traffic, settings):
    """Raises AssertionError for the first promise that was broken. Returns what was checked."""
    deployment = traffic.deployment
    predictions, alerts = deployment.read("predictions"), deployment.read("drift")
    _once_each("prediction", [p["id"] for p in predictions], expected_predictions(traffic))
    _check_order(predictions)
    letters = [dict(record.headers()) for record in deployment.records("dead-letters")]
    sources = [(h["source_topic"], h["source_partition"], h["source_offset"]) for h in letters]
    bad = sum(len(sent) - len(traffic.ids(topic)) for topic, sent in traffic.sent.items())
    assert len(set(sources)) == len(sources) == bad, "a dead letter is lost or twice"
    _once_each("alert", [alert["id"] for alert in alerts], {alert["id"] for alert in alerts})
    _check_data_alerts(traffic, settings)
    if traffic.mode == "join":
        joined = [m["id"] for m in deployment.read("labelled") if "served" in m]
        _once_each("joined event", joined, traffic.ids("feedback"))
    else:
        _check_learning(traffic, settings, predictions, alerts)
    return {"predictions": len(predictions), "dead letters": len(letters), "alerts": len(alerts)}


def _once_each(what, found, expected):
    found, expected = Counter(found), Counter(expected)
    assert found == expected, (
        f"{(found - expected).total()} {what}s are repeated and {(expected - found).total()} lost"
    )


def _check_order(predictions):
    last = {}
    for prediction in predictions:
        topic, partition, offset = prediction["source"].values()
        assert offset > last.get((topic, partition), -1), "predictions are out of order"
        last[topic, partition] = offset
        assert prediction["prediction"] is not None or topic.endswith("labelled"), "null is back"


def _check_learning(traffic, settings, predictions, alerts):
    undisturbed = Driver(settings)
    messages, keys, times = zip(*traffic.sent["labelled"], strict=True)
    undisturbed.label(messages, keys=keys, times=np.array(times) - START)
    by_id = {prediction["id"]: prediction for prediction in predictions}
    expected = undisturbed.predictions
    found = [by_id[prediction["id"]] for prediction in expected]
    versions = [[p["model_version"] for p in each] for each in (found, expected)]
    assert versions[0] == versions[1], "a label was lost or learnt twice"
    np.testing.assert_allclose(probabilities(found), probabilities(expected), rtol=0, atol=1e-6)
    of_model = [[a for a in each if a["kind"] != "data"] for each in (alerts, undisturbed.alerts)]
    _once_each("model alert", *([_essence(alert) for alert in each] for each in of_model))


def _check_data_alerts(traffic, settings):
    """Each scorer's own. How the pager merges them depends on which arrives first."""
    deployment, undisturbed = traffic.deployment, Driver(settings, scorers=PARTITIONS)
    for partition in range(PARTITIONS):
        records = [r for r in deployment.records("events") if r.partition() == partition]
        times = np.array([record.timestamp()[1] - START for record in records])
        if records:
            values, keys = [r.value() for r in records], [r.key() for r in records]
            undisturbed.score(values, partition, keys=keys, times=times)
    found = Counter(_essence(alert) for alert in deployment.read("signals"))
    lost = Counter(map(_essence, undisturbed.messages("signals"))) - found
    assert not lost, f"data alerts are lost: {lost}"
    signals = [alert["id"] for alert in deployment.read("signals")]
    _once_each("signal", signals, set(signals))
    assert not signals or any(a["kind"] == "data" for a in deployment.read("drift"))


def _essence(alert):
    return alert["kind"], alert["status"], alert["key"], alert["events_seen"]


def labels_sent(traffic):
    return len(traffic.ids("labelled")) + len(traffic.ids("feedback"))


def wait_for_quiet(deployment, seconds=3):
    """Until no output has grown for a while, so that a repeat has had time to show."""
    sizes = None
    while sizes != (sizes := [len(deployment.records(t)) for t in ("predictions", "drift")]):
        time.sleep(seconds)
