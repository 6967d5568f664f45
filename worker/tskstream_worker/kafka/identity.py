"""Which cluster and which topics these are. A name can come to stand for another topic."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient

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
    topics = find_topics(cluster, (*cluster.settings.inputs, "signals"))
    return Identity(cluster.id, topics)


def find_topics(cluster: Cluster, roles: Iterable[Role]) -> dict[Role, Topic]:
    names = {role: cluster.settings.topic(role) for role in roles}
    if cluster.id.startswith("mockCluster"):  # the demo's, which has no controller to ask
        return {role: Topic(name, UNKNOWN) for role, name in names.items()}

    def describe(client: AdminClient, seconds: float) -> dict[Role, Topic]:
        wanted, found = TopicCollection(list(names.values())), {}
        answers = client.describe_topics(wanted, request_timeout=seconds)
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

    return cluster.questions.ask("describe the topics", describe)


def what_happened(role: Role, before: Topic, now: Topic) -> str:
    if before.name == now.name:
        return f"{now.name} has been deleted and made again"
    return f"topics.{role} was {before.name}, and is now {now.name}"
