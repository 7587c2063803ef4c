"""Keep as many batch jobs as the work left is worth. This runs in the supervisor's process.

Dask's ``adapt`` sees only the submitted window of tasks, and takes a job that died before it
connected for one that still waits, for ever.
"""

import asyncio
import json
import logging
import math
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from distributed import Scheduler, SchedulerPlugin

from .job_script import job_script
from .pool import quote_log
from .profile import Profile
from .queues import QUEUES, JobId, RefusedError
from .settings import WORKER_SILENCE_S

_WORK_PER_WORKER_S = 60.0  # less is not worth a place in the queue
_IDLE_S = 30.0
_BLOCKED_S = 10.0  # a site may hold each new job for a moment
_JOB_SILENCE_S = 2 * WORKER_SILENCE_S + 10  # by then a live job's nanny has restarted its worker
_MAX_FAILURES = 3
_COMMANDS_AT_ONCE = 10

logger = logging.getLogger(__name__)


def jobs_worth(profile: Profile, seconds_left: float, ready_tasks: float = math.inf) -> int:
    """Count the jobs that the work can keep busy, within the profile's bounds."""
    workers = min(ready_tasks, seconds_left / _WORK_PER_WORKER_S)
    return max(profile.min_jobs, math.ceil(min(profile.max_jobs, workers / profile.cores)))


@dataclass
class _Submitted:
    id: JobId
    log: Path
    connected: bool = False
    heard_at: float = field(default_factory=time.time)  # its last heartbeat, or its submission
    busy_at: float = field(default_factory=time.time)
    blocked_since: float | None = None


