"""A job's progress in a terminal, a notebook or a log."""

import time
from typing import Protocol

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from sweep.store.progress import Progress as Report

_LOG_EVERY_S = 30.0


class Cancellable(Protocol):
    """What following needs of a job."""

    progress: Report

    def wait(self, timeout: float | None = None) -> bool: ...

    def cancel(self) -> None: ...


def follow(job: Cancellable) -> None:
    """Show progress until the job ends. An interrupt cancels it."""
    console = Console(stderr=True)
    try:
        if console.is_jupyter:
            from IPython.display import display

            display(job)
            job.wait()
        elif console.is_terminal:
            summary = TextColumn("{task.description}", markup=False)  # it may hold users' names
            columns = BarColumn(), TaskProgressColumn(), summary
            with Progress(*columns, console=console, transient=True) as bar:
                task = bar.add_task("", total=1.0)
                while not job.wait(0.2):
                    progress = job.progress
                    bar.update(task, completed=progress.fraction, description=progress.summary())
        else:
            logged = time.monotonic() - _LOG_EVERY_S + 5
            while not job.wait(0.2):
                if time.monotonic() - logged > _LOG_EVERY_S:
                    console.out(f"{job.progress.fraction:4.0%} {job.progress.summary()}")
                    logged = time.monotonic()
    finally:
        job.cancel()
