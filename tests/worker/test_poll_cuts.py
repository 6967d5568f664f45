"""The same records, cut into other fetches and polls, give the same joins, labels and alerts."""

from functools import cache

import numpy as np
import orjson
import pytest
from pydantic import TypeAdapter

from tests.streams import feedback, stream, unlabelled
from tests.worker.driver import Driver, reloaded
from tests.worker.fetching import ALL, EVENTS, FEEDBACK, Partitions
from tskstream_worker.codecs.records import Outbox
from tskstream_worker.kafka.cluster import Partition
from tskstream_worker.kafka.reader import Amount
from tskstream_worker.runtime.clock import Clock
from tskstream_worker.runtime.inbox import Inbox
from tskstream_worker.runtime.pacing import bound_held

COUNT, KEYS = 5000, (b"a", b"b")
STORED_CLOCK = TypeAdapter(Clock)


def untidy(rng, times):
    """In steps, so that many are equal, with jitter and strays. The last is a stray too."""
    times = times // 50 * 50 - 50 * (rng.random(len(times)) < 0.05)
    strays = np.append(np.arange(0, len(times) - 2, 97), len(times) - 1)
    times[strays] += rng.choice([-(10**7), 10**7, 10**12], len(strays))
    return times


def late_labels(rng):
    log, messages = Partitions(EVENTS, FEEDBACK), stream(COUNT, 1, shift_at=COUNT // 2)
    for n in rng.integers(100, COUNT, 100):
        messages[n]["id"] = messages[n - rng.integers(1, 100)]["id"]
    keys, times = [KEYS[n % 2] for n in range(COUNT)], np.cumsum(rng.integers(0, 40, COUNT))
    times[1000:2000] = times[1000] + np.arange(1000)  # a burst, which overfills the buffer
    times[4000:] += 60_000  # a lull, after which all that waits is due
    log.send(EVENTS, untidy(rng, times), unlabelled(messages), keys)
    chosen = rng.integers(0, COUNT, COUNT)  # some have no label, and some have several
    arrivals = times[chosen] + rng.integers(-6000, 7000, COUNT)
    chosen = chosen[np.argsort(arrivals)]
    labels = feedback([messages[n] for n in chosen])
    log.send(FEEDBACK, untidy(rng, np.sort(arrivals)), labels, [keys[n] for n in chosen])
    return log


def labelled(rng, partitions):
    log = Partitions(*(Partition("labelled", n) for n in range(partitions)))
    messages, owners = stream(COUNT, 2, flip_at=COUNT // 2), rng.integers(0, partitions, COUNT)
    for partition in log.rows:
        own = np.flatnonzero(owners == partition.number)
        keys = [KEYS[n % 2] for n in own]
        log.send(partition, untidy(rng, 20 * own), [messages[n] for n in own], keys)
    return log


@cache
def served(scope):
    keys = [KEYS[n % 2] for n in range(2000)]
    return Driver({"scope": scope}).label(stream(2000), keys=keys).learner.offer()


def outcome(task, log, rng=None):
    """With no `rng`, all is read in one poll."""
    out, clock = Outbox(), Clock()
    inbox = Inbox(log.starts, 500, clock)
    while not log.is_read_by(inbox):
        if rng is None:
            polled = log.poll(inbox, ALL)
        else:
            partition = [*log.rows][rng.integers(len(log.rows))]
            log.fetch(inbox, partition, rng.choice([1, 2, 97, 600]), tells_end=rng.random() < 0.5)
            most = Amount(rng.choice([1, 2, 96, 1000]), rng.choice([1, 30_000, 10**7]))
            until = task.furthest_time(most.records, most.bytes)
            polled = inbox.release(most, log.find_ends, task.room_ahead, until)
            bound_held([inbox], 200_000)
        if polled or inbox.is_stepping:
            given = served(task.settings.scope)._replace(time_reached=inbox.time_reached)
            task.process(polled, given, out)
        if rng is not None and rng.random() < 0.05:
            task, clock = reloaded(task), STORED_CLOCK.validate_json(STORED_CLOCK.dump_json(clock))
            inbox = Inbox(inbox.positions, 500, clock)
    alerts = map(orjson.loads, out.values("signals") + out.values("drift"))
    return {
        "joins": {series[1]: n for series, n in out.counts.items() if series[0] == "joins" and n},
        "labels": [(m["id"], m["label"]) for m in map(orjson.loads, out.values("labelled"))],
        "predictions": [
            (m["id"], m["prediction"]) for m in map(orjson.loads, out.values("predictions"))
        ],
        # Keys are taken in turn within a poll, so only each key's own alerts have an order.
        "alerts": [
            {name: alert[name] for name in ("key", "kind", "status", "time", "episode")}
            for alert in sorted(alerts, key=lambda alert: alert["key"] or "")
        ],
    }


@pytest.mark.parametrize("default", [{}, {"join.default_label": "down"}], ids=["plain", "default"])
@pytest.mark.parametrize("scope", ["shared", "key"])
@pytest.mark.parametrize("seed", range(2))
def test_cuts_change_nothing_that_a_scorer_does(seed, scope, default):
    rng = np.random.default_rng(seed)
    limits = {"join.max_age": "5s", "join.max_events": 600, "join.max_early_labels": 150}
    settings, log = {"scope": scope, **limits, **default}, late_labels(rng)
    whole = outcome(Driver(settings).scorers[0], log)
    assert {"joined", "early", "late", "duplicate", "evicted"} <= whole["joins"].keys()
    assert whole["alerts"]
    assert outcome(Driver(settings).scorers[0], log, rng) == whole


@pytest.mark.parametrize(("scope", "partitions"), [("shared", 3), ("key", 1)])
@pytest.mark.parametrize("seed", range(2))
def test_cuts_change_nothing_that_a_learner_does(seed, scope, partitions):
    rng = np.random.default_rng(seed)
    settings, log = {"scope": scope, "predict_labelled": True}, labelled(rng, partitions)
    whole = outcome(Driver(settings).learner, log)
    assert whole["alerts"]
    assert outcome(Driver(settings).learner, log, rng) == whole