class Scaler(SchedulerPlugin):
    """Submit, replace and cancel jobs.

    Parameters
    ----------
    ticket : dict
        What each job needs to join. It holds the credentials, and is kept in ``private``.
    """

    def __init__(
        self,
        scheduler: Scheduler,
        profile: Profile,
        logs: Path,
        private: Path,
        ticket: dict[str, Any],
    ) -> None:
        self._scheduler, self._profile, self._logs = scheduler, profile, logs
        self._queue, self._script = QUEUES[profile.system], logs / "job-script.sh"
        self._ticket, self._ticket_file = ticket, private / "ticket.json"
        self._jobs: dict[str, _Submitted] = {}
        self._count = self._failures = 0
        self._submit_after = self._listed_at = 0.0
        self._work: tuple[float, int] | None = None
        self._error: str | None = None
        self._closing = False
        self._task = asyncio.create_task(self._run())

    def demand(self, ready_tasks: int, seconds_left: float) -> str | None:
        """Take note of the work left; answer with the reason why it cannot be done, if any."""
        self._work = seconds_left, ready_tasks
        return self._error

    async def cancel_all(self) -> None:
        """Withdraw the credentials and cancel every job, also one that is being submitted."""
        self._closing = True
        await self._task
        shutil.rmtree(self._ticket_file.parent, ignore_errors=True)
        await self._cancel(list(self._jobs))

    async def _run(self) -> None:
        while not (self._closing or self._error):
            try:
                if self._work:
                    await self._step(*self._work)
            except Exception as error:
                logger.exception("Scaling failed")
                self._error = f"cannot manage the batch jobs: {error}"
            await asyncio.sleep(0.2)

    async def _step(self, seconds_left: float, ready_tasks: int) -> None:
        with_workers = self._note_workers()
        await self._cancel_silent()
        await self._check_queue([name for name in self._jobs if name not in with_workers])
        working = [name for name in self._jobs if name in with_workers]
        waiting = [name for name in self._jobs if name not in with_workers]
        # Keep waiting jobs while few tasks are ready; cancel them when little work is left.
        if surplus := max(0, len(self._jobs) - jobs_worth(self._profile, seconds_left)):
            await self._cancel(waiting[-surplus:])
        wanted = jobs_worth(self._profile, seconds_left, ready_tasks)
        idle = [name for name in working if time.time() - self._jobs[name].busy_at > _IDLE_S]
        await self._cancel(idle[: max(0, len(working) - wanted)])
        for _ in range(min(wanted - len(self._jobs), _COMMANDS_AT_ONCE)):
            if time.monotonic() > self._submit_after and not (self._closing or self._error):
                await self._submit()

    def _note_workers(self) -> set[str]:
        """Name the jobs that have a worker now."""
        names = set()
        for worker in self._scheduler.workers.values():
            name = str(worker.name).partition(".")[0]
            if job := self._jobs.get(name):
                names.add(name)
                job.heard_at = max(job.heard_at, worker.last_seen)
                if worker.processing or not job.connected:
                    job.busy_at = time.time()
                if not job.connected:
                    job.connected, self._failures, self._submit_after = True, 0, 0.0
        return names

    async def _cancel_silent(self) -> None:
        """Give up jobs that froze together with their nannies, which the queue lists as running."""
        since = time.time() - _JOB_SILENCE_S
        silent = [
            name for name, job in self._jobs.items() if job.connected and job.heard_at < since
        ]
        for name in silent:
            logger.warning("%s has fallen silent, and is replaced", name)
        await self._cancel(silent)

    async def _check_queue(self, waiting: list[str]) -> None:
        """Give up the jobs that have ended, and those that the queue will never start."""
        now = time.time()
        waited_s = {name: now - self._jobs[name].heard_at for name in waiting}
        due = {name: self._jobs[name] for name in waiting if waited_s[name] > 1}
        # The longer jobs have waited, the more seldom the queue is asked about them.
        if not due or now - self._listed_at < min(60, max(2, min(waited_s[n] for n in due) / 4)):
            return
        self._listed_at = now
        if (listed := await self._queue.obstacles([job.id for job in due.values()])) is None:
            return
        for name, job in due.items():
            if job.id not in listed:
                cause = None if job.connected else _why_ended(job)
            elif obstacle := listed[job.id]:
                job.blocked_since = job.blocked_since or now
                if now - job.blocked_since < _BLOCKED_S:
                    continue
                cause = (
                    f"the queue will not start job {job.id.number}: {obstacle}; see {self._script}"
                )
            else:
                job.blocked_since = None
                continue
            if cause:
                self._fail(cause, hopeless=not self._scheduler.workers)
            await self._cancel([name])

    async def _submit(self) -> None:
        if not self._ticket_file.exists():
            self._ticket_file.parent.mkdir(mode=0o700)
            self._ticket_file.touch(mode=0o600)
            self._ticket_file.write_text(json.dumps(self._ticket))
        self._count += 1
        name = f"job-{self._count}"
        log = self._logs / f"{name}.log"
        script = job_script(self._profile, self._scheduler.address, name, log, self._ticket_file)
        self._script.write_text(script, encoding="utf-8")
        (output := self._logs / "queue").mkdir(exist_ok=True)
        try:
            self._jobs[name] = _Submitted(await self._queue.submit(self._script, output), log)
        except RefusedError as error:
            # With jobs in the queue, this is most likely the site's limit on their number.
            self._fail(f"the queue refuses {self._script}: {error}", hopeless=not self._jobs)

    def _fail(self, cause: str, *, hopeless: bool) -> None:
        logger.warning(cause)
        self._failures += 1
        self._submit_after = time.monotonic() + 0.25 * 2 ** min(self._failures, 10)
        if hopeless and self._failures >= _MAX_FAILURES:
            self._error = cause

    async def _cancel(self, names: list[str]) -> None:
        for start in range(0, len(names), _COMMANDS_AT_ONCE):
            batch = names[start : start + _COMMANDS_AT_ONCE]
            await asyncio.gather(*(self._queue.cancel(self._jobs.pop(name).id) for name in batch))


def _why_ended(submitted: _Submitted) -> str:
    ended = f"batch jobs end without connecting, last job {submitted.id.number}"
    if submitted.log.exists():
        return f"{ended}; {quote_log(submitted.log)}"
    return (
        f"{ended}, which left no log in {submitted.log.parent}; unless it was cancelled, put the "
        "sweep's folder on a file system that the compute nodes share and can write to."
    )
