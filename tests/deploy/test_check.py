"""`tskstream check`, apart from rights."""

from tests.services.programs import free_port
from tests.services.registry import StandInRegistry, basic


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
