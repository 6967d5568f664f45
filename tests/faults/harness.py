"""Runs three workers over six partitions through seeded faults, then checks every output."""

import random
import signal
import sys
import time
from collections import Counter
from itertools import cycle, islice

from tests.deployment import Deployment
from tests.faults import traffic as checks
from tests.faults.progress import Progress
from tests.faults.traffic import HOUR_MS, MODES, PARTITIONS, Traffic
from tests.faults.worker import STEPS
from tests.services.kafka import limit_client
from tests.services.programs import wait_until
from tskstream.storage.files import load
from tskstream_worker.runtime.pointer import Pointer
from tskstream_worker.runtime.store import object_path

WORKERS, MOST_WORKERS = 3, 4
SESSION_SECONDS, TRANSACTION_SECONDS = 3, 4
RESUME_SECONDS = 30
QUIET_FAULTS = 3  # that strike while partitions stay quiet
FAULTS = (
    *(("kill at", step) for step in STEPS),
    *(("freeze at", step) for step in ("outputs sent", "offsets sent", "committed")),
    ("kill",), ("kill",), ("freeze",), ("scale",), ("scale",),
    ("broker stop",), ("broker kill",), ("election",), ("cluster restart",), ("quota",),
    ("quiet partitions",), ("open transaction", "commit"), ("open transaction", "abort"),
    ("stray timestamps",), ("store outage",), ("store wipe",),
)  # fmt: skip


