"""What a backtest found, in the words and tables that the terminal and the report share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from tskstream.batches.faults import quoted
from tskstream.classifier import Classifier
from tskstream.storage.files import SHARED
from tskstream_worker.settings import Settings
from tskstream_worker.tools.backtest.trial import Trial
from tskstream_worker.tools.tables.plan import TablePlan
from tskstream_worker.tools.terminal import percent

Grid: TypeAlias = list[list[str]]  # a header, then rows


@dataclass
class Findings:
    name: str
    plan: TablePlan
    choices: Sequence[Settings]  # as adapted to the table, one for each trial
    trials: Sequence[Trial]
    notes: list[str]
    saved: Path | None

    def as_json(self) -> dict[str, Any]:
        results = [trial.result() for trial in self.trials]
        return (results[0] if len(results) == 1 else {"models": results}) | {"notes": self.notes}

    @property
    def best(self) -> Trial:
        """By PR-AUC where there is a class that matters, and else by accuracy."""

        def merit(trial: Trial) -> float:
            figures = trial.board.figures()
            return float(figures.get("pr_auc") or figures["accuracy"] or 0)

        return max(self.trials, key=merit)

    def conditions(self) -> Iterator[str]:
        result, delay, roles = self.best.result(), self.best.delay, self.plan.roles
        categories = list(self.plan.features.values()).count(False)
        yield (
            f"{result['rows']:,} rows: {result['events']:,} scored, {result['rejected']:,} "
            f"rejected. {len(self.plan.features):,} features, {categories:,} of them categories. "
            f"The label is {quoted(roles['label'])}."
        )
        if self.best.label_delay != delay:
            yield f"Label delay assumed: {delay}, and then each is held until join.max_age is up."
        elif delay.length:
            yield f"Label delay assumed: {delay}."
        else:
            yield "Label delay assumed: none. Each label is learnt before the next row is scored."
        if "split" in roles:
            yield "Only the `train` rows were learnt, and only the `test` rows scored."
        if "key" in roles:
            yield f"{len(self.best.learner.models):,} models, one for each {quoted(roles['key'])}."

    def warnings(self) -> list[str]:
        return [*self.notes, *self.best.rejections.sentences()]

    def comparison(self) -> Grid:
        results = [trial.result() for trial in self.trials]
        columns = {
            "accuracy": ("accuracy", ".2%"),
            "log_loss": ("log loss", ".3f"),
            "expected_calibration_error": ("ECE", ".3f"),
            "precision": ("precision", ".1%"),
            "recall": ("recall", ".1%"),
            "pr_auc": ("PR-AUC", ".3f"),
            "events_per_cpu_second": ("events/CPU-s", ","),
        }
        shown = {key: column for key, column in columns.items() if key in results[0]}
        grid = [["", *(title for title, _ in shown.values())]]
        for r in results:
            cells = ("-" if r[k] is None else format(r[k], spec) for k, (_, spec) in shown.items())
            grid.append([r["model"], *cells])
        for name, key in (("last label", "no_change"), ("commonest label", "majority")):
            grid.append([name, percent(results[0][f"{key}_accuracy"], 2), *[""] * (len(shown) - 1)])
        return grid


def class_grid(trial: Trial, most: int) -> Grid:
    classes = sorted(trial.board.figures()["classes"].items(), key=lambda c: -c[1]["support"])
    rows = [
        [name, percent(c["precision"]), percent(c["recall"]), f"{c['support']:,}"]
        for name, c in classes[:most]
    ]
    rest = [[f"and {len(classes) - most:,} more", "", "", ""]] if len(classes) > most else []
    return [["class", "precision", "recall", "rows"], *rows, *rest]


def alert_grid(trial: Trial, most: int) -> Grid:
    """Warnings come first where not all fit."""
    alerts = sorted(trial.alerts, key=lambda a: a[1]["status"] != "firing")
    grid = [["row", "alert", "what changed"]]
    for row, alert in sorted(alerts[:most], key=lambda pair: pair[0]):
        about = "" if alert["key"] is None else f"Key {quoted(alert['key'])}: "
        kind = f"{alert['kind']} {alert['status'] or ''}".strip()
        grid.append([f"{row:,}", kind, about + alert["summary"]])
    if len(alerts) > most:
        grid.append(["", "", f"{len(alerts) - most:,} more; --json lists them all."])
    return grid


def main_model(trial: Trial) -> tuple[str, Classifier]:
    """The model that has learnt most, and how to say which that is."""
    key, model = max(trial.learner.models.items(), key=lambda pair: pair[1].version)
    return "" if key == SHARED else f" of the busiest key, {quoted(key)}", model
