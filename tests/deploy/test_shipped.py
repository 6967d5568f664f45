"""What the Dockerfile installs, run as the chart renders it, and watched by a real Prometheus."""

import json
import re
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tests.deploy.chart import CHART, container, render, with_settings
from tests.deploy.image import PROJECT, built_image
from tests.deployment import Deployment, WorkerProcess
from tests.services.programs import Server, free_port, program
from tests.streams import feedback, stream, unlabelled
from tskstream_worker.precompiled import LEVELS

pytestmark = pytest.mark.xdist_group("shipped")
# The model that is quickest to compile, for two levels: one is run to compile it, and one is not.
KIND, BUILT = "dia-tsk", list(LEVELS)[:2]


class Prometheus(Server):
    def __init__(self, folder, ports, rules):
        targets = {"targets": [f"127.0.0.1:{p}" for p in ports], "labels": {"namespace": "ml"}}
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [{"job_name": "fraud-tskstream", "static_configs": [targets]}],
        }
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        (folder / "rules.yaml").write_text(yaml.safe_dump(rules))
        port = free_port()
        command = [program("prometheus", "prometheus"), "--config.file=prometheus.yml"]
        command += ["--storage.tsdb.path=series", f"--web.listen-address=127.0.0.1:{port}"]
        super().__init__(command, folder, port)

    def values(self, query):
        url = f"http://127.0.0.1:{self.port}/api/v1/query?query={urllib.parse.quote(query)}"
        try:
            with urllib.request.urlopen(url) as reply:
                found = [series["value"][1] for series in json.load(reply)["data"]["result"]]
        except urllib.error.HTTPError as error:
            assert error.code == 503, f"{query}: {error.read()}"  # it is starting
            return []
        return [float(value) for value in found if value != "NaN"]


@pytest.fixture(scope="module")
def image():
    with built_image("feeder", KERNELS=f"--kinds {KIND} --levels {' '.join(BUILT)}") as built:
        yield built


@pytest.fixture(scope="module")
def release(image, kafka, s3, tmp_path_factory):
    """Two pods that have seen drift, late labels and a dead letter."""
    folder = tmp_path_factory.mktemp("release")
    secrets = {"s3": s3.client_env, "tuning": {"session": "5000"}}
    with ExitStack() as closing:
        deployment = Deployment(kafka, folder, partitions={"events": 2, "feedback": 2})
        closing.enter_context(deployment)
        settings = {"name": deployment.name, "bootstrap_servers": kafka, "checkpoint_url": s3.url}
        settings |= {"model.kind": KIND, "join.max_age": "1h", "http_host": "127.0.0.1"}
        for name in ("fraud-tskstream-0", "fraud-tskstream-1"):
            port = free_port()  # pods would have an address each
            values = with_settings(
                settings | {"http_port": port},
                envFrom=[{"secretRef": {"name": "s3"}}],
                secretSettings={"kafka.session.timeout.ms": {"name": "tuning", "key": "session"}},
                prometheusRule={"enabled": True},
            )
            rendered = render(values)
            pod = rendered["statefulset"]["spec"]["template"]["spec"]
            command, env = container(image, rendered, pod, name, secrets)
            deployment.workers.append(WorkerProcess(command, env, folder / f"{name}.log", port))
        first, second = (worker.wait_ready() for worker in deployment.workers)
        rules = rendered["prometheusrule"]["spec"]
        prometheus = closing.enter_context(Prometheus(folder, [first.port, second.port], rules))
        first.wait(lambda: prometheus.values("sum(tskstream_ready)") == [2], "a scrape of both")

        messages = stream(6000, shift_at=3000)
        keys = [message["id"] for message in messages]
        deployment.send("labelled", [*stream(4000, seed=1, flip_at=3000), b"oops"])
        deployment.send("events", unlabelled(messages), keys)
        deployment.send("feedback", feedback(messages), keys)
        for worker in deployment.workers:
            worker.wait(lambda w=worker: w.metric("model_version") == 10_000, "the model")
        yield SimpleNamespace(
            deployment=deployment,
            rendered=rendered,
            secrets=secrets,
            prometheus=prometheus,
            pod=pod,
        )


