"""Finds checkpoints in the store without a pointer, and says whose they are."""

from collections.abc import Callable
from typing import NamedTuple

from tskstream.numerics.arrays import State
from tskstream.storage.errors import NewerFile, UnreadableFile
from tskstream_worker.errors import Fatal
from tskstream_worker.kafka.cluster import Partition
from tskstream_worker.kafka.identity import UNKNOWN, Identity, Topic
from tskstream_worker.runtime.store import Store, Stored
from tskstream_worker.settings.schema import Role


class Found(NamedTuple):
    url: str
    state: State


def newest_checkpoint(
    store: Store,
    task: str,
    cluster: str = UNKNOWN,
    wanted: Callable[[Stored], bool] = lambda _: True,
) -> Found | None:
    """The last one that opens, of those that are wanted and are not another cluster's."""
    foreign = set()
    for each in reversed(store.objects(task)):
        if each.is_part or each.lineage in foreign or not wanted(each):
            continue
        try:
            state = store.read_state(each.path)
        except NewerFile as error:
            raise Fatal(f"cannot open {store.url}/{each.path}: {error}") from None
        except UnreadableFile:
            continue
        if not is_of_cluster(state, cluster):
            foreign.add(each.lineage)
        elif state.get("sequence", each.number) == each.number:  # and not a copy of another
            return Found(f"{store.url}/{each.path}", state)
    return None


def is_of_cluster(checkpoint: State, cluster: str) -> bool:
    return cluster == UNKNOWN or checkpoint.get("cluster", UNKNOWN) in (cluster, UNKNOWN)


def topics_in(checkpoint: State) -> dict[Role, Topic]:
    """Format 1 has only the name of the task's first input."""
    if "topics" in checkpoint:
        return {role: Topic(*topic) for role, topic in checkpoint["topics"].items()}
    return {checkpoint["positions"][0][0]: Topic(checkpoint["topic"], UNKNOWN)}


def positions_in(checkpoint_or_change: State) -> dict[Partition, int]:
    listed = checkpoint_or_change.get("positions", ())
    return {Partition(role, number): offset for role, number, offset in listed}


def valid_positions(checkpoint: State, identity: Identity) -> dict[Partition, int]:
    """Offsets mean nothing on another cluster, or on another topic."""
    if "positions" not in checkpoint or not is_of_cluster(checkpoint, identity.cluster):
        return {}
    replaced = identity.replaced(topics_in(checkpoint))
    return {p: offset for p, offset in positions_in(checkpoint).items() if p.role not in replaced}
