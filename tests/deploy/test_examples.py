import subprocess
import sys

from tests.deploy.image import PROJECT
from tests.streams import stream


def example(name, *arguments):
    return [sys.executable, PROJECT / "examples" / f"{name}.py", *arguments]


def test_the_watcher_prints_a_drift_warning(deploy, tmp_path):
    deployment, printed = deploy({"model.kind": "dia-tsk"}), tmp_path / "printed"
    deployment.send("labelled", stream(4000, flip_at=3000))
    worker = deployment.start()
    alert = deployment.read("drift", 1)[0]
    command = example("watch_drift", deployment.kafka, deployment.topic("drift"))
    with printed.open("w") as output, subprocess.Popen(command, stdout=output) as watcher:
        try:
            worker.wait(lambda: "\n" in printed.read_text(), "a line")
        finally:
            watcher.terminate()
    assert printed.read_text().startswith(
        f"firing performance {alert['episode']} {alert['summary']}"
    )


def test_dead_letters_are_replayed_once(deploy):
    deployment = deploy({"model.kind": "dia-tsk"}, {"events": 2})
    deployment.send("events", [*stream(5), b"oops"], [f"k{n}" for n in range(6)], partition=1)
    strict = deployment.start({"features.required": "absent"})
    strict.wait(lambda: len(deployment.records("dead-letters")) == 6, "the dead letters")
    strict.stop()
    worker = deployment.start()

    command = example("replay_dead_letters", deployment.kafka, deployment.topic("dead-letters"))
    assert subprocess.check_output(command, text=True) == "replayed 6\n"
    worker.wait(lambda: len(deployment.records("dead-letters")) == 7, "the one that is still bad")
    assert subprocess.check_output(command, text=True) == "replayed 1\n"
    predictions = [(p["id"], p["source"]["partition"]) for p in deployment.read("predictions", 5)]
    assert predictions == [(f"e{n}", 1) for n in range(5)]
    assert deployment.records("predictions")[0].key() == b"k0"
