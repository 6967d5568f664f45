"""Learning does not change within a version, or replaying a changelog would not be exact."""

import numpy as np
import orjson
import pytest

from tests.golden import pins
from tskstream.models.anticipating import Anticipating, AnticipatingOptions
from tskstream.models.anticipating.recipe import Recipe
from tskstream.storage import migrations

# Processors round differently. That shows most in anticipating, which computes in float32.
TOLERANCES = {"anticipating": 2e-4, "dia-tsk": 1e-5, "parafis": 1e-5}
USUAL_TOLERANCE = 1e-6
ADVICE = (
    "If that is meant, raise its version by adding a migration for it in "
    "tskstream/storage/migrations, and then run `python -m tests.golden.pins`."
)


def is_same(found, pinned, tolerance):
    if type(found) is type(pinned) is list and {*map(type, found + pinned)} == {float}:
        return len(found) == len(pinned) and np.allclose(found, pinned, rtol=0, atol=tolerance)
    return found == pinned


def differences(what, results):
    pinned = orjson.loads(pins.path_of(what).read_bytes())
    tolerance = TOLERANCES.get(what, USUAL_TOLERANCE)
    return [
        f"{stream}, {name}: {found.get(name)} was {pinned[stream].get(name)}"
        for stream, found in results.items()
        for name in found | pinned[stream]
        if not is_same(found.get(name), pinned[stream].get(name), tolerance)
    ]


@pytest.mark.parametrize("what", pins.RESULTS)
def test_it_learns_and_stores_as_its_version_did(what):
    version = f"version {migrations.current_version(what)} of {what}"
    assert pins.path_of(what).exists(), f"{version} is new: run `python -m tests.golden.pins`"
    changed = differences(what, pins.RESULTS[what]())
    assert not changed, "\n".join([f"This is no longer {version}. {ADVICE}", *changed[:5]])


@pytest.mark.parametrize("factor", [0.8, 1.25])
@pytest.mark.parametrize("constant", Recipe._fields)
def test_a_change_to_any_constant_of_the_default_model_is_noticed(constant, factor):
    recipe = Recipe(**{constant: factor * getattr(Recipe(), constant)})

    def make(**options):
        return Anticipating(AnticipatingOptions(**options), recipe)

    assert differences("anticipating", pins.model_results("anticipating", make))


def test_pins_are_written_only_for_a_version_that_has_none(tmp_path, monkeypatch):
    monkeypatch.setattr(pins, "FOLDER", tmp_path)
    for what in pins.RESULTS:
        pins.path_of(what).write_text("released")
    assert pins.write_missing() == []
    monkeypatch.setitem(migrations._STEPS, "encoder", (*migrations._STEPS["encoder"], dict))
    assert pins.write_missing() == [pins.path_of("encoder")]
    assert not differences("encoder", pins.encoder_results())
    assert [path.read_text() for path in tmp_path.iterdir()].count("released") == len(pins.RESULTS)
