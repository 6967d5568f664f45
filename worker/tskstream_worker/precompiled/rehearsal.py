"""Takes the tasks through what a worker does, so that every kernel on the way gets compiled."""

from typing import Any

import numpy as np
import orjson

from tskstream.storage.files import models_in, seal, unseal
from tskstream.storage.packing import pack, unpack
from tskstream_worker.codecs.records import Outbox, Records
from tskstream_worker.runtime.start import warm_up
from tskstream_worker.settings import Settings
from tskstream_worker.tasks.base import Given, Inputs
from tskstream_worker.tasks.learner import Learner
from tskstream_worker.tasks.scorer import Scorer
from tskstream_worker.tasks.serving import Serving

_BATCH = 1500


def rehearse(kind: str) -> None:
    for scope, width in (("shared", 3), ("key", 40)):
        settings = Settings.model_validate(
            {"model": {"kind": kind}, "scope": scope, "join": {"max_age": "1h"}}
            | {"predict_labelled": True, "explain": scope == "key"}
        )
        warm_up(settings)
        learner, scorer = Learner(settings), Scorer(settings)
        for step, count in enumerate([_BATCH] * 6 + [1] if scope == "shared" else [300, 300, 1]):
            learner, scorer = _step(learner, scorer, _messages(step, count, width))


def _step(learner: Learner, scorer: Scorer, messages: list[Any]) -> tuple[Learner, Scorer]:
    """One poll of each input, and the tasks as another worker would recover them."""
    out, heirs = Outbox(), (_from_checkpoint(learner), _from_checkpoint(scorer))
    retraction = {"id": messages[0]["id"], "retract": True}
    changes = [learner.process({"labelled": _records([*messages, retraction])}, Given(), out)]
    published = [[key, model.serving_state()] for key, model in learner.models.items()]
    serving = Serving(learner.lineage, models_in(unpack(pack({"models": published}))))
    inputs: Inputs = {"events": _records(messages), "feedback": _records(messages)}
    scored = scorer.process(inputs, Given(serving=serving), out)
    if joined := list(map(orjson.loads, out.values("labelled"))):
        changes.append(learner.process({"labelled": _records(joined)}, Given(), out))
    for classifier in serving.models.values():
        if classifier.model.ready:
            classifier.model.rules()
    for change in changes:
        heirs[0].replay(unpack(pack(change)))
    heirs[1].replay(unpack(pack(scored)))
    return heirs


def _from_checkpoint(task: Any) -> Any:
    heir, parts = type(task)(task.settings), task.parts()
    heir.load(unseal(bytes(seal(task.state()))), lambda n: unseal(bytes(seal(parts[n]))))
    return heir


def _messages(step: int, count: int, width: int) -> list[Any]:
    """From step 1 there are categories and gaps, and at step 3 the inputs and labels drift."""
    has_drifted = step >= 3
    X = np.random.default_rng(step).normal(size=(count, width))
    labels = ((X[:, 0] > 0).astype(int) + has_drifted).tolist()
    messages = []
    for n, row in enumerate((X + 3 * has_drifted).tolist()):
        features: dict[str, Any] = {f"x{j}": value for j, value in enumerate(row)}
        if step:
            features["c"] = "ab"[n % 2] if n % 9 else None
        messages.append({"id": f"{step}-{n}", "features": features, "label": labels[n]})
    return messages


def _records(messages: list[Any]) -> Records:
    places = np.arange(len(messages))
    keys: list[Any] = [b"key"] * len(messages)
    return Records("rehearsal", places * 0, places, places, keys, list(map(orjson.dumps, messages)))
