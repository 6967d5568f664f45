"""What a backtest accepts, a worker accepts with the settings that the backtest prints."""

import json
import random
import tomllib

import numpy as np
import pytest

from tests.tools.tables import backtest, chances, orders, run, saved
from tests.worker.driver import Driver
from tskstream.storage import files
from tskstream_worker.codecs.parsed import Parsed
from tskstream_worker.codecs.records import Outbox
from tskstream_worker.settings import load_settings

ROWS = 600


def printed(path, *flags):
    """The end of the summary, as a file of settings."""
    summary = run("backtest", path, *flags)
    (config := path.with_name("worker.toml")).write_text(summary[summary.index("# worker.toml") :])
    return config


def as_flags(config):
    """The file's settings and `predict_labelled`, with each value as --set takes it."""
    flags = {"predict_labelled": True}
    for line in config.read_text().splitlines():
        if not line.startswith("#"):
            name, _, text = line.partition(" = ")
            value = tomllib.loads(f"value = {text}")["value"]
            flags[name] = json.dumps(value) if isinstance(value, list) else value
    return flags


def driven(config):
    return Driver(as_flags(config))


def written(folder, lines):
    (path := folder / "table.jsonl").write_bytes(b"\n".join(lines))
    return path


def assert_same(served, expected):
    for field in "prediction", "model_version":
        assert [p[field] for p in served] == [p[field] for p in expected]
    np.testing.assert_allclose(chances(served), chances(expected), atol=1e-6)


def flat(n, x, y):
    more = {"weight": 60 + n % 9, "retract": n % 2 == 0, "doors": [2, 4, "5more"][n % 3]}
    return {"ID": n, **x, **more, "tags": ["a"], "at": f"{n // 30 + 1} Jan 2027", "Outcome": y}


def nested(n, x, y):
    order = {"amount": str(x["amount"]), "buyer": {"age": x["age"]}}
    return {"id": f"e{n}", "order": order, "shop": x["shop"], "meta": {"site": n % 2}, "label": y}


def standard(n, x, y):
    return {"id": n, "features": x | {"at": 2e9 + n}, "label": y, "weight": 1 + n % 3}


def own(n, x, y):
    return {"tx": n, "body": {"inputs": x, "outcome": y}}


SHAPES = {
    flat: ["--label=outcome", "--time=at"],
    nested: ["--key=meta.site"],
    standard: ["--time=at"],
    own: ["--set=fields.features=body.inputs", "--set=fields.id=tx", "--label=body.outcome"],
}


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.__name__)
def test_a_worker_given_the_lines_verbatim_predicts_what_the_backtest_did(deploy, tmp_path, shape):
    records = orders(ROWS).to_dict("records")  # a missing value is written as NaN
    lines = [json.dumps(shape(n, x, x.pop("label"))).encode() for n, x in enumerate(records)]
    path, deployment = written(tmp_path, lines), deploy()
    result, expected = backtest(path, *SHAPES[shape])
    assert result["rejected"] == 0 and result["accuracy"] > 0.75
    deployment.send("labelled", lines, keys=[str(n % 2) for n in range(ROWS)])
    deployment.start(as_flags(printed(path, *SHAPES[shape])))
    served = sorted(deployment.read("predictions", ROWS), key=lambda p: p["source"]["offset"])
    assert [p["id"] for p in served] == [p["id"] for p in expected]
    assert_same(served, expected)
    assert not deployment.records("dead-letters")


def test_a_flat_csv_with_awkward_rows_is_fed_without_a_dead_letter(deploy, tmp_path):
    frame = orders(ROWS).assign(id=[f"e{n}" for n in range(ROWS)], site="hex:ab", note="plain")
    frame = frame.assign(weight=np.arange(ROWS) % 7 - 3, retract=np.arange(ROWS) % 2 == 0)
    frame.loc[10, "label"], frame.loc[20, "id"] = "x" * 257, "é" * 512
    frame.loc[30, "site"], frame.loc[40, "note"] = "k" * 16_385, "z" * 20_000
    flags = "--key=site", "--set=fields.features=.", "--set=max_message_bytes=20000"
    path, deployment = saved(frame, tmp_path), deploy()
    result, expected = backtest(path, *flags, "--save", tmp_path / "model")
    assert {entry["reason"]: entry["rows"] for entry in result["rejections"]} == {
        "'label' is over 256 characters": [11],
        "'id' is over 1024 bytes": [21],
        "the key is over 16384 bytes": [31],
        "the message is over max_message_bytes=20000": [41],
    }
    config = printed(path, *flags)
    run("feed", path, "--key=site", "--config", config, *deployment.flags())
    deployment.start(as_flags(config))
    assert_same(deployment.read("predictions", ROWS - 4), expected)
    assert not deployment.records("dead-letters")
    driver = driven(config)
    driver.label([deployment.records("labelled")[0].value()], keys=["hex:ab"])
    assert files.load(tmp_path / "model").keys() == driver.learner.models.keys()


