"""The workers of one run, with their driver and the forecast of their work."""

import threading
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import ExitStack
from typing import Any

from sweep import clusters
from sweep.graph.tasks import Task
from sweep.store.files import Store

from .driver import Driver
from .forecast import Forecast

# Each plan remakes the damaged files that the one before found, whose inputs may be damaged too.
MAX_PLANS = 8


class Runner(ExitStack):
    """Runs lists of tasks on one pool, which starts with the first list and ends with the context.

    Attributes
    ----------
    stop : threading.Event
        Set it to cancel the run.
    forecast : Forecast
    """

    def __init__(self, store: Store, target: clusters.Target, least_worker_gb: float = 0.0) -> None:
        super().__init__()
        self.stop, self.forecast = threading.Event(), Forecast()
        self._store, self._target, self._least_worker_gb = store, target, least_worker_gb
        self._pool: clusters.Pool | None = None
        self._driver: Driver | None = None

    @property
    def threads(self) -> int:
        """How many tasks can run at once; 1 before the pool starts."""
        return self._pool.threads() if self._pool else 1

    @property
    def failures(self) -> dict[str, str]:
        """The cause for each result of the latest list that could not be made."""
        return self._driver.failures if self._driver else {}

    def check_memory(self, tasks: Sequence[Task]) -> None:
        """Refuse local workers that this machine's memory cannot hold."""
        if tasks and self._target.is_local:
            clusters.local_worker_count(self._target.workers, self._worker_gb(tasks))

    def run(
        self,
        tasks: Sequence[Task],
        report: Callable[..., None],
        *,
        goal: Container[str] | None = None,
        times_again: float = 0.0,
    ) -> set[str]:
        """Run some tasks, and name the inputs that proved damaged and were removed.

        ``report`` gets fields of a `Progress` as keywords. ``goal`` is as for `Driver.take`, and
        ``times_again`` as for `Forecast.expect_again`.
        """
        if not self._driver:
            self.forecast.expect(tasks)
            report()
            worker_gb = self._worker_gb(tasks)
            self._pool = self.enter_context(
                clusters.connect(
                    self._target, self._store.folder, worker_gb=worker_gb, stop=self.stop
                )
            )
            self._driver = self.enter_context(Driver(self._store, self._pool, self.forecast))
        self._driver.take(tasks, goal)
        self.forecast.expect_again(times_again)
        self._driver.run(self.stop, lambda: report(**self._while_running()))
        return self._driver.damaged

    def counts(self) -> dict[str, Any]:
        """Give the fields of a `Progress` that say how much is done."""
        forecast = self.forecast
        return {
            "tasks_done": forecast.done,
            "tasks_total": forecast.total,
            "fraction": forecast.fraction(),
            "core_seconds": dict(forecast.core_seconds),
        }

    def _while_running(self) -> dict[str, Any]:
        assert self._pool and self._driver
        threads = self.threads
        return {
            "state": "running",
            "workers": self._pool.workers(),
            "seconds_left": self.forecast.core_seconds_left() / threads if threads else None,
            "tasks_per_second": self.forecast.tasks_per_second(),
            "overdue": self._driver.overdue(),
        }

    def _worker_gb(self, tasks: Iterable[Task]) -> float:
        return max(self._least_worker_gb, *(task.cost.memory_bytes / 1e9 for task in tasks))
