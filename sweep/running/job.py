"""A study that runs in the background of the calling process."""

import atexit
import os
import threading
import time
import warnings
from concurrent.futures import CancelledError, Future, wait
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweep import clusters
from sweep.graph.plan import Plan, plan
from sweep.graph.tasks import Task
from sweep.results.narrowing import round_text
from sweep.results.reader import StoreReader
from sweep.stages.stage import Stage
from sweep.store.files import StoreGoneError, is_disk_full
from sweep.store.keys import file_digest
from sweep.store.lock import RunLock
from sweep.store.manifest import RESULTS, revisions
from sweep.store.progress import Progress
from sweep.study.study import Study

from .deciding import Decision
from .runner import MAX_PLANS, Runner

if TYPE_CHECKING:
    import xarray as xr
    from distributed import Client

    from sweep.dashboard.server import Dashboard


class Job:
    """A running sweep. Make one with :func:`submit`.

    Attributes
    ----------
    folder : Path
    plan : Plan
    progress : Progress
        The latest report.
    """

    def __init__(self, plan: Plan, target: clusters.Target) -> None:
        self.plan, self.folder, self.progress = plan, plan.store.folder, Progress()
        self._store, self._failures = plan.store, dict[str, str]()
        self._runner = Runner(plan.store, target, plan.worker_gb)
        self._outcome: Future[xr.Dataset] = Future()
        if plan.schedule:
            first = round_text([], plan.schedule.sizes[0])
            self.progress = Progress(round=first, time_is="left in this round")
        plan.check_disk()
        self._runner.check_memory(plan.tasks)
        with ExitStack() as claim:
            self._claim_store(claim)
            self._reader = StoreReader(self._store, revisions(self._store)[-1])
            self._claim = claim.pop_all()
        atexit.register(self.cancel)
        threading.Thread(target=self._run, name="spect-sweep", daemon=True).start()

    def done(self) -> bool:
        """Whether the job has ended, in any way."""
        return self._outcome.done()

    def wait(self, timeout: float | None = None) -> bool:
        """Wait for the end, for some seconds at most, and say whether it came."""
        wait([self._outcome], timeout)
        return self.done()

    def partial(self) -> "xr.Dataset":
        """Give the results so far; cells that are not done are NaN."""
        return self._reader.dataset()

    def result(self, timeout: float | None = None) -> "xr.Dataset":
        """Wait for the results. Interrupting this leaves the job running.

        Cells whose tasks kept failing are NaN, with ``status`` "failed" and a ``cause``; a warning
        says so. A cancelled job raises ``concurrent.futures.CancelledError``.
        """
        results = self._outcome.result(timeout)
        if failures := self.progress.failures:
            count, cause = int((results.status == "failed").sum()), next(iter(failures.values()))
            warnings.warn(f"{count} cells failed; the first because {cause}", stacklevel=2)
        return results

    def cancel(self) -> None:
        """Stop the job and its workers. Finished tasks are kept, so submitting again resumes."""
        self._runner.stop.set()
        self.wait()

    def dashboard(self, *, port: int = 0, proxy: bool | str | None = None) -> "Dashboard":
        """Serve the live dashboard, which a notebook shows inline. See :class:`Dashboard`."""
        from sweep.dashboard.server import Dashboard

        return Dashboard(self.folder, port=port, proxy=proxy)

    def _ipython_display_(self) -> None:
        from sweep.dashboard.notebook import display_live

        display_live(self, self._reader)

    def __repr__(self) -> str:
        return f"<Job in {self.folder}: {self.progress.summary()}>"

    def _claim_store(self, claim: ExitStack) -> None:
        store = self._store
        store.create()
        self._lock = claim.enter_context(RunLock(store.folder))
        store.discard_unfinished()
        self.plan.graph.surveys.save()
        self._left_behind = Progress.read(store).results_digest
        self.progress.write(store)
        self.plan.graph.manifest().publish(store)

    def _run(self) -> None:
        try:
            with self._claim:
                results = self._sweep()
        except BaseException as error:
            self._outcome.set_exception(error)
        else:
            self._outcome.set_result(results)
        atexit.unregister(self.cancel)

    def _sweep(self) -> "xr.Dataset":
        try:
            with self._runner:
                self._run_rounds()
            self._report(failures=self._failures)
            results = self._reader.dataset() if self._is_exported() else self._reader.export()
        except BaseException as error:
            cause = self._explained(error)
            stopped = isinstance(error, CancelledError)
            with suppress(OSError):  # the disk may be full, or the folder gone
                self._end("stopped" if stopped else "failed", error=None if stopped else str(cause))
            raise cause from None
        if self._failures:
            self._end("failed")
        else:
            self._runner.forecast.expect([])  # what was planned ahead is no longer needed
            digest = file_digest(self.folder / RESULTS)
            self._end("finished", fraction=1.0, results_digest=digest, round=None)
        return results

    def _is_exported(self) -> bool:
        """Whether results.nc is intact and still true. Writing it takes a fifth of a rerun."""
        path = self.folder / RESULTS
        is_unchanged = not self._runner.forecast.total and path.exists()
        return is_unchanged and file_digest(path) == self._left_behind

    def _run_rounds(self) -> None:
        """Make the study's cells and, with ``[until]``, those of each further round."""
        self._make(list(self.plan.graph.wanted()), self.plan.tasks)
        if not self.plan.schedule:
            return
        decision = Decision(self.plan.schedule, self._store, self._reader.manifest()[0])
        while True:
            decision.finish_round(self._failures)
            if not decision.wanted:
                return
            if self._runner.stop.is_set():
                raise CancelledError
            time_is = "to a decision" if decision.is_in_reach() else "to max_locations"
            self._report(round=round_text(decision.rounds, decision.pairs), time_is=time_is)
            self._make(decision.wanted, decision=decision)

    def _make(
        self, wanted: list[Stage], tasks: list[Task] | None = None, decision: Decision | None = None
    ) -> None:
        """Run what some stages need, and plan again for as long as damaged files turn up."""
        names, failures = {stage.name for stage in wanted}, dict[str, str]()
        for _ in range(MAX_PLANS):
            times_again, damaged = 0.0, set[str]()
            if tasks is None:
                existing, ahead = self._store.names(), list[Stage]()
                if decision and not names <= existing:
                    ahead, times_again = decision.outlook(self._runner.threads)
                tasks = self.plan.remaining_tasks([*wanted, *ahead], existing)
            if tasks:
                damaged = self._runner.run(
                    tasks, self._report_running, goal=names, times_again=times_again
                )
                failures = self._runner.failures
            for name in self._reader.damaged(names):
                self._store.discard(name)
                damaged.add(name)
            if not damaged:
                break
            self.plan.graph.surveys.save()
            tasks = None
        self._failures |= {name: cause for name, cause in failures.items() if name in names}

    def _report_running(self, **changes: Any) -> None:
        self._report(failures=self._failures | self._runner.failures, **changes)

    def _end(self, state: str, **changes: Any) -> None:
        self._report(state=state, workers=[], seconds_left=None, overdue=[], **changes)

    def _report(self, **changes: Any) -> None:
        changes = self._runner.counts() | changes
        self.progress = replace(self.progress, updated=time.time(), **changes)
        if not self._lock.is_in_place():
            raise StoreGoneError(self.folder)
        self.progress.write(self._store)

    def _explained(self, error: BaseException) -> BaseException:
        folder = self.folder
        if not self._lock.is_in_place():
            return StoreGoneError(folder)
        if isinstance(error, CancelledError):
            return CancelledError("the job was cancelled; use partial(), or submit it to resume.")
        if is_disk_full(error):
            return OSError(f"the disk that holds {folder} is full; free some space and run again.")
        return error


