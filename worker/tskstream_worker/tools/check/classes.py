"""Whether the newest checkpoints know the class that `positive_label` names."""

from collections.abc import Iterator

from tskstream.classifier import Classifier
from tskstream.storage.files import models_in
from tskstream_worker.errors import Fatal, opening
from tskstream_worker.monitoring.positive_label import complaint, is_known
from tskstream_worker.runtime.history import newest_checkpoint
from tskstream_worker.runtime.store import deployment_store
from tskstream_worker.settings import Settings
from tskstream_worker.tasks.learner import Learner
from tskstream_worker.tools.check.verdict import Verdict

_SUBJECT = "positive_label"


def check_positive_label(settings: Settings, label: str, cluster_id: str) -> Iterator[Verdict]:
    """Never a failure, since a rare class may just not have come yet."""
    models: list[Classifier] = []
    try:
        for learnt in _newest_models(settings, cluster_id):
            if is_known(label, learnt):
                yield Verdict("ok", _SUBJECT, f"the model knows the class {label!r}")
                return
            models += learnt
    except Fatal as problem:
        yield Verdict("note", _SUBJECT, f"was not tested: {problem}")
        return
    if is_known(label, models) is None:
        yield Verdict("note", _SUBJECT, "was not tested: too few labels have been checkpointed")
    else:
        yield Verdict("note", _SUBJECT, complaint(label, models))


def _newest_models(settings: Settings, cluster_id: str) -> Iterator[list[Classifier]]:
    store = deployment_store(settings.checkpoint_url, settings.name)
    for task in sorted({each.task for each in store.objects()}):
        if task.startswith(Learner.kind) and (found := newest_checkpoint(store, task, cluster_id)):
            with opening(found.url):
                yield list(models_in(found.state).values())
