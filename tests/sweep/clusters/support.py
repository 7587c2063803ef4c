"""What the tests of clusters and of faults share."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import platformdirs
import psutil

from sweep.clusters import Target, connect

ROOT = Path(__file__).parents[3]


def open_pool(folder, **target):
    folder.mkdir(exist_ok=True)
    return connect(Target(**target), folder, worker_gb=0.2, stop=threading.Event())


def until(condition, seconds=120):
    """Poll until a condition gives a true value, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting for {condition}"
        time.sleep(0.05)
    return value


def demanding(pool, condition, ready_tasks=1, seconds_left=1.0):
    """Act as the driver until a condition holds."""
    return until(lambda: pool.demand(ready_tasks, seconds_left) or condition(), 240)


def workers_below(parent):
    """List the live worker processes below a process."""
    found = []
    for child in psutil.Process(parent).children(recursive=True):
        with suppress(psutil.Error):
            if "--multiprocessing-fork" in child.cmdline():
                found.append(child)
    return found


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def tls_addresses(client):
    """List the addresses of a cluster's scheduler, workers and nannies."""
    workers = client.scheduler_info()["workers"]
    return [client.scheduler.address, *workers, *(worker["nanny"] for worker in workers.values())]


def listening(processes):
    connections = (c for process in processes for c in process.net_connections())
    return [tuple(c.laddr) for c in connections if c.status == psutil.CONN_LISTEN]


def write_profile(folder, system="slurm", **settings):
    path = folder / "profile.toml"
    lines = (
        f"{key} = {json.dumps(value)}\n" for key, value in {"system": system, **settings}.items()
    )
    path.write_text("".join(lines))
    return path


def slurm_jobs(states="PENDING,RUNNING"):
    command = ["squeue", "--noheader", "--format=%i", f"--states={states}"]
    return subprocess.check_output(command, text=True).split()


def on_slurm(test):
    """Run a test again in a network namespace that has a real SLURM and only loopback.

    The test takes pytest's ``request``, and asks that for any other fixture.
    """

    def outside(request, shared, require):
        if "SLURM_UP_DIR" in os.environ:
            return test(request, request.getfixturevalue("tmp_path"))
        require(shutil.which("sbatch"), "SLURM is not installed")
        require(os.geteuid() == 0, "a throwaway SLURM cluster needs root")
        pytest = [sys.executable, "-m", "pytest", "-q", "-n0", "-m", "", "-p", "no:cacheprovider"]
        command = [shared / "slurm-up.sh", *pytest, request.node.nodeid]
        # The jobs reuse the kernels that other tests have compiled.
        cache = {"NUMBA_CACHE_DIR": platformdirs.user_cache_dir("spect-sweep"), **os.environ}
        inside = subprocess.run(command, cwd=ROOT, env=cache, capture_output=True, text=True)
        assert inside.returncode == 0, inside.stdout + inside.stderr
        assert "1 passed" in inside.stdout
        return None

    return outside
