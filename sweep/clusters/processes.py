"""Start, replace and end the processes of ``node.py``."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .admission import ClusterError
from .pool import quote_log, wait_until

if TYPE_CHECKING:
    from distributed import Client

_MAX_FAILED_STARTS = 5
_FAREWELL_S = 120  # for a scheduler to cancel its batch jobs
_ENVIRONMENT = {
    "NUMBA_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    # glibc would hand each freed array back to the system, and fault the next one in page by page.
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "PYTHONFAULTHANDLER": "1",
    "PYTHONUNBUFFERED": "1",
}


def python_path() -> str:
    """Give this process's import path as a value for PYTHONPATH."""
    return os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)


def tls_settings(access: dict[str, str]) -> dict[str, Any]:
    """Turn a scheduler's answer into the arguments of ``distributed.Security``."""
    roles = ("client", "worker")
    pairs = {f"tls_{role}_{part}": access[part] for role in roles for part in ("cert", "key")}
    return {"require_encryption": True, "tls_ca_file": access["cert"], **pairs}


class Node:
    """One child process. Unlike multiprocessing, this does not run the user's script again."""

    def __init__(self, role: str, log: Path) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="spect-sweep-")
        with log.open("ab") as errors:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.node", role, self._scratch.name],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                bufsize=0,
                env=os.environ | _ENVIRONMENT | {"PYTHONPATH": python_path()},
                start_new_session=True,  # Ctrl-C is for the parent, which then ends this
            )

    def start(self, **request: Any) -> dict[str, str] | None:
        """Send the settings and wait for the answer; None if the process ended first."""
        assert self.process.stdin and self.process.stdout
        with suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps(request).encode() + b"\n")
        return json.loads(self.process.stdout.readline() or "null")

    def __enter__(self) -> "Node":
        return self

    def __exit__(self, *error: Any) -> None:
        with self._scratch, self.process:
            assert self.process.stdin
            self.process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_FAREWELL_S)
            self.process.kill()


@contextmanager
def own_scheduler(
    host: str, logs: Path, stop: threading.Event, **request: Any
) -> Iterator[tuple["Client", dict[str, str]]]:
    """Run a scheduler; give a client of it, and the address and credentials that workers need.

    In a process of its own, it shares neither Dask's global settings nor the GIL with the driver.
    """
    log = logs / "scheduler.log"
    with Node("scheduler", log) as node, ThreadPoolExecutor(1) as waiter:
        answer = waiter.submit(node.start, host=host, **request)
        try:
            from distributed import Client  # while the child imports it too

            wait_until(answer.done, stop)
        except BaseException:
            node.process.kill()
            raise
        if (access := answer.result()) is None:
            raise ClusterError(f"the Dask scheduler did not start; {quote_log(log)}")
        security = tls_settings(access)
        client = Client(access["address"], security=security, set_as_default=False)
        try:
            yield client, access
        finally:
            client.close()


class Crew:
    """Worker processes on this machine, each replaced when it ends."""

    def __init__(self, names: list[str], logs: Path) -> None:
        self.joined: set[str] = set()
        self._request: Future[dict[str, Any]] = Future()
        self._nodes: dict[str, Node] = {}
        self._lock = threading.Lock()
        self._closed = False
        self._threads = ThreadPoolExecutor(len(names), "crew")
        self.posts = [self._threads.submit(self._staff, name, logs) for name in names]

    def join(self, **request: Any) -> None:
        """Send the workers, which have been importing meanwhile, to their scheduler."""
        self._request.set_result(request)

    def check(self) -> None:
        """Raise ClusterError if a worker cannot be started."""
        for post in self.posts:
            if post.done():
                post.result()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._request.cancel()
            for node in self._nodes.values():
                node.process.kill()
        self._threads.shutdown()

    def _staff(self, name: str, logs: Path) -> None:
        log = logs / f"{name}.log"
        failed_starts = 0
        while failed_starts < _MAX_FAILED_STARTS:
            with ExitStack() as stack:
                with self._lock:
                    if self._closed:
                        raise CancelledError
                    node = self._nodes[name] = stack.enter_context(Node("worker", log))
                request = self._request.result()
                failed_starts += 1
                if node.start(name=name, **request) is not None:
                    failed_starts = 0
                    self.joined.add(name)
                    node.process.wait()
                    self.joined.discard(name)
            if time.time() > request.get("retire_at", float("inf")):
                return
        raise ClusterError(f"{name} failed to start {failed_starts} times; {quote_log(log)}")
