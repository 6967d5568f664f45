"""`tskstream check`, apart from rights."""

from tests.services.programs import free_port
from tests.services.registry import StandInRegistry, basic
from tests.streams import stream


def test_a_sound_deployment_passes_and_nothing_is_created(deploy):
    with StandInRegistry() as registry:
        deployment = deploy({"registry.url": registry.url})
        result = deployment.command("check")
    assert result.returncode == 0 and "ok    registry" in result.stdout, result
    assert "a worker will create it" in result.stdout and not deployment.partitions("changelog")


def test_every_problem_is_reported_in_one_run(deploy, tmp_path):
    (tmp_path / "file").touch()
    with StandInRegistry() as registry:
        registry.authorization = basic("me", "right")
        settings = {
            "scope": "key",
            "keys.start_model": tmp_path / "absent.safetensors",
            "checkpoint_url": (tmp_path / "file").as_uri(),
            "registry.url": registry.url.replace("//", "//me:wrong-password@"),
        }
        deployment = deploy(settings, {"events": 2})
        config = {"cleanup.policy": "compact", "max.message.bytes": "9000", "retention.ms": "1000"}
        deployment.create_topic("changelog", 1, config=config)
        result = deployment.command("check", "--workers", f"http://127.0.0.1:{free_port()}")
    assert result.returncode == 1 and result.stderr == "tskstream: 7 check(s) failed\n"
    for advice in (
        "add partitions to the smaller topic",
        "set cleanup.policy=delete",
        "raise max.message.bytes",
        "may not outlast an outage",
        "FAIL  store",
        "check registry.username",
        "FAIL  keys.start_model",
        "is not ready",
    ):
        assert advice in result.stdout
    assert "wrong-password" not in result.stdout


def test_a_missing_input_topic_is_named(deploy):
    deployment = deploy({"join.max_age": "1h"})
    result = deployment.command("check")
    assert f"FAIL  topic {deployment.topic('feedback')}: does not exist" in result.stdout


def test_a_positive_label_that_names_no_class_is_reported_until_it_comes(deploy):
    deployment = deploy({"positive_label": "fraud", "threshold": 0.1})
    messages = [m | {"label": int(m["label"] == "up")} for m in stream(600)]
    deployment.send("labelled", messages[:100])
    worker = deployment.start({"checkpoint_interval": "1s"})
    worker.wait(lambda: worker.metric("model_version") == 100, "the first labels")
    assert "\ntskstream_positive_label_known " not in worker.get("/metrics")

    deployment.send("labelled", messages[100:])
    worker.wait(lambda: "\ntskstream_positive_label_known 0" in worker.get("/metrics"), "the gauge")
    (line,) = worker.logs("unknown positive_label")
    assert "no class 'fraud' is known" in line["detail"] and "only '0', '1'" in line["detail"]
    worker.wait(lambda: "no class 'fraud' is known" in deployment.command("check").stdout, "check")

    deployment.send("labelled", [messages[0] | {"label": "fraud"}])
    worker.wait(lambda: worker.metric("positive_label_known") == 1, "the class")
    worker.stop()
    assert "ok    positive_label" in deployment.command("check").stdout
