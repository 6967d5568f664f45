"""The chart by itself, and installed on a real kube-apiserver."""

import json
import os
import re
import ssl
import subprocess
import tomllib
import urllib.error
import urllib.request
from pathlib import Path

import pytest
import yaml

from tests.deploy.chart import CHART, PRODUCTION, REQUIRED, helm, render, with_settings
from tests.deploy.image import PROJECT
from tests.deploy.secured import certify
from tests.services.programs import Server, free_port, program
from tskstream_worker.settings import load_settings


@pytest.mark.parametrize("values", [REQUIRED, PRODUCTION], ids=["least", "production"])
def test_lint_passes(values):
    result = helm("lint", "--strict", CHART, values=values)
    assert result.returncode == 0, result.stdout


def test_the_chart_runs_this_release():
    version = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["version"]
    (worker,) = render(REQUIRED)["statefulset"]["spec"]["template"]["spec"]["containers"]
    assert worker["image"] == f"tskstream:{version}"


@pytest.mark.parametrize(
    ("values", "names"),
    [
        ({}, ["repository", "bootstrap_servers", "checkpoint_url"]),
        (REQUIRED | {"replicaCount": 3}, ["replicaCount"]),
        (with_settings({"instance_id": "same"}), ["instance_id"]),
        (with_settings({"kafka": {"sasl": {"password": "x"}}}), ["kafka.sasl.password"]),
        (with_settings({"checkpoint_url": "file:///data"}), ["extraVolumes"]),
    ],
)
def test_a_missing_or_bad_value_fails_by_name(values, names):
    result = helm("template", CHART, values=values)
    assert result.returncode and all(name in result.stderr for name in names)


def test_settings_reach_the_worker_unchanged(tmp_path):
    odd = ['a "b", {{ c }}', "é\n<d>"]
    given = {"features": {"ignored": odd}, "positive_label": 1, "threshold": 0.25, "learn": False}
    given |= {"kafka": {"session": {"timeout.ms": 3_000_000}}}
    config = tmp_path / "tskstream.toml"
    config.write_text(render(with_settings(given))["configmap"]["data"][config.name], "utf-8")
    settings = load_settings(config, environment={})
    assert (settings.name, list(settings.features.ignored)) == ("fraud", odd)
    assert (settings.positive_label, settings.threshold, settings.learn) == ("1", 0.25, False)
    assert settings.kafka["session.timeout.ms"].get_secret_value() == "3000000"


def test_a_change_of_settings_restarts_the_pods_and_scaling_does_not():
    def pod(values):
        return render(values)["statefulset"]["spec"]["template"]

    assert pod(REQUIRED) == pod(REQUIRED | {"replicas": 5}) != pod(with_settings({"learn": False}))


def test_the_optional_resources_point_to_this_release():
    rendered = render(PRODUCTION, "--set", "settings.topics.events=payments")
    workers, service = rendered["statefulset"], rendered["service"]["metadata"]
    scaling = rendered["scaledobject"]["spec"]
    assert scaling["scaleTargetRef"]["name"] == workers["metadata"]["name"]
    assert "replicas" not in workers["spec"]
    lag = {"consumerGroup": "fraud", "topic": "payments", "lagThreshold": "50000"}
    assert lag.items() <= scaling["triggers"][0]["metadata"].items()
    selector = rendered["servicemonitor"]["spec"]["selector"]["matchLabels"]
    assert selector.items() <= service["labels"].items()
    for rule in rendered["prometheusrule"]["spec"]["groups"][0]["rules"]:
        assert f'namespace="ml", job="{service["name"]}"' in rule["expr"]
    assert json.loads(rendered["dashboard"]["data"]["tskstream.json"])["panels"]
    test_labels = rendered["check"]["metadata"]["labels"].items()
    assert not rendered["service"]["spec"]["selector"].items() <= test_labels


class ApiServer(Server):
    def __init__(self, folder, etcd):
        certify(folder, "api")
        (folder / "tokens.csv").write_text("test-token,admin,1,system:masters\n")
        certificate, key, port = folder / "api.crt", folder / "api.key", free_port()
        command = [
            program("kube-apiserver", "kubernetes-server"), f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}",
            "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
            f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}",
            f"--service-account-key-file={certificate}", "--service-account-issuer=test",
            f"--service-account-signing-key-file={key}", "--token-auth-file=tokens.csv",
        ]  # fmt: skip
        super().__init__(command, folder, port)
        self.url, self.kubeconfig = f"https://127.0.0.1:{port}", folder / "kubeconfig"
        self._tls = ssl.create_default_context(cafile=certificate)
        self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        cluster = {"server": self.url, "certificate-authority": str(certificate)}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": "test-token"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig.write_text(yaml.safe_dump(config))

    def call(self, path, body=None):
        """The status, and the body with any warnings."""
        headers = {"Authorization": "Bearer test-token", "Content-Type": "application/json"}
        url, content = (
            f"{self.url}{path}?fieldValidation=Strict",
            body and json.dumps(body).encode(),
        )
        try:
            reply = urllib.request.urlopen(
                urllib.request.Request(url, content, headers), context=self._tls
            )
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return reply.status, reply.headers.get("Warning", "") + reply.read().decode()

    def answers(self):
        return super().answers() and self.call("/readyz")[0] == 200


