"""Reads the present values of the gauges off the running tasks."""

import time
from collections import defaultdict

from tskstream_worker.kafka.reader import Reader
from tskstream_worker.monitoring.metrics import Gauges
from tskstream_worker.runtime.assignment import Assignment
from tskstream_worker.runtime.checkpoints import Checkpoints

# Listing rules costs a little for each model, so a few keys' models stand for the rest.
_MODELS_SAMPLED = 2


def read_gauges(tasks: Assignment, reader: Reader, checkpoints: Checkpoints) -> Gauges:
    gauges: Gauges = defaultdict(float)
    gauges["checkpoint_failures",] = checkpoints.failures
    served = [slot.task.offer().serving for slot in tasks]
    served.append(tasks.follower.serving if tasks.follower else None)
    models = [model for serving in served if serving for model in serving.models.values()]
    gauges["model_staleness_seconds",] = tasks.follower.staleness if tasks.follower else 0
    gauges["model_version",] = sum(classifier.version for classifier in models)
    sampled = [classifier.model for classifier in models[:_MODELS_SAMPLED]]
    gauges["rules",] = max((len(m.rule_ids()) for m in sampled if m.ready), default=0)
    for slot in tasks:
        gauges["tasks", slot.task.kind] += 1
        gauges["changelog_bytes",] += slot.logged_bytes
        age = 0 if slot.is_checkpointed else time.monotonic() - slot.changed_at
        gauges["checkpoint_age_seconds",] = max(gauges["checkpoint_age_seconds",], age)
        for name, value in slot.task.gauges().items():
            gauges[name,] += value
        for partition in slot.place.inputs:
            if (end := reader.high_watermark(partition)) is not None:
                gauges["lag", partition.role] += max(0, end - slot.inbox.positions[partition])
    return gauges
