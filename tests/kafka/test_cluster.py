"""Three brokers: some that leave and return, replication, and a policy on topics."""

import time
from contextlib import ExitStack

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ConfigResource,
    ResourcePatternType,
    ResourceType,
)

from tests.deployment import Deployment
from tests.streams import stream
from tskstream_worker.errors import Unavailable
from tskstream_worker.kafka.clients import Clients
from tskstream_worker.kafka.cluster import Cluster, Partition
from tskstream_worker.settings import Settings

pytestmark = pytest.mark.xdist_group("cluster")
CREATED = ("predictions", "drift", "dead-letters", "signals", "changelog", "models")
LEAVER, RESUME_SECONDS = 2, 30


@pytest.fixture
def deploy(cluster, tmp_path):
    def make(settings=None, partitions=None, inputs=cluster.REPLICATED):
        settings = {"predict_labelled": True} | (settings or {})
        deployment = Deployment(cluster.address, tmp_path, settings, partitions, inputs=inputs)
        return deployments.enter_context(deployment)

    with ExitStack() as deployments:
        yield make


@pytest.fixture
def whole(cluster):
    cluster.heal()


def config(deployment, suffix):
    resource = ConfigResource(ResourceType.TOPIC, deployment.topic(suffix))
    entries = deployment.admin.describe_configs([resource])[resource].result()
    return {name: entry.value for name, entry in entries.items()}


def durabilities(cluster, deployment):
    topics = cluster.metadata().topics
    return {
        (len(partition.replicas), config(deployment, suffix)["min.insync.replicas"])
        for suffix in CREATED
        for partition in topics[deployment.topic(suffix)].partitions.values()
    }


class Trickle:
    """Labels for the first partition only, far enough apart that the others' ends are looked up."""

    def __init__(self, deployment):
        self.deployment, self.sent, self.time = deployment, 0, round(time.time() - 86_400) * 1000

    def send(self):
        self.time += 5000
        messages = stream(10, first_id=self.sent)
        self.deployment.send("labelled", messages, times=[self.time] * 10, partition=0)
        self.sent += 10

    def is_predicted(self, seconds=RESUME_SECONDS):
        self.send()
        return len(self.deployment.read("predictions", self.sent, seconds)) == self.sent


def test_created_topics_are_as_durable_as_the_inputs(cluster, whole, deploy):
    deployment = deploy()
    deployment.start().wait_ready()
    assert durabilities(cluster, deployment) == {(3, "2")}
    assert deployment.command("check").returncode == 0


def test_a_majority_must_be_in_sync_where_the_inputs_settings_are_hidden(cluster, whole, deploy):
    deployment = deploy()
    acls = [
        AclBinding(
            ResourceType.TOPIC, deployment.topic(suffix), ResourcePatternType.LITERAL,
            "User:ANONYMOUS", "*", AclOperation[operation], AclPermissionType[permission],
        )
        for suffix in ("events", "labelled")
        for operation, permission in (("ALL", "ALLOW"), ("DESCRIBE_CONFIGS", "DENY"))
    ]  # fmt: skip
    for done in deployment.admin.create_acls(acls).values():
        done.result()
    result = deployment.command("check", "--create")
    with pytest.raises(Exception, match="AUTHORIZATION_FAILED"):
        config(deployment, "events")
    assert result.returncode == 0, result
    assert durabilities(cluster, deployment) == {(3, "2")}


def test_check_fails_on_a_topic_that_is_less_durable_than_the_inputs(whole, deploy):
    deployment = deploy()
    deployment.create_topic("changelog", 3)
    deployment.create_topic("predictions", 1, replication_factor=3)
    result = deployment.command("check")
    assert result.returncode == 1
    assert f"FAIL  topic {deployment.topic('changelog')}: has 1 replica(s)" in result.stdout
    assert f"FAIL  topic {deployment.topic('predictions')}: set min.insync" in result.stdout


def test_a_tuning_setting_that_the_policy_refuses_is_left_out(deploy):
    deployment = deploy({"name": "hosted-fraud"})
    checked = deployment.command("check")
    deployment.start().wait_ready()
    assert checked.returncode == 0, checked
    assert config(deployment, "models")["cleanup.policy"] == "compact"
    assert Trickle(deployment).is_predicted()


def test_a_setting_that_state_depends_on_is_never_left_out(deploy):
    deployment = deploy({"name": "uncompacted-fraud"})
    line = deployment.start().failure()
    assert "this plan has no compacted topics" in line and "cleanup.policy=compact" in line
    assert "segment.bytes" not in line and not deployment.partitions("models")


def test_a_worker_outlasts_the_one_broker_that_it_was_told_of(cluster, whole, deploy):
    only = f"127.0.0.1:{cluster.brokers[LEAVER].port}"
    deployment = deploy({"bootstrap_servers": only}, {"labelled": 6})
    worker, trickle = deployment.start().wait_ready(), Trickle(deployment)
    assert trickle.is_predicted()
    cluster.stop(LEAVER)
    assert trickle.is_predicted() and trickle.is_predicted()
    assert worker.get("/healthz") and worker.wait_ready()


def test_predictions_go_on_when_leaders_move_back(cluster, deploy):
    cluster.stop(LEAVER)
    deployment = deploy(inputs={"replica_assignment": [[1, 3, LEAVER]]}, partitions={"labelled": 0})
    deployment.create_topic("labelled", 2, replica_assignment=[[1, 3, LEAVER], [LEAVER, 1, 3]])
    deployment.start().wait_ready()
    trickle = Trickle(deployment)
    assert trickle.is_predicted() and trickle.is_predicted()
    cluster.heal()
    assert cluster.elect_preferred_leaders()
    assert trickle.is_predicted() and trickle.is_predicted()


def test_a_partition_with_no_leader_gives_no_position(cluster, whole, deploy):
    deployment = deploy(partitions={"labelled": 0})
    deployment.create_topic("labelled", 2, replica_assignment=[[1], [LEAVER]])
    deployment.send("labelled", stream(5), partition=1)
    settings = Settings(name=deployment.name, bootstrap_servers=cluster.address)
    both, asker = [Partition("labelled", n) for n in range(2)], Cluster(Clients(settings))
    assert list(asker.offsets(both, "latest").values()) == [0, 5]
    cluster.stop(LEAVER)
    with pytest.raises(Unavailable, match=deployment.topic("labelled")):
        asker.offsets(both, "latest")
    cluster.heal()
    for place, offsets in (("earliest", [0, 0]), (-1, [0, 0]), (1, [0, 0]), (2**42, [0, 5])):
        assert list(asker.offsets(both, place).values()) == offsets
