"""The demo's picture: figures, accuracy over time, and alerts."""

from collections.abc import Iterator

import numpy as np
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from tskstream.batches.events import label_text
from tskstream_worker.tools.demo.tally import STRETCHES, Tally
from tskstream_worker.tools.terminal import percent, printable

_WIDEST, _AXIS, _MOST_ALERTS = 100, 6, 4
_OTHER_LINES = 20  # beside the chart, once the alerts have come
_BLOCKS, _ASCII_BLOCKS = " ▁▂▃▄▅▆▇█", "    #####"
_FEWEST = 20  # labelled events in a column, where the stream has enough
_COLOURS = {"firing": "red", "resolved": "green", None: "blue"}


class View:
    def __init__(self, tally: Tally, story: str, rate: float) -> None:
        self._tally, self._story, self._rate = tally, story, rate

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        width = min(options.max_width, _WIDEST)
        height = min(8, max(4, options.size.height - _OTHER_LINES))
        parts = Group(
            Text(printable(self._story), "dim"),
            "",
            self._figures(),
            "",
            *self._chart(max(10, width - 4 - _AXIS), height, options.ascii_only),
            self._alerts(),
        )
        yield Panel(parts, title="tskstream demo", width=width)

    def _figures(self) -> Table:
        tally, figures = self._tally, Table.grid(padding=(0, 2))
        figures.add_column(style="dim")
        paced = " (slowed to be watched; --rate 0 lifts that)" if self._rate else ""
        refused = tally.rejections.count + tally.dead_letters
        rejected = f", and {refused:,} rejected" if refused else ""
        figures.add_row("predictions", f"{tally.predictions:,} of {tally.expected:,}{rejected}")
        if not (latest := tally.latest):
            figures.add_row("worker", "joining its consumer group")
            return figures
        figures.add_row("throughput", f"{tally.rate:,.0f} events a second{paced}")
        figures.add_row("accuracy", f"{percent(tally.accuracy)}, each event scored and then learnt")
        if latest["prediction"] is not None:
            label = label_text(latest["prediction"])
            words = f"event {latest['id']} is {label}, {latest['probabilities'][label]:.2f}"
            figures.add_row("latest", Text(printable(words)))
        return figures

    def _chart(self, width: int, height: int, ascii_only: bool) -> Iterator[Text]:
        tally, blocks = self._tally, _ASCII_BLOCKS if ascii_only else _BLOCKS
        count = min(width, max(1, tally.expected // _FEWEST))
        starts = np.arange(count) * STRETCHES // count
        labelled, right = np.add.reduceat(tally.timeline, starts, axis=1)[
            :, np.arange(width) * count // width
        ]
        accuracy = right / np.maximum(labelled, 1)
        floor = max(0, np.floor(accuracy[labelled > 0].min(initial=1) * 10 - 0.5) / 10)
        eighths = np.round((accuracy - floor) / (1 - floor) * height * 8).astype(int)
        labels = {height - 1: "100%", 0: f"{floor:.0%}"}
        for level in reversed(range(height)):
            bars = "".join(blocks[n] for n in np.clip(eighths - 8 * level, 0, 8))
            yield Text.assemble((f"{labels.get(level, ''):>4}  ", "dim"), (bars, "cyan"))
        marks = [Text(" ")] * width
        for place, alert in tally.alerts:
            column = min(width - 1, place * width // tally.expected)
            if alert["status"] == "firing":
                marks[column] = Text("^" if ascii_only else "▲", _COLOURS["firing"])
        yield Text.assemble(" " * _AXIS, *marks)

    def _alerts(self) -> Table:
        alerts, rows = self._tally.alerts, Table.grid(padding=(0, 2))
        rows.add_column(justify="right", style="dim", no_wrap=True)
        rows.add_column(no_wrap=True)
        if (earlier := len(alerts) - _MOST_ALERTS) > 0:
            rows.add_row("", "", Text(f"{earlier:,} earlier; --json lists them all", "dim"))
        for place, alert in alerts[-_MOST_ALERTS:]:
            kind = Text(f"{alert['kind']} {alert['status'] or ''}", _COLOURS[alert["status"]])
            rows.add_row(f"{place:,}", kind, Text(printable(alert["summary"])))
        return rows
