"""A profile: the TOML file that describes the jobs to ask of a batch queue."""

import datetime
import ipaddress
import re
import shutil
import socket
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import psutil
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from ..study.documents import read_toml, validated
from .queues import QUEUES

MAX_JOBS = 2000
_NANNIES_GB = 0.1

Line = Annotated[str, Field(pattern=r"^[^\r\n]+$")]
Count = Annotated[int, Field(ge=1, le=MAX_JOBS, strict=True)]


class Profile(BaseModel):
    """The settings of a profile; docs/clusters.md explains each."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    system: Literal["slurm", "pbs", "sge", "lsf"]
    max_jobs: Count = 10
    min_jobs: Count = 1
    cores: Count = 1
    memory_gb: Annotated[float, Field(gt=0)] | None = None
    walltime: str = "01:00:00"
    queue: Line | None = None
    account: Line | None = None
    interface: Line | None = None
    python: Line | None = None
    setup: list[str] = []
    directives: list[Line] = []
    skip_directives: list[Line] = []

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a profile, and check that this machine can submit its jobs."""
        file = Path(path).expanduser()
        if not file.is_file():
            raise ValueError(f"cluster profile {path} is not a file; copy one from deploy/.")
        document = read_toml(file)
        try:
            profile = validated(cls, document)
            if not shutil.which(command := QUEUES[profile.system].submit_command):
                raise ValueError(
                    f"system is {profile.system!r}, but {command} is not on the PATH; "
                    "run this on a machine that can submit jobs."
                )
            profile.host()
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        return profile

    @field_validator("system", mode="before")
    @classmethod
    def _in_any_case(cls, system: Any) -> Any:
        return system.lower() if isinstance(system, str) else system

    @field_validator("walltime", mode="before")
    @classmethod
    def _as_hours_minutes_seconds(cls, walltime: Any) -> str:
        text = walltime.isoformat() if isinstance(walltime, datetime.time) else str(walltime)
        # "01:30" is refused: it is 90 seconds to SLURM and 90 minutes to LSF.
        match = re.fullmatch(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)", text)
        days, hours, minutes, seconds = map(int, match.groups("0") if match else "0000")
        if not (days or hours or minutes):
            raise ValueError(f'must be "HH:MM:SS" and a minute or more, got {walltime!r}')
        return f"{24 * days + hours:02}:{minutes:02}:{seconds:02}"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.min_jobs > self.max_jobs:
            raise ValueError(f"min_jobs={self.min_jobs} exceeds max_jobs={self.max_jobs}; lower it")
        parallel = any(line.startswith("-pe ") for line in self.directives)
        if self.system == "sge" and self.cores > 1 and not parallel:
            raise ValueError(
                f"cores={self.cores} needs your site's parallel environment on SGE; "
                f'add one such as "-pe smp {self.cores}" to directives'
            )
        return self

    @property
    def walltime_s(self) -> int:
        hours, minutes, seconds = map(int, self.walltime.split(":"))
        return 3600 * hours + 60 * minutes + seconds

    def job_memory_gb(self, worker_gb: float) -> float:
        """Give the memory to ask for, refusing a setting that the study cannot run in."""
        needed_gb = self.cores * worker_gb
        if self.memory_gb is not None and self.memory_gb < needed_gb:
            raise ValueError(
                f"the profile has memory_gb={self.memory_gb:g}, and {self.cores} worker(s) of this "
                f"study need {needed_gb:.1f} GB; raise memory_gb, or leave it out."
            )
        return self.memory_gb or needed_gb + _NANNIES_GB

    def host(self) -> str:
        """Give the one address on which the scheduler listens. No name or route is looked up."""
        addresses = {
            name: entry.address
            for name, entries in psutil.net_if_addrs().items()
            for entry in reversed(entries)
            if entry.family == socket.AF_INET
        }
        outward = [a for a in addresses.values() if not ipaddress.ip_address(a).is_loopback]
        if self.interface in addresses:
            return addresses[self.interface]
        if self.interface is None and len(outward) <= 1:
            return outward[0] if outward else "127.0.0.1"
        choices = ", ".join(f"{name} ({address})" for name, address in addresses.items())
        raise ValueError(
            f"interface must name the network that this machine shares with the compute nodes, "
            f"got {self.interface!r}; choose from {choices}."
        )