@pytest.fixture
def cluster(tmp_path):
    port, peer = free_port(), f"http://127.0.0.1:{free_port()}"
    url = f"http://127.0.0.1:{port}"
    command = [
        program("etcd", "etcd"), f"--listen-client-urls={url}", f"--advertise-client-urls={url}",
        f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    ]  # fmt: skip
    with Server(command, tmp_path, port), ApiServer(tmp_path, url) as server:
        yield server


def test_a_restricted_namespace_admits_the_release_and_its_pods(cluster):
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    assert (
        cluster.call("/api/v1/namespaces", {"metadata": {"name": "ml", "labels": labels}})[0] == 201
    )
    # These three are custom resources, which only their operators define.
    values = PRODUCTION | {name: {} for name in ("keda", "serviceMonitor", "prometheusRule")}
    for command, more in (("install", {}), ("upgrade", {"replicas": 0})):
        result = helm(
            command, "fraud", CHART, "-n", "ml", values=values | more, kubeconfig=cluster.kubeconfig
        )
        assert result.returncode == 0 and "PodSecurity" not in result.stderr, result.stderr
        assert "fraud.feedback" in result.stdout

    # No controller runs here, so the pods are made by hand.
    rendered = render(values | {"job": ["restore", "current"]})
    assert cluster.call("/apis/batch/v1/namespaces/ml/jobs", rendered["job"])[0] == 201
    pods = [
        rendered["check"],
        *(rendered[name]["spec"]["template"] for name in ("job", "statefulset")),
    ]
    for number, pod in enumerate(pods):
        pod["metadata"]["name"] = f"pod-{number}"
        status, text = cluster.call("/api/v1/namespaces/ml/pods", pod)
        assert status == 201, text
    pod["spec"]["securityContext"]["runAsNonRoot"] = False
    status, text = cluster.call("/api/v1/namespaces/ml/pods", pod)
    assert status == 403 and "violates PodSecurity" in text


def test_the_documented_job_needs_no_install_and_does_not_stand_in_its_way(cluster, tmp_path):
    values = with_settings(
        {"positive_label": "é\n#"}, serviceAccount={"annotations": {"role": "r"}}
    )
    (tmp_path / "fraud.yaml").write_text(yaml.safe_dump(values))
    (tmp_path / "helm").symlink_to(CHART.parent)
    programs = program("helm", "kubernetes-helm"), program("kubectl", "kubernetes-client")
    path = ":".join([*(str(Path(each).parent) for each in programs), os.environ["PATH"]])
    env = {"PATH": path, "KUBECONFIG": str(cluster.kubeconfig), "HOME": str(tmp_path)}
    manual = (PROJECT / "docs" / "operations.md").read_text()
    (script,) = re.findall(r"```sh\n(job\(\).*?)```", manual, re.S)
    script = re.sub(r"  kubectl (wait|logs) .*\n", "", script)  # no controller runs the Job here

    def run(commands):
        shell = ["bash", "-eo", "pipefail", "-c", commands]
        result = subprocess.run(shell, env=env, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr

    run(script)
    (job,) = json.loads(cluster.call("/apis/batch/v1/namespaces/default/jobs")[1])["items"]
    pod = job["spec"]["template"]
    pod["metadata"]["name"] = "job"
    status, text = cluster.call("/api/v1/namespaces/default/pods", pod)
    assert status == 201, text
    assert pod["spec"]["serviceAccountName"] == "fraud-tskstream"
    volumes = {volume.pop("name"): volume for volume in pod["spec"]["volumes"]}
    assert {source for volume in volumes.values() for source in volume} == {
        "emptyDir",
        "downwardAPI",
    }
    (item,) = volumes["config"]["downwardAPI"]["items"]
    annotation = re.fullmatch(r"metadata.annotations\['(.*)'\]", item["fieldRef"]["fieldPath"])[1]
    config = tmp_path / item["path"]
    config.write_text(pod["metadata"]["annotations"][annotation], "utf-8")
    assert load_settings(config, environment={}).positive_label == "é\n#"

    release = "fraud helm/tskstream --values fraud.yaml"
    run(f"helm install {release}\nhelm upgrade {release} --set serviceAccount.annotations.role=s")
    run(script)
    account = cluster.call("/api/v1/namespaces/default/serviceaccounts/fraud-tskstream")[1]
    assert json.loads(account)["metadata"]["annotations"]["role"] == "s"
