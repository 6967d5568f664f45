"""What `tskstream demo` does."""

import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import orjson
import typer
from rich.console import Console
from rich.live import Live

from tskstream_worker.runtime.start import warm_up
from tskstream_worker.tools.demo import payments
from tskstream_worker.tools.demo.play import Player
from tskstream_worker.tools.demo.stage import staged
from tskstream_worker.tools.demo.tally import Tally
from tskstream_worker.tools.demo.view import View
from tskstream_worker.tools.tables.reading import Reading
from tskstream_worker.tools.tables.table import open_table
from tskstream_worker.tools.terminal import plain_console, printable

WATCHED_SECONDS = 10
_FRAME_SECONDS = 0.125


def show_demo(
    file: Path | None,
    reading: Reading,
    events: int | None,
    rate: float | None,
    as_json: bool,
    console: Console | None = None,
) -> bool:
    """Returns whether it ran to the end. If not, it has shown what there was so far."""
    console = console or plain_console()
    is_watched = console.is_terminal and not as_json
    if not as_json:
        plain_console(stderr=True).print("Starting. A first run also compiles the model's kernels.")
    with _handling(signal.SIG_DFL):  # the compiler would swallow KeyboardInterrupt
        warm_up(reading.settings)
    with ExitStack() as stack:
        story = f"The rows of {file.name}, in order." if file else payments.STORY
        if file is None:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="tskstream-"))
            payments.write_payments(
                file := Path(scratch, "payments.csv"), events or payments.EVENTS
            )
        table = stack.enter_context(open_table(file, reading))
        tally, interrupted = Tally(min(events or len(table), len(table))), threading.Event()
        if rate is None:
            rate = tally.expected / WATCHED_SECONDS if is_watched else 0
        view = View(tally, story, rate)
        stack.enter_context(_handling(lambda *_: interrupted.set()))
        player = Player(stack.enter_context(staged(table.plan.adapt(reading.settings))), tally)
        live = Live(view, console=console, auto_refresh=False, transient=True)
        if is_watched:
            stack.enter_context(live)
        drawn_at = 0.0
        for _ in stack.enter_context(closing(player.play(table, rate))):
            if interrupted.is_set():
                break
            if is_watched and time.monotonic() - drawn_at > _FRAME_SECONDS:
                live.refresh()
                drawn_at = time.monotonic()
    if as_json:
        typer.echo(orjson.dumps(tally.as_json()))
    else:
        console.print(view)
        for line in (*table.plan.notes, *tally.rejections.sentences()):
            console.print(printable(line))
    return not interrupted.is_set()


@contextmanager
def _handling(handler: Any) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
