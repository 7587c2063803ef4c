"""Workers under Dask's nannies, which restart those that die or fall silent."""

import asyncio
import logging
import os
import time
from pathlib import Path

from distributed import Nanny, Status, Worker, WorkerPlugin

from .security import ClusterSecurity
from .settings import WORKER_ENVIRONMENT, server_options

_START_S = 300  # many workers that import from one network file system are slow


async def start_worker(
    name: str,
    access: dict[str, str],
    *,
    host: str,
    logs: Path,
    scratch: str,
    retire_at: float | None = None,
) -> Nanny:
    """Start a process of one thread, which takes tasks until the time ``retire_at``."""
    os.environ.update(WORKER_ENVIRONMENT)  # Nanny's `env` is set too late for NumPy and glibc
    return await Nanny(
        access["address"],
        name=name,
        nthreads=1,
        memory_limit=0,  # results go to the store, so there is nothing to spill or to pause for
        death_timeout=_START_S,
        silence_logs=logging.WARNING,
        security=ClusterSecurity.of(access),
        plugins=[_WorkerSetup(logs / f"{name}.log", retire_at)],
        **server_options(host, scratch),
    )


class _WorkerSetup(WorkerPlugin):
    """Close the worker's HTTP port, give it a log of its own, and schedule its retirement."""

    def __init__(self, log: Path, retire_at: float | None) -> None:
        self._log, self._retire_at = log, retire_at

    def setup(self, worker: Worker) -> None:
        worker.http_server.stop()
        with self._log.open("ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        if self._retire_at is not None:
            self._retirement = asyncio.create_task(_retire(worker, self._retire_at))


async def _retire(worker: Worker, at: float) -> None:
    """Leave once the running task is done; Dask's ``lifetime`` option would cut it off."""
    await worker  # until it has started
    await asyncio.sleep(at - time.time())
    worker.status = Status.paused
    while worker.state.executing_count:
        await asyncio.sleep(0.1)
    await asyncio.sleep(1)  # for the driver to collect the result
    await worker.close(reason="wall time")
