"""Stand-ins for the commands of queue systems, which run each job on this machine.

Their states and formats follow qsub(1B) and qstat(1B) of PBS, submit(1) and qstat(1) of Grid
Engine, LSF's "About job states", and sbatch(1) and squeue(1). The stand-in for SLURM has the second
cluster that the real one in test_slurm.py lacks.
"""

import os
import signal
from typing import NamedTuple

import pytest

from sweep.clusters import ClusterError
from tests.sweep.clusters.support import demanding, open_pool, write_profile

BANNER = "Welcome to Stampede3\n--> Checking 2 allocations...OK"


class System(NamedTuple):
    commands: tuple[str, str, str]  # to submit, list and cancel
    confirmation: str
    row: str
    running: str
    directives: list[str]
    list_needs: str = ""
    cancel_takes: str = "$job"


SYSTEMS = {
    "slurm": System(
        ("sbatch", "squeue", "scancel"),
        "Submitted batch job $job on cluster x",
        "CLUSTER: x\n$job $state",
        "RUNNING None",
        ["#SBATCH -p short", "#SBATCH -A lab", "#SBATCH -t 02:30:00", "#SBATCH --clusters=x"],
        list_needs="--clusters=x",
        cancel_takes="--clusters=x $job",
    ),
    "pbs": System(
        ("qsub", "qstat", "qdel"),
        "$job.server2",
        "Job Id: $job.server2\n    Job_Name = spect-sweep\n    job_state = $state\n",
        "R",
        ["#PBS -q short", "#PBS -A lab", "#PBS -l walltime=02:30:00", "#PBS -l select=1:ncpus=1:"],
        list_needs="$job.server2",
        cancel_takes="$job.server2",
    ),
    "sge": System(
        ("qsub", "qstat", "qdel"),
        'Your job $job (\\"spect-sweep\\") has been submitted',
        "   $job 0.55500 spect-swee me $state 01/02/2027 10:00:00 short@node 1",
        "r",
        ["#$ -q short", "#$ -P lab", "#$ -l h_rt=02:30:00", "#$ -S /bin/bash"],
    ),
    "lsf": System(
        ("bsub", "bjobs", "bkill"),
        "Job <$job> is submitted to queue <short>.",
        "JOBID USER STAT QUEUE\n$job me $state short login node spect-sweep Jan 2 10:00",
        "RUN",
        ["#BSUB -q short", '#BSUB -P "lab"', "#BSUB -W 2:30\n", "#BSUB -n 1"],
    ),
}


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Install a system's commands, and give its profile. Jobs in a ``state`` never start."""
    (jobs := tmp_path / "jobs").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def install(name, *, state=None, submit=None, **settings):
        system = SYSTEMS[name]
        run = "sleep 600" if state else '$(cat "$@")'
        each_job = f'state="{state or system.running}"; for job in $(ls {jobs}); do'
        scripts = (
            submit
            or f'script="{run}"; setsid bash -c "$script" &>/dev/null & job=$!; '
            f'touch {jobs}/$job; echo "{BANNER}\n{system.confirmation}"',
            '[[ $1 == -j ]] && echo "error reason    1:    cannot chdir to /gone" && exit; '
            f'{each_job} [[ $* != *{system.list_needs}* ]] || echo "{system.row}"; done',
            f'echo "$*" >>{tmp_path}/cancelled; {each_job} [[ $* != "{system.cancel_takes}" ]] '
            f"|| {{ rm {jobs}/$job; kill -- -$job; }}; done",
        )
        for command, script in zip(system.commands, scripts, strict=True):
            (tmp_path / command).write_text(f"#!/bin/bash\n{script}\n")
            (tmp_path / command).chmod(0o755)
        settings["directives"] = ["--clusters=x"] * (name == "slurm")
        return write_profile(tmp_path, name, interface="lo", **settings)

    return install


@pytest.mark.slow
@pytest.mark.parametrize("name", SYSTEMS)
def test_a_job_is_submitted_replaced_when_it_ends_and_cancelled(name, site, tmp_path):
    profile, jobs = site(name, queue="short", account="lab", walltime="02:30:00"), tmp_path / "jobs"
    with open_pool(tmp_path, cluster=profile) as pool:
        demanding(pool, pool.threads)
        (first,) = jobs.iterdir()
        first.unlink()
        os.killpg(int(first.name), signal.SIGTERM)
        demanding(pool, lambda: [worker["name"] for worker in pool.workers()] == ["job-2.1"])
        (second,) = jobs.iterdir()
        assert pool.submit(abs, -3).result() == 3
        script = (pool.logs / "job-script.sh").read_text()
    assert not list(jobs.iterdir())
    ours = {SYSTEMS[name].cancel_takes.replace("$job", job.name) for job in (first, second)}
    assert set((tmp_path / "cancelled").read_text().splitlines()) <= ours
    assert [line for line in SYSTEMS[name].directives if line not in script] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "state", "quoted"),
    [
        ("pbs", "H\n    comment = job held, too many failed attempts to run", "state H job held"),
        ("pbs", "Q\n    comment = Can Never Run: Insufficient amount of res\n\tource", "resource"),
        ("sge", "Eqw", "Eqw cannot chdir to /gone"),
        ("sge", "hqw", "hqw"),
        ("lsf", "PSUSP", "PSUSP"),
    ],
)
def test_jobs_that_the_queue_will_not_start_stop_the_run(name, state, quoted, site, tmp_path):
    with (
        open_pool(tmp_path, cluster=site(name, state=state, min_jobs=3)) as pool,
        pytest.raises(ClusterError, match=f"the queue will not start .*{quoted}"),
    ):
        demanding(pool, lambda: False)
    assert not list((tmp_path / "jobs").iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "submit", "quoted"),
    [
        (
            "lsf",
            'echo "RUNLIMIT: Cannot exceed queue\'s hard limit(s). Job not submitted." >&2; false',
            "refuses .*RUNLIMIT: Cannot exceed",
        ),
        ("slurm", f'echo "{BANNER}\nUnknown project"; exit 1', "refuses .*Unknown project"),
        ("pbs", f'echo "{BANNER}"', "did not confirm one job.*Stampede3"),
    ],
)
def test_a_job_that_is_not_taken_is_never_cancelled(name, submit, quoted, site, tmp_path):
    with (
        open_pool(tmp_path, cluster=site(name, submit=submit)) as pool,
        pytest.raises(ClusterError, match=quoted),
    ):
        demanding(pool, lambda: False)
    assert not (tmp_path / "cancelled").exists()
