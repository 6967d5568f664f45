"""Notices a topic that is deleted or made again while the worker runs."""

import time

from tskstream_worker.errors import Unavailable
from tskstream_worker.kafka.cluster import Cluster
from tskstream_worker.kafka.identity import Identity, find_topics
from tskstream_worker.monitoring.logs import log
from tskstream_worker.runtime.model_feed import MODELS
from tskstream_worker.runtime.pointer import refuse_other_topics
from tskstream_worker.settings.schema import Role

# A client takes longer than this to fetch from a topic that has just been made again. So no record
# of the new one is taken for the old one's.
BUSY_SECONDS = 0.25
IDLE_SECONDS = 5


class TopicWatch:
    def __init__(self, cluster: Cluster, identity: Identity) -> None:
        self._cluster, self._read = cluster, identity.topics
        self._known = find_topics(cluster, cluster.plans())
        self._looked_at = time.monotonic()
        self._models_first = self._models_due = 0.0

    def look(self, unless_within: float) -> list[Role]:
        """Stops the worker if an input is another topic now. Makes the others again if need be.

        Returns the roles of those others that are new, or have lost what they held.
        """
        if (began := time.monotonic()) - self._looked_at < unless_within:
            return []
        cluster, plans = self._cluster, self._cluster.plans()
        found = find_topics(cluster, {*self._read, *plans})
        if missing := {role: plan for role, plan in plans.items() if role not in found}:
            for role in missing:
                cluster.counts.pop(role, None)
            cluster.create(missing)
            found = find_topics(cluster, {*self._read, *plans})
        if gone := [cluster.settings.topic(r) for r in (*self._read, *plans) if r not in found]:
            raise Unavailable(f"the topic {gone[0]} has been deleted: create it again")
        now = Identity("", found)
        refuse_other_topics(now, self._read)
        if renewed := now.replaced(self._known):
            log.warning("topics were made again", topics=[found[role].name for role in renewed])
            cluster.refresh()
        if "models" in plans and (began >= self._models_due or not unless_within):
            first = cluster.offsets([MODELS], "earliest")[MODELS]
            renewed += ["models"] * (first != self._models_first)  # retention has removed some
            self._models_first, self._models_due = first, began + IDLE_SECONDS
        self._known, self._looked_at = found, began
        return renewed
