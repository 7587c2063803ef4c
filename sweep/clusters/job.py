"""What a batch job runs: check that it may join, then keep one worker on each of its cores."""

import argparse
import asyncio
import json
import os
import socket
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from .admission import ClusterError, check_code
from .lifetime import Lifetime
from .workers import start_worker


async def serve(name: str, ticket_file: Path, scratch: str) -> None:
    """Work until the wall time nears or the scheduler is gone."""
    started = time.time()
    if not ticket_file.exists():
        raise ClusterError(
            f"{socket.gethostname()} cannot see {ticket_file}: either the sweep has ended, or its "
            "folder is not on a file system that the compute nodes share."
        )
    ticket = json.loads(ticket_file.read_bytes())
    check_code(ticket["code"])
    host = _address_towards(ticket["access"]["address"])
    if "NUMBA_CACHE_DIR" not in os.environ:
        os.environ["NUMBA_CACHE_DIR"] = str(_private_cache())

    async def work(number: int) -> None:
        nanny = await start_worker(
            f"{name}.{number}",
            ticket["access"],
            host=host,
            logs=Path(ticket["logs"]),
            scratch=scratch,
            retire_at=started + ticket["working_s"],
        )
        await nanny.finished()

    await asyncio.gather(*map(work, range(1, ticket["cores"] + 1)))


def _address_towards(scheduler: str) -> str:
    """Find this node's address on the scheduler's network, which is where its workers listen."""
    parts = urlsplit(scheduler)
    try:
        with socket.create_connection((parts.hostname, parts.port or 0), timeout=30) as connection:
            return connection.getsockname()[0]
    except OSError as error:
        raise ClusterError(
            f"{socket.gethostname()} cannot reach the scheduler at {scheduler} ({error}); set "
            "interface in the profile to a network that the compute nodes share."
        ) from None


def _private_cache() -> Path:
    """Keep compiled kernels on the node: home folders may be read-only, and are slow to share."""
    folder = Path(tempfile.gettempdir(), f"spect-sweep-kernels-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise ClusterError(f"{folder} is not private; set NUMBA_CACHE_DIR in the profile's setup.")
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--name")
    parser.add_argument("--ticket", type=Path)
    arguments, _ = parser.parse_known_args()  # dask-jobqueue adds options of Dask's own worker
    lifetime = Lifetime(tempfile.mkdtemp(prefix="spect-sweep-"))
    lifetime.run_and_exit(serve(arguments.name, arguments.ticket, lifetime.scratch))
