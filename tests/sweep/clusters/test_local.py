import copy
import json
import multiprocessing
import os
import platform
import re
import resource
import signal
import ssl
import stat
import subprocess
import sys
import threading
from concurrent.futures import CancelledError
from contextlib import suppress

import dask
import distributed
import numpy as np
import psutil
import pytest

import sweep
from sweep.clusters import ClusterError, Pool, Target, connect
from sweep.clusters.admission import Expectation
from tests.sweep.clusters.support import (
    ROOT,
    alive,
    demanding,
    listening,
    open_pool,
    tls_addresses,
    until,
)


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    (folder / "users_plugin.py").write_text("ANSWER = 42\n")
    config = copy.deepcopy(dask.config.config)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("OPENBLAS_NUM_THREADS", "8")
        environment = dict(os.environ)
        with open_pool(folder, workers=1) as pool:
            assert dask.config.config == config
            processes = processes_of(pool)
            assert os.environ == environment
            yield pool
    until(lambda: not any(map(alive, processes)))


def processes_of(pool):
    supervisor = psutil.Process(pool.client.run_on_scheduler(os.getpid))
    return [supervisor, *supervisor.children(recursive=True)]


def test_only_the_tls_ports_listen_and_on_loopback(pool):
    addresses = tls_addresses(pool.client)
    ports = listening(processes_of(pool))
    assert sorted(f"tls://{host}:{port}" for host, port in ports) == sorted(addresses)
    assert {host for host, _ in ports} == {"127.0.0.1"}


def test_all_servers_refuse_a_client_without_the_credentials(pool):
    async def identity(address, context):
        comm = await distributed.connect(address, timeout=0.3, ssl_context=context)
        await comm.write({"op": "identity"})
        try:
            return (await comm.read())["type"]
        finally:
            await comm.close()

    anonymous = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    another_cluster = distributed.Security.temporary().get_connection_args("client")["ssl_context"]
    for context in (anonymous, another_cluster):  # so that only the server can refuse
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    ours = pool.client.connection_args["ssl_context"]
    for address in tls_addresses(pool.client):
        assert pool.client.sync(identity, address, ours) in ("Scheduler", "Worker", "Nanny")
        for context in (anonymous, another_cluster):
            with pytest.raises(OSError):
                pool.client.sync(identity, address, context)
        with pytest.raises(OSError):
            pool.client.sync(identity, address.replace("tls:", "tcp:"), None)


def test_the_client_is_not_dasks_default(pool):
    with suppress(ValueError):  # if there is none
        assert distributed.default_client() is not pool.client


def test_workers_have_one_thread_and_the_drivers_import_path(pool):
    def settings():
        import threadpoolctl
        import users_plugin

        blas = {library["num_threads"] for library in threadpoolctl.threadpool_info()}
        return users_plugin.ANSWER, blas, os.environ["NUMBA_NUM_THREADS"]

    assert pool.submit(settings).result() == (42, {1}, "1")
    assert pool.threads() == 1
    (worker,) = json.loads(json.dumps(pool.workers()))
    assert worker.keys() == {"name", "host", "memory_gb", "cpu_percent"}


def test_freed_arrays_are_reused_without_page_faults(pool, require):
    require(platform.libc_ver()[0] == "glibc", "the settings are glibc's")

    def faults():
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        for _ in range(10):
            [np.ones(megabytes << 17) for megabytes in (2, 3, 3, 3, 5, 10, 10, 10, 10, 10, 10)]
        return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

    pool.submit(faults).result()
    assert pool.submit(faults).result() < 1000  # the arrays cover 190,000 pages


def test_every_kernel_releases_the_gil():
    """Or else it would stall its worker's heartbeat."""
    sources = (
        path
        for package in ("recon", "observers", "sweep")
        for path in (ROOT / package).rglob("*.py")
    )
    calls = [
        call
        for path in sources
        for call in re.findall(r"\bn?jit\(.*|@\S*jit$", path.read_text(), re.M)
    ]
    assert calls
    assert [call for call in calls if "nogil=True" not in call] == []


