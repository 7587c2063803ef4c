"""Whatever goes wrong, a sweep ends in the results of a clean run or says why not."""

import os
import random
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from contextlib import contextmanager, suppress

import pandas as pd
import psutil
import pytest
import xarray as xr
from distributed import get_task_stream

import sweep
from sweep.clusters import Target
from sweep.running.driver import MAX_ATTEMPTS
from sweep.store.files import Store
from tests.sweep.clusters.support import (
    alive,
    on_slurm,
    slurm_jobs,
    until,
    workers_below,
    write_profile,
)

# Far more than any machine finishes in the seconds that a test needs to kill or interrupt a run.
ENDLESS = 300
SLABS_PER_REALIZATION = 2 * (2 * 18 + 12)


def realizations(count):
    """The options that make the tiny study last longer."""
    return "--set", f"axes.realization={list(range(count))}"


@contextmanager
def running(*arguments):
    """Start `run` as a shell would, in a process group of its own."""
    command = [sys.executable, "-m", "sweep", "run", *map(str, arguments)]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as run:
        try:
            yield run
        finally:
            run.kill()


def slabs(folder):
    return sorted(folder.glob("data/slab/*.npz"))


def begun(folder):
    """Give about as many realizations as a stopped run has worked on, and some that it has not."""
    return len(slabs(folder)) // SLABS_PER_REALIZATION + 2


def wait_for_slabs(run, folder, beyond=0):
    until(lambda: run.poll() is not None or len(slabs(folder)) > beyond, 600)
    assert run.poll() is None, run.stderr.read()


def assert_same(folder, clean):
    """Compare the results, and every array that the clean run stored."""
    results = sweep.open(folder)
    assert (results.status == "done").all()
    xr.testing.assert_equal(results, sweep.open(clean))
    stores = [Store(path) for path in (folder, clean)]
    for name in stores[1].names():
        ours, theirs = ({k: v.tobytes() for k, v in s.load(name).items()} for s in stores)
        assert ours == theirs, name


def sabotaged(study, folder, kind, work):
    """Plan a study, and give its last task of a kind other work."""
    plan = sweep.plan(study, folder)
    [task for task in plan.tasks if task.kind == kind][-1].work = work
    return plan


def test_a_task_that_keeps_failing_marks_its_cells_and_the_next_run_retries(
    tiny, client, finished, tmp_path
):
    def fail(store):
        with (tmp_path / "attempts").open("a") as attempts:
            attempts.write("x")
        raise ZeroDivisionError("no samples")

    folder = tmp_path / "store"
    job = sweep.Job(sabotaged(tiny(), folder, "covariance", fail), Target(client=client))
    with pytest.warns(UserWarning, match="1 cells failed.*ZeroDivisionError: no samples"):
        results = job.result()
    assert (tmp_path / "attempts").read_text() == "x" * MAX_ATTEMPTS
    failed = results.status == "failed"
    assert failed.sel(iteration=3, fwhm=2, observer="ch").all()
    xr.testing.assert_equal(results.a_l, sweep.open(finished).a_l.where(~failed))
    sweep.submit(tiny(), folder, client=client).result()
    assert_same(folder, finished)


def test_batched_tasks_give_the_same_results_when_one_fails_once(
    tiny, client, finished, tmp_path, monkeypatch
):
    monkeypatch.setattr("sweep.running.driver._SUBMISSIONS_PER_S", 0.01)  # as with many workers
    plan = sweep.plan(tiny(), tmp_path / "store")
    task = [task for task in plan.tasks if task.kind == "reconstruct"][20]
    work = task.work

    def fail_once(store):
        if not (tmp_path / "failed").exists():
            (tmp_path / "failed").touch()
            raise OSError("stale file handle")
        work(store)

    task.work = fail_once
    with get_task_stream(client) as stream:
        sweep.Job(plan, Target(client=client)).result()
    assert 0 < len(stream.data) < sum(bool(task.work) for task in plan.tasks)
    assert_same(tmp_path / "store", finished)


def test_work_that_only_failed_cells_need_is_dropped(tiny, client, tmp_path):
    plan = sweep.plan(tiny(), tmp_path / "store")
    for task in plan.tasks:
        if task.kind == "reconstruct":
            task.work = lambda store: (tmp_path / f"tried-{time.time_ns()}").touch() / 0
    with pytest.warns(UserWarning, match="12 cells failed"):
        sweep.Job(plan, Target(client=client)).result()
    assert len(list(tmp_path.glob("tried-*"))) < plan.reconstructions


