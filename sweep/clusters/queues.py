"""Submit, list and cancel jobs on the four queue systems.

dask-jobqueue cannot do this part: it takes the first number in a site's banner for the job's id,
drops LSF's reason for a refusal, and never asks the queue what became of a job.
"""

import asyncio
import getpass
import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from .admission import ClusterError


class RefusedError(Exception):
    """The queue did not take a job; the message is its answer."""


class JobId(NamedTuple):
    """A job's number, and the SLURM cluster or PBS server that has it, if the queue named one."""

    number: str
    server: str = ""


class _Answer(NamedTuple):
    status: int | None
    out: str
    errors: str

    def quoted(self) -> str:
        """Give the last lines of both streams, since a site's wrapper may use either."""
        lines = [*self.out.strip().splitlines()[-5:], *self.errors.strip().splitlines()[-5:]]
        return _one_line(" ".join(lines)) or f"no message, exit status {self.status}"


class Queue(ABC):
    """One system's commands."""

    submit_command: ClassVar[str]
    confirmations: ClassVar[tuple[str, ...]]
    """The whole lines that can confirm a job, the least ambiguous first. Groups make its JobId."""

    async def submit(self, script: Path, folder: Path) -> JobId:
        """Submit a script from a folder, which takes the queue's own output."""
        answer = await self._send(script, folder)
        if answer.status:
            raise RefusedError(answer.quoted())
        for pattern in self.confirmations:
            if matches := list(re.finditer(rf"^{pattern}\s*$", answer.out, re.MULTILINE)):
                break
        if len(matches) != 1:  # a guess could lead us to cancel another job
            raise ClusterError(
                f"{self.submit_command} did not confirm one job, but said: {answer.quoted()}"
            )
        return JobId(*matches[0].groups(""))

    async def _send(self, script: Path, folder: Path) -> _Answer:
        return await _run(self.submit_command, str(script), cwd=folder)

    @abstractmethod
    async def obstacles(self, jobs: list[JobId]) -> dict[JobId, str] | None:
        """Say what blocks each job that has not ended; None if the queue does not answer.

        A job that runs, or waits for its turn, has "". Jobs that were not asked for may be there.
        """

    @abstractmethod
    async def cancel(self, job: JobId) -> None:
        """Cancel a job, which may have ended already."""


class Slurm(Queue):
    submit_command = "sbatch"
    confirmations = (r"Submitted batch job (\d+)(?: on cluster (\S+))?", r"(\d+)(?:;(\S+))?")
    # The reasons of squeue(1) that no amount of waiting removes.
    _BLOCKING = re.compile(
        r"[Hh]eld|PartitionTimeLimit|PartitionConfig|BadConstraints|NeverSatisfied|Invalid"
        r"|NotAllowed|Max\w+Per(Job|Node)|MaxMemPerLimit|QOSMin"
    )

    async def obstacles(self, jobs: list[JobId]) -> dict[JobId, str] | None:
        found = {}
        for cluster in {job.server for job in jobs}:
            options = "--noheader", "--all", "--format=%i %T %r", "-u", getpass.getuser()
            answer = await _run("squeue", *options, *self._on(cluster))
            if answer.status:
                return None
            for number, state in re.findall(r"^ *(\d+) (.*)", answer.out, re.MULTILINE):
                found[JobId(number, cluster)] = state if self._BLOCKING.search(state) else ""
        return found

    async def cancel(self, job: JobId) -> None:
        await _run("scancel", *self._on(job.server), job.number)

    @staticmethod
    def _on(cluster: str) -> list[str]:
        return [f"--clusters={cluster}"] if cluster else []


class Pbs(Queue):
    submit_command = "qsub"
    confirmations = (r"(\d+)\.([\w.-]*[A-Za-z][\w.-]*)", r"(\d+)(?:\.([\d.-]+))?")

    async def obstacles(self, jobs: list[JobId]) -> dict[JobId, str] | None:
        # Asked by id, qstat goes to each job's server, and fails if any of the jobs has ended.
        answer = await _run("qstat", "-f", *map(self._identifier, jobs))
        if answer.status and not re.search("Unknown Job Id|Job has finished", answer.errors):
            return None
        by_number, found = {job.number: job for job in jobs}, {}
        for record in answer.out.replace("\n\t", "").split("Job Id: ")[1:]:
            job = by_number.get(re.split(r"\D", record)[0])
            fields = dict(re.findall(r"^ +(job_state|comment) = (.*)", record, re.MULTILINE))
            state, comment = fields.get("job_state"), fields.get("comment", "")
            if job and state not in ("C", "F"):
                blocked = state == "H" or "Can Never Run" in comment
                found[job] = _one_line(f"state {state} {comment}") if blocked else ""
        return found

    async def cancel(self, job: JobId) -> None:
        await _run("qdel", self._identifier(job))

    @staticmethod
    def _identifier(job: JobId) -> str:
        return ".".join(filter(None, job))


class GridEngine(Queue):
    submit_command = "qsub"
    confirmations = (r"Your job (\d+) \(.*\) has been submitted", r"(\d+)")

    async def obstacles(self, jobs: list[JobId]) -> dict[JobId, str] | None:
        answer = await _run("qstat", "-u", getpass.getuser())
        if answer.status:
            return None
        found = {}
        for number, state in re.findall(r"^ *(\d+)(?: +\S+){3} +(\S+)", answer.out, re.MULTILINE):
            job = JobId(number)
            blocked = job in jobs and ("E" in state or state.startswith("h"))
            found[job] = await self._explained(job, state) if blocked else ""
        return found

    async def _explained(self, job: JobId, state: str) -> str:
        details = (await _run("qstat", "-j", job.number)).out
        reasons = re.findall(r"^error reason +\d+:(.*)", details, re.MULTILINE)
        return _one_line(" ".join(["state", state, *reasons]))

    async def cancel(self, job: JobId) -> None:
        await _run("qdel", job.number)


class Lsf(Queue):
    submit_command = "bsub"
    confirmations = (r"Job <(\d+)> is submitted to .*",)

    async def _send(self, script: Path, folder: Path) -> _Answer:
        with script.open("rb") as text:  # bsub reads directives from its input only
            return await _run(self.submit_command, cwd=folder, stdin=text)

    async def obstacles(self, jobs: list[JobId]) -> dict[JobId, str] | None:
        answer = await _run("bjobs", "-u", getpass.getuser())
        if answer.status and "No unfinished job" not in answer.out + answer.errors:
            return None
        rows = re.findall(r"^ *(\d+) +\S+ +(\S+)", answer.out, re.MULTILINE)
        return {JobId(number): "state PSUSP" if state == "PSUSP" else "" for number, state in rows}

    async def cancel(self, job: JobId) -> None:
        await _run("bkill", job.number)


QUEUES: dict[str, Queue] = {"slurm": Slurm(), "pbs": Pbs(), "sge": GridEngine(), "lsf": Lsf()}


async def _run(*command: str, **options: Any) -> _Answer:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, stdout=pipe, stderr=pipe, **options)
    out, errors = (stream.decode(errors="replace") for stream in await process.communicate())
    return _Answer(process.returncode, out, errors)


def _one_line(text: str) -> str:
    return " ".join(text.split())
