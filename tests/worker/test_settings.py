import subprocess

import pytest

from tests.deployment import COMMAND
from tskstream_worker.errors import Fatal
from tskstream_worker.monitoring.logs import masked
from tskstream_worker.settings import load_settings

LATER = "It may be misspelt, or belong to a later release"


def test_flags_beat_variables_and_variables_beat_the_file(tmp_path):
    config = tmp_path / "settings.toml"
    config.write_bytes(
        b'\xef\xbb\xbfname = "file"\r\nmax_poll = 1\r\nstart_from = "latest"\r\n'
        b'positive_label = 1\r\n[model]\r\nkind = "dia-tsk"\r\nrules = 5\r\n'
        b'[kafka]\r\nsasl.username = "u"\r\n"enable.ssl.certificate.verification" = false\r\n'
    )
    variables = {
        "TSKSTREAM_NAME": "variable",
        "TSKSTREAM_MAX_POLL": "2",
        "TSKSTREAM_MODEL__RULES": "6",
        "TSKSTREAM_KAFKA__SASL_PASSWORD": "hunter2!",
        "TSKSTREAM_FEATURES__IGNORED": "a, b",
    }
    settings = load_settings(config, ["name=flag", "start_from.labelled=2027-01-01"], variables)
    assert (settings.name, settings.max_poll, settings.model.options().rules) == ("flag", 2, 6)
    assert (settings.start_from.events, settings.start_from.labelled) == ("latest", "2027-01-01")
    assert (settings.features.ignored, settings.positive_label) == (("a", "b"), "1")
    assert {name: value.get_secret_value() for name, value in settings.kafka.items()} == {
        "sasl.username": "u",
        "sasl.password": "hunter2!",
        "enable.ssl.certificate.verification": "false",
    }
    assert "hunter2" not in repr(settings) + settings.as_logged + masked("sent hunter2! in vain")


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("nmae=x", "unknown setting nmae"),
        ("join.maxage=1h", "unknown setting join.maxage"),
        ("model.rulez=3", "unknown setting model.rulez"),
        ("model.kind=forest", "unknown model 'forest'"),
        ("join.max_age=1", "bad setting join.max_age: expected a duration"),
        ("start_from=yesterday", "bad setting start_from.events"),
        ("name=../other", "bad setting name"),
        ("threshold=0.5", "threshold needs positive_label"),
        ("kafka.acks=1", "kafka.acks cannot be set"),
        ("kafka.isolation.level=read_uncommitted", "kafka.isolation.level cannot be set"),
        ("name", "key=value"),
        ("checkpoint_url=s3://[x", "bad setting checkpoint_url"),
    ],
)
def test_a_bad_setting_is_refused_by_name(flag, words):
    with pytest.raises(Fatal, match=words):
        load_settings(None, [flag], {})


def test_an_unknown_variable_is_refused_without_its_value():
    with pytest.raises(Fatal, match=rf"^unknown setting pasword\. {LATER}$"):
        load_settings(None, [], {"TSKSTREAM_PASWORD": "hunter2"})


def test_a_variable_for_one_input_beats_the_one_for_all_and_may_hold_a_dot():
    variables = {"TSKSTREAM_START_FROM.EVENTS": "2027-01-01", "TSKSTREAM_START_FROM": "latest"}
    start = load_settings(None, [], variables).start_from
    assert (start.events, start.labelled) == ("2027-01-01", "latest")


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(Fatal, match=r"cannot read .*absent\.toml"):
        load_settings(tmp_path / "absent.toml", [], {})


@pytest.mark.parametrize(
    "line",
    ["novelty = 1", "[novelty.inner]\nx = 1", '"two\\nlines" = 1', "join.novelty = 1",
     'model.kind = "forest"', "model.novelty = 1", 'scope = "galaxy"'],
)  # fmt: skip
def test_what_a_later_release_may_know_is_refused_as_such(tmp_path, line):
    (tmp_path / "later.toml").write_text(line)
    with pytest.raises(Fatal, match=rf"^.*\. {LATER}$"):
        load_settings(tmp_path / "later.toml", [], {})


def test_a_bad_value_is_not_put_down_to_a_later_release():
    with pytest.raises(Fatal, match=r"^bad setting max_poll: [^.]*$"):
        load_settings(None, ["max_poll=0"], {})


@pytest.mark.parametrize(
    "command", ["run", "demo", "check", "backtest t.csv", "feed t.csv", "restore current"]
)
def test_each_command_refuses_a_later_releases_settings_in_one_line(command, tmp_path):
    (tmp_path / "t.csv").write_text("x,label\n1,a\n")
    arguments = [*COMMAND, *command.split(), "--set=model.kind=forest", "--set=novelty=1"]
    result = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    (line,) = (result.stdout + result.stderr).splitlines()
    assert result.returncode == 1
    assert "forest" in line and "novelty" in line and LATER in line


def test_missing_settings_and_clashing_topics_are_named():
    with pytest.raises(Fatal, match="missing setting bootstrap_servers"):
        load_settings(None, ["name=a"], {}).require("name", "bootstrap_servers")
    with pytest.raises(Fatal, match=r"a\.events is named for two purposes"):
        load_settings(None, ["name=a", "topics.predictions=a.events"], {}).require("name")
