from pathlib import Path
from typing import Annotated

import typer

from tskstream_worker.tools.flags import (
    TABLE_HELP,
    AsJson,
    Config,
    Decimal,
    Encoding,
    Key,
    Label,
    Overrides,
)


def demo(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help=f"{TABLE_HELP} By default, made-up card payments."),
    ] = None,
    events: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many events to send.")
    ] = None,
    rate: Annotated[
        float | None,
        typer.Option(
            min=0,
            metavar="N",
            help="Events a second; 0 is as fast as it goes. A terminal gets a pace to watch.",
        ),
    ] = None,
    as_json: AsJson = False,
    label: Label = None,
    key: Key = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Watch a real worker learn, on a built-in broker. Needs no Kafka, Docker or Java."""
    from tskstream_worker.monitoring import logs
    from tskstream_worker.settings import load_settings
    from tskstream_worker.tools.demo.show import show_demo
    from tskstream_worker.tools.tables.reading import Reading

    logs.configure("error")
    settings = load_settings(config, [*(overrides or ()), *["scope=key"] * bool(key)])
    reading = Reading(
        settings, label, needs_label=True, key=key, decimal=decimal, encoding=encoding
    )
    if not show_demo(file, reading, events, rate, as_json):
        raise typer.Exit(130)
