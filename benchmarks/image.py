"""How soon a worker from the image is ready, and what its portable kernels cost in speed.

Runs the Dockerfile's steps without Docker, so it needs micromamba, and a broker as the tests do.
"""

import shutil
import tempfile
import time
from pathlib import Path

from tests.deploy.image import built_image
from tests.deployment import Deployment
from tests.services.kafka import broker
from tests.streams import stream
from tskstream_worker.precompiled import numba_variables, supported_levels

EVENTS = 300_000


def cpu_seconds(worker):
    lines = worker.get("/metrics").splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith("process_cpu_seconds"))


def run(image, kafka, folder, variables, messages):
    with Deployment(kafka, folder) as deployment:
        deployment.env = image.env | variables
        worker = deployment.start(command=image.entrypoint)
        worker.wait(lambda: worker.get("/readyz"), "readiness", 1800)
        start = cpu_seconds(worker)
        worker.stop()
        deployment.send("labelled", messages)
        worker = deployment.start(command=image.entrypoint).wait_ready()
        before, learnt = cpu_seconds(worker), worker.metric("learnt_total")
        while worker.running and worker.metric("learnt_total") < len(messages):
            time.sleep(0.5)  # a scrape costs the worker a little too
        return start, (len(messages) - learnt) / (cpu_seconds(worker) - before)


def measure(image, kafka, folder):
    kernels, messages = folder / "kernels", stream(EVENTS, features=10)
    shutil.copytree(image.prefix / "share" / "tskstream" / "kernels", kernels)
    *lower, highest = supported_levels()
    cases = {f"The image's choice, {highest}": {}}
    cases |= {level: numba_variables(level, kernels / level) for level in reversed(lower)}
    cases["Compiled at the start, for this processor"] = {"NUMBA_CACHE_DIR": str(folder / "cold")}
    print("| Kernels | CPU seconds until ready | Events learnt a CPU-second |\n|---|---|---|")
    for name, variables in cases.items():
        start, speed = run(image, kafka, folder, variables, messages)
        print(f"| {name} | {start:.1f} | {speed:,.0f} |", flush=True)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        built_image() as built,
        broker(Path(scratch) / "kafka") as address,
    ):
        measure(built, address, Path(scratch))
