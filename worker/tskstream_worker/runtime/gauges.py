"""Reads the present values of the gauges off the running tasks."""

import time
from collections import defaultdict

from tskstream_worker.kafka.reader import Reader
from tskstream_worker.monitoring.metrics import Gauges
from tskstream_worker.runtime.assignment import Assignment
from tskstream_worker.runtime.checkpoints import Checkpoints
from tskstream_worker.tasks.learner import Learner
from tskstream_worker.tasks.scorer import Scorer

# Listing rules costs a little for each model, so a few keys' models stand for the rest.
_MODELS_SAMPLED = 2


def read_gauges(tasks: Assignment, reader: Reader, checkpoints: Checkpoints) -> Gauges:
    gauges: Gauges = defaultdict(float)
    gauges["checkpoint_failures",] = checkpoints.failures
    learners = [slot.task for slot in tasks if isinstance(slot.task, Learner)]
    models = [model for learner in learners for model in learner.models.values()]
    if learners:
        gauges["models",] = len(models)
    if tasks.follower and tasks.follower.serving:
        models = list(tasks.follower.serving.models.values())
    gauges["model_staleness_seconds",] = tasks.follower.staleness if tasks.follower else 0
    gauges["model_version",] = sum(classifier.version for classifier in models)
    sampled = [classifier.model for classifier in models[:_MODELS_SAMPLED]]
    gauges["rules",] = max((len(m.rule_ids()) for m in sampled if m.ready), default=0)
    for slot in tasks:
        gauges["tasks", slot.place.kind.kind] += 1
        gauges["changelog_bytes",] += slot.logged_bytes
        age = 0 if slot.is_checkpointed else time.monotonic() - slot.changed_at
        gauges["checkpoint_age_seconds",] = max(gauges["checkpoint_age_seconds",], age)
        if isinstance(slot.task, Scorer):
            gauges["join_buffered_events",] += len(slot.task.buffer)
        for partition in slot.place.inputs:
            if (end := reader.high_watermark(partition)) is not None:
                gauges["lag", partition.role] += max(0, end - slot.inbox.positions[partition])
    return gauges
