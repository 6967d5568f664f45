"""A model file gives back its models, or is refused by name."""

import pickle

import numpy as np
import pytest
import safetensors.numpy

from tests.library.untidy import payments, trained
from tskstream.models import KINDS
from tskstream.storage import files
from tskstream.storage.errors import NewerFile, UnreadableFile
from tskstream.storage.packing import pack


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "my-model.safetensors"
    files.save({files.SHARED: trained("dia-tsk", *payments(250), rules=5)}, path)
    return path


def assert_refused(path, content, problem="", error=UnreadableFile):
    path.write_bytes(content)
    with pytest.raises(error, match=rf"cannot open .*my-model\.safetensors: .*{problem}"):
        files.load(path)


@pytest.mark.parametrize("kind", KINDS)
def test_models_come_back_under_their_keys(kind, tmp_path):
    sizes = {'"checksum":"': 300, "young": 3, "empty": 0}
    models = {key: trained(kind, *payments(size)) for key, size in sizes.items()}
    files.save(models, tmp_path / "m")
    loaded = files.load(tmp_path / "m")
    assert list(loaded) == list(models)
    assert all(pack(loaded[key].state()) == pack(models[key].state()) for key in models)


def test_a_model_file_is_plain_safetensors(path):
    assert safetensors.numpy.load_file(path)


def test_a_file_cut_anywhere_is_refused(path):
    whole = path.read_bytes()
    for length in (0, 7, 8, *np.linspace(9, len(whole) - 1, 60).astype(int)):
        assert_refused(path, whole[:length], "truncated")


def test_a_file_with_one_bit_changed_is_refused(path):
    whole = path.read_bytes()
    header = 8 + int.from_bytes(whole[:8], "little")
    for place in (*range(16), *range(16, header, 5), *range(header, len(whole), 97)):
        changed = bytearray(whole)
        changed[place] ^= 1 << place % 8
        assert_refused(path, changed)


@pytest.mark.parametrize(
    "content",
    [b"a,b\n1,2\n", pickle.dumps({"models": []}), safetensors.numpy.save({"w": np.ones(2)})],
    ids=["table", "pickle", "other tensors"],
)
def test_a_file_of_another_kind_is_refused(path, content):
    assert_refused(path, content, "not a tskstream file")


def test_a_checkpoint_without_models_is_refused(path):
    assert_refused(path, files.seal({"task": "scorer-0"}), "holds no model")


def test_a_newer_format_is_refused(path, monkeypatch):
    state = files.unseal(path.read_bytes())
    with monkeypatch.context() as later_release:
        later_release.setattr(files, "FORMAT_VERSION", files.FORMAT_VERSION + 1)
        newer = files.seal(state)
    assert_refused(path, newer, "upgrade tskstream", NewerFile)


@pytest.mark.parametrize(
    "change",
    [{"algorithm_version": 99}, {"kind": "future"}, {"options": {"future": 1}}],
    ids=["algorithm", "kind", "option"],
)
def test_a_newer_model_is_refused_in_one_line(path, change):
    state = files.unseal(path.read_bytes())
    state["models"][0][1] |= change
    assert_refused(path, files.seal(state), "upgrade tskstream$", NewerFile)
