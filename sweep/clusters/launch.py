"""Start and end the process of ``supervisor.py``, which holds a run's cluster.

A ``LocalCluster`` in the driver's process cannot serve. Its workers run the user's script again,
and crash if that has no ``__main__`` guard. It changes the user's environment variables, and our
settings would have to go into the user's global Dask configuration. And a killed driver could not
cancel its batch jobs. ``SubprocessCluster`` refuses Windows, and its processes outlive a killed
driver.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .admission import ClusterError
from .pool import quote_log, wait_until
from .settings import WORKER_ENVIRONMENT

if TYPE_CHECKING:
    from distributed import Client

SCHEDULER_LOG = "scheduler.log"
_SHUTDOWN_S = 120  # for the supervisor to cancel its batch jobs
# The nannies' semaphores are left to multiprocessing to remove, which it would warn of in the log.
_PYTHON_OPTIONS = ("-P", "-W", "ignore:resource_tracker")


def python_path() -> str:
    """Give this process's import path as a value for PYTHONPATH."""
    return os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)


@contextmanager
def launched_cluster(
    host: str, logs: Path, stop: threading.Event, **request: Any
) -> Iterator[tuple["Client", dict[str, str]]]:
    """Run a cluster; give a client of it, and the address and credentials that workers need.

    The ``request`` names local ``workers``, or describes ``batch`` jobs.
    """
    log = logs / SCHEDULER_LOG
    with ThreadPoolExecutor(1) as reader, _supervisor(log) as process:
        assert process.stdin and process.stdout
        with suppress(OSError):  # it has ended already, and its log says why
            line = json.dumps({"host": host, "logs": str(logs), **request}) + "\n"
            process.stdin.write(line.encode())
        answer = reader.submit(process.stdout.readline)
        from distributed import Client  # while the supervisor imports it too

        from .security import ClusterSecurity

        wait_until(answer.done, stop)
        if not answer.result():
            raise ClusterError(f"the Dask cluster did not start; {quote_log(log)}")
        access = json.loads(answer.result())
        client = Client(
            access["address"], security=ClusterSecurity.of(access), set_as_default=False
        )
        try:
            yield client, access
        finally:
            client.close()


@contextmanager
def _supervisor(log: Path) -> Iterator[subprocess.Popen[bytes]]:
    with (
        tempfile.TemporaryDirectory(prefix="spect-sweep-", ignore_cleanup_errors=True) as scratch,
        log.open("ab") as errors,
        subprocess.Popen(
            [sys.executable, *_PYTHON_OPTIONS, "-m", f"{__package__}.supervisor", scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            bufsize=0,
            env=os.environ | WORKER_ENVIRONMENT | {"PYTHONPATH": python_path()},
            # Ctrl-C must reach only the driver. POSIX reads the first of these, Windows the second.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        ) as process,
    ):
        try:
            yield process
        finally:
            assert process.stdin
            process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SHUTDOWN_S)
            process.kill()