def test_a_local_worker_with_changed_code_runs_no_task(pool, tiny, tmp_path, monkeypatch):
    sweep.plan(tiny(), tmp_path)  # makes keys, and so names the code that they stand for
    monkeypatch.setattr("sweep.clusters.admission.code_version", lambda sources: "before the edit")
    stale = Pool(pool.client, None, Expectation.of_this_process(same_install=True))
    with pytest.raises(ClusterError, match="restart whatever was running when it changed"):
        stale.submit(abs, -3).result()


def test_losing_every_worker_costs_only_the_running_task(pool, tmp_path):
    def task(number):
        with (tmp_path / "starts").open("a") as starts:
            starts.write(f"{number} ")
        if number == 5 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    for number in range(10):
        pool.submit(task, number).result()
    assert (tmp_path / "starts").read_text() == "0 1 2 3 4 5 5 6 7 8 9 "


def test_a_script_without_a_main_guard_is_quiet_and_its_kill_leaves_nothing(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import pathlib, threading, time, sweep.clusters as c\n"
        "target, folder = c.Target(workers=1), pathlib.Path(__file__).parent\n"
        "with c.connect(target, folder, worker_gb=0.1, stop=threading.Event()) as pool:\n"
        "    print(pool.submit(abs, -3).result(), flush=True)\n"
        "    pool.submit(time.sleep, 600).result()\n"
    )
    (scratch := tmp_path / "scratch").mkdir()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen([sys.executable, script], env=environment, **pipes) as driver:
        first = driver.stdout.readline()
        children = psutil.Process(driver.pid).children(recursive=True)
        driver.kill()
        assert first + driver.stdout.read() == "3\n"
    assert children
    until(lambda: not any(map(alive, children)))
    assert not list(scratch.iterdir())


def test_stop_ends_a_start_and_leaves_no_process(tmp_path):
    before = psutil.Process().children()
    (stop := threading.Event()).set()
    with pytest.raises(CancelledError), connect(Target(), tmp_path, worker_gb=0.1, stop=stop):
        pass
    assert psutil.Process().children() == before


def test_a_scheduler_that_cannot_start_shows_its_log(tmp_path, monkeypatch):
    (tmp_path / "dask.py").write_text("raise ImportError('a broken install')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ClusterError, match="a broken install"), open_pool(tmp_path, workers=1):
        pass


@pytest.mark.slow
def test_a_lost_scheduler_is_reported(tmp_path):
    with open_pool(tmp_path, workers=1) as pool:
        scheduler, *others = processes_of(pool)
        scheduler.kill()
        with pytest.raises(ClusterError, match="lost the Dask scheduler"):
            demanding(pool, lambda: False)
    until(lambda: not any(map(alive, others)))


@pytest.mark.slow
def test_workers_that_cannot_restart_stop_the_run(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("sweep.clusters.local._RESTART_S", 0)
    with open_pool(tmp_path, workers=1) as pool:
        (tmp_path / "dask.py").write_text("raise ImportError('a broken install')")
        psutil.Process(pool.submit(os.getpid).result()).kill()
        until(lambda: "a broken install" in (pool.logs / "scheduler.log").read_text())
        with pytest.raises(ClusterError, match=r"do not start again; .*scheduler\.log"):
            demanding(pool, lambda: False)


def test_importing_the_package_does_not_import_dask():
    code = "import sys, sweep.clusters as c; c.Target(2); c.connect; print('dask' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_no_process_of_the_cluster_has_a_pipe_for_standard_input(pool):
    """On Windows, SciPy's Fortran runtime calls fstat on standard input as it loads. That waits for
    any pending read of the same pipe, as calls on a synchronous handle take turns.
    """

    def input_is_a_pipe():
        return stat.S_ISFIFO(os.fstat(0).st_mode)

    assert not pool.submit(input_is_a_pipe).result()
    assert not pool.client.run_on_scheduler(input_is_a_pipe)


def test_a_task_may_start_processes(pool):
    def in_a_child():
        with multiprocessing.get_context("spawn").Pool(1) as children:
            return children.apply(abs, [-3])

    assert pool.submit(in_a_child).result() == 3
