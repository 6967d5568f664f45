"""Seeded tables, and the commands that read them."""

import json

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from tskstream_worker.cli import app


def orders(count, seed=0, flip_at=None, shift_at=None):
    """Numbers and a category, with gaps. Labels swap at `flip_at`; `age` moves at `shift_at`."""
    rng = np.random.default_rng(seed)
    amount, age = rng.normal(size=(2, count)).round(3)
    shop = rng.choice(["Zürich", "NA", "Lyon"], count)
    is_late = amount + (shop == "Lyon") + 0.3 * rng.normal(size=count) > 0.8
    if flip_at is not None:
        is_late[flip_at:] ^= True
    if shift_at is not None:
        age[shift_at:] += 3
    frame = pd.DataFrame({"amount": amount, "age": age, "shop": shop})
    frame.loc[5::17, "age"], frame.loc[7::23, "shop"] = None, None
    return frame.assign(label=np.where(is_late, "late", "ok"))


def saved(frame, folder, name="orders.csv"):
    frame.to_csv(folder / name, index=False)
    return folder / name


def run(*arguments):
    """What the command prints, parsed if it was asked for JSON."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def backtest(path, *flags):
    """The result, and the prediction messages."""
    out = path.with_name("predictions.jsonl")
    result = run("backtest", path, "--json", "--predictions", out, *flags)
    return result, list(map(json.loads, out.read_text().splitlines()))


def chances(predictions, label="late"):
    return np.array([p["probabilities"].get(label, 0) for p in predictions])
