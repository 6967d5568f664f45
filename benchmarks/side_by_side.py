"""The worker beside its peers, on one broker and the same messages.

python -m benchmarks.side_by_side PEERS_PYTHON
"""

import secrets
import subprocess
import sys
from pathlib import Path
from statistics import median

from benchmarks.common import print_table
from benchmarks.rig import Shape, fill, rate, rig, written

EVENTS, ROUNDS = 1_000_000, 3
PEERS = Path(__file__).with_name("peers")


def peer_rate(deployment, topic, total, python, script, *arguments):
    sink = f"peer-{secrets.token_hex(3)}"
    deployment.create_topic(sink, deployment.partitions(topic))
    topics = deployment.topic(topic), deployment.topic(sink)
    command = [python, "-Wignore", PEERS / script, deployment.kafka, *topics, *arguments]
    process = subprocess.Popen(command, cwd=deployment.folder)
    try:
        return rate(process, written(deployment, sink), total)
    finally:
        process.kill()
        process.wait()


def worker_rate(deployment, topic, total, settings=None):
    """A new deployment each time, over the same input topics."""
    inputs = {
        f"topics.{role}": deployment.topic(role) for role in ("events", "labelled", "feedback")
    }
    run = secrets.token_hex(3)
    own = {"name": f"{deployment.name}.{run}", "predict_labelled": topic == "labelled"}
    worker = deployment.start(inputs | own | (settings or {}))
    try:
        offsets = written(deployment, f"{run}.predictions")
        # Each commit's marker takes an offset too, which counts where polls are small.
        per_event = 1 + 1 / deployment.settings.get("max_poll", float("inf"))
        return rate(worker.process, lambda: offsets() / per_event, total)
    finally:
        worker.kill()


def contest(deploy, topic, python):
    with deploy() as deployment:
        fill(deployment, topic, Shape(), EVENTS)
        if topic == "events":
            fill(deployment, "labelled", Shape(), 20_000, seed=1)
        on = deployment, topic, EVENTS
        contestants = {
            "tskstream": lambda: worker_rate(*on),
            "tskstream, `dia-tsk`": lambda: worker_rate(*on, {"model.kind": "dia-tsk"}),
            "tskstream, `parafis`": lambda: worker_rate(*on, {"model.kind": "parafis"}),
            "No-model loop": lambda: peer_rate(*on, sys.executable, "plain_loop.py"),
        }
        peers = {"no model": "none"}
        if topic == "labelled":
            peers = {"River's logistic regression": "linear", "River's forest": "forest"}
        for name, kind in peers.items():
            contestants[f"Quix Streams, {name}"] = lambda k=kind: peer_rate(
                *on, python, "quix.py", k
            )
        rounds = [{name: run() for name, run in contestants.items()} for _ in range(ROUNDS)]
    rates = {name: median(each[name] for each in rounds) for name in contestants}
    print_table(
        (f"`{topic}`", "Events a CPU-second", "tskstream is"),
        [
            (name, f"{each:,.0f}", f"{rates['tskstream'] / each:.2f} ×")
            for name, each in rates.items()
        ],
    )


if __name__ == "__main__":
    with rig() as deploy:
        for topic in ("labelled", "events"):
            contest(deploy, topic, str(Path(sys.argv[1]).absolute()))