@pytest.mark.slow
def test_a_task_that_kills_its_workers_fails_alone_and_names_the_log(tiny, tmp_path):
    plan = sweep.plan(tiny({"axes.contrast": [1, 2]}), tmp_path)
    # The first, so that healthy tasks wait behind it on the only worker.
    next(task for task in plan.tasks if task.kind == "read").work = lambda store: os.abort()
    job = sweep.Job(plan, Target(workers=1))
    with pytest.warns(
        UserWarning, match=r"12 cells failed.*observer ch.*workers died.*worker-1\.log"
    ):
        assert (job.result().status.sel(contrast=2) == "done").all()
    assert "Fatal Python error: Aborted" in (tmp_path / "logs/worker-1.log").read_text()


@pytest.mark.slow
def test_run_exits_with_the_cause_of_failed_cells(cli, tiny_file, finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "store")
    for kind in ("readings", "measures", "covariance"):
        shutil.rmtree(folder / "data" / kind)
    (folder / "data/covariance").touch()
    failed = cli("run", tiny_file, "--out", folder, "--workers", 1)
    assert failed.returncode == 1
    assert "a covariance task failed 3 times: FileExistsError" in failed.stderr
    (folder / "data/covariance").unlink()
    assert cli("run", tiny_file, "--out", folder, "--workers", 1).returncode == 0
    assert_same(folder, finished)


def test_truncated_and_corrupted_files_are_made_again(tiny, client, finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "store")
    *cut, flipped = sorted(folder.glob("data/*/*.npz"))
    for number, path in enumerate(cut):
        os.truncate(path, number * 997 % path.stat().st_size)
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    assert sweep.open(folder).a_l.isnull().all()
    sweep.submit(tiny(), folder, client=client).result()
    assert_same(folder, finished)


def test_a_full_disk_stops_the_run_and_it_resumes(tiny, client, finished, tmp_path, require):
    mount = ["mount", "-t", "tmpfs", "-o", "size=20m", "tmpfs", tmp_path]
    mounted = sys.platform == "linux" and not subprocess.run(mount, capture_output=True).returncode
    require(mounted, "mounting a small file system needs root on Linux")
    try:
        folder, ballast = tmp_path / "store", tmp_path / "ballast"
        plan = sweep.plan(tiny(), folder)
        tasks = [task for task in plan.tasks if task.kind == "reconstruct"]
        work = tasks[10].work

        def fill_then_work(store):
            with suppress(OSError):
                ballast.write_bytes(bytes(20 << 20))
            work(store)

        tasks[10].work = fill_then_work
        with pytest.raises(OSError, match="is full; free some space"):
            sweep.Job(plan, Target(client=client)).result()
        assert sweep.open(folder).a_l.isnull().all()
        until(
            lambda: not any(client.run(lambda dask_worker: len(dask_worker.active_keys)).values())
        )
        ballast.unlink()
        sweep.submit(tiny(), folder, client=client).result()
        assert_same(folder, finished)
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_killed_run_resumes_on_one_worker_to_the_same_results(cli, tiny_file, finished, tmp_path):
    arguments = tiny_file, "--out", tmp_path, "--workers", 1
    with running(*arguments, *realizations(ENDLESS)) as run:
        wait_for_slabs(run, tmp_path, beyond=20)
        children = psutil.Process(run.pid).children(recursive=True)
    until(lambda: not any(map(alive, children)))
    before = {path: path.stat().st_ino for path in tmp_path.glob("data/*/*.npz")}
    assert cli("run", *arguments).returncode == 0
    assert before == {path: path.stat().st_ino for path in before}
    pd.testing.assert_frame_equal(*map(sweep.readings, (tmp_path, finished)), check_exact=True)


def test_a_second_run_is_refused_and_ctrl_c_leaves_nothing(tiny, tiny_file, tmp_path):
    with running(tiny_file, "--out", tmp_path, "--workers", 1, *realizations(ENDLESS)) as run:
        wait_for_slabs(run, tmp_path)
        with pytest.raises(ValueError, match="another run is using"):
            sweep.submit(tiny({"seed": 2}), tmp_path, workers=1)
        children = psutil.Process(run.pid).children(recursive=True)
        os.killpg(run.pid, signal.SIGINT)
        assert run.wait() == 130
        said = [line for line in run.stderr if " tasks" not in line]
    assert said == ["Stopped. Finished work is kept: the same command resumes.\n"]
    assert children
    until(lambda: not any(map(alive, children)))
    assert sweep.open(tmp_path).sizes["realization"] == ENDLESS


