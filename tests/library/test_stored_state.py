"""Stored state says which version made it, and owes nothing to how memory is laid out."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tskstream
from tests.library.untidy import events_of, new, payments, trained
from tskstream.classifier import Classifier
from tskstream.drift.data.detector import DataDetector
from tskstream.drift.options import DriftOptions
from tskstream.drift.performance.detector import PerformanceDetector
from tskstream.features import Encoder, FeatureOptions
from tskstream.features.columns import Column
from tskstream.models import KINDS
from tskstream.storage import files, migrations
from tskstream.storage.errors import NewerFile
from tskstream.storage.packing import pack, unpack

FORMAT_1 = Path(__file__).parents[1] / "golden" / "format-1"
LOADERS = {
    "classifier": (lambda: new("dia-tsk").state(), Classifier.from_state),
    "encoder": (Encoder(FeatureOptions()).state, Encoder(FeatureOptions()).load),
    "data detector": (DataDetector().state, DataDetector().load),
    "performance detector": (PerformanceDetector().state, PerformanceDetector().load),
}


@pytest.mark.parametrize("what", LOADERS)
def test_a_later_version_is_refused_in_one_line(what):
    (state, load), version = LOADERS[what], migrations.current_version(what)
    assert state()["made_by"] == version
    with pytest.raises(
        NewerFile, match=rf"^it holds version {version + 1} of {what}, .*tskstream$"
    ):
        load(state() | {"made_by": version + 1})


@pytest.mark.parametrize("events", [0, 50])
@pytest.mark.parametrize("kind", KINDS)
def test_a_new_migration_raises_the_version_and_runs_on_earlier_state(kind, events, monkeypatch):
    earlier = trained(kind, *payments(events)).state()
    steps = (*migrations._STEPS.get(kind, ()), lambda state: state | {"version": 777})
    with monkeypatch.context() as later_release:
        later_release.setitem(migrations._STEPS, kind, steps)
        later = Classifier.from_state(earlier).state()
    assert (later["version"], later["algorithm_version"]) == (777, earlier["algorithm_version"] + 1)
    with pytest.raises(NewerFile, match=f"of {kind}, "):
        Classifier.from_state(later)


@pytest.mark.parametrize("kind", KINDS)
def test_a_pickle_of_format_1_loads(kind):
    ((_, state),) = files.unseal((FORMAT_1 / f"{kind}.safetensors").read_bytes())["models"]
    call = b"ctskstream.classifier\n_unpacked\n(" + pickle.dumps(pack(state), 3)[:-1] + b"tR."
    assert pickle.loads(call).version == 1000


def widening(count, columns):
    """Features keep arriving, and each takes the place of a spare regressor."""
    rng = np.random.default_rng(columns)
    X = rng.normal(size=(count, columns + 4))
    rows = [x[: columns + 5 * n // count].tolist() for n, x in enumerate(X)]
    features = [{f"x{j}": value for j, value in enumerate(row)} for row in rows]
    return events_of(features, (X[:, 0] + X[:, -3] > 0).tolist())


@pytest.mark.parametrize(
    ("kind", "columns", "options"),
    [
        ("anticipating", 3, {"rules": 20, "memory": 50}),
        ("anticipating", 29, {}),
        ("anticipating", 157, {}),
        ("parafis", 2, {}),
        ("parafis", 5, {}),
    ],
)
def test_a_model_resumes_exactly_as_columns_arrive(kind, columns, options):
    events, steady, resumed = widening(1000, columns), new(kind, **options), new(kind, **options)
    for start in range(0, len(events), 100):
        for classifier in (steady, resumed):
            classifier.learn(events.take(slice(start, start + 100)))
        resumed = Classifier.from_state(unpack(pack(resumed.state())))
        assert pack(resumed.state()) == pack(steady.state())
    assert len(steady.encoder.columns) == columns + 4


OTHER_LAYOUT = {
    "numerics/vectors.py": {"LANES_32 = 32": "LANES_32 = 16", "LANES_64 = 8": "LANES_64 = 4"},
    "numerics/structs.py": {
        "np.dtype(fields,": "np.dtype(fields[::-1],",
        "for name in names]": "for name in names[::-1]]",
    },
}
LOAD_AND_SAVE = """
import pickle, sys
from tskstream.classifier import Classifier
from tskstream.drift.data.detector import DataDetector
from tskstream.drift.performance.detector import PerformanceDetector
from tskstream.storage.packing import pack, unpack

data, performance, *models = map(unpack, pickle.load(sys.stdin.buffer))
loaded = [DataDetector(), PerformanceDetector(), *map(Classifier.from_state, models)]
loaded[0].load(data)
loaded[1].load(performance)
pickle.dump([pack(each.state()) for each in loaded], sys.stdout.buffer)
"""


def test_other_lanes_tiles_and_orders_of_fields_load_and_store_the_same(tmp_path):
    package = tmp_path / "tskstream"
    shutil.copytree(Path(tskstream.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    for name, changes in OTHER_LAYOUT.items():
        for old, other in changes.items():
            source = (package / name).read_text()
            assert old in source
            (package / name).write_text(source.replace(old, other))

    rng, data, performance = np.random.default_rng(0), DataDetector(), PerformanceDetector()
    X, y = rng.random((3000, 2)), rng.integers(2, size=3000)
    data.update(X, [Column("a"), Column("b")], None, DriftOptions())
    performance.update(X, X.argmax(1), y, ["a", "b"], None, DriftOptions(), X)
    models = [trained(kind, *payments(400)) for kind in KINDS]
    models.append(trained("anticipating", *payments(400), rules=40, memory=70))
    stored = [pack(each.state()) for each in (data, performance, *models)]
    again = subprocess.check_output(
        [sys.executable, "-c", LOAD_AND_SAVE],
        input=pickle.dumps(stored),
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        cwd=tmp_path,
    )
    assert pickle.loads(again) == stored
