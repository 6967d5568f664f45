from enum import StrEnum
from typing import Annotated

import typer

from tskstream_worker.tools.flags import Config, Decimal, Encoding, File, Label, Overrides


class Labels(StrEnum):
    ATTACHED = "attached"
    FEEDBACK = "feedback"
    NONE = "none"


def feed(
    file: File,
    label: Label = None,
    labels: Annotated[
        Labels,
        typer.Option(
            help="`attached` sends labelled rows to `labelled` and the rest to `events`. The "
            "others send every row to `events`, and its label to `feedback` or nowhere."
        ),
    ] = Labels.ATTACHED,
    delay: Annotated[
        int, typer.Option(min=0, metavar="N", help="Send feedback at least this many rows late.")
    ] = 0,
    split: Annotated[
        str | None, typer.Option(metavar="COL", help="Withhold the labels of the `test` rows.")
    ] = None,
    key: Annotated[
        str | None, typer.Option(metavar="COL", help="The message key. By default, the id.")
    ] = None,
    rate: Annotated[
        float, typer.Option(min=0, metavar="N", help="Rows a second. 0 is as fast as it goes.")
    ] = 0,
    partitions: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="For missing topics. By default, as the others have, or 1."
        ),
    ] = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Send a table to a deployment's input topics, and create those that are missing."""
    from tskstream_worker.errors import Fatal
    from tskstream_worker.monitoring import logs
    from tskstream_worker.settings import load_settings
    from tskstream_worker.tools.feed.feed import feed_table
    from tskstream_worker.tools.tables.reading import Reading
    from tskstream_worker.tools.tables.table import open_table
    from tskstream_worker.tools.terminal import plain_console, printable

    logs.configure("error")
    settings = load_settings(config, overrides or ())
    settings.require("name", "bootstrap_servers")
    if delay and labels != Labels.FEEDBACK:
        raise Fatal("--delay needs --labels feedback")
    reading = Reading(
        settings,
        label,
        needs_label=labels == Labels.FEEDBACK,
        split=split,
        key=key,
        decimal=decimal,
        encoding=encoding,
    )
    with open_table(file, reading) as table:
        for line in feed_table(table, settings, labels.value, delay, rate, partitions):
            plain_console().print(printable(line), soft_wrap=True)
