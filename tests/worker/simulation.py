"""Real workers on a Kafka that lives in memory, so that a seed decides each fetch and fault."""

import random
import time
from collections import defaultdict
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import orjson

from tests.streams import as_bytes
from tests.worker.driver import START, settings_from
from tskstream_worker.codecs.records import Records
from tskstream_worker.errors import Aborted, Unavailable
from tskstream_worker.kafka.cluster import Cluster, Partition
from tskstream_worker.kafka.group import Membership
from tskstream_worker.kafka.identity import Identity, Topic
from tskstream_worker.kafka.reader import Polled
from tskstream_worker.monitoring.health import Health
from tskstream_worker.monitoring.metrics import Metrics
from tskstream_worker.runtime import (
    changelog,
    checkpoints,
    commit,
    model_feed,
    recovery,
    topic_watch,
    worker,
)
from tskstream_worker.runtime.slot import Slot


class Simulation:
    def __init__(self, patch, folder, settings=None, partitions=1, seed=0):
        own = {"bootstrap_servers": "none", "checkpoint_url": folder.as_uri()}
        self.settings, self.folder = settings_from(own | (settings or {})), folder
        self.random, self.now = random.Random(seed), 0.0
        self.logs = defaultdict(list)  # by partition: (key, value, time), or None if it has gone
        self.committed, self.generation, self.workers = {}, 0, {}
        self.counts = dict.fromkeys(self.settings.inputs, partitions)
        self.abort_share = 0  # of commits. Half of those have gone through all the same.
        self._patch(patch)

    def _patch(self, patch):
        topics = lambda _, roles: {r: Topic(self.settings.topic(r), "id") for r in roles}  # noqa: E731
        clock = SimpleNamespace(monotonic=lambda: self.now, time=time.time)
        for module, name, fake in (
            (worker, "Cluster", lambda clients: FakeCluster(self, clients.settings)),
            (worker, "Group", lambda clients, _: FakeGroup(self, clients.settings.instance_id)),
            (worker, "Writer", lambda *_: FakeWriter(self)),
            (worker, "Reader", lambda *_: FakeReader(self)),
            (worker, "identify", lambda c: Identity("cluster", topics(c, self.settings.inputs))),
            (worker, "Progress", lambda *_: Mock(is_stalled=False)),
            (worker, "warm_up", lambda _: None),
            (worker, "tuned_for_polls", nullcontext),
            (worker, "release_memory", lambda **_: None),
            (changelog, "Reader", lambda *_, **__: FakeReader(self)),
            (topic_watch, "find_topics", topics),
            (checkpoints, "in_background", at_once),
            (checkpoints, "time", clock),
            (commit, "time", clock),
            (model_feed, "time", clock),
            (
                recovery,
                "Slot",
                lambda *a, **k: Slot(*a, **k, changed_at=self.now, pruned_at=self.now),
            ),
        ):
            patch.setattr(module, name, fake)

    def start(self, name, **settings):
        chosen = self.settings.model_copy(update={"instance_id": name, **settings})
        self.workers[name] = started = worker.Worker(chosen, Health(), Metrics())
        started.stopping.wait = lambda _: None
        started._start(ExitStack())
        self.generation += 1
        return started

    def kill(self, name):
        del self.workers[name]
        self.generation += 1

    def stop(self, name):
        self.workers[name]._finish()
        self.kill(name)

    def step(self, name, seconds=0.1):
        self.now += seconds
        try:
            self.workers[name]._step()
        except (Aborted, Unavailable) as problem:
            self.workers[name]._roll_back(problem)

    def settle(self):
        """Until no worker has written anything for a while."""
        self.abort_share, quiet = 0, 0
        while quiet < 15:
            before = sum(map(len, self.logs.values()))
            for name in self.workers:
                self.step(name)
            quiet = quiet + 1 if before == sum(map(len, self.logs.values())) else 0

    def send(self, role, messages, partition=0, keys=None):
        for n, message in enumerate(messages):
            key = keys[n].encode() if keys else None
            self.append(Partition(role, partition), key, as_bytes(message))

    def append(self, partition, key, value):
        self.logs[partition].append((key, value, START + round(1000 * self.now)))

    def records(self, role):
        return [r for p, log in sorted(self.logs.items()) if p.role == role for r in log if r]

    def read(self, role):
        return [orjson.loads(value) for _, value, _ in self.records(role)]

    def compact(self, partition):
        log = self.logs[partition]
        last = {record[0]: offset for offset, record in enumerate(log) if record}
        log[:] = [r if r and r[1] and last[r[0]] == at else None for at, r in enumerate(log)]

    def slots(self, name):
        return {slot.name: slot for slot in self.workers[name]._tasks}

    def served_by(self, name):
        tasks = self.workers[name]._tasks
        return tasks.follower and tasks.follower.serving


