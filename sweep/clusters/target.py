"""The user's choice of where to run, and the way to a pool there."""

import re
import threading
from contextlib import AbstractContextManager
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

from .batch import batch_pool
from .capacity import local_worker_count
from .existing import client_pool, scheduler_pool
from .local import local_pool
from .pool import Pool
from .profile import Profile

if TYPE_CHECKING:
    from distributed import Client

_ADDRESS = re.compile(r"((?!http)\w+://)?[^\s/]+:\d{1,5}/?")


@dataclass(frozen=True)
class Target:
    """Where a sweep runs. Give at most one argument; with none, it fills this machine.

    Parameters
    ----------
    workers : int, optional
        The number of worker processes on this machine.
    cluster : str or Path, optional
        A profile of a batch queue.
    scheduler : str, optional
        The address of a running Dask scheduler.
    client : distributed.Client, optional
        A client of any Dask cluster. It stays open.
    """

    workers: int | None = None
    cluster: str | Path | None = None
    scheduler: str | None = None
    client: "Client | None" = None

    def __post_init__(self) -> None:
        given = [name for name, value in vars(self).items() if value is not None]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} each say where to run; give only one.")
        if self.workers is not None and not (
            isinstance(self.workers, Integral) and self.workers > 0
        ):
            raise ValueError(f"workers must be a whole number, 1 or more, got {self.workers!r}.")
        if self.cluster is not None:
            Profile.load(self.cluster)
        if self.scheduler is not None and not _ADDRESS.fullmatch(str(self.scheduler)):
            raise ValueError(
                f"scheduler must be an address such as tls://host:8786, got {self.scheduler!r}."
            )
        if self.client is not None:
            _check_client(self.client)

    @property
    def is_local(self) -> bool:
        return self.cluster is None and self.scheduler is None and self.client is None


def connect(
    target: Target, folder: Path, *, worker_gb: float, stop: threading.Event
) -> AbstractContextManager[Pool]:
    """Open a pool of workers. Leaving the block ends whatever was started for it.

    Parameters
    ----------
    target : Target
        Where to run.
    folder : Path
        The store, which must exist. Logs go to its ``logs`` folder.
    worker_gb : float
        The memory that one worker needs, in GB.
    stop : threading.Event
        Once set, a pool that is still starting raises ``concurrent.futures.CancelledError``.
    """
    logs = folder.absolute() / "logs"
    logs.mkdir(exist_ok=True)
    if target.client is not None:
        return client_pool(target.client, logs)
    if target.scheduler is not None:
        return scheduler_pool(target.scheduler.rstrip("/"), logs, stop)
    if target.cluster is not None:
        return batch_pool(Profile.load(target.cluster), logs, worker_gb, stop)
    return local_pool(local_worker_count(target.workers, worker_gb), logs, stop)


def _check_client(client: object) -> None:
    from distributed import Client

    if not isinstance(client, Client):
        raise ValueError(
            f"client must be a distributed.Client, got a {type(client).__name__}; "
            "for a cluster, pass Client(cluster)."
        )
    if client.status != "running" or client.asynchronous:
        raise ValueError("client is closed or asynchronous; pass an open, blocking one.")
