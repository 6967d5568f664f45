from typing import Annotated

import typer

from tskstream_worker.tools.flags import Config, Overrides


def check(
    create: Annotated[
        bool, typer.Option("--create", help="Create the output and internal topics first.")
    ] = False,
    workers: Annotated[
        str | None, typer.Option(metavar="URL", help="Also ask if a worker there is ready.")
    ] = None,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Test the broker, rights, topics, store and registry, and say what to fix."""
    from tskstream_worker.errors import Fatal
    from tskstream_worker.monitoring import logs
    from tskstream_worker.settings import load_settings
    from tskstream_worker.tools.check.deployment import check_deployment

    logs.configure("error")
    failures = 0
    for verdict in check_deployment(load_settings(config, overrides or ()), create, workers):
        print(logs.masked(f"{verdict.status:4}  {verdict.subject}: {verdict.text}"), flush=True)
        failures += verdict.status == "FAIL"
    if failures:
        raise Fatal(f"{failures} check(s) failed")
