"""Feeding a task graph to Dask: in order, a bounded number at a time, with retries."""

import asyncio
import logging
import math
import queue
import threading
import time
import uuid
import zipfile
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from concurrent.futures import CancelledError, Future, wait
from dataclasses import dataclass, field, replace
from typing import Any, Self

from sweep.clusters import ClusterError, Pool
from sweep.graph.tasks import Task, behind
from sweep.stages.making import cause_of, is_of_the_store
from sweep.store.files import DamagedFileError, Store
from sweep.store.progress import duration

from .backlog import Backlog
from .execute import Outcome, execute
from .forecast import Forecast

MAX_ATTEMPTS = 3
_REPORT_EVERY_S = 0.5
_SUBMISSIONS_PER_S = 20  # each costs the scheduler a few milliseconds
_MAX_BATCH_S = 10.0  # what a lost worker may cost
_SPARE_PER_THREAD = 1  # a task waits beside each running one, to hide the scheduler's latency
_OVERDUE_FACTOR, _OVERDUE_AFTER_S = 10, 60.0  # a first task also compiles the kernels


@dataclass
class _Submission:
    """Tasks that Dask has. ``since`` is when they last had no worker to run them."""

    batch: list[int]
    future: Any
    estimate_s: float
    since: float = field(default_factory=time.monotonic)


