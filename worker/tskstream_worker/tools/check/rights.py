"""The ACLs that a deployment needs, and whether the broker grants them."""

from collections.abc import Collection, Iterator
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from tskstream_worker.errors import Unavailable
from tskstream_worker.kafka.clients import REQUEST_SECONDS, Clients, is_lasting
from tskstream_worker.kafka.cluster import Cluster
from tskstream_worker.kafka.writer import TRANSACTION_MS
from tskstream_worker.settings import Settings
from tskstream_worker.settings.schema import Role
from tskstream_worker.tools.check.verdict import Verdict


def topic_rights(settings: Settings) -> dict[Role, tuple[str, ...]]:
    """Either right implies Describe."""
    rights: dict[Role, tuple[str, ...]] = dict.fromkeys(settings.inputs, ("Read",))
    if settings.join.max_age:
        rights["labelled"] = ("Read", "Write")
    rights |= {"predictions": ("Write",), "drift": ("Write",), "dead_letters": ("Write",)}
    rights |= {"changelog": ("Read", "Write"), "signals": ("Read", "Write")}
    if not settings.by_key:
        rights["models"] = ("Read", "Write")
    return rights


def denied(subject: str, rights: Collection[str]) -> Verdict:
    return Verdict("FAIL", subject, f"allow this user to {' and '.join(rights)} it")


def judge_rights(subject: str, needed: Collection[str], allowed: Any, when_ok: str) -> Verdict:
    """`allowed` holds the operations that the broker says this user may do, if it says."""
    if not allowed:
        return Verdict("note", subject, f"{when_ok}; this broker does not report rights")
    names = {operation.name.title() for operation in allowed}
    if missing := [right for right in needed if right not in names]:
        return denied(subject, missing)
    return Verdict("ok", subject, f"{when_ok}; may {' and '.join(needed)}")


def check_group(cluster: Cluster) -> Iterator[Verdict]:
    """Does not join it, which would make the workers rebalance."""
    name = str(cluster.settings.name)
    subject = f"group {name}"

    def describe(client: AdminClient, seconds: float) -> Verdict:
        try:
            group = client.describe_consumer_groups(
                [name], include_authorized_operations=True, request_timeout=seconds
            )[name].result()
        except KafkaException as exception:
            if not is_lasting(exception.args[0]):
                raise
            return refusal(subject, ["Read"], exception.args[0])
        members = f"{len(group.members)} member(s)"
        return judge_rights(subject, ["Read"], group.authorized_operations, members)

    try:
        yield cluster.questions.ask("describe it", describe)
    except Unavailable as problem:
        yield Verdict("FAIL", subject, str(problem))


def check_transactions(clients: Clients) -> Iterator[Verdict]:
    """`clients` need an instance_id of their own, or this would fence a worker."""
    subject = f"transactional ids {clients.settings.name}.*"
    try:
        clients.producer(TRANSACTION_MS).init_transactions(REQUEST_SECONDS)
    except KafkaException as exception:
        error = exception.args[0]
        if error.retriable():
            advice = "with under 3 brokers, lower transaction.state.log.replication.factor"
            yield Verdict("FAIL", subject, f"{error.str()}; {advice}")
        else:
            yield refusal(subject, ["Write"], error)
    else:
        yield Verdict("ok", subject, "may Write")


def refusal(subject: str, needed: Collection[str], error: KafkaError) -> Verdict:
    if error.name().endswith("AUTHORIZATION_FAILED"):
        return denied(subject, needed)
    return Verdict("FAIL", subject, error.str())
