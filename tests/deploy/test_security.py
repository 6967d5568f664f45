"""Workers and `tskstream check` on a broker that wants TLS, a login and ACLs."""

import re
from contextlib import ExitStack

import pytest

from tests.deploy.image import PROJECT
from tests.deploy.secured import PASSWORD, SecuredKafka, TokenServer, certify
from tests.deployment import Deployment
from tests.streams import feedback, stream, unlabelled

pytestmark = pytest.mark.xdist_group("secured")
LOGINS = ["SCRAM-SHA-512", "PLAIN", "OAUTHBEARER", "mutual-tls"]


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with TokenServer() as tokens, SecuredKafka(tmp_path_factory.mktemp("secured"), tokens) as kafka:
        yield kafka


@pytest.fixture
def deploy(broker, tmp_path):
    def make(login, settings=None, **more):
        settings = broker.settings(login) | {"model.kind": "dia-tsk"} | (settings or {})
        return deployments.enter_context(Deployment(broker.address, tmp_path, settings, **more))

    with ExitStack() as deployments:
        yield make


def documented(deployment, *optional):
    """The rights in the table of docs/security.md."""
    text = (PROJECT / "docs" / "security.md").read_text()
    return [
        (kind, name.replace("NAME", deployment.name), operation.replace(" ", "_"))
        for kind, name, operations, when in re.findall(
            r"^\| (.+) \| `(NAME.*?)` \| (.+) \| (.+) \|", text, re.M
        )
        if "join" not in when or "join.max_age" in deployment.settings
        for operation in operations.split(", ")
        if not when.startswith("optional") or operation in optional
    ]


def failures(result):
    return [line[6:] for line in result.stdout.splitlines() if line.startswith("FAIL")]


def test_the_documented_acls_suffice_over_scram_and_no_secret_leaks(broker, deploy, s3):
    settings = {"join.max_age": "1h", "log_level": "debug", "kafka.debug": "conf,security"}
    deployment = deploy(
        LOGINS[0],
        settings | {"checkpoint_url": s3.url, "kafka.session.timeout.ms": 3000},
        partitions={"events": 2, "feedback": 2},
        env=s3.client_env,
    )
    broker.allow(documented(deployment, "Create"))
    messages = stream(4000, shift_at=2000)
    keys = [message["id"] for message in messages]
    deployment.send("labelled", [*stream(500, seed=1), b"oops"])
    deployment.send("events", unlabelled(messages), keys)
    deployment.send("feedback", feedback(messages), keys)
    first = deployment.start()
    deployment.read("predictions", 4000)
    deployment.read("drift", 1)
    first.wait(lambda: first.metric("learnt_total") == 4500, "the joined labels")
    first.kill()  # so that the changelog is read

    workers = [deployment.start({"instance_id": "w0"}), deployment.start()]
    for worker in workers:  # one of them reads `models`
        worker.wait(lambda w=worker: w.metric("model_version") == 4500, "the model")
    checked = deployment.command("check", "--workers", f"http://127.0.0.1:{workers[0].port}")
    assert checked.returncode == 0 and "2 member(s)" in checked.stdout, checked
    seen = [worker.get("/metrics").encode() for worker in workers]
    for worker in workers:
        worker.stop()
    restored = deployment.command("restore", "current")
    assert restored.returncode == 0, restored

    objects = [each["path"] for each in s3.store.list(deployment.name).collect()]
    assert any("learner-0" in path for path in objects)
    assert any("SASL" in str(line) for line in first.logs("librdkafka"))
    seen += [bytes(s3.store.get(path).bytes()) for path in objects]
    seen += [worker.log_path.read_bytes() for worker in deployment.workers]
    seen += [(result.stdout + result.stderr).encode() for result in (checked, restored)]
    for topic in ("changelog", "models", "drift", "signals", "dead-letters"):
        records = deployment.records(topic)
        assert records
        seen += [record.value() or b"" for record in records]
    for secret in (PASSWORD, s3.client_env["AWS_SECRET_ACCESS_KEY"]):
        assert not any(secret.encode() in content for content in seen)


@pytest.mark.parametrize("login", LOGINS[1:])
def test_a_worker_runs_with_each_other_login(broker, deploy, login):
    deployment = deploy(login, {"predict_labelled": True})
    broker.allow(documented(deployment, "Create"))
    deployment.send("labelled", stream(100))
    deployment.start()
    assert len(deployment.read("predictions", 100)) == 100


@pytest.mark.parametrize(
    ("login", "cause"),
    list(
        zip(LOGINS, ["Authentication failed", "Invalid username", "token", "ssl.key"], strict=True)
    ),
)
def test_a_wrong_password_is_one_clear_line(broker, deploy, login, cause):
    worker = deploy(login).start(broker.settings(login, "wrong-password"))
    assert cause in worker.failure()
    assert len(worker.logs()) == 1 and "wrong-password" not in worker.log_path.read_text()


def test_a_broker_from_an_unknown_authority_is_refused(deploy, tmp_path):
    certify(tmp_path, "other")
    result = deploy("PLAIN", {"kafka.ssl.ca.location": tmp_path / "other.crt"}).command("check")
    (failure,) = failures(result)
    assert "certificate verify failed" in failure and "ok    store" in result.stdout


def test_check_names_exactly_the_rights_that_are_missing(broker, deploy):
    deployment = deploy(LOGINS[0], {"join.max_age": "1h"}, partitions={"feedback": 1})
    name, rights = deployment.name, documented(deployment, "Create", "Describe configs")
    withheld = [
        ("Topic", f"{name}.labelled", "Write"),
        ("Topic", f"{name}.drift", "Write"),
        ("Topic", f"{name}.changelog", "Read"),
        ("Group", name, "Read"),
        ("Transactional id", f"{name}.*", "Write"),
    ]
    broker.allow(
        [right for right in rights if right not in withheld]
        + [("Topic", f"{name}.drift", "Describe")]
    )
    result = deployment.command("check", "--create")
    assert result.returncode == 1
    assert failures(result) == [
        f"topic {name}.labelled: allow this user to Write it",
        f"topic {name}.drift: allow this user to Write it",
        f"topic {name}.changelog: allow this user to Read it",
        f"group {name}: allow this user to Read it",
        f"transactional ids {name}.*: allow this user to Write it",
    ]
    broker.allow(withheld)
    result = deployment.command("check")
    assert {line.split()[0] for line in result.stdout.splitlines()} == {"ok"}, result


def test_check_says_how_to_make_the_topics_that_it_may_not(broker, deploy):
    deployment = deploy(LOGINS[0])
    broker.allow(documented(deployment))
    found = failures(deployment.command("check"))
    assert len(found) == 6 and all("allow this user to Create it" in line for line in found)
    assert (
        "models: does not exist: create it with 1 partition(s), cleanup.policy=compact" in found[-1]
    )
