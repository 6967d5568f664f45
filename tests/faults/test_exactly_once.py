"""The short form of the harness. `make faults` runs the long one."""

import pytest

from tests.faults.harness import BROKER, Harness
from tests.services.kafka import KillableKafka
from tests.services.s3 import LocalS3

pytestmark = pytest.mark.xdist_group("faults")


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    with KillableKafka(folder / "kafka", BROKER) as kafka, LocalS3(folder / "s3") as s3:
        yield kafka, s3, folder


@pytest.mark.parametrize(
    ("mode", "faults"),
    [
        ("shared", ["kill at/offsets sent", "freeze at/outputs sent", "broker restart", "scale"]),
        ("join", ["kill at/committing", "store outage"]),
        ("key", ["kill at/checkpoint stored", "freeze at/offsets sent"]),
    ],
)
def test_each_output_and_label_counts_once(services, mode, faults):
    checked = Harness(*services, mode).run([fault.split("/") for fault in faults])
    assert checked["labels learnt"] > 1000 and checked["alerts"] > 0


@pytest.mark.parametrize(
    ("sabotage", "step", "complaint"),
    [("changelog", "committed", "lost|null is back"), ("transaction", "outputs sent", "repeated")],
)
def test_the_harness_fails_without_a_safeguard(services, sabotage, step, complaint):
    harness = Harness(*services, sabotage=sabotage)
    harness._victim = lambda: 0
    with pytest.raises(AssertionError, match=complaint):
        harness.run([("kill at", step)] * 3)
