"""The process that holds a run's Dask scheduler, and its local nannies or its batch jobs.

``python -m sweep.clusters.supervisor SCRATCH`` reads one line of JSON, starts the cluster, answers
with one line, and ends when its input closes. So credentials pass through pipes only, and nothing
outlives the driver, however that ends. ``launch.py`` says why this is a process of its own.

It starts the ``Scheduler`` and ``Nanny`` objects that a ``LocalCluster`` consists of. That class
would add only numbers in place of names, and give up a worker that takes 15 s to restart.
"""

import asyncio
import json
import os
import sys
import threading
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from distributed import Nanny, Scheduler

from .lifetime import Lifetime
from .security import ClusterSecurity
from .settings import server_options
from .workers import start_worker

if TYPE_CHECKING:
    from .scaling import Scaler


async def _serve(requests: IO[str], answers: IO[str], lifetime: Lifetime) -> None:
    request = json.loads(requests.readline())
    threading.Thread(target=_stop_when_closed, args=(requests, lifetime), daemon=True).start()
    host, logs, scratch = request["host"], Path(request["logs"]), lifetime.scratch
    security = ClusterSecurity.temporary()
    scheduler = await Scheduler(security=security, **server_options(host, scratch))
    scheduler.http_server.stop()
    cert, key = security.tls_worker_cert, security.tls_worker_key
    access = {"address": scheduler.address, "cert": cert, "key": key}
    if batch := request.get("batch"):
        scaler = _scaler(scheduler, logs, access, **batch)
        scheduler.add_plugin(scaler, name="batch-jobs")
        lifetime.cleanup.push_async_callback(scaler.cancel_all)

    async def start(name: str) -> Nanny:
        return await start_worker(name, access, host=host, logs=logs, scratch=scratch)

    async def keep(nanny: Nanny) -> None:
        while True:  # a nanny closes if the scheduler drops its worker
            await nanny.finished()
            nanny = await start(nanny.name)

    nannies = await asyncio.gather(*map(start, request.get("workers", [])))
    with answers:
        print(json.dumps(access), file=answers)
    await asyncio.gather(scheduler.finished(), *map(keep, nannies))


def _stop_when_closed(requests: IO[str], lifetime: Lifetime) -> None:
    requests.read()
    lifetime.stop.set()


def _scaler(
    scheduler: Scheduler,
    logs: Path,
    access: dict[str, str],
    profile: dict[str, Any],
    private: str,
    ticket: dict[str, Any],
) -> "Scaler":
    from .profile import Profile
    from .scaling import Scaler

    del os.environ["PYTHONPATH"]  # jobs would inherit it, and they set their own
    return Scaler(scheduler, Profile(**profile), logs, Path(private), ticket | {"access": access})


def _take_pipes() -> tuple[IO[str], IO[str]]:
    """Move the driver's pipes off the standard streams, which workers inherit.

    On Windows, loading SciPy hangs while any thread waits to read a pipe that is standard input:
    https://github.com/numpy/numpy/issues/24290.
    """
    pipes = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    return pipes


if __name__ == "__main__":
    lifetime = Lifetime(sys.argv[1])
    lifetime.run_and_exit(_serve(*_take_pipes(), lifetime))
