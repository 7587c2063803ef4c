"""The script of a batch job, which dask-jobqueue writes for each queue system.

Import this only in the supervisor's process. Importing dask-jobqueue fails outside the main thread,
and inside it replaces the handler of Ctrl-C with a silent exit.
"""

import math
import shlex
from pathlib import Path

from dask_jobqueue.lsf import LSFJob
from dask_jobqueue.pbs import PBSJob
from dask_jobqueue.sge import SGEJob
from dask_jobqueue.slurm import SLURMJob

from .profile import Profile

_JOBS = {"slurm": SLURMJob, "pbs": PBSJob, "sge": SGEJob, "lsf": LSFJob}


def job_script(profile: Profile, address: str, name: str, log: Path, ticket: Path) -> str:
    """Write a job that runs ``job.py``. The queue's own output goes to the working folder."""
    options = {"account" if profile.system in ("slurm", "pbs") else "project": profile.account}
    walltime = profile.walltime
    if profile.system == "lsf":  # it counts in minutes
        walltime = "{}:{:02}".format(*divmod(math.ceil(profile.walltime_s / 60), 60))
    directives = ["-S /bin/bash"] if profile.system == "sge" else []  # it may ignore the shebang
    if "%" in str(log):  # the queue would take it for a pattern, and fail to open its output
        directives += ["-o /dev/null", "-e /dev/null"]
    assert profile.memory_gb and profile.python
    return _JOBS[profile.system](
        scheduler=address,
        name=name,
        job_name="spect-sweep",
        cores=profile.cores,
        processes=profile.cores,
        memory=f"{math.ceil(profile.memory_gb * 1000)}MB",
        walltime=walltime,
        queue=profile.queue,
        job_extra_directives=[*directives, *profile.directives],
        job_directives_skip=profile.skip_directives,
        # A directive cannot quote a path, so the folder's name appears only in shell lines.
        log_directory=".",
        job_script_prologue=[f"exec >>{shlex.quote(str(log))} 2>&1 || exit", *profile.setup],
        python=profile.python,
        worker_command=f"{__package__}.job",
        worker_extra_args=["--ticket", shlex.quote(str(ticket))],
        **options,
    ).job_script()
