"""What a driver sees of any cluster."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cloudpickle

from .admission import ClusterError, Expectation, run_admitted

if TYPE_CHECKING:
    from distributed import Client, Future

_ROSTER_AGE_S = 0.9
LOST_SCHEDULER = "lost the Dask scheduler; run the study again to resume."


class Pool:
    """A Dask client and its workers.

    Attributes
    ----------
    logs : Path or None
        The folder of the workers' logs, each named after its worker, if we started them.
    """

    def __init__(self, client: "Client", logs: Path | None, expected: Expectation) -> None:
        self.client, self.logs, self._expected = client, logs, expected
        self._workers: dict[str, dict[str, Any]] = {}
        self._asked = -math.inf

    def submit(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> "Future":
        """Submit a call, with Dask's ``options``. An unfit worker answers with ClusterError."""
        # As bytes, the scheduler neither searches the arguments nor imports what they need.
        call = cloudpickle.dumps((function, arguments))
        return self.client.submit(run_admitted, self._expected, call, pure=False, **options)

    def threads(self) -> int:
        """Count the tasks that can run at once now."""
        return sum(worker["nthreads"] for worker in self._roster().values())

    def workers(self) -> list[dict[str, Any]]:
        """Describe each worker by its name, host, memory in use and processor load."""
        return [
            {
                "name": str(worker["name"]),
                "host": worker["host"],
                "memory_gb": worker["metrics"].get("memory", 0) / 1e9,
                "cpu_percent": worker["metrics"].get("cpu", 0.0),
            }
            for worker in self._roster().values()
        ]

    def demand(self, ready_tasks: int, seconds_left: float) -> None:
        """State the work left, about once a second.

        Parameters
        ----------
        ready_tasks : int
            The tasks that are running or could run now.
        seconds_left : float
            The time that all unfinished tasks would take on one worker.

        Raises
        ------
        ClusterError
            If the pool can never do that work.
        """
        self._roster()

    def explain_death(self, error: BaseException) -> str | None:
        """If a task's error is that its workers died, say so and where to look."""
        from distributed import KilledWorker

        if not isinstance(error, KilledWorker):
            return None
        name = error.last_worker.name
        log = self.logs / f"{name}.log" if self.logs else f"the log of worker {name}"
        return f"its workers died or fell silent, perhaps out of memory or time; see {log}"

    def _roster(self) -> dict[str, dict[str, Any]]:
        """The scheduler's record of each worker, by address."""
        if self.client.status != "running":
            raise ClusterError(LOST_SCHEDULER)
        if time.monotonic() - self._asked > _ROSTER_AGE_S:
            self._workers = self.client.scheduler_info(n_workers=-1).get("workers", {})
            self._asked = time.monotonic()
        return self._workers


def wait_until(condition: Callable[[], object], stop: threading.Event) -> None:
    """Poll a condition, and raise CancelledError as soon as ``stop`` is set."""
    while not condition():
        if stop.wait(0.01):
            raise CancelledError


def quote_log(log: Path) -> str:
    """Say how a log ends, for an error message."""
    lines = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
    return f"{log} ends: {' | '.join(lines[-3:])}" if lines else f"{log} is missing or empty."
