"""`tskstream backtest`."""

import tomllib
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from tests.schemas import assert_valid
from tests.tools.tables import backtest, chances, orders, run, saved
from tests.worker.driver import START, Driver
from tskstream.models import KINDS
from tskstream.storage import files
from tskstream_worker.errors import Fatal
from tskstream_worker.settings import load_settings
from tskstream_worker.tools.tables import table


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    """So that small tables cross many batches' edges."""
    monkeypatch.setattr(table, "_MOST_ROWS", 257)


def test_figures_are_those_of_the_predictions(tmp_path):
    frame = orders(3000)
    rare = "--set", "positive_label=late", "--set", "threshold=0.3"
    result, predictions = backtest(saved(frame, tmp_path), *rare)
    assert_valid("prediction", predictions[:50])
    assert [p["id"] for p in predictions] == list(range(1, 3001))
    assert (result["events"], result["rejected"], result["notes"]) == (3000, 0, [])

    guessed = np.array([p["prediction"] or "" for p in predictions])
    made, hits, is_late = guessed != "", guessed == frame.label, frame.label == "late"
    assert not made[0] and result["unpredicted"] == (~made).sum()
    assert result["accuracy"] == hits.mean() > 0.85
    assert ((guessed == "late") == (chances(predictions) >= 0.3)).all()
    assert result["precision"] == pytest.approx(metrics.precision_score(is_late, guessed == "late"))
    assert result["recall"] == pytest.approx(metrics.recall_score(is_late, guessed == "late"))
    assert result["classes"]["ok"]["recall"] == hits[~is_late].mean()
    pr_auc = metrics.average_precision_score(is_late, chances(predictions))
    assert result["pr_auc"] == pytest.approx(pr_auc, abs=1e-3)
    of_truth = np.where(is_late, chances(predictions), chances(predictions, "ok"))[made]
    assert result["log_loss"] == pytest.approx(-np.log(of_truth.clip(1e-15)).mean(), abs=1e-4)
    confidence = np.where(guessed == "late", chances(predictions), chances(predictions, "ok"))
    gaps = pd.Series(confidence - hits)[made].groupby((confidence[made] * 10).clip(0, 9) // 1).sum()
    assert result["expected_calibration_error"] == pytest.approx(gaps.abs().sum() / made.sum())


@pytest.mark.parametrize("delay", [0, 3, 600])
def test_the_model_and_the_baselines_have_only_the_labels_that_are_due(tmp_path, delay):
    frame, model = orders(1500, flip_at=400), tmp_path / "model"
    result, predictions = backtest(saved(frame, tmp_path), "--delay", delay, "--save", model)
    assert [p["model_version"] for p in predictions] == [max(0, i - delay) for i in range(1500)]
    assert files.load(model)[files.SHARED].version == 1500

    labels, counts, commonest, right = frame.label.tolist(), Counter(), None, Counter()
    for known, label in zip(labels, labels[delay + 1 :], strict=False):
        counts[known] += 1
        commonest = known if counts[known] > counts[commonest] else commonest
        right.update(no_change=known == label, majority=commonest == label)
    for name, count in right.items():
        assert result[f"{name}_accuracy"] == count / 1500


def test_a_delay_in_time_goes_by_the_time_column(tmp_path):
    hours = np.random.default_rng(0).integers(3, size=900).cumsum()
    frame = orders(900).assign(at=pd.Timestamp("2027-01-01") + pd.to_timedelta(hours, "h"))
    result, predictions = backtest(saved(frame, tmp_path), "--time", "at", "--delay", "3d")
    assert [p["model_version"] for p in predictions] == [(hours + 72 < h).sum() for h in hours]
    assert result["delay"] == "3d" and predictions[0]["time"] == frame["at"][0].value // 10**6


def test_train_rows_are_only_learnt_and_test_rows_only_scored(tmp_path):
    is_test = np.arange(1200) // 300 % 2 == 1
    frame = orders(1200).assign(part=np.where(is_test, "test", "Train"))
    result, predictions = backtest(saved(frame, tmp_path), "--split", "part")
    assert [p["id"] - 1 for p in predictions] == np.flatnonzero(is_test).tolist()
    assert [p["model_version"] for p in predictions] == [300] * 300 + [600] * 300
    assert result["events"] == 600 and result["accuracy"] > 0.8

    frame.loc[is_test, "label"] = "never learnt"
    spoilt, same = backtest(saved(frame, tmp_path), "--split", "part")
    assert same == predictions and spoilt["accuracy"] == 0


def test_each_key_has_the_model_that_it_would_have_alone(tmp_path):
    parts = {"a": orders(700), "b": orders(700, seed=1, flip_at=0)}
    frame = pd.concat(part.assign(site=key) for key, part in parts.items()).sort_index(
        kind="stable"
    )
    result, together = backtest(saved(frame, tmp_path), "--key", "site", "--save", tmp_path / "m")
    assert files.load(tmp_path / "m").keys() == {"a", "b"}
    alone = [backtest(saved(part, tmp_path)) for part in parts.values()]
    for place, (_, predictions) in enumerate(alone):
        np.testing.assert_allclose(chances(together[place::2]), chances(predictions), atol=1e-6)
    for name in "no_change_accuracy", "majority_accuracy":
        assert result[name] == pytest.approx(np.mean([each[name] for each, _ in alone]))


def test_unlabelled_rows_are_scored_and_bad_rows_are_named(tmp_path):
    frame = orders(600).astype(object).assign(id=[f"e{n}" for n in range(600)])
    frame.loc[300:399, "label"], frame.loc[500, "amount"], frame.loc[9, "amount"] = (
        None,
        "abc",
        None,
    )
    result, predictions = backtest(saved(frame, tmp_path), "--set", "features.required=amount")
    assert (result["events"], result["labelled"], result["rejected"]) == (598, 498, 2)
    assert [entry["rows"] for entry in result["rejections"]] == [[10], [501]]
    assert (predictions[-1]["id"], predictions[-1]["model_version"]) == ("e599", 497)


@pytest.mark.parametrize("delay", [0, 50])
def test_alerts_name_the_cause_at_its_row_and_a_second_run_gives_the_same(tmp_path, delay):
    path = saved(orders(6000, flip_at=3000, shift_at=5000), tmp_path)
    result, predictions = backtest(path, "--delay", delay)
    assert_valid("drift", result["alerts"])
    firing = {alert["kind"]: alert for alert in result["alerts"] if alert["status"] == "firing"}
    assert firing["data"]["features"][0]["name"] == "age"
    words = [line.split() for line in run("backtest", path, "--delay", delay).splitlines()]
    rows = {w[1]: int(w[0].replace(",", "")) for w in words if w[2:3] == ["firing"]}
    assert 3000 + delay < rows["performance"] < 3200 and 5000 < rows["data"] < 5500
    again, same = backtest(path, "--delay", delay)
    assert same == predictions and again["alerts"] == result["alerts"]


def test_predictions_can_be_explained(tmp_path):
    path = saved(orders(300), tmp_path)
    _, explained = backtest(path, "--set", "explain=true", "--delay", 5)
    assert_valid("prediction", explained[-5:])
    assert explained[-1]["explanation"]
    np.testing.assert_allclose(
        chances(explained), chances(backtest(path, "--delay", 5)[1]), atol=1e-6
    )


def test_new_keys_begin_from_the_start_model(tmp_path):
    run("backtest", saved(orders(500), tmp_path), "--save", tmp_path / "start")
    path = saved(orders(40, seed=1).assign(site=range(40)), tmp_path)
    _, predictions = backtest(path, "--key", "site", f"--set=keys.start_model={tmp_path / 'start'}")
    assert {p["model_version"] for p in predictions} == {500}


def test_models_compared_get_what_they_would_alone(tmp_path):
    path = saved(orders(1500), tmp_path)
    results = run("backtest", path, "--json", *(f"--model={kind}" for kind in KINDS))["models"]
    for kind, result in zip(KINDS, results, strict=True):
        alone = run("backtest", path, "--json", "--model", kind)
        assert (result["model"], result["accuracy"]) == (kind, alone["accuracy"])


def test_what_would_flatter_is_pointed_out(tmp_path):
    frame = orders(1000)
    frame = frame.assign(
        order_no=np.random.default_rng(0).permutation(1000),
        receipt=[f"r{n}" for n in range(1000)],
        refund=frame.amount.where(frame.label == "late"),
        at=np.arange(1000)[::-1] + 2e9,
    )
    ids, leak, order = run("backtest", saved(frame, tmp_path), "--json", "--time", "at")["notes"]
    assert "'order_no', 'receipt' is different" in ids and "itself, 'refund' nearly" in leak
    assert order.startswith("999 rows are earlier")
    in_runs = saved(orders(1000).sort_values("label"), tmp_path)
    (note,) = run("backtest", in_runs, "--json")["notes"]
    assert "Labels come in runs" in note
    assert run("backtest", in_runs, "--json", "--delay", 1)["notes"] == []


def test_the_summary_states_the_delay_and_ends_with_settings_that_load(tmp_path):
    frame = orders(400).assign(site="a").replace({"late": "[red]\x1b[2Jlate"})
    flags = "--key", "site", "--delay", 7, "--set", "features.categorical=shop", "--model=parafis"
    text = run("backtest", saved(frame, tmp_path), *flags, "--set", "kafka.sasl.password=hunter2")
    assert "Label delay assumed: 7 rows." in text and "hunter2" not in text
    assert "\x1b" not in text and r"[red]\x1b[2Jlate" in text
    (config := tmp_path / "worker.toml").write_text(text[text.index("# worker.toml") :])
    settings = load_settings(config, (), {})
    assert (settings.scope, settings.model.kind) == ("key", "parafis")
    assert (settings.features.categorical, settings.features.ignored) == (("shop",), ("site",))
    assert "predict_labelled" not in tomllib.loads(config.read_text())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--delay=3d"], "needs --time"),
        (["--delay=-1"], "takes a number of rows"),
        (["--set=scope=key"], "needs --key"),
        (["--model=forest"], "unknown model"),
        (["--predictions=orders.csv"], "would overwrite the table"),
        (["--save=nowhere/model"], "cannot write"),
        (["--save=m", "--model=parafis", "--model=dia-tsk"], "one --model at a time"),
        (["--set=features.required=colour"], "every row .* rejected: the required feature"),
        (["--delay=49"], "no label would be learnt .* only 50"),
        (["--label=amount"], "'amount' has .* different values in 50 rows, like a quantity"),
        (
            ["--set=positive_label=fraud"],
            "'fraud' is no label in 'label', whose commonest are 'ok'",
        ),
        (["--set=learn=false", "--save=m"], "no model to save"),
    ],
)
def test_a_slip_is_refused_by_name_and_writes_nothing(tmp_path, monkeypatch, flags, cause):
    monkeypatch.chdir(tmp_path)
    before = (path := saved(orders(50), tmp_path)).read_bytes()
    with pytest.raises(Fatal, match=cause):
        run("backtest", path, *flags)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before


