from pathlib import Path
from typing import Annotated

import typer

from tskstream_worker.commands.options import Config, Overrides


def backtest(
    file: Path,
    label: str = "label",
    delay: str = "0",
    split: str | None = None,
    time: str | None = None,
    key: str | None = None,
    model: Annotated[list[str] | None, typer.Option()] = None,
    predictions: Path | None = None,
    save: Path | None = None,
    as_json: Annotated[bool, typer.Option("--json")] = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Test, then train, on each row of a table."""
    import orjson

    from tskstream_worker.backtest.delay import Delay
    from tskstream_worker.backtest.run import run_trials
    from tskstream_worker.settings import load_settings
    from tskstream_worker.tables.roles import Reading
    from tskstream_worker.tables.table import open_table

    common = [*(overrides or ()), *["scope=key"] * bool(key)]
    kinds = [[f"model.kind={kind}"] for kind in model or ()] or [[]]
    choices = [load_settings(config, [*common, *kind]) for kind in kinds]
    reading = Reading(label, split=split, key=key, time=time)
    with open_table(file, reading, choices[0].features) as table:
        trials = run_trials(table, choices, Delay.parse(delay, bool(time)), predictions, save)
    print(orjson.dumps(trials[0].result()).decode())
