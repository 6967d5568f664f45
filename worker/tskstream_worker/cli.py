"""The `tskstream` command."""

import os
import sys

import typer

from tskstream_worker import logs
from tskstream_worker.commands.backtest import backtest
from tskstream_worker.commands.check import check
from tskstream_worker.commands.demo import demo
from tskstream_worker.commands.feed import feed
from tskstream_worker.commands.inspect import inspect
from tskstream_worker.commands.restore import restore
from tskstream_worker.commands.run import run
from tskstream_worker.errors import Fatal
from tskstream_worker.precompiled import use_precompiled

app = typer.Typer(
    help="Learn readable fuzzy rules from a Kafka stream, exactly once.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(run)
app.command()(demo)
app.command()(backtest)
app.command()(feed)
app.command()(inspect)
app.command()(check)
app.command()(restore)


def main() -> None:
    # Before NumPy loads. OpenBLAS ignores CPU quotas, and these matrices are too small to share.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    use_precompiled()
    logs.configure()
    try:
        app()
    except Fatal as problem:
        sys.exit(f"tskstream: {logs.masked(str(problem))}")
    except ModuleNotFoundError as missing:
        if missing.name not in ("duckdb", "matplotlib"):  # the worker's image leaves these out
            raise
        sys.exit(f"tskstream: this command needs {missing.name}: pip install {missing.name}")
