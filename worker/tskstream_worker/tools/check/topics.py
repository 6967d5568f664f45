"""Whether each topic exists or can be made, may be used, and keeps what it must."""

from collections.abc import Iterator

from confluent_kafka import KafkaError, KafkaException, TopicCollection

from tskstream_worker.errors import Fatal
from tskstream_worker.kafka.clients import REQUEST_SECONDS
from tskstream_worker.kafka.cluster import Cluster
from tskstream_worker.kafka.creation import MIN_IN_SYNC, Durability, create_topic, topic_config
from tskstream_worker.settings.schema import Role
from tskstream_worker.tools.check.rights import judge_rights, refusal, topic_rights
from tskstream_worker.tools.check.verdict import Verdict

_LARGEST_MESSAGE = 1_000_000  # librdkafka's limit on a batch, and just under a broker's default
_DAY_MS = 86_400_000
_INTERNAL = ("changelog", "models", "signals")


def check_topics(cluster: Cluster, create: bool) -> Iterator[Verdict]:
    settings = cluster.settings
    if _has_inputs(cluster):
        try:
            cluster.check_inputs()
            if create:
                cluster.create(cluster.plans())
        except Fatal as problem:
            yield Verdict("FAIL", "topics", str(problem))
    rights, durability = topic_rights(settings), cluster.durability()
    described = cluster.admin.describe_topics(
        TopicCollection(list(map(settings.topic, rights))),
        include_authorized_operations=True,
        request_timeout=REQUEST_SECONDS,
    )
    for role, needed in rights.items():
        subject = f"topic {settings.topic(role)}"
        try:
            topic = described[settings.topic(role)].result()
        except KafkaException as exception:
            error = exception.args[0]
            if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                yield _absent(cluster, role, subject, durability)
            else:
                yield refusal(subject, needed, error)
            continue
        partitions = f"{len(topic.partitions)} partition(s)"
        yield judge_rights(subject, needed, topic.authorized_operations, partitions)
        if role in settings.inputs:
            continue
        replicas = min(len(partition.replicas) for partition in topic.partitions)
        if replicas < durability.replicas:
            advice = f"raise that to the inputs' {durability.replicas} with a reassignment"
            yield Verdict("FAIL", subject, f"has {replicas} replica(s): {advice}")
        if role in _INTERNAL or durability.replicas > 1:
            yield from _check_config(cluster, role, subject, durability)


def _has_inputs(cluster: Cluster) -> bool:
    return all(role in cluster.counts for role in cluster.settings.inputs)


def _absent(cluster: Cluster, role: Role, subject: str, durability: Durability) -> Verdict:
    if role in cluster.settings.inputs:
        return Verdict("FAIL", subject, "does not exist: create it, or use `tskstream feed`")
    if not _has_inputs(cluster):
        return Verdict("note", subject, "does not exist, and its size depends on the inputs")
    plan = durability.applied_to(cluster.plans()[role])
    if error := create_topic(cluster.questions, cluster.settings.topic(role), plan, is_trial=True):
        why = refusal(subject, ["Create"], error).text
        return Verdict("FAIL", subject, f"does not exist: create it with {plan} (or: {why})")
    return Verdict("note", subject, "a worker will create it; --create does, and tests the rights")


def _check_config(
    cluster: Cluster, role: Role, subject: str, durability: Durability
) -> Iterator[Verdict]:
    if (entries := topic_config(cluster.questions, cluster.settings.topic(role))) is None:
        yield Verdict("note", subject, "its settings were not tested: that needs DescribeConfigs")
        return
    config = {name: entry.value for name, entry in entries.items()}
    if int(config.get(MIN_IN_SYNC, durability.in_sync)) < durability.in_sync:
        advice = f"set {MIN_IN_SYNC}={durability.in_sync}, as on the inputs"
        yield Verdict("FAIL", subject, f"{advice}, or a broker's loss can undo a commit")
    if role not in _INTERNAL:
        return
    wanted = "compact" if role == "models" else "delete"
    if config.get("cleanup.policy", wanted) != wanted:
        yield Verdict("FAIL", subject, f"set cleanup.policy={wanted}, or state will be lost")
    if role != "signals" and int(config.get("max.message.bytes", 2**31)) < _LARGEST_MESSAGE:
        yield Verdict("FAIL", subject, f"raise max.message.bytes to {_LARGEST_MESSAGE}")
    is_brief = 0 <= int(config.get("retention.ms", -1)) < _DAY_MS
    if role == "changelog" and (is_brief or int(config.get("retention.bytes", -1)) >= 0):
        advice = "keep a week, with retention.bytes=-1"
        yield Verdict("note", subject, f"its retention may not outlast an outage: {advice}")