def hourly(frame):
    return frame.assign(at=pd.Timestamp("2027-01-01") + pd.to_timedelta(frame.index, "h"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--delay=50w"], "labels take 50w, longer than the table lasts"),
        (["--delay=2d", "--set=join.max_age=1d"], "--delay 2d is over join.max_age"),
        (["--set=join.max_age=50w", "--set=join.default_label=ok"], "labels take 50w"),
        (["--label=price"], "'price' has 1,000 different values"),
    ],
)
def test_figures_that_would_mean_nothing_are_refused(tmp_path, flags, cause):
    path = saved(hourly(orders(5000)).assign(price=np.arange(5000) % 1000), tmp_path)
    with pytest.raises(Fatal, match=cause):
        run("backtest", path, "--time=at", *flags)


@pytest.mark.parametrize("key", [None, "shop"])
@pytest.mark.parametrize("join", [{}, {"join.default_label": "ok"}, {"join.max_events": 20}])
def test_a_join_gives_what_the_workers_tasks_give_on_a_message_at_a_time(tmp_path, join, key):
    rng = np.random.default_rng(0)
    frame = orders(700).dropna().reset_index(drop=True)
    minutes = rng.choice([0, 1, 1, 5], len(frame)).cumsum()
    frame = frame.assign(id=np.arange(len(frame)) - rng.choice([0, 0, 0, 7], len(frame)))
    frame.loc[rng.random(len(frame)) < 0.3, "label"] = None
    settings = {"join.max_age": "1h", **join, "scope": "key" if key else "shared"}
    path = saved(frame.assign(at=(START + minutes * 60_000)), tmp_path)
    flags = [f"--set={name}={value}" for name, value in settings.items()]
    result, found = backtest(path, "--time=at", "--delay=30m", *flags, *["--key=shop"] * bool(key))

    driver, rows = Driver(settings), frame.to_dict("records")
    steps = [(at, False, n) for n, at in enumerate(minutes)]
    steps += [(at + 30, True, n) for n, at in enumerate(minutes) if pd.notna(rows[n]["label"])]
    for minute, is_label, n in sorted(steps):
        row, where = rows[n], {"keys": [rows[n]["shop"]], "times": minute * 60_000}
        # A label that nothing awaits moves the join's clock, so that what is due is learnt first.
        driver.give_feedback([{"id": "tick", "label": 0}], **where)
        if is_label:
            driver.give_feedback([{"id": row["id"], "label": row["label"]}], **where)
        else:
            features = {name: row[name] for name in ("amount", "age", "shop") if name != key}
            driver.score([{"id": row["id"], "features": features}], **where)
    assert [p["model_version"] for p in found] == [p["model_version"] for p in driver.predictions]
    np.testing.assert_allclose(chances(found), chances(driver.predictions), atol=1e-6)
    assert result["joins"]["joined"] == driver.counts["joins", "joined"] > 100