def at_once(work):
    done = Future()
    try:
        done.set_result(work())
    except Unavailable as error:
        done.set_exception(error)
    return done


class FakeCluster(Cluster):
    def __init__(self, kafka, settings):
        self._kafka, self.settings, self.counts = kafka, settings, kafka.counts
        self.questions = SimpleNamespace(client=SimpleNamespace(poll=lambda _: None))

    def prepare(self):
        self.counts |= {role: plan.partitions for role, plan in self.plans().items()}

    def refresh(self):
        pass

    connect = refresh

    def offsets(self, partitions, place, uncommitted=False):
        return {p: 0 if place == "earliest" else len(self._kafka.logs[p]) for p in partitions}


class FakeGroup:
    """A member hears of a new generation only some polls later, as a slow one does."""

    def __init__(self, kafka, name):
        self._kafka, self._name, self.membership = kafka, name, None

    def join(self):
        pass

    leave = join

    def poll(self, _seconds):
        kafka, known = self._kafka, self.membership and self.membership.credential
        if known != kafka.generation and (not known or kafka.random.random() < 0.5):
            members = sorted(kafka.workers)
            partitions = frozenset(
                Partition(role, n)
                for role in (*kafka.settings.inputs, "signals")
                for n in range(kafka.counts[role])
                if members[n % len(members)] == self._name
            )
            self.membership = Membership(partitions, kafka.generation)
        return self.membership

    def committed(self, partitions):
        return {p: self._kafka.committed[p] for p in partitions if p in self._kafka.committed}


class FakeReader:
    def __init__(self, kafka):
        self._kafka, self._next, self.renewals = kafka, {}, 0

    def read(self, starts):
        self._next = {p: self._next.get(p, start) for p, start in starts.items()}

    def stop(self, partitions):
        self._next = {p: at for p, at in self._next.items() if p not in set(partitions)}

    def poll(self, *_):
        kafka, records, ends = self._kafka, {}, {}
        for partition, start in sorted(self._next.items()):
            log = kafka.logs[partition]
            stop = self._next[partition] = min(len(log), start + kafka.random.choice([1, 7, 500]))
            if offsets := [offset for offset in range(start, stop) if log[offset]]:
                keys, values, times = map(list, zip(*map(log.__getitem__, offsets), strict=True))
                places = np.full(len(offsets), partition.number), np.array(offsets), np.array(times)
                topic = kafka.settings.topic(partition.role)
                records[partition] = Records(topic, *places, keys, values)
            if stop == len(log):
                ends[partition] = stop
        return Polled(records, ends)

    def position(self, partition):
        return self._next.get(partition)

    def renew(self):
        self._next, self.renewals = {}, self.renewals + 1

    def high_watermark(self, partition):
        return len(self._kafka.logs[partition]) if partition in self._next else None

    def close(self):
        pass


class FakeWriter:
    def __init__(self, kafka):
        self._kafka = kafka

    def connect(self):
        pass

    @contextmanager
    def transaction(self):
        kafka, self._sent = self._kafka, []
        yield
        luck = kafka.random.random()
        if self._generation != kafka.generation or luck < kafka.abort_share / 2:
            raise Aborted("fenced, or unlucky")
        for output, on_delivery in self._sent:
            for number, key, value in zip(*output[1:4], strict=True):
                partition = Partition(output.role, int(number) % kafka.counts[output.role])
                kafka.append(partition, key, value)
                if on_delivery:
                    on_delivery(len(kafka.logs[partition]) - 1)
        kafka.committed |= self._offsets
        if luck < kafka.abort_share:
            raise Aborted("it committed, but the answer was lost")

    def send(self, output, on_delivery=None):
        self._sent.append((output, on_delivery))

    def send_offsets(self, offsets, credential):
        self._offsets, self._generation = offsets, credential
