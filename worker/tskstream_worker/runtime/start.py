"""What a worker gets ready before it joins the group."""

import numpy as np
import orjson

from tskstream.classifier import Classifier
from tskstream.storage.files import SHARED, models_in
from tskstream_worker.codecs.records import Outbox, Records
from tskstream_worker.errors import Fatal, opening
from tskstream_worker.runtime.store import read_file
from tskstream_worker.settings import Settings
from tskstream_worker.tasks.base import Given, Inputs
from tskstream_worker.tasks.learner import Learner, check_model
from tskstream_worker.tasks.scorer import Scorer


def load_registry(settings: Settings) -> None:
    """A missing extra or a bad setting stops the start. An outage does not."""
    if settings.registry.url:
        from tskstream_worker.codecs.registry.parser import registry_parser

        registry_parser(settings.registry, settings.topic("events"))


def insist_on_registry(settings: Settings) -> None:
    """Raises Unavailable while an outage lasts, so that no task is rebuilt just to fail again."""
    if settings.registry.url:
        from tskstream_worker.codecs.registry.parser import registry_parser

        for role in settings.inputs:
            registry_parser(settings.registry, settings.topic(role)).ask_again()


def load_start_model(settings: Settings) -> Classifier | None:
    if not (location := settings.keys.start_model):
        return None
    with opening(location):
        models = models_in(read_file(location))
    if SHARED not in models:
        raise Fatal(f"keys.start_model needs one model, and {location} has one for each key")
    check_model(models[SHARED], settings, location)
    return models[SHARED]


def warm_up(settings: Settings, joins: bool = False) -> None:
    """Compile or load the kernels now: later, it would hold up the whole group."""
    join = {"max_age": "1s"} if joins or settings.join.max_age else {}
    plain = Settings.model_validate({"model": {"kind": settings.model.kind}, "join": join})
    values = [
        orjson.dumps({"id": n, "features": {"x": n % 7, "c": "ab"[n % 2]}, "label": n % 2})
        for n in range(400)
    ]
    places = np.arange(len(values))
    records = Records("warm-up", places * 0, places, places, [None] * len(values), values)
    learner, scorer = Learner(plain), Scorer(plain)
    learner.process({"labelled": records}, Given(), Outbox())
    inputs: Inputs = {"events": records, "feedback": records} if join else {"events": records}
    scorer.process(inputs, learner.offer(), Outbox())
