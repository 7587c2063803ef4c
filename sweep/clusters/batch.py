"""A cluster of batch jobs, as the driver sees it."""

import shlex
import shutil
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..store.keys import PACKAGES, code_version
from .admission import ClusterError, Expectation
from .launch import launched_cluster, python_path
from .pool import LOST_SCHEDULER, Pool
from .profile import Profile


class BatchPool(Pool):
    def demand(self, ready_tasks: int, seconds_left: float) -> None:
        super().demand(ready_tasks, seconds_left)
        try:
            error = self.client.run_on_scheduler(_tell_scaler, ready_tasks, seconds_left)
        except OSError as lost:
            raise ClusterError(LOST_SCHEDULER) from lost
        if error:
            raise ClusterError(error)


def _tell_scaler(ready_tasks: int, seconds_left: float, dask_scheduler: Any) -> str | None:
    return dask_scheduler.plugins["batch-jobs"].demand(ready_tasks, seconds_left)


@contextmanager
def batch_pool(
    profile: Profile, logs: Path, worker_gb: float, stop: threading.Event
) -> Iterator[Pool]:
    """Run a scheduler on this machine, which submits jobs as the driver demands."""
    profile = _completed(profile, worker_gb)
    logs = logs / time.strftime("%Y-%m-%dT%H%M%S")
    logs.mkdir(exist_ok=True)
    private = logs / f"private-{uuid.uuid4().hex}"
    # The margin lets the last task end before the queue kills the job.
    margin_s = min(max(profile.walltime_s / 10, 20), 600)
    ticket = {
        "code": code_version(PACKAGES),
        "cores": profile.cores,
        "logs": str(logs),
        "working_s": profile.walltime_s - margin_s,
    }
    batch = {"profile": profile.model_dump(), "private": str(private), "ticket": ticket}
    try:
        with launched_cluster(profile.host(), logs, stop, batch=batch) as (client, _):
            yield BatchPool(client, logs, Expectation.of_this_process())
    finally:
        shutil.rmtree(private, ignore_errors=True)  # in case the scheduler was killed


def _completed(profile: Profile, worker_gb: float) -> Profile:
    """Fill in what the profile leaves to the study and to this process."""
    same_python = f"PYTHONPATH={shlex.quote(python_path())} {shlex.quote(sys.executable)} -P"
    return profile.model_copy(
        update={
            "memory_gb": profile.job_memory_gb(worker_gb),
            "python": profile.python or same_python,
            "setup": [f"cd {shlex.quote(str(Path.cwd()))}", *profile.setup],
        }
    )
