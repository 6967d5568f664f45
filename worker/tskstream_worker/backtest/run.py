"""Runs every model over a table in one reading of it, and writes what was asked for."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tskstream import files
from tskstream_worker.backtest.delay import Delay
from tskstream_worker.backtest.trial import Trial
from tskstream_worker.errors import Fatal
from tskstream_worker.settings import Settings
from tskstream_worker.tables.table import Table


def run_trials(table, choices, delay, predictions, save):
    with ExitStack() as closing:
        write = None
        if predictions:
            out = closing.enter_context(predictions.open("wb"))
            write = lambda messages: out.write(b"\n".join([*messages, b""]))
        trials = [Trial(settings, len(table), delay, write) for settings in choices]
        for batch in table.batches():
            for trial in trials:
                trial.feed(batch)
    for trial in trials:
        trial.finish()
    if save:
        files.save(trials[0].learner.models, save)
    return trials