def test_a_csv_shows_its_message_and_declares_a_column_of_numbers_and_words(tmp_path):
    frame = orders(90).assign(
        doors=np.resize(["2", "4", "5more"], 90), id="007", label=[0.5, 1] * 45
    )
    config = printed(saved(frame, tmp_path))
    shown = json.loads(config.read_text().partition("as `feed` sends it: ")[2].splitlines()[0])
    features = {"amount": 1.5, "age": 1.5, "shop": "text", "doors": "text"}
    assert shown == {"id": "text", "features": features, "label": "text"}
    driver = driven(config)
    driver.label([shown | {"features": features | {"doors": doors}} for doors in (2, "5more")])
    assert len(driver.predictions) == 2 and not driver.refusals


def test_what_is_declared_of_a_column_spares_one_whose_name_begins_alike(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("at,at.gap,doors,doors.1,label\n" + "2e9,1,2,1.5,a\n2e9,2,5more,2.5,b\n" * 9)
    options = load_settings(printed(path, "--time=at"), (), {}).features
    assert (options.ignored, options.categorical, options.numeric) == ((), ("doors",), ("doors.1",))


@pytest.mark.parametrize(
    "name", ['say "hi"', "a\\b", "a,b", "\x7f\x1b\t", "no\u00a0break\U000e0001"]
)
def test_any_name_survives_the_printing(tmp_path, name):
    rows = [{"x": n, name: "a", f"{name}!": n % 2} for n in range(20)]
    path = written(tmp_path, [json.dumps(row).encode() for row in rows])
    settings = load_settings(printed(path, "--key", name, "--label", f"{name}!"), (), {})
    assert (settings.features.ignored, settings.fields.label) == ((name,), f"{name}!")


ODD_VALUES = [
    None, "", "NA", "3.5", "abc", True, -1, 0.5, 1e308, 10**20, float("nan"), float("inf"), [], [1],
    {}, {"a": {"b": 1}}, "x" * 300, "y" * 1100, "z" * 5000,
]  # fmt: skip
ODD_LINES = [b"{oops", b"[]", b"7", b"{}", b'{"a": "\xff"}', b'{"id": 1, "retract": true}']
NAMES = ["amount", "shop", "id", "label", "weight", "retract", "features", "order", "meta", "new"]


def untidy_lines(seed):
    """Lines of one shape, some of them spoilt, and the flags that the shape needs."""
    rng, shape, lines = random.Random(seed), list(SHAPES)[seed % len(SHAPES)], []
    for n, x in enumerate(orders(150, seed).to_dict("records")):
        label = x.pop("label")
        if rng.random() < 0.15:
            x[rng.choice(NAMES)] = rng.choice(ODD_VALUES)
        message = shape(n, x, label)
        if rng.random() < 0.15:
            message[rng.choice([*NAMES, *message])] = rng.choice(ODD_VALUES)
        lines.append(rng.choice(ODD_LINES) if rng.random() < 0.05 else json.dumps(message).encode())
    return lines, [flag for flag in SHAPES[shape] if not flag.startswith(("--key", "--time"))]


@pytest.mark.parametrize("seed", range(40))
def test_a_worker_accepts_just_the_untidy_lines_that_the_backtest_does(tmp_path, seed):
    lines, flags = untidy_lines(seed)
    path, flags = written(tmp_path, lines), [*flags, "--set=max_message_bytes=4000"]
    result, expected = backtest(path, *flags)
    assert result["rejected"] > 0 and len(expected) > 100
    driver, accepted = driven(printed(path, *flags)), []
    for place, line in enumerate(lines):
        before = len(driver.sent["predictions"])
        driver.label([line])
        if len(driver.sent["predictions"]) == before and not has_label(line, driver.settings):
            driver.score([line])
        accepted += [place] * (len(driver.sent["predictions"]) - before)
    places = [p["source"]["offset"] for p in expected]
    assert set(places) <= set(accepted)
    served = dict(zip(accepted, driver.predictions, strict=True))
    assert_same([served[place] for place in places], expected)
    # Only `events` is more lenient: it does not look at a weight or a retraction.
    assert not any(has_label(lines[p], driver.settings) for p in set(accepted) - set(places))


def has_label(line, settings):
    parsed = Parsed(Driver().records("events", [line]), settings, Outbox())
    return any(label not in (None, "") and label == label for label in parsed.field("label"))
