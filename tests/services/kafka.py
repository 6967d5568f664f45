"""Real Apache Kafka: one broker, or a cluster of three."""

import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import ClassVar

from confluent_kafka import ElectionType, KafkaException
from confluent_kafka.admin import AdminClient

from tests.services.programs import (
    CACHE,
    Server,
    Unavailable,
    free_port,
    install,
    installing,
    wait_until,
)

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


def _node(folder, settings, format_arguments=(), jvm=()):
    """Formats a node's storage, and gives the command that runs it."""
    folder.mkdir(parents=True, exist_ok=True)
    config, settings = folder / "server.properties", settings | {"log.dirs": folder / "data"}
    config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    jvm = jvm or ["-Xmx1g", "-cp", _classpath()]
    java = ["java", "-XX:+UseSerialGC", "-Dlog4j2.level=WARN", *jvm]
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
        command = _node(folder, self._properties, format_arguments)
        super().__init__(command, folder, int(self.address.split(":")[1]))

    def answers(self):
        if not super().answers():
            return False
        try:
            admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
            return bool(admin.list_topics(timeout=2).brokers)
        except KafkaException:
            return False


class KafkaCluster:
    """Three brokers, with the controller in another process, as in production.

    A killed node that is both can come back, skip the markers of a transaction that it ends, and
    so leave that transaction open for ever. Topics get one replica unless they ask for more.
    """

    SESSION_SECONDS = 6
    REPLICATED: ClassVar = {"replication_factor": 3, "config": {"min.insync.replicas": "2"}}

    def __init__(self, folder):
        ports = {number: free_port() for number in range(4)}
        common = ONE_QUICK_BROKER | {
            "controller.quorum.voters": f"0@127.0.0.1:{ports[0]}",
            "controller.listener.names": "CONTROLLER",
            "offsets.topic.replication.factor": 3,
            "offsets.topic.num.partitions": 3,
            "transaction.state.log.replication.factor": 3,
            "transaction.state.log.min.isr": 2,
            "transaction.state.log.num.partitions": 3,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "allow.everyone.if.no.acl.found": "true",
            "auto.leader.rebalance.enable": "false",
            "broker.session.timeout.ms": 1000 * self.SESSION_SECONDS,
            "broker.heartbeat.interval.ms": 500,
            "log.index.size.max.bytes": 1 << 20,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
        }
        jvm = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", f"{_classpath()}:{_policy(folder)}"]

        def node(number):
            role, listener = ("broker", "PLAINTEXT") if number else ("controller", "CONTROLLER")
            own = {
                "process.roles": role,
                "node.id": number,
                "listeners": f"{listener}://127.0.0.1:{ports[number]}",
            }
            if not number:
                own["create.topic.policy.class.name"] = "TopicPolicy"
            command = _node(folder / f"node-{number}", common | own, jvm=jvm)
            return Server(command, folder, ports[number])

        with ThreadPoolExecutor(4) as pool:
            self._nodes = list(pool.map(node, ports))
        self.brokers = dict(enumerate(self._nodes[1:], 1))
        self.address = ",".join(f"127.0.0.1:{broker.port}" for broker in self.brokers.values())

    def __enter__(self):
        with ExitStack() as self._running:
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(self._running.enter_context, self._nodes))
            wait_until(lambda: len(self.metadata().brokers) == 3, "the brokers to register")
            self._running = self._running.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    def admin(self):
        """A new one, since an old one remembers leaders that have moved."""
        return AdminClient({"bootstrap.servers": self.address, "log_level": 0})

    def metadata(self):
        return self.admin().list_topics(timeout=60)

    def _partitions(self):
        return [p for topic in self.metadata().topics.values() for p in topic.partitions.values()]

    def stop(self, number):
        """Gracefully: it hands over what it leads first."""
        self.brokers[number].process.terminate()
        self.brokers[number].process.wait(120)

    def kill(self, number):
        self.brokers[number].stop()

    def heal(self):
        """Starts the brokers that are down, and waits until every replica has caught up."""
        for broker in self.brokers.values():
            if broker.process.poll() is not None:
                broker.start()

        def is_whole():
            time.sleep(0.5)
            return len(self.metadata().brokers) == 3 and all(
                len(p.isrs) == len(p.replicas) and p.leader > 0 for p in self._partitions()
            )

        wait_until(is_whole, "the replicas to catch up", 240)

    def elect_preferred_leaders(self):
        """Says how many partitions that moves."""

        def misled():
            return sum(p.leader != p.replicas[0] for p in self._partitions())

        def elect():
            admin = self.admin()
            admin.elect_leaders(ElectionType.PREFERRED).result()
            time.sleep(0.2)
            return not misled()

        moved = misled()
        wait_until(elect, "the preferred leaders")
        return moved


def _policy(folder):
    """Compiles TopicPolicy.java, and gives the folder that holds the class."""
    if not shutil.which("javac"):
        raise Unavailable("needs a JDK, for javac")
    source = Path(__file__).with_name("TopicPolicy.java")
    install(["javac", "-proc:none", "-cp", _classpath(), "-d", folder / "policy", source])
    return folder / "policy"


def limit_client(address, client_id, quota, rate):
    """Sets a quota, such as `producer_byte_rate`, for one client id: see ClientQuota.java."""
    program = Path(__file__).with_name("ClientQuota.java")
    java = ["java", "-XX:TieredStopAtLevel=1", "-cp", _classpath(), program]
    subprocess.run([*java, address, client_id, quota, str(rate)], check=True, capture_output=True)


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
