from typing import Annotated

import typer


def inspect(
    location: Annotated[
        str,
        typer.Argument(
            metavar="MODEL_OR_URL",
            help="The path or URL of a saved model, a checkpoint, or a folder of checkpoints.",
        ),
    ],
    other: Annotated[
        str | None, typer.Argument(metavar="OTHER", help="A later one, to see what changed.")
    ] = None,
    key: Annotated[str | None, typer.Option(help="Which of the per-key models to show.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Do not shorten long lists to their first ten.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show checkpoints and a model's rules in words, or what changed between two models."""
    import json

    from tskstream_worker.tools.inspect import changes, printing, summary
    from tskstream_worker.tools.inspect.opening import open_location
    from tskstream_worker.tools.terminal import printable

    opened = open_location(location, key)
    if other is None:
        report, lines = summary.summarise(opened, key), printing.summary_lines
    else:
        report = changes.compare(opened, open_location(other, key), key)
        lines = printing.change_lines
    if as_json:
        print(json.dumps(report))  # in ASCII, so no character can act on a terminal
    else:
        print(*map(printable, lines(report, None if everything else 10)), sep="\n")
