from functools import cache
from pathlib import Path

import orjson
from jsonschema import Draft202012Validator

FOLDER = Path(__file__).parent.parent / "schemas"


@cache
def validator(name):
    return Draft202012Validator(orjson.loads((FOLDER / f"{name}.json").read_bytes()))


def assert_valid(name, messages):
    """Output may hold only what the schema describes, though readers must allow for more."""
    assert messages
    for message in messages:
        validator(name).validate(message)
        assert message.keys() <= validator(name).schema["properties"].keys()
