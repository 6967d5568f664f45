"""What the chart tells KEDA, and its custom resources against their operators' schemas."""

import base64
import json
import subprocess

import pytest

from tests.deploy.chart import CHART, PRODUCTION, helm, render, with_settings
from tests.services.programs import node_modules

FILES = "/etc/tskstream/secrets"
PASSWORD = {"name": "user", "key": "password"}
VALIDATE = """
import {readFileSync} from "node:fs";
const resource = JSON.parse(readFileSync(0));
const from = resource.apiVersion.startsWith("keda") ? "keda" : "prometheus-operator";
const kinds = await import(`@kubernetes-models/${from}/${resource.apiVersion}`);
new kinds[resource.kind](resource).validate();
"""


def scaled(settings, keda=None, **values):
    return with_settings(settings, keda={"enabled": True} | (keda or {}), **values)


def trigger(rendered):
    (only,) = rendered["scaledobject"]["spec"]["triggers"]
    return only


def login(rendered):
    """Each parameter's value, or else the Secret and key that it is in."""
    authentication = rendered["triggerauthentication"]
    assert trigger(rendered)["authenticationRef"] == {"name": authentication["metadata"]["name"]}
    own = rendered.get("keda-secret", {"metadata": {"name": None}})
    return {
        each["parameter"]: base64.b64decode(own["data"][each["key"]]).decode()
        if each["name"] == own["metadata"]["name"]
        else (each["name"], each["key"])
        for each in authentication["spec"]["secretTargetRef"]
    }


@pytest.mark.parametrize(
    ("servers", "dialled"),
    [
        ("kafka:9092", "kafka.ml.svc:9092"),
        ("kafka-0, SSL://kafka-1:9093", "kafka-0.ml.svc:9092,kafka-1.ml.svc:9093"),
        ("kafka.infra:9092,127.0.0.1:9092,[::1]:9092",) * 2,
    ],
)
def test_the_broker_is_named_so_that_another_namespace_finds_it(servers, dialled):
    found = trigger(render(scaled({"bootstrap_servers": servers})))
    assert found["metadata"]["bootstrapServers"] == dialled
    assert "authenticationRef" not in found and not {"tls", "sasl"} & found["metadata"].keys()


def test_the_lag_is_that_of_the_topic_and_group_that_the_workers_end_up_with():
    def metadata(*args, **kwargs):
        return trigger(render(scaled(*args, **kwargs)))["metadata"]

    found = metadata({"topics__events": "payments", "start_from": "latest"})
    assert (found["topic"], found["offsetResetPolicy"]) == ("payments", "latest")
    found = metadata({}, env=[{"name": "TSKSTREAM_NAME", "value": "other"}])
    assert (found["topic"], found["consumerGroup"]) == ("other.events", "other")
    assert found["offsetResetPolicy"] == "earliest"
    found = metadata({}, secretSettings={"bootstrap_servers": PASSWORD})
    assert found["bootstrapServersFromEnv"] == "TSKSTREAM_BOOTSTRAP_SERVERS"
    assert "bootstrapServers" not in found


def test_keda_logs_in_as_the_workers_do():
    rendered = render(PRODUCTION)
    assert {"tls": "enable", "sasl": "scram_sha512"}.items() <= trigger(rendered)[
        "metadata"
    ].items()
    assert login(rendered) == {
        "username": "fraud",
        "password": ("kafka-user", "password"),
        "ca": ("kafka-ca", "ca.crt"),
    }

    files = {
        "ssl_certificate_location": f"{FILES}/me/a.crt",
        "ssl.key.location": f"{FILES}/me/a.key",
    }
    rendered = render(scaled({"kafka": {"security_protocol": "ssl", **files}}, secretFiles=["me"]))
    assert trigger(rendered)["metadata"]["tls"] == "enable"
    assert login(rendered) == {"cert": ("me", "a.crt"), "key": ("me", "a.key")}

    oidc = {"client.id": "fraud", "token.endpoint.url": "https://login.invalid"}
    kafka = {
        "security.protocol": "SASL_SSL",
        "sasl": {"mechanism": "OAUTHBEARER", "oauthbearer": oidc},
    }
    secrets = {"kafka.sasl.oauthbearer.client.secret": PASSWORD}
    assert login(render(scaled({"kafka": kafka}, secretSettings=secrets))) == {
        "username": "fraud",
        "password": ("user", "password"),
        "oauthTokenEndpointUri": "https://login.invalid",
    }


def test_a_login_that_the_chart_cannot_see_needs_the_users_own_authentication():
    kafka = {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN", "sasl.username": "fraud"}
    result = helm("template", CHART, values=scaled({"kafka": kafka}))
    assert result.returncode and "KEDA needs kafka.sasl.password" in result.stderr
    rendered = render(scaled({"kafka": kafka}, {"authenticationRef": "own"}))
    assert trigger(rendered)["authenticationRef"] == {"name": "own"}
    assert "triggerauthentication" not in rendered
    assert "sasl" not in trigger(rendered)["metadata"], "KEDA refuses it in two places"


@pytest.mark.parametrize(
    ("template", "needed"),
    [
        ("scaledobject", "triggers"),
        ("triggerauthentication", "secretTargetRef"),
        ("servicemonitor", "endpoints"),
        ("prometheusrule", "groups"),
    ],
)
def test_a_custom_resource_fits_its_operators_schema(template, needed):
    packages = "@kubernetes-models/keda@2.0.0", "@kubernetes-models/prometheus-operator@6.0.0"
    folder = node_modules("operator-schemas", *packages).parent

    def complaint(resource):
        command, text = ["node", "--input-type=module", "--eval", VALIDATE], json.dumps(resource)
        return subprocess.run(
            command, input=text, cwd=folder, capture_output=True, text=True
        ).stderr

    resource = render(PRODUCTION)[template]
    assert complaint(resource) == ""
    resource["spec"][needed] = [{"name": 1, "port": 1}]
    assert f"/spec/{needed}/0" in complaint(resource)
