from pathlib import Path
from typing import Annotated

import typer

from tskstream_worker.tools.flags import (
    AsJson,
    Config,
    Decimal,
    Encoding,
    File,
    Key,
    Label,
    Overrides,
)


def backtest(
    file: File,
    label: Label = None,
    delay: Annotated[
        str,
        typer.Option(
            metavar="N",
            help="How late labels come: a number of rows, or with --time a duration such as 3d.",
        ),
    ] = "0",
    split: Annotated[
        str | None,
        typer.Option(metavar="COL", help="Only learn the `train` rows, and only score the `test`."),
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COL", help="The column of times, in rising order.")
    ] = None,
    key: Key = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="The model. Repeat it to compare several."),
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Write prediction messages as JSON Lines.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Write a page with charts and rules.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Save the model, for `tskstream restore`.")
    ] = None,
    as_json: AsJson = False,
    time_format: Annotated[
        str | None,
        typer.Option(metavar="FORMAT", help="Such as %d/%m/%Y, or a number's unit: s, h, d."),
    ] = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Predict each row of a table and then learn it, as a worker would. Needs no Kafka."""
    import orjson

    from tskstream_worker.settings import load_settings
    from tskstream_worker.tools.backtest.delay import Delay
    from tskstream_worker.tools.backtest.outputs import Outputs
    from tskstream_worker.tools.backtest.run import run_backtest
    from tskstream_worker.tools.backtest.summary import print_summary
    from tskstream_worker.tools.tables.reading import Reading
    from tskstream_worker.tools.tables.table import open_table

    common = [*(overrides or ()), *["scope=key"] * bool(key)]
    kinds = [[f"model.kind={kind}"] for kind in dict.fromkeys(model or ())] or [[]]
    choices = [load_settings(config, [*common, *kind]) for kind in kinds]
    lateness, outputs = Delay.parse(delay, bool(time)), Outputs(predictions, report, save)
    outputs.check(file, len(choices))
    reading = Reading(
        choices[0],
        label,
        needs_label=True,
        split=split,
        key=key,
        time=time,
        time_format=time_format,
        decimal=decimal,
        encoding=encoding,
    )
    with open_table(file, reading) as table:
        choices = list(map(table.plan.adapt, choices))
        findings = run_backtest(table, choices, lateness, outputs)
    if as_json:
        typer.echo(orjson.dumps(findings.as_json()))
    else:
        print_summary(findings)