def test_the_pins_are_complete_and_leave_out_what_run_does_not_need(image):
    command = [image.root / "usr/local/bin/python", "-m", "pip", "--python", image.prefix, "check"]
    complaints = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    assert [line.split(" requires ")[1] for line in complaints] == [
        "matplotlib, which is not installed."
    ]
    pins = (PROJECT / "image" / "requirements.txt").read_text()
    assert all(re.fullmatch(r"#.*|[\w-]+==[\w.]+", line) for line in pins.splitlines())
    assert "duckdb==" not in pins
    python = image.prefix / "bin" / "python"
    subprocess.run([python, "-c", "import tskstream_worker.codecs.registry.parser"], check=True)


def test_the_pods_answer_their_probes_as_a_user_who_compiles_nothing(release):
    (spec,) = release.pod["containers"]
    for worker in release.deployment.workers:
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert worker.get(spec[probe]["httpGet"]["path"]) == "ok\n"
        process = Path(f"/proc/{worker.process.pid}")
        assert re.search(r"^Uid:\s+[1-9]", (process / "status").read_text(), re.M)
        temporary = re.search(r"TMPDIR=([^\0]+)", (process / "environ").read_text())[1]
        kernels = list(Path(temporary).rglob("*.nbc"))
        assert kernels and [path.name for path in kernels if not path.is_symlink()] == []
        assert BUILT[-1] in kernels[0].readlink().parts


def test_the_charts_test_passes(image, release):
    pod, worker = release.rendered["check"]["spec"], release.deployment.workers[-1]
    command, env = container(image, release.rendered, pod, "check", release.secrets)
    command[command.index(f"http://fraud-tskstream:{worker.port}")] = (
        f"http://127.0.0.1:{worker.port}"
    )
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.returncode == 0 and "ok    workers" in result.stdout, result


def test_drift_fires_the_rules_and_every_dashboard_query_has_data(release):
    prometheus, worker = release.prometheus, release.deployment.workers[0]
    queries = [f'ALERTS{{alertname="Tskstream{kind}Drift"}}' for kind in ("Data", "Performance")]
    variables = {"$namespace": ".*", "$job": "fraud-tskstream", "$__rate_interval": "5m"}
    for panel in json.loads((CHART / "files" / "dashboard.json").read_text())["panels"]:
        queries += [
            re.sub(r"\$\w+", lambda m: variables[m[0]], t["expr"]) for t in panel["targets"]
        ]
    for query in queries:
        worker.wait(lambda q=query: prometheus.values(q), query, 30)


def test_the_compose_feeder_drives_a_compose_worker(image, deploy, s3, tmp_path):
    services = yaml.safe_load((PROJECT / "compose.yaml").read_text())["services"]
    deployment, port = deploy(), free_port()
    scratch = image.root / "scratch"
    scratch.mkdir()
    scratch.chmod(0o777)
    here = s3.client_env | {
        "TSKSTREAM_NAME": deployment.topic("compose"),
        "TSKSTREAM_BOOTSTRAP_SERVERS": deployment.kafka,
    }
    assert here.keys() - {"AWS_ALLOW_HTTP"} <= services["feeder"]["environment"].keys()
    env = image.env | services["feeder"]["environment"] | here | {"TMPDIR": str(scratch)}
    (script,) = services["feeder"]["command"]
    script = (
        script.replace("60000", "2000").replace("--rate 200", "").replace("/tmp/", f"{scratch}/")
    )
    feeder = [*image.as_user(), *services["feeder"]["entrypoint"], image.inside(script)]
    subprocess.run(feeder, env=env, check=True)

    flags = [f"--set=model.kind={KIND}", f"--set=http_port={port}", "--set=http_host=127.0.0.1"]
    command = [*image.as_user(), *image.entrypoint, *image.cmd, *flags]
    worker = WorkerProcess(command, env, tmp_path / "worker.log", port)
    deployment.workers.append(worker)
    worker.wait(lambda: worker.metric("learnt_total") == 2000, "the labels")