class Harness:
    def __init__(self, kafka, s3, folder, mode="shared", seed=0, sabotage="", say=print):
        self.kafka, self.s3, self.folder, self.say = kafka, s3, folder, say
        self.random, (self.policy, partitions) = random.Random(seed), MODES[mode]
        settings = self.policy | {
            "checkpoint_url": s3.url,
            "checkpoint_interval": "4s",
            "kafka.session.timeout.ms": 1000 * SESSION_SECONDS,
            "kafka.transaction.timeout.ms": 1000 * TRANSACTION_SECONDS,
        }
        env = s3.client_env | {"SABOTAGE": sabotage}
        partitions = partitions | {"events": PARTITIONS}
        kafka.heal()
        self.deployment = Deployment(
            kafka.address, folder, settings, partitions, env, kafka.REPLICATED
        )
        self.progress, self._slowest, self._quiet_faults = Progress(kafka, self.deployment), 0.0, 0
        self.traffic, self.workers = Traffic(self.deployment, mode, seed), {}

    def schedule(self, count):
        """Every kind in turn, so that even a short run has them all, in a seeded order."""
        faults = list(islice(cycle(self.random.sample(FAULTS, len(FAULTS))), count))
        return self.random.sample(faults, count)

    def run(self, faults):
        with self.deployment:
            for _ in range(10):  # so that a model exists before any event is scored
                self.traffic.tick()
            self.deployment.producer.flush(60)
            for number in range(WORKERS):
                self._start(number)
            self._wait(lambda: all(w.get("/readyz") for w in self.workers.values()), "the workers")
            self.traffic.start()
            self._wait(lambda: not self.progress.unmoved({}, self.traffic.busy()), "the start")
            self._settle()
            for done, (kind, *arguments) in enumerate(faults, 1):
                getattr(self, "_" + kind.replace(" ", "_"))(*arguments)
                self.say(f"{done}:", kind, *arguments)
                if self.random.random() < 0.7:  # otherwise the next strikes during the recovery
                    self._settle()
                self._quiet_faults -= 1
                if self._quiet_faults < 0:
                    self._set_quiet(set())
            return self._finish() | Counter(kind for kind, *_ in faults)

    def _start(self, number):
        order = self._order_file(number)
        order.unlink(missing_ok=True)
        self.workers[number] = self.deployment.start(
            {"instance_id": f"w{number}"},
            command=(sys.executable, "-m", "tests.faults.worker"),
            env={"FAULT_FILE": str(order)},
        )

    def _order_file(self, number):
        return self.folder / f"{self.deployment.name}-fault-{number}"

    def _supervise(self):
        """Restart as Kubernetes would. A worker may fail only by starting during an outage."""
        for number, worker in self.workers.items():
            if not worker.running:
                code, log = worker.process.returncode, worker.log_path.read_text()[-3000:]
                assert code == -signal.SIGKILL or (code == 1 and not worker.logs("started")), log
                self._start(number)

    def _wait(self, condition, what):
        wait_until(lambda: self._supervise() or condition(), f"{what}; see {self.folder}", 240)

    def _pause(self, seconds):
        deadline = time.monotonic() + seconds
        self._wait(lambda: time.monotonic() > deadline, "time to pass")

    def _settle(self):
        self._wait(lambda: all(w.logs("started") for w in self.workers.values()), "the workers")
        self._check_progress()
        self._wait(lambda: all(w.get("/readyz") for w in self.workers.values()), "the workers")
        self._pause(self.random.uniform(0.2, 1.5))

    def _check_progress(self):
        """Call when the cluster is healthy, and every worker's process has started."""
        before, began = self.progress.marks(), time.monotonic()
        while still := self.progress.unmoved(before, self.traffic.busy()):
            self._supervise()
            waited = time.monotonic() - began
            assert waited < RESUME_SECONDS, f"no progress on {sorted(still)}; see {self.folder}"
            time.sleep(0.2)
        self._slowest = max(self._slowest, time.monotonic() - began)

    def _victim(self):
        """Half the time the first, which has the shared learner."""
        return self.random.choice([min(self.workers), self.random.choice(list(self.workers))])

    def _kill(self):
        self.workers[self._victim()].kill()
        self._supervise()

    def _strike_at(self, step, name):
        number = self._victim()
        self._wait(lambda: self.workers[number].logs("started"), "the worker to start")
        order, worker = self._order_file(number), self.workers[number]
        order.write_text(f"{step} {name}")
        wait_until(lambda: not order.exists(), f"the step {step!r}; see {worker.log_path}", 240)
        return worker

    def _kill_at(self, step):
        self._strike_at(step, "SIGKILL").process.wait(30)
        self._supervise()

    def _freeze_at(self, step):
        self._thaw_later(self._strike_at(step, "SIGSTOP"))

    def _freeze(self):
        worker = self.workers[self._victim()]
        worker.process.send_signal(signal.SIGSTOP)
        self._thaw_later(worker)

    def _thaw_later(self, worker):
        self._pause(SESSION_SECONDS + self.random.uniform(0.5, TRANSACTION_SECONDS))
        worker.process.send_signal(signal.SIGCONT)

    def _scale(self):
        self._settle()
        absent = sorted(set(range(MOST_WORKERS)) - self.workers.keys())
        if absent and (len(self.workers) < WORKERS or self.random.random() < 0.5):
            self._start(self.random.choice(absent))
        else:
            self.workers.pop(self._victim()).stop()

    def _broker_stop(self):
        """A worker that starts meanwhile learns of leaders that an election will replace."""
        self.kafka.stop(self.random.choice(list(self.kafka.brokers)))
        if self.random.random() < 0.5:
            self._kill()
        self._settle()
        self.kafka.heal()

    def _broker_kill(self):
        self._kill_brokers([self.random.choice(list(self.kafka.brokers))])
        self._settle()
        self.kafka.heal()

    def _cluster_restart(self):
        self._kill_brokers(self.kafka.brokers)
        self.kafka.heal()

    def _kill_brokers(self, numbers):
        # Even an idempotent producer can repeat a batch that was in flight at the kill, and the
        # workers would rightly answer both copies.
        with self.traffic.sending:
            assert self.deployment.producer.flush(120) == 0
            for number in numbers:
                self.kafka.kill(number)
        self._pause(self.kafka.SESSION_SECONDS + 1)  # until the controller has fenced them

    def _election(self):
        while not self.kafka.elect_preferred_leaders():
            self._broker_stop()

    def _quota(self):
        quotas = "producer_byte_rate,consumer_byte_rate"
        limit_client(self.kafka.address, "", quotas, 50_000)
        try:
            self._pause(self.random.uniform(6, 12))
        finally:
            limit_client(self.kafka.address, "", quotas, "")

    def _quiet_partitions(self):
        """One partition has no events, and another has events but no labels."""
        idle, unlabelled = self.random.sample(range(PARTITIONS), 2)
        quiet = {(topic, n) for topic in ("labelled", "feedback") for n in (idle, unlabelled)}
        self._set_quiet(quiet | {("events", idle)})
        self._quiet_faults = QUIET_FAULTS
        self._pause(2)

    def _set_quiet(self, partitions):
        with self.traffic.sending:
            self.traffic.quiet = partitions

    def _open_transaction(self, ending):
        """Holds up one input, while the others' time goes past `join.max_age`."""
        traffic, upstream = self.traffic, self.deployment.open_transaction()
        topic = self.random.choice(sorted(traffic.counts))
        with traffic.sending:
            assert self.deployment.producer.flush(120) == 0
            if ending == "commit":
                traffic.tick({topic: upstream})
            else:
                traffic.send_ghosts(topic, upstream)
        self._pause(2)
        with traffic.sending:
            traffic.time += 2 * HOUR_MS
        self._pause(self.random.uniform(2, 6))
        (upstream.commit_transaction if ending == "commit" else upstream.abort_transaction)(60)

    def _stray_timestamps(self):
        self.traffic.is_straying = True
        self._kill()  # so that some are met in a backlog
        self._pause(4)
        self.traffic.is_straying = False

    def _store_wipe(self):
        self._settle()
        while paths := self._stored():
            self.s3.store.delete(paths)
        self._wait(self._has_every_checkpoint, "fresh checkpoints")
        self._kill()

    def _stored(self):
        return [each["path"] for each in self.s3.store.list(self.deployment.name).collect()]

    def _has_every_checkpoint(self):
        time.sleep(0.5)
        pointers = [Pointer.parse(each.metadata or "") for each in self.progress.committed()]
        newest = [(p.lineage, p.checkpoints[0].sequence) for p in pointers if p]
        stored = "\n".join(self._stored())
        return newest and all(object_path("", *each) in stored for each in newest if each[1])

    def _store_outage(self):
        self.s3.process.send_signal(signal.SIGSTOP)
        try:
            self._pause(self.random.uniform(4, 12))
            self._kill()
            self._pause(2)
        finally:
            self.s3.process.send_signal(signal.SIGCONT)

    def _finish(self):
        traffic, deployment = self.traffic, self.deployment
        self._set_quiet(set())
        self._settle()
        traffic.finished.set()
        traffic.join()
        assert deployment.producer.flush(120) == 0
        expected = len(checks.expected_predictions(traffic))
        self._wait(lambda: len(deployment.records("predictions")) >= expected, "the predictions")
        checks.wait_for_quiet(deployment)
        checked = checks.check(traffic, self.policy)
        self._wait(lambda: all(w.get("/readyz") for w in self.workers.values()), "the workers")
        self._pause(1)
        for worker in self.workers.values():
            worker.stop()
        for worker in deployment.workers:
            assert "Traceback" not in worker.log_path.read_text(), worker.log_path
        learnt = self._learnt()
        assert learnt == checks.labels_sent(traffic), "labels are miscounted"
        return checked | {"labels learnt": learnt, "longest pause": round(self._slowest, 1)}

    def _learnt(self):
        """By the learners' last checkpoints, whose paths end in rising sequence numbers."""
        paths = sorted(path for path in self._stored() if "/learner-" in path)
        total, file = 0, self.folder / "last.safetensors"
        for path in {path.split("/")[1]: path for path in paths}.values():
            file.write_bytes(self.s3.store.get(path).bytes())
            total += sum(classifier.version for classifier in load(file).values())
        return total
