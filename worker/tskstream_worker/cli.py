"""The `tskstream` command."""

import os
import sys

import typer

from tskstream_worker.errors import Fatal
from tskstream_worker.monitoring import logs
from tskstream_worker.precompiled import use_precompiled
from tskstream_worker.tools.backtest.command import backtest
from tskstream_worker.tools.check.command import check
from tskstream_worker.tools.demo.command import demo
from tskstream_worker.tools.feed.command import feed
from tskstream_worker.tools.inspect.command import inspect
from tskstream_worker.tools.restore.command import restore
from tskstream_worker.tools.run.command import run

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
