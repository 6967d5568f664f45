"""Which cluster and which topics these are. A name can come to stand for another topic."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection

from tskstream_worker.kafka.clients import REQUEST_SECONDS, explained
from tskstream_worker.kafka.cluster import Cluster
from tskstream_worker.settings.schema import Role

UNKNOWN = ""  # as on a broker that has no topic ids


class Topic(NamedTuple):
    name: str
    id: str

    def is_same(self, other: "Topic") -> bool:
        return self.name == other.name and (self.id == other.id or UNKNOWN in (self.id, other.id))


class Identity(NamedTuple):
    cluster: str
    topics: dict[Role, Topic]  # those that exist

    def replaced(self, known: Mapping[Role, Topic]) -> list[Role]:
        """The roles whose topic is not the one that was known."""
        return [r for r, now in self.topics.items() if r in known and not now.is_same(known[r])]


def identify(cluster: Cluster) -> Identity:
    """Of the topics whose offsets the deployment commits."""
    with explained("describe the cluster"):
        described = cluster.admin.describe_cluster(request_timeout=REQUEST_SECONDS).result()
    topics = find_topics(cluster, (*cluster.settings.inputs, "signals"))
    return Identity(described.cluster_id or UNKNOWN, topics)


def find_topics(cluster: Cluster, roles: Iterable[Role]) -> dict[Role, Topic]:
    names, found = {role: cluster.settings.topic(role) for role in roles}, {}
    with explained("describe the topics"):
        answers = cluster.admin.describe_topics(
            TopicCollection(list(names.values())), request_timeout=REQUEST_SECONDS
        )
        for role, name in names.items():
            try:
                topic_id = answers[name].result().topic_id
            except KafkaException as exception:
                if exception.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                    continue
                raise
            is_set = topic_id.get_most_significant_bits() or topic_id.get_least_significant_bits()
            found[role] = Topic(name, str(topic_id) if is_set else UNKNOWN)
    return found


def what_happened(role: Role, before: Topic, now: Topic) -> str:
    if before.name == now.name:
        return f"{now.name} has been deleted and made again"
    return f"topics.{role} was {before.name}, and is now {now.name}"
