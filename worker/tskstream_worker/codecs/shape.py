"""Rewrites users' own message shapes into the standard one."""

from collections.abc import Iterator
from typing import Any

from tskstream.batches.texts import LONGEST_NAME
from tskstream_worker.codecs.served import is_joined
from tskstream_worker.settings.schema import Fields

DEEPEST = 8  # an object deeper, or with too long a path, stays an object and is refused
_OPTIONAL = ("id", "label", "weight", "retract")


def starts_at(fields: Fields, name: str) -> bool:
    """Whether any of the paths leads to, or through, this field of a message."""
    paths = (getattr(fields, each) for each in ("features", *_OPTIONAL))
    return any(path.partition(".")[0] == name for path in paths)


def reshape(fields: Fields, message: dict[str, Any], key: bytes | None) -> dict[str, Any]:
    if is_joined(message):
        return message  # the worker's own joined events are standard already
    # Taken out first, so that in a flat record the label can never be read as a feature.
    standard = {name: _take(message, getattr(fields, name)) for name in _OPTIONAL}
    if fields.id == "@key":
        standard["id"] = None if key is None else key.decode(errors="backslashreplace")
    features = message if fields.features == "." else _take(message, fields.features)
    if fields.nested and type(features) is dict and dict in map(type, features.values()):
        features = dict(_flatten(features, "", DEEPEST))
    standard["features"] = features
    return standard


def _take(message: dict[str, Any], path: str) -> Any:
    if not path:
        return None
    if path in message or "." not in path:
        return message.pop(path, None)
    outer, _, inner = path.partition(".")
    if type(nested := message.get(outer)) is not dict:
        return None
    value = _take(nested, inner)
    if not nested:
        del message[outer]
    return value


def _flatten(features: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for name, value in features.items():
        if type(value) is dict and depth and len(prefix) + len(name) < LONGEST_NAME:
            yield from _flatten(value, f"{prefix}{name}.", depth - 1)
        else:
            yield prefix + name, value
