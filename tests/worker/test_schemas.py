from typing import get_args

import pytest
import yaml

from tests.schemas import FOLDER, assert_valid, validator
from tests.streams import feedback, stream, unlabelled
from tests.worker.driver import Driver
from tskstream.batches.faults import Reason

NAMES = sorted(path.stem for path in FOLDER.glob("*.json"))


@pytest.mark.parametrize("name", NAMES)
def test_each_schema_is_sound_and_accepts_its_examples(name):
    validator(name).check_schema(validator(name).schema)
    assert_valid(name, validator(name).schema["examples"])


def test_the_asyncapi_document_has_a_channel_for_each_schema():
    channels = yaml.safe_load((FOLDER / "asyncapi.yaml").read_text())["channels"].values()
    references = [part["$ref"] for c in channels for part in c["messages"]["message"].values()]
    assert sorted(references) == [f"./{name}.json" for name in NAMES]


def test_every_reason_for_a_dead_letter_is_listed():
    listed = validator("dead-letter-headers").schema["properties"]["reason"]["enum"]
    assert listed == list(get_args(Reason))


def test_real_output_of_every_kind_is_valid():
    driver = Driver({"model.kind": "parafis", "explain": True, "join.max_age": "1h"})
    messages = stream(9000, flip_at=3000, shift_at=5000)
    messages[2000]["label"] = 3
    for at in range(0, 9000, 500):
        driver.score([*unlabelled(messages[at : at + 500]), b"?"])
        driver.give_feedback(feedback(messages[at : at + 500]))
    assert {alert["kind"] for alert in driver.alerts} == {
        "performance",
        "data",
        "rule",
        "new_class",
    }
    assert_valid("drift", driver.alerts)
    assert_valid("prediction", driver.predictions[::50])
    assert_valid("labelled", driver.messages("labelled")[::50])
    assert_valid("dead-letter-headers", [headers for _, _, headers in driver.sent["dead_letters"]])


def test_an_explained_labelled_event_is_explained_by_the_model_that_scored_it():
    messages, settings = stream(300), {"explain": True, "predict_labelled": True}
    last = Driver(settings).label(messages).predictions[-1]
    (served,) = Driver(settings).label(messages[:-1]).score(messages[-1:])
    assert last["explanation"] == served["explanation"] is not None
    assert_valid("prediction", [last])
