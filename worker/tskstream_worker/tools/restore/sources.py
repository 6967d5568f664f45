"""The models that a restore installs, and where their labels had got to."""

from dataclasses import dataclass, field

from confluent_kafka import murmur2

from tskstream.classifier import Classifier
from tskstream.decision import LIKELIEST, Decision
from tskstream.storage.files import SHARED, models_in
from tskstream_worker.codecs.ids import key_bytes
from tskstream_worker.errors import Fatal, opening
from tskstream_worker.kafka.cluster import Partition
from tskstream_worker.kafka.identity import Identity
from tskstream_worker.runtime.history import Found, is_of_cluster, valid_positions
from tskstream_worker.settings import Settings
from tskstream_worker.tasks.learner import check_model, inherited_in

Models = dict[str, Classifier]


@dataclass
class RestoredModels:
    settings: Settings
    identity: Identity
    partitions: int
    by_partition: dict[int, Models] = field(default_factory=dict)
    positions: dict[Partition, int] = field(default_factory=dict)
    partitions_read: int = 0  # how many `labelled` had when `positions` were reached
    decision: Decision = LIKELIEST
    reads_labels_afresh: bool = False  # they are from before `labelled` became another topic

    def add(self, models: Models, partition: int | None) -> None:
        """Keys stay in `partition` if it is given, and otherwise go where their messages will."""
        for key, classifier in models.items():
            check_model(classifier, self.settings, "that model")
            if (key == SHARED) == self.settings.by_key:
                raise Fatal(
                    "that is one model, and scope=key needs one a key: set keys.start_model to it"
                    if key == SHARED
                    else "those are models by key: set scope=key"
                )
            place = 0 if key == SHARED else partition
            if place is None:
                place = murmur2(key_bytes(key), self.partitions)
            self.by_partition.setdefault(place, {})[key] = classifier

    def add_file(self, found: Found) -> None:
        state = found.state
        with opening(found.url):
            models, self.decision = models_in(state), inherited_in(state)
        positions = valid_positions(state, self.identity)
        stays = positions and state["partitions"] == self.partitions
        self.add(models, int(state["task"].rpartition("-")[2]) if stays else None)
        if positions:
            self.positions |= positions
            self.partitions_read = state["partitions"] if self.settings.by_key else len(positions)
        is_ours = state.get("deployment") == self.settings.name
        if is_ours and is_of_cluster(state, self.identity.cluster) and not positions:
            self.reads_labels_afresh = True
