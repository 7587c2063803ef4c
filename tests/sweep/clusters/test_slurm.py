"""On a real SLURM. Each test runs in a throwaway cluster of its own."""

import os
import shutil
import stat
import subprocess
import time

import psutil
import pytest

from sweep.clusters import ClusterError
from tests.sweep.clusters.support import (
    demanding,
    listening,
    on_slurm,
    open_pool,
    slurm_jobs,
    tls_addresses,
    until,
    write_profile,
)


@pytest.mark.slow
@on_slurm
def test_jobs_follow_the_work_left_and_listen_only_with_tls(request, tmp_path):
    folder = tmp_path / "a 100%j $(odd) 'name'"
    with open_pool(folder, cluster=write_profile(tmp_path, cores=2, max_jobs=3)) as pool:
        demanding(pool, lambda: pool.threads() == 2, ready_tasks=2, seconds_left=1e6)
        assert len(slurm_jobs()) == 1
        # The node has four processors, so the third job has to wait.
        demanding(pool, lambda: pool.threads() == 4, ready_tasks=1000, seconds_left=1e6)
        assert len(slurm_jobs()) == 3

        jobs = map(psutil.Process, set(pool.client.run(os.getppid).values()))
        in_jobs = [process for job in jobs for process in (job, *job.children())]
        ports = listening([*psutil.Process().children(), *in_jobs])
        addresses = tls_addresses(pool.client)
        assert sorted(f"tls://{host}:{port}" for host, port in ports) == sorted(addresses)
        (ticket,) = folder.rglob("ticket.json")
        assert [stat.S_IMODE(p.stat().st_mode) for p in (ticket.parent, ticket)] == [0o700, 0o600]

        # The gap before a worker is replaced can be too short to see, so look for the new one.
        psutil.Process(pool.submit(os.getpid).result()).kill()
        until(lambda: len(now := pool.client.nthreads()) == 4 and now.keys() - set(addresses))
        demanding(pool, lambda: not slurm_jobs("PENDING"), seconds_left=10)
        demanding(pool, lambda: len(slurm_jobs()) == 1, seconds_left=10)
    assert len(list(folder.rglob("job-?.log"))) == 2  # no job was submitted twice
    assert not slurm_jobs()
    assert not any("PRIVATE KEY" in p.read_text() for p in folder.rglob("*") if p.is_file())


@pytest.mark.slow
@on_slurm
def test_work_outlasts_the_wall_time_and_no_task_is_cut_off(request, tmp_path):
    def task(number):
        with (tmp_path / "starts").open("a") as starts:
            print(number, os.environ["SLURM_JOB_ID"], file=starts)
        time.sleep(5)

    with open_pool(tmp_path, cluster=write_profile(tmp_path, walltime="00:01:00")) as pool:
        for number in range(11):
            demanding(pool, pool.submit(task, number).done)
    numbers, jobs = zip(
        *map(str.split, (tmp_path / "starts").read_text().splitlines()), strict=True
    )
    assert numbers == tuple(map(str, range(11)))
    assert len(set(jobs)) == 2
    assert slurm_jobs("COMPLETED") == [jobs[0]]


@pytest.mark.slow
@on_slurm
def test_jobs_that_cannot_work_end_the_run_with_the_cause(request, tmp_path):
    other_version = tmp_path / "other"
    other_version.mkdir()
    subprocess.run(["cp", "-r", "recon", "observers", "sweep", other_version], check=True)
    (other_version / "recon" / "newer.py").write_text("VERSION = 2\n")
    python = psutil.Process().cmdline()[0]
    unshared = f"unshare --mount sh -c 'mount -t tmpfs none {tmp_path} && exec \"$@\"' - {python}"
    causes = {
        "without connecting.*No module named 'sweep'": {"python": f"{python} -S -P"},
        "another version of spect-sweep": {"python": f"PYTHONPATH={other_version} {python} -P"},
        "not on a file system that the compute nodes share": {"python": unshared},
        "the queue refuses.*invalid partition": {"queue": "absent"},
    }
    for number, (cause, settings) in enumerate(causes.items()):
        with (
            open_pool(tmp_path / str(number), cluster=write_profile(tmp_path, **settings)) as pool,
            pytest.raises(ClusterError, match=cause),
        ):
            demanding(pool, lambda: False)
        assert not slurm_jobs()


@pytest.mark.slow
@on_slurm
def test_jobs_end_by_themselves_when_the_scheduler_is_killed(request, tmp_path):
    profile = write_profile(tmp_path, cores=3, min_jobs=2, max_jobs=2)  # the second has to wait
    with open_pool(tmp_path, cluster=profile) as pool:
        demanding(pool, lambda: pool.threads() and slurm_jobs("PENDING"))
        psutil.Process(pool.client.run_on_scheduler(os.getpid)).kill()
        with pytest.raises(ClusterError, match="lost the Dask scheduler"):
            demanding(pool, lambda: False)
    assert not list(tmp_path.rglob("ticket.json"))
    until(lambda: not slurm_jobs())


@pytest.mark.slow
@on_slurm
def test_a_banner_with_a_digit_cancels_only_our_jobs(request, tmp_path):
    other = ["sbatch", "--parsable", "--hold", "--wrap=true"]
    number = subprocess.check_output(other, text=True).strip()
    wrapper = f'#!/bin/sh\necho Welcome to Stampede{number}\nexec {shutil.which("sbatch")} "$@"\n'
    (tmp_path / "sbatch").write_text(wrapper)
    (tmp_path / "sbatch").chmod(0o755)
    request.getfixturevalue("monkeypatch").setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with open_pool(tmp_path, cluster=write_profile(tmp_path, directives=["-b now+600"])) as pool:
        demanding(pool, lambda: len(slurm_jobs()) == 2)
    assert slurm_jobs() == [number]


@pytest.mark.slow
@on_slurm
def test_jobs_that_are_held_or_too_long_stop_the_run(request, tmp_path):
    subprocess.run(["scontrol", "update", "PartitionName=debug", "MaxTime=60"], check=True)
    reasons = {
        "JobHeld": {"directives": ["--hold"]},
        "PartitionTimeLimit": {"walltime": "02:00:00"},
    }
    for reason, settings in reasons.items():
        with (
            open_pool(tmp_path, cluster=write_profile(tmp_path, min_jobs=3, **settings)) as pool,
            pytest.raises(ClusterError, match=f"the queue will not start .*PENDING {reason}"),
        ):
            demanding(pool, lambda: False)
        assert not slurm_jobs()