@pytest.mark.slow
def test_twenty_kills_at_random_moments_end_in_the_clean_results(cli, tiny_file, tmp_path):
    chance, folder = random.Random(4), tmp_path / "killed"
    study = tiny_file, "--workers", 2
    victims = chance.sample(["run", "worker"], counts=[8, 12], k=20)
    stored = {}
    while victims:
        with running(*study, *realizations(ENDLESS), "--out", folder) as run:
            while victims and run.poll() is None:
                if victims[-1] == "worker" or chance.random() < 0.7:  # else while it starts
                    wait_for_slabs(run, folder, beyond=len(slabs(folder)))
                time.sleep(chance.uniform(0, 0.5))
                assert run.poll() is None, run.stderr.read()
                children = psutil.Process(run.pid).children(recursive=True)
                if victims.pop() == "worker":
                    chance.choice(until(lambda: workers_below(run.pid))).kill()
                else:
                    run.kill()
                    run.wait()
        until(lambda: not any(map(alive, children)))  # noqa: B023
        stored = {path: path.stat().st_ino for path in folder.glob("data/readings/*.npz")} | stored
    study += realizations(begun(folder))
    for out in (folder, tmp_path / "clean"):
        assert cli("run", *study, "--out", out).returncode == 0
    assert_same(folder, tmp_path / "clean")
    assert stored
    assert stored == {path: path.stat().st_ino for path in stored}
    assert not list(folder.rglob("*.part"))


@on_slurm
def test_a_sweep_over_jobs_of_which_one_is_cancelled_equals_the_local_one(request, tmp_path):
    tiny = request.getfixturevalue("tiny")
    folder, gate = tmp_path / "slurm", tmp_path / "cancelled"
    plan = sweep.plan(tiny(), folder)
    task = [task for task in plan.tasks if task.kind == "reconstruct"][20]
    work = task.work

    def wait_to_be_cancelled(store):
        if not gate.exists():
            gate.write_text(os.environ["SLURM_JOB_ID"])
            time.sleep(600)
        work(store)

    task.work = wait_to_be_cancelled
    job = sweep.Job(plan, Target(cluster=write_profile(tmp_path, min_jobs=2, max_jobs=2)))
    until(lambda: job.done() or (gate.exists() and len(job.progress.workers) == 2), 600)
    assert not job.done(), job.result()
    subprocess.run(["scancel", until(gate.read_text)], check=True)
    job.result()
    assert not slurm_jobs()
    assert not list(folder.rglob("ticket.json"))
    sweep.submit(tiny(), tmp_path / "local", workers=1).result()
    assert_same(folder, tmp_path / "local")


@pytest.mark.slow
@on_slurm
def test_an_interrupted_or_killed_driver_leaves_no_job_and_a_batch_job_resumes(request, tmp_path):
    # The node has four processors, so some of these jobs still wait in the queue.
    profile, folder = write_profile(tmp_path, min_jobs=5, max_jobs=5, cores=2), tmp_path / "store"
    tiny_file = request.getfixturevalue("tiny_file")
    study = tiny_file, *realizations(ENDLESS)
    for number in (signal.SIGINT, signal.SIGKILL):
        with running(*study, "--out", folder, "--cluster", profile) as run:
            wait_for_slabs(run, folder, beyond=len(slabs(folder)))
            assert slurm_jobs("PENDING")
            children = psutil.Process(run.pid).children(recursive=True)
            os.killpg(run.pid, number)
            run.wait()
        if number == signal.SIGKILL:
            until(lambda: not any(map(alive, children)))  # noqa: B023
        assert not slurm_jobs()
        assert not list(folder.rglob("ticket.json"))

    study = tiny_file, *realizations(begun(folder))
    script = request.config.rootpath / "deploy/sweep.sbatch"
    arguments = [*study, "--out", folder, "--cluster", write_profile(tmp_path, max_jobs=2)]
    path = {"PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"}
    subprocess.run(
        ["sbatch", "--wait", script, *arguments], cwd=tmp_path, env=os.environ | path, check=True
    )
    assert not slurm_jobs()
    request.getfixturevalue("cli")("run", *study, "--out", tmp_path / "local")
    assert_same(folder, tmp_path / "local")