def submit(
    study: Study | str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    client: "Client | None" = None,
    workers: int | None = None,
    cluster: str | Path | None = None,
    scheduler: str | None = None,
) -> Job:
    """Check a study and start it in the background.

    Parameters
    ----------
    study : Study, path or preset name
    folder : path
        New, empty, or the store of an earlier run, whose finished work is reused.
    client, workers, cluster, scheduler : optional
        At most one of: a client of any Dask cluster, a number of local workers, the profile of a
        batch queue, a scheduler's address. By default, one local worker for each core.

    Returns
    -------
    Job
        Its ``result()`` waits for the results, ``partial()`` gives those so far, and ``cancel()``
        stops it.

    Raises
    ------
    ValueError
        For a study that cannot run there. Nothing has then been written.

    Examples
    --------
    >>> import sweep
    >>> job = sweep.submit("quick", "runs/quick")
    >>> job.result().iteration.values.tolist()
    [2, 6]
    """
    target = clusters.Target(workers=workers, cluster=cluster, scheduler=scheduler, client=client)
    return Job(plan(study, folder), target)


def run(
    study: Study | str | os.PathLike[str], folder: str | os.PathLike[str], **where: Any
) -> "xr.Dataset":
    """Run a study to its end, with a progress bar.

    Parameters
    ----------
    study, folder, **where
        As for :func:`submit`.

    Returns
    -------
    Dataset
        As from :func:`open`.

    Examples
    --------
    >>> import sweep
    >>> results = sweep.run("quick", "runs/quick")
    >>> results.observer.values.tolist()
    ['ch', 'cnpw', 'vs']
    """
    from .progress_bar import follow

    job = submit(study, folder, **where)
    follow(job)
    return job.result()
