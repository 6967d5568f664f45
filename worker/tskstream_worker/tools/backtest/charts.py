"""The report's charts, as SVG."""

import io
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from tskstream_worker.tools.backtest.scoreboard import Scoreboard
from tskstream_worker.tools.backtest.trial import Trial
from tskstream_worker.tools.terminal import printable

Arguments = ParamSpec("Arguments")

MOST_CLASSES, MOST_FEATURES = 20, 15
_POINTS, _FEWEST_IN_POINT, _LONGEST_LABEL = 150, 50, 22
_MODEL_COLOURS = ("#0072b2", "#009e73", "#cc79a7")
_ALERT_COLOURS = {"performance": "#d55e00", "data": "#e69f00", "new_class": "#56b4e9"}
_STYLE: Any = {
    "svg.fonttype": "none",  # the browser has fonts for every script
    "svg.hashsalt": "tskstream",  # or each run would have other ids
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def _chart(
    width: float, height: float
) -> Callable[[Callable[Concatenate[Axes, Arguments], None]], Callable[Arguments, str]]:
    """Turns a function that draws on axes into one that returns SVG. Sizes are in inches."""

    def decorate(draw: Callable[Concatenate[Axes, Arguments], None]) -> Callable[Arguments, str]:
        @wraps(draw)
        def as_svg(*args: Arguments.args, **kwargs: Arguments.kwargs) -> str:
            with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
                figure, out = Figure((width, height), layout="constrained"), io.StringIO()
                draw(figure.add_subplot(), *args, **kwargs)
                figure.savefig(out, format="svg", metadata=_NO_METADATA)
            return "<svg" + out.getvalue().partition("<svg")[2]

        return as_svg

    return decorate


@_chart(9.6, 3.8)
def accuracy_chart(axes: Axes, trials: Sequence[Trial], marked: Trial) -> None:
    for trial, colour in zip(trials, _MODEL_COLOURS, strict=False):
        rows, (accuracy, *_) = _over_time(trial.board)
        axes.plot(rows, accuracy, ".-", ms=2, c=colour, label=trial.settings.model.kind, zorder=3)
    rows, (_, last, commonest) = _over_time(marked.board)
    axes.plot(rows, last, c="#555555", lw=0.8, label="last label")
    axes.plot(rows, commonest, c="#999999", lw=0.8, ls="--", label="commonest label")
    alerts = marked.alerts
    for kind, colour in _ALERT_COLOURS.items():
        if at := [row for row, a in alerts if a["kind"] == kind and a["status"] != "resolved"]:
            span = axes.get_xaxis_transform()
            axes.vlines(at, 0, 1, colour, ":", label=f"{kind} alert", lw=1.3, transform=span)
    axes.set(xlabel="row", ylabel="accuracy", xlim=(0, None))
    axes.set_ylim(max(axes.get_ylim()[0], -0.01), min(axes.get_ylim()[1], 1.01))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=6, frameon=False)


def _over_time(board: Scoreboard) -> tuple[Any, Any]:
    """Points that each stand for as many labelled rows: where they end, and the accuracies."""
    used = np.flatnonzero(board.timeline[0])
    points = int(np.clip(board.timeline[0].sum() // _FEWEST_IN_POINT, 1, _POINTS))
    starts = np.unique(np.arange(points) * len(used) // points)
    sums = np.add.reduceat(board.timeline[:, used], starts, axis=1)
    return (used[np.r_[starts[1:], len(used)] - 1] + 1) * board.stretch, sums[1:] / sums[0]


@_chart(4.8, 4)
def confusion_chart(axes: Axes, board: Scoreboard) -> None:
    shown = np.argsort(-board.support, kind="stable")[:MOST_CLASSES]
    counts, names = board.confusion[np.ix_(shown, shown)], list(board.classes)
    shares = counts / np.maximum(board.support[shown, None], 1)
    edges = np.arange(len(shown) + 1) - 0.5
    axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts) if len(shown) <= 8 else ():
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, f"{count:,}", ha="center", va="center", color=colour)
    labels = [_short(names[c]) for c in shown]
    axes.set_xticks(range(len(shown)), labels, rotation=90 * (sum(map(len, labels)) > 30))
    axes.set_yticks(range(len(shown)), labels)
    axes.set(xlabel="predicted", ylabel="true")
    axes.invert_yaxis()


@_chart(4.8, 4)
def calibration_chart(axes: Axes, board: Scoreboard) -> None:
    rows, confidence, hits = board.calibration[:, board.calibration[0] > 0]
    axes.plot([0, 1], [0, 1], c="#999999", lw=0.8, ls="--")
    sizes = 8 + 300 * rows / max(rows.sum(), 1)
    axes.scatter(confidence / rows, hits / rows, sizes, _MODEL_COLOURS[0], clip_on=False)
    axes.set(xlabel="probability given to the prediction", ylabel="share that was right")
    axes.set(xlim=(0, 1), ylim=(0, 1))


@_chart(4.8, 4)
def relevance_chart(axes: Axes, relevance: list[tuple[str, float]]) -> None:
    shown = relevance[:MOST_FEATURES]
    axes.barh(range(len(shown)), [share for _, share in shown], color=_MODEL_COLOURS[0])
    axes.set_yticks(range(len(shown)), [_short(name) for name, _ in shown])
    axes.set(xlabel="share of the model's sensitivity", ylim=(max(len(shown), 6) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _short(name: str) -> str:
    name = printable(name)
    return name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"
