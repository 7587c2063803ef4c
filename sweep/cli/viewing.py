"""The commands that show a sweep's results."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from .shared import print_secret

SweepFolder = Annotated[Path, typer.Argument(metavar="DIR", help="A sweep, running or finished.")]


def dashboard(
    folder: SweepFolder,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 0,
) -> None:
    """Serve the live dashboard of a sweep, until Ctrl-C."""
    import sweep

    with sweep.Dashboard(folder, port=port) as served, suppress(KeyboardInterrupt):
        print_secret(f"Dashboard: {served.url}")
        print(f"From another machine, first: ssh -L {served.port}:127.0.0.1:{served.port} HOST")
        print("Ctrl-C stops it.", flush=True)
        served.warm_up()
        while True:
            time.sleep(60)


def report(
    folder: SweepFolder,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="[default: DIR/report.html]")
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the table as CSV too.")
    ] = None,
    metric: Annotated[str, typer.Option(metavar="NAME", help="The variable to rank by.")] = "a_l",
) -> None:
    """Write the figures, the best strategies and the settings as one HTML file."""
    import sweep

    print(f"Report: {sweep.report(folder, out, metric=metric, csv=csv)}")
    if csv:
        print(f"Table: {csv}")
