"""Workers that stop without dying. Each test waits out the real time limit."""

import os
import signal
from contextlib import suppress

import psutil
import pytest

from tests.sweep.clusters.support import alive, demanding, on_slurm, open_pool, until, write_profile

pytestmark = pytest.mark.slow


def assert_replaced(pool, tmp_path, *, with_nanny=False):
    """Run a task that freezes its worker the first time, and see it finish on another."""
    record = tmp_path / "frozen"

    def freeze_once():
        if not record.exists():
            pids = [os.getppid()] * with_nanny + [os.getpid()]
            record.write_text(" ".join(map(str, pids)))
            for pid in pids:
                os.kill(pid, signal.SIGSTOP)
        return "done"

    future = pool.submit(freeze_once)
    pids = demanding(pool, lambda: record.exists() and record.read_text().split())
    frozen = [psutil.Process(int(pid)) for pid in pids]
    try:
        demanding(pool, future.done)
        assert future.result() == "done"
        until(lambda: not any(map(alive, frozen)))
    finally:
        for process in frozen:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def test_a_stopped_local_worker_is_replaced(tmp_path):
    with open_pool(tmp_path, workers=1) as pool:
        assert_replaced(pool, tmp_path)


@on_slurm
def test_a_stopped_worker_in_a_batch_job_is_replaced(request, tmp_path):
    with open_pool(tmp_path, cluster=write_profile(tmp_path)) as pool:
        assert_replaced(pool, tmp_path)


@on_slurm
def test_a_batch_job_that_is_stopped_whole_is_replaced(request, tmp_path):
    with open_pool(tmp_path, cluster=write_profile(tmp_path)) as pool:
        assert_replaced(pool, tmp_path, with_nanny=True)
