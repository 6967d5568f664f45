"""Takes over a stopped group, and commits the planned state in one transaction."""

import time
from contextlib import ExitStack

from tskstream_worker.errors import Aborted, Fatal
from tskstream_worker.kafka.clients import Clients
from tskstream_worker.kafka.cluster import Cluster
from tskstream_worker.kafka.group import Group, Membership
from tskstream_worker.kafka.identity import identify
from tskstream_worker.kafka.writer import Writer
from tskstream_worker.runtime.changelog import Changelog
from tskstream_worker.runtime.checkpoints import Checkpoints
from tskstream_worker.runtime.commit import commit
from tskstream_worker.runtime.model_feed import Publisher
from tskstream_worker.runtime.recovery import Recovery
from tskstream_worker.runtime.store import deployment_store
from tskstream_worker.settings import Settings
from tskstream_worker.settings.values import moment
from tskstream_worker.tools.restore.plan import RestorePlan, Say


def restore_group(
    settings: Settings,
    source: str,
    labels_from: str | None,
    drop_waiting: bool,
    dry_run: bool,
    say: Say,
) -> None:
    settings.require("name", "bootstrap_servers", "checkpoint_url")
    try:
        labels_start = None if labels_from is None else moment(labels_from)
    except ValueError as error:
        raise Fatal(f"bad --labels-from: {error}") from None
    clients = Clients(settings.model_copy(update={"instance_id": "restore"}))
    store, cluster = deployment_store(settings.checkpoint_url, settings.name), Cluster(clients)
    cluster.connect()
    cluster.check_inputs()
    if not dry_run:
        cluster.create(cluster.plans())
    with ExitStack() as closing:
        group = Group(clients, cluster)
        closing.callback(group.leave)
        changelog = Changelog(clients, cluster, lambda: None)
        closing.callback(changelog.close)
        recovery = Recovery(cluster, identify(cluster), group, store, changelog, lambda: None)
        membership = None if dry_run else _take_over(group, cluster)
        plan = RestorePlan(cluster, group, recovery, store, say)
        slots = plan.slots(source, labels_start, drop_waiting)
        if membership is None:
            return say("Nothing was changed: this was a dry run.")
        for slot in slots:
            if slot.pointer.sequence and not slot.pointer.checkpoints:
                checkpoint, upload = Checkpoints(store, 0).prepare(slot)
                upload()
                slot.pointer.add(checkpoint)
        writer = Writer(clients, cluster, transaction_ms=60_000)
        writer.connect()
        model = Publisher(slots[0]).due() if slots[0].place.publishes_model else []
        try:
            commit(writer, membership.credential, slots, [*plan.farewells(), *model])
        except Aborted as error:
            raise Fatal(f"the restore may not have committed ({error}): run it again") from None
    say("Restored. Start the workers.")


def _take_over(group: Group, cluster: Cluster) -> Membership:
    """Join as the only member, so that a worker that starts meanwhile waits or fences us."""
    name, deadline = str(cluster.settings.name), time.monotonic() + 60
    group.join()
    while not (membership := group.poll(0.1)):
        if time.monotonic() > deadline:
            raise Fatal(f"could not join the group {name} in a minute: is a worker stuck?")
    if others := cluster.members() - 1:
        raise Fatal(f"{others} worker(s) are still in the group {name}: stop them first")
    return membership
