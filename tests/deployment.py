"""A deployment on a real broker, driven as a user would: by topics, signals and the command."""

import os
import secrets
import signal
import subprocess
import sys
import urllib.request

import orjson
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from tests.services.programs import free_port, wait_until
from tests.streams import as_bytes

COMMAND = (sys.executable, "-m", "tskstream_worker")


class WorkerProcess:
    def __init__(self, command, env, log_path, port):
        self.log_path, self.port = log_path, port
        with log_path.open("wb") as log:
            self.process = subprocess.Popen(command, env=env, stdout=log, stderr=log)

    @property
    def running(self):
        return self.process.poll() is None

    def logs(self, event=None):
        lines = [orjson.loads(line) for line in self.log_path.read_text().split("\n")[:-1]]
        return [line for line in lines if event in (None, line["event"])]

    def get(self, path):
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=5) as reply:
                return reply.read().decode()
        except OSError:
            return None

    def metric(self, series):
        lines = (line.rpartition(" ") for line in (self.get("/metrics") or "").splitlines())
        return sum(float(value) for name, _, value in lines if name == f"tskstream_{series}")

    def wait(self, condition, what, seconds=120):
        def checked():
            assert self.running, self.log_path.read_text()
            return condition()

        return wait_until(checked, f"{what}; see {self.log_path}", seconds)

    def wait_ready(self):
        self.wait(lambda: self.get("/readyz"), "readiness", 300)
        return self

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(60) == 0, self.log_path.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def failure(self):
        """The one line that it ends with."""
        assert self.process.wait(120) == 1, self.log_path.read_text()
        return self.logs()[-1]["event"]


class Deployment:
    def __init__(self, kafka, folder, settings=None, partitions=None, env=None, inputs=None):
        """`inputs` are the options of the input topics, such as `replication_factor`."""
        self.name = (settings or {}).get("name") or f"t{secrets.token_hex(4)}"
        self.kafka, self.folder = kafka, folder
        self.store_folder = folder / "store" / self.name
        self.settings = {
            "name": self.name,
            "bootstrap_servers": kafka,
            "checkpoint_url": (folder / "store").as_uri(),
            "http_host": "127.0.0.1",
            **(settings or {}),
        }
        self.env = os.environ | (env or {})
        self.client = {"bootstrap.servers": kafka, "log_level": 0, "reconnect.backoff.max.ms": 500}
        self.admin = AdminClient(self.client)
        self.workers, self._readers = [], {}
        self.producer = Producer(
            self.client | {"partitioner": "murmur2_random", "enable.idempotence": True}
        )
        for topic, count in ({"events": 1, "labelled": 1} | (partitions or {})).items():
            if count:
                self.create_topic(topic, count, **(inputs or {}))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
        for consumer, _ in self._readers.values():
            consumer.close()

    def topic(self, suffix):
        return f"{self.name}.{suffix}"

    def partitions(self, suffix):
        topic = self.admin.list_topics(timeout=30).topics.get(self.topic(suffix))
        return len(topic.partitions) if topic else 0

    def create_topic(self, suffix, count, **config):
        (done,) = self.admin.create_topics([NewTopic(self.topic(suffix), count, **config)]).values()
        done.result()
        wait_until(lambda: self.partitions(suffix), "the topic")

    def open_transaction(self):
        """An upstream producer, to `send` through. Its transaction may stay open for long."""
        own = {"transactional.id": f"{self.name}-upstream", "transaction.timeout.ms": 600_000}
        producer = Producer(self.client | own | {"partitioner": "murmur2_random"})
        producer.init_transactions(60)
        producer.begin_transaction()
        return producer

    def send(self, suffix, messages, keys=None, times=None, partition=-1, wait=True, through=None):
        producer = self.producer if through is None else through
        for n, message in enumerate(messages):
            key, time = keys[n] if keys else None, times[n] if times else 0
            producer.produce(self.topic(suffix), as_bytes(message), key, partition, timestamp=time)
            if n % 50_000 == 49_999:
                producer.flush(120)
        assert not wait or producer.flush(120) == 0

    def flags(self, settings=None):
        chosen = self.settings | (settings or {})
        return [f"--set={key}={value}" for key, value in chosen.items() if value is not None]

    def start(self, settings=None, command=COMMAND, env=None):
        port, number = free_port(), len(self.workers)
        own = {"instance_id": f"w{number}", "http_port": port, **(settings or {})}
        log_path = self.folder / f"{self.name}-worker-{number}.log"
        command = [*command, "run", *self.flags(own)]
        self.workers.append(WorkerProcess(command, self.env | (env or {}), log_path, port))
        return self.workers[-1]

    def command(self, *arguments, settings=None):
        command = [*COMMAND, *map(str, arguments), *self.flags(settings)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=300)

    def records(self, suffix):
        """All that a `read_committed` consumer has been able to read so far."""
        if suffix not in self._readers:
            if not (count := self.partitions(suffix)):
                return []
            quick = {"fetch.wait.max.ms": 50, "fetch.queue.backoff.ms": 10}
            consumer = Consumer(self.client | quick | {"group.id": "reader"})
            consumer.assign([TopicPartition(self.topic(suffix), p, 0) for p in range(count)])
            self._readers[suffix] = consumer, []
        consumer, records = self._readers[suffix]
        while batch := [m for m in consumer.consume(100_000, 0.1) if not m.error()]:
            records += batch
            if len(batch) < 5000:
                break
        return records

    def read(self, suffix, at_least=0, seconds=120):
        """The messages, once there are enough. Fails at once if every worker has failed."""

        def enough():
            if len(self.records(suffix)) >= at_least:
                return True
            codes = [worker.process.poll() for worker in self.workers]
            is_hopeless = codes and None not in codes and codes[-1] > 0
            assert not is_hopeless, self.workers[-1].log_path.read_text()[-3000:]

        wait_until(enough, f"{at_least} messages on {suffix}; see {self.folder}", seconds)
        return [orjson.loads(record.value()) for record in self.records(suffix)]