@pytest.mark.parametrize("max_age", ["1d", "999999999999999w"])
@pytest.mark.parametrize("resolution", ["h", "D"])
def test_a_delay_in_rows_meets_a_join_in_time(tmp_path, resolution, max_age):
    frame = hourly(orders(900))
    path = saved(frame.assign(at=frame["at"].dt.floor(resolution)), tmp_path)
    result, predictions = backtest(path, "--time=at", "--delay=20", f"--set=join.max_age={max_age}")
    assert [p["model_version"] for p in predictions] == [max(0, i - 20) for i in range(900)]
    assert result["joins"] == {"joined": 900}


def test_what_a_join_cannot_carry_is_counted_and_said(tmp_path):
    frame = hourly(orders(900)).assign(id=[n if n % 3 else None for n in range(900)], weight=2)
    flags = "--time=at", "--delay=2h", "--set=join.max_age=1d", "--set=fields.weight=weight"
    result, _ = backtest(saved(frame, tmp_path), *flags)
    assert result["joins"] == {"joined": 600, "no_id": 300}
    without_id, weighted = result["notes"]
    assert without_id.startswith("300 rows were not learnt")
    assert weighted.startswith("600 rows have a weight that was not used")
    with pytest.raises(Fatal, match="the rows have no id"):
        run("backtest", saved(frame.assign(id=None), tmp_path), *flags)


def test_a_row_without_a_label_has_the_default_one_and_test_rows_stay_unlearnt(tmp_path):
    frame = hourly(orders(900)).assign(part=["train", "train", "test"] * 300)
    flags = "--split=part", "--set=join.max_age=1d", "--set=join.default_label=ok"
    for more in (["--time=at"], ["--set=features.ignored=at"]):
        whole = backtest(saved(frame, tmp_path), *flags, *more)
        reported = frame.assign(label=frame.label.where(frame.label == "late"))
        result, predictions = backtest(
            saved(reported, tmp_path), *flags, *more, "--save", tmp_path / "m"
        )
        assert predictions == whole[1] and result["accuracy"] == whole[0]["accuracy"] > 0.8
        assert files.load(tmp_path / "m")[files.SHARED].version == 600


def test_the_saved_model_carries_its_decision_rule(tmp_path):
    rule = "--set=positive_label=late", "--set=threshold=0.03"
    run("backtest", saved(orders(500), tmp_path), *rule, "--save", tmp_path / "model")
    decision = files.decision_in(files.unseal((tmp_path / "model").read_bytes()))
    assert (decision.positive_label, decision.threshold) == ("late", 0.03)