class Driver:
    """Runs lists of tasks on one pool. Data pass through the store; Dask carries only outcomes.

    Attributes
    ----------
    failures : dict
        The cause for each cell that could not be made.
    damaged : set
        Input files that proved unreadable, and were removed so that a new plan remakes them.
    """

    def __init__(self, store: Store, pool: Pool, forecast: Forecast) -> None:
        self._store, self._pool, self._forecast = store, pool, forecast
        self._running: dict[Future[list[Outcome]], _Submission] = {}
        self._finished: queue.SimpleQueue[Future[list[Outcome]]] = queue.SimpleQueue()
        self._pace: dict[str, float] = {}  # each kind's latest time over its estimate
        self._tasks: list[Task] = []
        self.take([])

    def __enter__(self) -> Self:
        logging.getLogger("distributed.client").addFilter(_is_news)
        return self

    def __exit__(self, *_: object) -> None:
        if self._running and self._pool.client.status == "running":
            self._pool.client.cancel([each.future for each in self._running.values()])
            wait(self._running, timeout=1)
        logging.getLogger("distributed.client").removeFilter(_is_news)

    def take(self, tasks: Sequence[Task], goal: Container[str] | None = None) -> None:
        """Put these in place of the tasks that Dask does not have yet.

        With a ``goal``, `run` ends once those files are made or have failed. The other tasks only
        keep the workers busy, and any that have begun go on until the next `run` collects them.
        """
        running: list[Task] = []
        for submission in self._running.values():
            batch = [replace(self._tasks[index], after=()) for index in submission.batch]
            submission.batch = list(range(len(running), len(running) + len(batch)))
            running += batch
        self._tasks = [*running, *tasks]
        self._goal = {
            index
            for index, task in enumerate(tasks, len(running))
            if goal is None or any(stage.name in goal for stage in task.stages)
        }
        behind(tasks, running)
        self._backlog = Backlog(self._tasks, self._forecast.drop)
        for _ in running:
            self._backlog.take()
        self.failures = self._backlog.failures
        self.damaged: set[str] = set()
        self._suspects: set[int] = set()  # tasks whose worker died
        self._attempts: Counter[int] = Counter()
        self._forecast.expect(self._tasks)

    def run(self, stop: threading.Event, report: Callable[[], None]) -> None:
        """Return when no task of the goal is left. Raise CancelledError once ``stop`` is set."""
        reported = 0.0
        while not self._goal <= self._backlog.finished:
            if stop.is_set():
                raise CancelledError
            self._fill()
            if time.monotonic() - reported > _REPORT_EVERY_S:
                ready = len(self._backlog.ready) + len(self._running)
                self._pool.demand(ready, self._forecast.core_seconds_left())
                report()
                reported = time.monotonic()
            try:
                self._collect(self._finished.get(timeout=0.1 if self._running else 0))
            except queue.Empty:
                continue

    def overdue(self) -> list[str]:
        """Name the tasks that have taken far longer than they, or any before them, should."""
        submissions, now = list(self._running.values()), time.monotonic()
        threads = self._pool.threads()
        for waiting in submissions[threads:]:
            waiting.since = now
        longest_s = max((each.estimate_s for each in submissions), default=0.0)
        return [
            f"{self._tasks[each.batch[0]].stages[0].title} has run for {duration(now - each.since)}"
            f" (estimate: {duration(max(each.estimate_s, 1))})"
            for each in submissions[:threads]
            if now - each.since > max(_OVERDUE_AFTER_S, _OVERDUE_FACTOR * longest_s)
        ]

    def _fill(self) -> None:
        threads = max(self._pool.threads(), 1)
        # Dask blames all the tasks of a worker that dies, so none may wait behind a suspect.
        window = threads if self._suspects else (1 + _SPARE_PER_THREAD) * threads
        while len(self._running) < window and (batch := self._next_batch(threads)):
            tasks = [self._tasks[index] for index in batch]
            future = self._pool.submit(
                execute,
                [task.work for task in tasks],
                self._store,
                key=f"{tasks[0].kind}-{uuid.uuid4().hex}",
                priority=-batch[0],
            )
            loop = future.client.loop.asyncio_loop
            outcome = asyncio.run_coroutine_threadsafe(_fetch(future), loop)
            estimate_s = sum(self._pace.get(task.kind, 1.0) * task.cost.seconds for task in tasks)
            self._running[outcome] = _Submission(batch, future, estimate_s)
            outcome.add_done_callback(self._finished.put)

    def _next_batch(self, threads: int) -> list[int]:
        """Take the next task and, if many workers would swamp the scheduler, some more."""
        batch: list[int] = []
        room_s = min(threads / _SUBMISSIONS_PER_S, _MAX_BATCH_S)
        share = len(self._backlog.ready) / (4 * threads)  # few tasks go to all the workers
        while (index := self._backlog.peek()) is not None:
            task = self._tasks[index]
            # A task goes alone if it was tried before, or if its kind has not been timed.
            pace = math.inf if index in self._attempts else self._pace.get(task.kind, math.inf)
            room_s -= pace * task.cost.seconds
            if batch and (room_s < 0 or len(batch) >= share):
                break
            batch.append(self._backlog.take())
        return batch

    def _collect(self, future: Future[list[Outcome]]) -> None:
        batch = self._running.pop(future).batch
        self._suspects.difference_update(batch)
        try:
            outcomes = future.result()
        except Exception as error:
            self._collect_error(batch, error)
            return
        for index, (seconds, failures) in zip(batch, outcomes, strict=True):
            task = self._tasks[index]
            if failures:
                self._retry(index, failures)
            else:
                self._pace[task.kind] = seconds / task.cost.seconds
                self._forecast.record(task, seconds)
                self._backlog.finish(index)

    def _collect_error(self, batch: list[int], error: Exception) -> None:
        """Deal with a submission that was lost, or that met a fault of the store."""
        damaged = error if isinstance(error, DamagedFileError) else None
        if isinstance(error, ClusterError) or (is_of_the_store(error) and not damaged):
            raise error
        if len(batch) > 1:
            for index in batch:  # one at a time, to learn whose fault it is
                self._attempts[index] = 0
                self._backlog.put_back(index)
        elif damaged:
            self._discard_damaged(damaged.name)
            self._end(batch[0], {stage.name: str(error) for stage in self._tasks[batch[0]].stages})
        else:
            death = self._pool.explain_death(error)
            if self._retry(batch[0], death or cause_of(error)) and death:
                self._suspects.add(batch[0])

    def _retry(self, index: int, failures: Mapping[str, str] | str) -> bool:
        """Try a task again, or else fail what it has not made; say whether it is tried again."""
        self._attempts[index] += 1
        if self._attempts[index] < MAX_ATTEMPTS:
            self._backlog.put_back(index)
            return True
        causes = {}
        for stage in self._tasks[index].stages:
            cause = failures if isinstance(failures, str) else failures.get(stage.name)
            if cause and not self._store.path(stage.name).is_file():
                causes[stage.name] = f"{stage.title} failed {MAX_ATTEMPTS} times: {cause}"
        self._end(index, causes)
        return False

    def _end(self, index: int, causes: Mapping[str, str]) -> None:
        self._backlog.fail(index, causes)
        self._forecast.drop(self._tasks[index])
        self._backlog.finish(index)

    def _discard_damaged(self, name: str) -> None:
        """Remove a file and, since one crash cuts many short, every other truncated one."""
        others = set() if self.damaged else self._store.names()
        cut = [other for other in others if not zipfile.is_zipfile(self._store.path(other))]
        for damaged in (name, *cut):
            self._store.discard(damaged)
            self.damaged.add(damaged)


def _is_news(record: logging.LogRecord) -> bool:
    """Hide Dask's warning about an outcome that was cancelled, or lost with its worker."""
    return not str(record.msg).startswith("Couldn't gather")


async def _fetch(future: Any) -> list[Outcome]:
    """Wait on the client's loop: a result lost with its worker must not block the driver."""
    return await future
