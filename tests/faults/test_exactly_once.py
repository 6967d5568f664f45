"""The short form of the harness. `make faults` runs the long one."""

import pytest

from tests.faults.harness import Harness

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture
def services(cluster, s3, tmp_path):
    return cluster, s3, tmp_path


@pytest.mark.parametrize(
    ("mode", "faults"),
    [
        ("shared", "kill at/offsets sent, freeze at/outputs sent, broker kill, scale, quota"),
        ("join", "quiet partitions, broker stop, election, open transaction/commit, "
                 "stray timestamps, store wipe, kill at/committing"),
        ("key", "kill at/checkpoint stored, freeze at/offsets sent, store outage"),
    ],
    ids=["shared", "join", "key"],
)  # fmt: skip
def test_each_output_and_label_counts_once(services, mode, faults):
    checked = Harness(*services, mode).run([fault.split("/") for fault in faults.split(", ")])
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
