"""Model files and checkpoints: safetensors with a format version and a checksum. No pickle."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import safetensors

from tskstream.batches.faults import quoted
from tskstream.classifier import Classifier
from tskstream.decision import LIKELIEST, Decision
from tskstream.numerics.arrays import State
from tskstream.storage.errors import NewerFile, UnreadableFile
from tskstream.storage.packing import pack, read_header, unpack

FORMAT_VERSION = 2
_BLANK = "crc32:00000000"


def _checksum(sealed: bytes | bytearray, at: int) -> bytes:
    """Of the whole file, as if the checksum's own place were blank."""
    view = memoryview(sealed)
    running = zlib.crc32(_BLANK.encode(), zlib.crc32(view[:at]))
    return b"crc32:%08x" % zlib.crc32(view[at + len(_BLANK) :], running)


def _checksum_place(sealed: bytes | bytearray) -> int:
    # Quotes inside the state's JSON are escaped, so users' text cannot match this.
    return sealed.index(b'"checksum":"') + len('"checksum":"')


def seal(state: State) -> bytearray:
    sealed = bytearray(pack(state, format_version=str(FORMAT_VERSION), checksum=_BLANK))
    at = _checksum_place(sealed)
    sealed[at : at + len(_BLANK)] = _checksum(sealed, at)
    return sealed


def unseal(sealed: bytes) -> State:
    try:
        version = int(read_header(sealed)["format_version"])
        at = _checksum_place(sealed)
    except (ValueError, KeyError, TypeError) as error:
        raise UnreadableFile("it is truncated, or not a tskstream file") from error
    if version > FORMAT_VERSION:
        raise NewerFile(
            f"it has format {version}, and this release reads up to {FORMAT_VERSION}: "
            "upgrade tskstream"
        )
    if sealed[at : at + len(_BLANK)] != _checksum(sealed, at):
        raise UnreadableFile("it is truncated or corrupt: its checksum does not match")
    try:
        return unpack(sealed)
    except safetensors.SafetensorError as error:
        raise UnreadableFile(f"it is corrupt: {error}") from error


# The key of the one model that serves every event.
SHARED = ""


def models_state(classifiers: dict[str, Classifier], decision: Decision = LIKELIEST) -> State:
    """What a model file holds. A learner's checkpoint holds the same, and more."""
    models = [[key, model.state()] for key, model in classifiers.items()]
    return {"models": models, "decision": decision.model_dump()}


def decision_in(state: State) -> Decision:
    """Format 1 did not store one."""
    try:
        return Decision(**state.get("decision", {}))
    except ValueError as error:
        raise NewerFile(
            "this release does not know its decision rule: upgrade tskstream"
        ) from error


def models_in(state: State) -> dict[str, Classifier]:
    if "models" not in state:
        raise UnreadableFile("it holds no model: use a learner's checkpoint or a saved model")
    return {key: Classifier.from_state(model) for key, model in state["models"]}


def save(classifiers: dict[str, Classifier], path: Path, decision: Decision = LIKELIEST) -> None:
    path.write_bytes(seal(models_state(classifiers, decision)))


def one_of(models: dict[str, Classifier], key: str | None) -> Classifier:
    """The model of `key`, or the only one."""
    if key is None and len(models) == 1:
        return next(iter(models.values()))
    if key in models:
        return models[key]
    if not models:
        raise UnreadableFile("it holds no model yet")
    if SHARED in models:
        raise UnreadableFile("it holds one model for all keys, so leave the key out")
    keys = ", ".join(map(quoted, sorted(models)[:5]))
    problem = "it holds a model for each key" if key is None else f"it has no key {quoted(key)}"
    raise UnreadableFile(f"{problem}: give a key, such as {keys}")


@contextmanager
def naming(location: object) -> Iterator[None]:
    """Add the file's name to what is wrong with it."""
    try:
        yield
    except UnreadableFile as error:
        raise type(error)(f"cannot open {location}: {error}") from error


def load(path: Path) -> dict[str, Classifier]:
    """The models in a model file or a learner's checkpoint, by key."""
    with naming(path):
        return models_in(unseal(path.read_bytes()))
