"""What the benchmarks share: loading a data set, and printing a table."""

import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from tskstream.batches.events import Events, label_text
from tskstream.batches.rows import Rows

REAL_STREAMS = (
    "chess", "eeg_eye", "elec2", "gas", "insects_gradual", "noaa", "outdoor", "ozone",
    "pakdd_credit", "phishing",
)  # fmt: skip


def read_frame(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False)


def to_events(frame: pd.DataFrame) -> Events:
    """Every column but `label` and `split` is a feature."""
    columns = {
        name: column.to_numpy(float)
        if pd.api.types.is_numeric_dtype(column)
        else column.to_numpy(object, na_value=None)
        for name, column in frame.drop(columns=["label", "split"], errors="ignore").items()
    }
    return Events.labelled(Rows.from_columns(columns), frame["label"].tolist())


def hits(probabilities: np.ndarray, classes: Sequence, events: Events) -> np.ndarray:
    """Whether each event's likeliest class is its label. No prediction counts as wrong."""
    predicted = np.array([label_text(label) for label in classes])[probabilities.argmax(1)]
    truth = np.array([label_text(label) for label in events.labels])[events.label]
    return (predicted == truth) & ~np.isnan(probabilities[:, 0])


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, a row at a time, so that a long run shows its progress."""
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
