from typing import Annotated

import typer

from tskstream_worker.tools.flags import Config, Overrides


def restore(
    source: Annotated[
        str,
        typer.Argument(
            metavar="CHECKPOINT",
            help="The path or URL of a checkpoint, a saved model or a deployment's folder; a time, "
            "for the last checkpoints before it; `current`, to keep the models; or `empty`.",
        ),
    ],
    labels_from: Annotated[
        str | None,
        typer.Option(
            metavar="WHEN",
            help="Learn labels from `earliest`, `latest` or a time. By default, from where the "
            "checkpoint was taken, or else from where the group is.",
        ),
    ] = None,
    drop_waiting: Annotated[
        bool,
        typer.Option(
            "--drop-waiting",
            help="Give up the events that wait for labels, if they are lost or the join is off.",
        ),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would happen.")] = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Move a stopped deployment to a checkpoint or a saved model. `events` is never rewound."""
    from tskstream_worker.monitoring import logs
    from tskstream_worker.settings import load_settings
    from tskstream_worker.tools.restore.restore import restore_group

    logs.configure("error")
    settings = load_settings(config, overrides or ())
    restore_group(settings, source, labels_from, drop_waiting, dry_run, print)
