"""A real Apache Kafka broker."""

import os
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.services.programs import CACHE, Server, Unavailable, free_port, install, installing

VERSION = os.environ.get("TEST_KAFKA_VERSION", "4.4.0")
CLUSTER_ID = "tskstreamTestCluster00"
ONE_QUICK_BROKER = {
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 2,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 2,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "auto.create.topics.enable": "false",
}


def _classpath():
    if not (shutil.which("java") and shutil.which("mvn")):
        raise Unavailable("needs TEST_KAFKA=host:port, a Docker engine, or Java 17 and Maven")
    with installing(f"kafka-{VERSION}") as folder:
        if folder:
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
            pom = Path(__file__).with_name("pom.xml")
            choices = [f"-Dkafka.version={VERSION}", f"-DoutputDirectory={folder}"]
            install(["mvn", "-q", "-B", "-f", pom, f"-Pkafka-{VERSION[0]}", goal, *choices])
    return f"{CACHE}/kafka-{VERSION}/*"


def _node(folder, settings, format_arguments=()):
    """Formats a node's storage, and gives the command that runs it."""
    folder.mkdir(parents=True, exist_ok=True)
    config, settings = folder / "server.properties", settings | {"log.dirs": folder / "data"}
    config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    java = ["java", "-Xmx1g", "-XX:+UseSerialGC", "-Dlog4j2.level=WARN", "-cp", _classpath()]
    tool = ["kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", config]
    subprocess.run([*java, *tool, *format_arguments], check=True, capture_output=True)
    return [*java, "kafka.Kafka", config]


class LocalKafka(Server):
    """Run from Kafka's own jars. `listeners` maps more listeners' names to their protocols."""

    def __init__(self, folder, properties=None, listeners=None, format_arguments=()):
        protocols = {"CONTROLLER": "PLAINTEXT", "PLAIN": "PLAINTEXT", **(listeners or {})}
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in protocols}
        self.address = self.addresses["PLAIN"]
        self._properties = ONE_QUICK_BROKER | {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAIN",
            "listeners": ",".join(f"{name}://{at}" for name, at in self.addresses.items()),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "log.index.size.max.bytes": 1 << 20,
            **(properties or {}),
        }
        command = self._command(folder, format_arguments)
        super().__init__(command, folder, int(self.address.split(":")[1]))

    def _command(self, folder, format_arguments):
        return _node(folder, self._properties, format_arguments)

    def answers(self):
        if not super().answers():
            return False
        try:
            admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
            return bool(admin.list_topics(timeout=2).brokers)
        except KafkaException:
            return False


class KillableKafka(LocalKafka):
    """With its controller in another process, as in production.

    A killed node that is both can come back, skip the markers of a transaction that it ends, and
    so leave that transaction open for ever.
    """

    SESSION_SECONDS = 4

    def _command(self, folder, format_arguments):
        address = self.addresses["CONTROLLER"]
        session = {"broker.session.timeout.ms": 1000 * self.SESSION_SECONDS}
        settings = self._properties | session | {"broker.heartbeat.interval.ms": 500}
        own = {"process.roles": "controller", "listeners": f"CONTROLLER://{address}"}
        command = _node(folder / "controller", settings | own)
        self._controller = Server(command, folder, int(address.split(":")[1]))
        own = {"process.roles": "broker", "node.id": 2, "listeners": f"PLAIN://{self.address}"}
        return _node(folder, settings | own)

    def __enter__(self):
        with ExitStack() as on_failure:
            on_failure.enter_context(self._controller)
            self.start()
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        self.stop()
        self._controller.stop()

    def restart(self):
        time.sleep(self.SESSION_SECONDS + 1)  # until the controller has fenced it
        self.start()


def _has_docker():
    if not shutil.which("docker"):
        return False
    return subprocess.run(["docker", "info"], capture_output=True).returncode == 0


@contextmanager
def broker(folder):
    """The address of the first of: TEST_KAFKA, a container, Kafka's jars.

    TEST_KAFKA_VERSION chooses the jars of that version, even where there is a Docker engine.
    """
    if address := os.environ.get("TEST_KAFKA"):
        yield address
    elif "TEST_KAFKA_VERSION" not in os.environ and _has_docker():
        from testcontainers.kafka import KafkaContainer

        container = KafkaContainer().with_kraft()
        for key, value in ONE_QUICK_BROKER.items():
            container.with_env(f"KAFKA_{key.upper().replace('.', '_')}", str(value))
        with container:
            yield container.get_bootstrap_server()
    else:
        with LocalKafka(folder) as kafka:
            yield kafka.address
