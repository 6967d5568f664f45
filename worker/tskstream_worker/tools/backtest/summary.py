"""A backtest's findings, for the terminal."""

from rich import box
from rich.table import Table

from tskstream.reasons.rules import describe_rules
from tskstream_worker.tools.backtest.deployment import deployment
from tskstream_worker.tools.backtest.findings import (
    Findings,
    Grid,
    alert_grid,
    class_grid,
    main_model,
)
from tskstream_worker.tools.terminal import plain_console, printable

_MOST_CLASSES, _MOST_ALERTS, _MOST_RULES = 12, 5, 3


def print_summary(findings: Findings) -> None:
    console, best = plain_console(), findings.best

    def say(text: str = "", style: str = "") -> None:
        console.print(printable(text), style=style, soft_wrap=True)

    say(findings.name, "bold")
    for line in findings.conditions():
        say(line)
    say()
    console.print(_table(findings.comparison()), "")
    if len(findings.trials) > 1:
        say(f"The rest is about {best.settings.model.kind}, which did best.")
    console.print(_table(class_grid(best, _MOST_CLASSES)), "")
    if best.alerts:
        console.print(_table(alert_grid(best, _MOST_ALERTS), figures=False), "")
    whose, model = main_model(best)
    if rules := describe_rules(model):
        say(f"The widest of the {len(rules)} rules{whose}", "bold")
        for rule in rules[:_MOST_RULES]:
            say(f"  {rule}")
        say()
    for warning in findings.warnings():
        say(warning, "yellow")
        say()
    say("To deploy what was tested", "bold")
    for line in deployment(findings):
        say(line)


def _table(grid: Grid, figures: bool = True) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for place, title in enumerate(grid[0]):
        table.add_column(title, justify="right" if figures and place else "left", overflow="fold")
    for row in grid[1:]:
        table.add_row(*map(printable, row))
    return table
