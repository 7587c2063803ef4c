import os
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import CancelledError
from contextlib import contextmanager

import dask
import pytest
from distributed import Client

from sweep.clusters import ClusterError, Target, connect, existing
from sweep.clusters.admission import Expectation, check_worker
from tests.sweep.clusters.support import ROOT, demanding, open_pool, until


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """A user's cluster. Ours stands in for it, since it needs credentials."""
    with open_pool(tmp_path_factory.mktemp("users"), workers=1) as pool:
        yield pool.client


@pytest.fixture
def tls_config(client, tmp_path):
    """The user's Dask configuration, as environment variables."""
    (tmp_path / "cert").write_text(client.security.tls_client_cert)
    (tmp_path / "key").write_text(client.security.tls_client_key)
    parts = {f"{r}__{p}": p.lower() for r in ("CLIENT", "WORKER") for p in ("CERT", "KEY")}
    return {
        f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(tmp_path / file)
        for name, file in {"CA_FILE": "cert", **parts}.items()
    }


@contextmanager
def late_worker(client, tls_config, folder):
    """Start Dask's own worker, which imports the packages from a folder if they are there."""
    command = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address]
    options = (
        "--name late --no-nanny --no-dashboard --host 127.0.0.1 --dashboard-address 127.0.0.1:0"
    )
    environment = os.environ | tls_config | {"TMPDIR": str(folder)}
    with subprocess.Popen([*command, *options.split()], cwd=folder, env=environment) as worker:
        try:
            until(lambda: len(client.nthreads()) == 2)
            yield
        finally:
            worker.kill()
    until(lambda: len(client.nthreads()) == 1)


def test_a_users_client_works_and_stays_open(client, tmp_path):
    with open_pool(tmp_path, client=client) as pool:
        assert pool.submit(abs, -3).result() == 3
    assert client.submit(abs, -4).result() == 4
    assert not list((tmp_path / "logs").iterdir())


def test_a_scheduler_is_reached_with_the_users_tls_settings(client, tls_config, tmp_path):
    names = (name.removeprefix("DASK_").lower().replace("__", ".") for name in tls_config)
    with (
        dask.config.set(dict(zip(names, tls_config.values(), strict=True))),
        open_pool(tmp_path, scheduler=client.scheduler.address) as pool,
    ):
        assert pool.submit(abs, -3).result() == 3
    assert pool.client.status == "closed"
    assert client.submit(abs, -4).result() == 4


def test_a_late_worker_with_other_code_runs_no_task_and_is_named(client, tls_config, tmp_path):
    for package in ("recon", "observers", "sweep"):
        shutil.copytree(ROOT / package, tmp_path / package)
    (tmp_path / "recon" / "newer.py").write_text("VERSION = 2\n")
    with open_pool(tmp_path, client=client) as pool, late_worker(client, tls_config, tmp_path):
        with pytest.raises(ClusterError, match=f"another version of spect-sweep, from {tmp_path}"):
            pool.submit((tmp_path / "ran").touch, workers="late").result()
        with pytest.raises(ClusterError, match=r"worker tls://.* another version"):
            demanding(pool, lambda: False)
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_a_worker_that_cannot_import_the_package_shows_its_error(client, tls_config, tmp_path):
    (tmp_path / "sweep.py").write_text("import absent_dependency")
    with (
        late_worker(client, tls_config, tmp_path),
        pytest.raises(ClusterError, match=r"cannot run spect-sweep.*'absent_dependency'"),
        open_pool(tmp_path, client=client),
    ):
        pass


def test_a_worker_that_sees_another_folder_is_refused(tmp_path):
    with pytest.raises(ClusterError, match="file system that all workers share"):
        check_worker(Expectation.of_this_process(token=str(tmp_path / "on-the-drivers-disk")))


@pytest.fixture
def dead_address():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def test_an_absent_scheduler_is_named_and_stop_ends_the_wait(dead_address, tmp_path, monkeypatch):
    monkeypatch.setattr(existing, "_CONNECT_S", 0.3)
    (stop := threading.Event()).set()
    target = Target(scheduler=dead_address)
    with pytest.raises(CancelledError), connect(target, tmp_path, worker_gb=1, stop=stop):
        pass
    with (
        pytest.raises(ClusterError, match=f"cannot connect to the scheduler at {dead_address}"),
        open_pool(tmp_path, scheduler=dead_address),
    ):
        pass


def test_a_closed_client_is_refused(client):
    second = Client(client.scheduler.address, security=client.security, set_as_default=False)
    second.close()
    with pytest.raises(ValueError, match="client is closed"):
        Target(client=second)


def test_a_task_has_one_blas_thread_and_leaves_the_workers_setting(client, tmp_path):
    def blas_threads(limit=None):
        import threadpoolctl

        threadpoolctl.threadpool_limits(limit, "blas")
        libraries = threadpoolctl.threadpool_info()
        return {library["num_threads"] for library in libraries if library["user_api"] == "blas"}

    assert client.submit(blas_threads, 2).result() == {2}
    with open_pool(tmp_path, client=client) as pool:
        assert pool.submit(blas_threads).result() == {1}
    assert 2 in client.submit(blas_threads).result()
