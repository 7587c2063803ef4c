"""The cluster that starts by itself on this machine."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from .admission import ClusterError, Expectation
from .launch import SCHEDULER_LOG, launched_cluster
from .pool import Pool, quote_log
from .settings import LOOPBACK

if TYPE_CHECKING:
    from distributed import Client

_RESTART_S = 120


class LocalPool(Pool):
    """Stops the run if no worker comes back, since a nanny would try to restart one for ever."""

    def __init__(self, client: "Client", logs: Path) -> None:
        super().__init__(client, logs, Expectation.of_this_process(same_install=True))
        self._log = logs / SCHEDULER_LOG
        self._empty_since: float | None = None

    def demand(self, ready_tasks: int, seconds_left: float) -> None:
        if self.threads():
            self._empty_since = None
        elif self._empty_since is None:
            self._empty_since = time.monotonic()
        elif time.monotonic() - self._empty_since > _RESTART_S:
            raise ClusterError(f"the workers died and do not start again; {quote_log(self._log)}")


@contextmanager
def local_pool(count: int, logs: Path, stop: threading.Event) -> Iterator[Pool]:
    """Run a scheduler and ``count`` workers on loopback."""
    names = [f"worker-{number + 1}" for number in range(count)]
    with launched_cluster(LOOPBACK, logs, stop, workers=names) as (client, _):
        yield LocalPool(client, logs)
