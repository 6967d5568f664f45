"""The models that a restore installs, and where their labels had got to."""

from dataclasses import dataclass, field

from confluent_kafka import murmur2

from tskstream.classifier import Classifier
from tskstream.numerics.arrays import State
from tskstream.storage.errors import NewerFile, UnreadableFile
from tskstream.storage.files import SHARED, models_in
from tskstream_worker.codecs.ids import key_bytes
from tskstream_worker.errors import Fatal, opening
from tskstream_worker.kafka.cluster import Partition
from tskstream_worker.runtime.store import Store
from tskstream_worker.settings import Settings
from tskstream_worker.tasks.learner import check_model

Models = dict[str, Classifier]


@dataclass
class RestoredModels:
    by_partition: dict[int, Models] = field(default_factory=dict)
    positions: dict[Partition, int] = field(default_factory=dict)

    def add(
        self, models: Models, partition: int | None, partitions: int, settings: Settings
    ) -> None:
        """Keys stay in `partition` if it is given, and otherwise go where their messages will."""
        for key, classifier in models.items():
            check_model(classifier, settings, "that model")
            if (key == SHARED) == settings.by_key:
                raise Fatal(
                    "that is one model, and scope=key needs one a key: set keys.start_model to it"
                    if key == SHARED
                    else "those are models by key: set scope=key"
                )
            if partition is None:
                place = 0 if key == SHARED else murmur2(key_bytes(key), partitions)
            self.by_partition.setdefault(place if partition is None else partition, {})[key] = (
                classifier
            )

    def add_file(self, state: State, location: str, partitions: int, settings: Settings) -> None:
        with opening(location):
            models = models_in(state)
        # Offsets mean nothing on another deployment's topics.
        is_ours = state.get("topic") == settings.topic("labelled")
        stays = is_ours and state["partitions"] == partitions
        number = int(state["task"].rpartition("-")[2]) if stays else None
        self.add(models, number, partitions, settings)
        if is_ours:
            self.positions |= positions_in(state)


def positions_in(checkpoint: State) -> dict[Partition, int]:
    return {Partition(role, number): offset for role, number, offset in checkpoint["positions"]}


def newest_checkpoint(
    store: Store, task: str, before: int | None = None
) -> tuple[str, State] | None:
    """The URL and content of the last one that opens, if the task has any."""
    stored = [each for each in store.objects(task) if not each.is_part]
    for each in reversed(stored):
        if before is None or each.time.timestamp() * 1000 <= before:
            try:
                return f"{store.url}/{each.path}", store.read_state(each.path)
            except NewerFile as error:
                raise Fatal(f"cannot open {store.url}/{each.path}: {error}") from None
            except UnreadableFile:
                continue
    return None
