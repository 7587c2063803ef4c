"""A sweep's folder that is damaged, taken away, or on a network file system."""

import errno
import fcntl
import io
import os
import re
import shutil
import subprocess
import sys

import distributed
import pytest
import xarray as xr

import sweep
from tests.sweep.clusters.support import until


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_results_are_written_while_another_client_is_the_default(tiny, client, copy):
    (copy / "results.nc").unlink()
    results = sweep.submit(tiny(), copy, workers=1).result()
    xr.testing.assert_identical(xr.load_dataset(copy / "results.nc"), results)
    assert distributed.default_client() is client


@pytest.mark.parametrize("left", [b"", b'{"form', bytes(13), None])
def test_a_store_with_a_damaged_marker_opens_and_a_run_mends_it(tiny, finished, copy, left):
    marker = copy / "spect-sweep.json"
    marker.unlink() if left is None else marker.write_bytes(left)
    xr.testing.assert_equal(sweep.open(copy), sweep.open(finished))
    sweep.submit(tiny(), copy).result()
    assert marker.read_bytes() == (finished / marker.name).read_bytes()


@pytest.mark.parametrize("name", ["spect-sweep.json", "data/scan.npz", "manifests/1.json"])
def test_a_folder_that_only_resembles_a_store_is_left_alone(tiny, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("my own notes")
    with pytest.raises(ValueError, match="holds something other than a sweep"):
        sweep.submit(tiny(), tmp_path)


def delete(folder):
    until(lambda: shutil.rmtree(folder, ignore_errors=True) or not folder.exists())


def move(folder):
    folder.rename(folder.with_name("moved"))


@pytest.mark.parametrize(("remove", "local"), [(move, False), (delete, False), (move, True)])
def test_a_run_whose_folder_goes_stops_and_leaves_nothing(tiny, client, tmp_path, remove, local):
    folder, where = tmp_path / "store", {"workers": 1} if local else {"client": client}
    job = sweep.submit(tiny({"axes.realization": list(range(100))}), folder, **where)
    try:
        until(lambda: job.done() or job.progress.tasks_done)
        remove(folder)
        with pytest.raises(OSError, match="store was moved or deleted during the run"):
            job.result(timeout=120)
    finally:
        job.cancel()
    until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.active_keys)).values()))
    assert not folder.exists()
    assert job.progress.state == "failed"


KILLED_ON_ANOTHER_NODE = """
import errno, fcntl, os, socket, sys

def flock(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")

fcntl.flock, socket.gethostname = flock, lambda: "another-node"
import filelock
held = filelock.FileLock(sys.argv[1])
held.acquire()
os._exit(0)
"""


@pytest.mark.filterwarnings("ignore:flock not supported")
def test_a_lock_left_on_lustre_is_named_and_deleting_it_resumes(tiny, copy, monkeypatch):
    """Mounted with noflock, Lustre answers flock with ENOSYS: see mount.lustre(8)."""

    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    (lock := copy / "lock").unlink(missing_ok=True)
    subprocess.run([sys.executable, "-c", KILLED_ON_ANOTHER_NODE, lock], check=True)
    monkeypatch.setattr(fcntl, "flock", flock)
    with pytest.raises(ValueError, match=f"delete {lock}"):
        sweep.submit(tiny(), copy)
    lock.unlink()
    assert (sweep.submit(tiny(), copy).result().status == "done").all()


def test_a_stale_handle_is_opened_again(tiny, finished, copy, monkeypatch):
    """NFS gives ESTALE for a file that another machine has just replaced: see open(2)."""
    real, stale = io.open, set()

    def every_other_read_is_stale(file, mode="r", *arguments, **options):
        if "r" in mode and re.fullmatch(rf"{copy}.*\.(json|npz)", str(file)):
            stale.symmetric_difference_update([file])
            if file in stale:
                raise OSError(errno.ESTALE, os.strerror(errno.ESTALE))
        return real(file, mode, *arguments, **options)

    monkeypatch.setattr(io, "open", every_other_read_is_stale)
    xr.testing.assert_equal(sweep.open(copy), sweep.open(finished))
    xr.testing.assert_equal(sweep.submit(tiny(), copy).result(), sweep.open(finished))


def test_a_file_that_a_reader_holds_open_is_replaced_once_it_lets_go(tiny, copy, monkeypatch):
    """Windows refuses to replace a file that is open without FILE_SHARE_DELETE: see CreateFile."""
    real, refused = os.replace, []

    def replace(source, target):
        if os.path.exists(target) and source not in refused:  # noqa: PTH110
            refused.append(source)
            raise PermissionError(errno.EACCES, "Access is denied")
        real(source, target)

    monkeypatch.setattr(os, "replace", replace)
    assert (sweep.submit(tiny(), copy).result().status == "done").all()
    assert refused
