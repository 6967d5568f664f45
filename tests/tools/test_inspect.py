"""`tskstream inspect`."""

import json
import os
from copy import deepcopy

import pandas as pd
import pytest
from typer.testing import CliRunner

from tests.library.untidy import events_of, payments, trained
from tests.streams import stream, unlabelled
from tskstream.models import KINDS
from tskstream.sklearn import TSKClassifier
from tskstream.storage import files
from tskstream_worker.cli import app
from tskstream_worker.errors import Fatal
from tskstream_worker.runtime.store import object_path, read_file


def inspect(*arguments):
    result = CliRunner().invoke(app, ["inspect", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def saved(path, models):
    path.parent.mkdir(parents=True, exist_ok=True)
    files.save(models if isinstance(models, dict) else {files.SHARED: models}, path)
    return path


def stored(folder, task, number, models):
    path = saved(folder / "shop" / object_path(task, "ab12", number), models)
    os.utime(path, (1_700_000_000 + number,) * 2)
    return path


def small(count=300):
    return trained("dia-tsk", *payments(count), rules=20)


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_file_shows_its_summary_and_rules(kind, tmp_path):
    path = saved(tmp_path / "model", trained(kind, *payments(1000)))
    text, model = inspect(path), inspect(path.as_uri(), "--json")["model"]
    assert f"{kind}, 1,000 events learnt" in text
    assert sorted(model["classes"]) == ["fraud", "ok"]
    everything = inspect(path, "--all")
    assert all(rule["text"] in everything for rule in model["rules"])
    assert text.count(" IF ") == min(10, len(model["rules"])) > 0


def test_a_model_that_is_still_waiting_says_so(tmp_path):
    assert "no rules yet" in inspect(saved(tmp_path / "young", small(5)))
    assert "no model yet" in inspect(saved(tmp_path / "empty", {}))


def test_a_folder_lists_checkpoints_and_shows_the_newest_that_opens(tmp_path):
    paths = [stored(tmp_path, "learner-0", n, small(300 + n)) for n in (1, 2, 3)]
    stored(tmp_path, "scorer-0", 4, {})
    paths[2].write_bytes(b"cut short")
    for folder in (tmp_path, tmp_path.as_uri(), f"{tmp_path.as_uri()}/shop/"):
        report = inspect(folder, "--json")
        assert [each["url"] for each in report["checkpoints"]] == [p.as_uri() for p in paths[::-1]]
        assert report["model"]["model_version"] == 302
    assert f"2023-11-14T22:13:21+00:00  {paths[0].as_uri()}" in inspect(tmp_path)


def test_a_key_is_found_among_the_learners(tmp_path):
    stored(tmp_path, "learner-0", 1, {"paris": small(301), "rome": small(302)})
    stored(tmp_path, "learner-1", 2, {"oslo": small(303), "bern": small(304)})
    assert "oslo  (303 events)" in inspect(tmp_path)
    assert "302 events learnt, key rome" in inspect(tmp_path, "--key", "rome")
    with pytest.raises(Fatal, match="no key 'lima'"):
        inspect(tmp_path, "--key", "lima")


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_has_not_changed_from_itself(kind, tmp_path):
    path = saved(tmp_path / "m", trained(kind, *payments(500)))
    assert "No class, feature or rule has changed" in inspect(path, path)


def test_a_new_class_and_feature_and_a_move_are_reported(tmp_path):
    old = trained("parafis", *payments(1000))
    new, (features, labels) = deepcopy(old), payments(2000, 1)
    features = [x | {"noise": x["noise"] + 1.5, "age": i % 5} for i, x in enumerate(features)]
    labels = ["refund" if x["age"] == 0 else y for x, y in zip(features, labels, strict=True)]
    new.learn(events_of(features, labels))
    paths = saved(tmp_path / "old", old), saved(tmp_path / "new", new)
    forward, back = inspect(*paths, "--json"), inspect(*paths[::-1], "--json")
    assert forward["classes"]["added"] == back["classes"]["gone"] == ["refund"]
    assert forward["features"] == {"added": ["age"], "gone": []}
    assert "age" in [each["feature"] for each in forward["relevance"]]
    assert forward["rules"]["added"] == back["rules"]["gone"]
    assert "refund" in [rule["label"] for rule in forward["rules"]["added"]]
    assert "New classes (1)\n  refund" in inspect(*paths)


def test_rules_that_moved_or_conclude_otherwise_are_reported(tmp_path):
    old = trained("dia-tsk", [{"a": i % 10} for i in range(200)], ["x"] * 200, rules=1)
    new = deepcopy(old)
    new.learn(events_of([{"a": 9}] * 1800, ["y"] * 1800))
    text = inspect(saved(tmp_path / "old", old), saved(tmp_path / "new", new))
    assert "a: average (about 4.5) -> high (about 8.6)" in text
    assert "THEN y, 0.90 (was x, 1.00)" in text


def test_users_text_stays_text(tmp_path):
    name = "[bold]\x1b[2J\n\u202e[/x]é"
    model = trained("dia-tsk", [{name: name}, {name: "b"}] * 150, [name, "b"] * 150)
    one, many = (
        saved(tmp_path / "one", {name: model}),
        saved(tmp_path / "two", {name: model, "b": model}),
    )
    for text in (inspect(one), inspect(many), inspect(saved(tmp_path / "other", small()), one)):
        assert r"[bold]\x1b[2J\n\u202e[/x]é" in text
        assert text.replace("\n", "").isprintable()
    assert inspect(one, "--json")["model"]["features"] == [name]


def test_what_cannot_be_opened_is_named(tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n")
    problems = {"table.csv": "not a tskstream file", "absent": "No such file", "": "no learner's"}
    for name, problem in problems.items():
        with pytest.raises(Fatal, match=problem) as failure:
            inspect(tmp_path / name)
        assert str(tmp_path / name) in str(failure.value)


def test_a_fitted_model_is_deployed_and_found_again_in_the_store(deploy, s3, tmp_path, monkeypatch):
    messages = stream(400)
    X, y = pd.DataFrame(m["features"] for m in messages), [m["label"] for m in messages]
    model = TSKClassifier().fit(X, y)
    model.save(tmp_path / "fitted")
    deployment = deploy({"checkpoint_url": s3.url}, env=s3.client_env)
    restored = deployment.command("restore", tmp_path / "fitted")
    assert restored.returncode == 0, restored.stderr
    deployment.start()
    deployment.send("events", unlabelled(messages))
    predictions = deployment.read("predictions", len(messages), seconds=300)
    assert [p["prediction"] for p in predictions] == model.predict(X).tolist()

    for name, value in s3.client_env.items():
        monkeypatch.setenv(name, value)
    report = inspect(f"{s3.url}/{deployment.name}", "--json")
    assert report["model"]["model_id"] == predictions[0]["model_id"]
    assert report["model"]["rules"] == inspect(tmp_path / "fitted", "--json")["model"]["rules"]
    assert read_file(report["checkpoints"][0]["url"])["task"] == "learner-0"
