"""The state of a run, which its driver keeps on disk for any process to read."""

import json
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

from .files import Store, read_bytes, write_json
from .manifest import Manifest

_FILE = "progress.json"
_SILENCE_S = 30.0  # a driver writes every second, so after this long it has been killed

State = Literal["starting", "running", "finished", "failed", "stopped"]


@dataclass(frozen=True)
class Progress:
    """How far a run is.

    Attributes
    ----------
    fraction : float
        The share of this run's estimated work that is done.
    core_seconds : dict
        The time that this run's finished tasks took, by their kind.
    failures : dict
        The cause for each readings file that could not be made.
    error : str or None
        What ended the run as a whole, if anything did.
    results_digest : str or None
        The hash of the results.nc that a finished run left.
    overdue : list of str
        The tasks that have run for far longer than their estimates.
    round : str or None
        With ``[until]``, the round that is running and its contenders.
    time_is : str
        What ``seconds_left`` is, such as "left" or "to a decision".
    """

    state: State = "starting"
    tasks_done: int = 0
    tasks_total: int = 0
    fraction: float = 0.0
    tasks_per_second: float = 0.0
    seconds_left: float | None = None
    started: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)
    workers: list[dict[str, Any]] = field(default_factory=list)
    core_seconds: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    error: str | None = None
    results_digest: str | None = None
    overdue: list[str] = field(default_factory=list)
    round: str | None = None
    time_is: str = "left"

    @property
    def active(self) -> bool:
        return self.state in ("starting", "running")

    def summary(self) -> str:
        """Say in a few words how far the run is."""
        tasks = f"{self.tasks_done:,} of {self.tasks_total:,} tasks"
        if not self.active:
            return f"{self.state}, {tasks}" if self.tasks_total else self.state
        tasks = self.round or tasks
        if self.seconds_left is None:
            return f"{tasks}, waiting for workers"
        workers = f"{len(self.workers)} worker{'s' * (len(self.workers) != 1)}"
        if self.overdue:  # which proves the estimate of the time left wrong
            first, *others = self.overdue
            more = f" and {len(others)} more" * bool(others)
            return f"{tasks}, {workers}, overdue: {first}{more}"
        return f"{tasks}, {workers}, about {duration(self.seconds_left)} {self.time_is}"

    @classmethod
    def read(cls, store: Store) -> Self:
        """Read the last report. A run that fell silent, or left none, counts as stopped."""
        try:
            progress = cls(**json.loads(read_bytes(store.folder / _FILE)))
        except (FileNotFoundError, ValueError):
            return cls(state="stopped")
        if progress.active and time.time() - progress.updated > _SILENCE_S:
            return replace(progress, state="stopped", workers=[], seconds_left=None, overdue=[])
        return progress

    def write(self, store: Store) -> None:
        write_json(store.folder / _FILE, vars(self))


class Tally(NamedTuple):
    """How many cells have all their files, and how many failed for each cause."""

    done: int
    total: int
    failures: dict[str, int]

    @classmethod
    def of(cls, store: Store, manifest: Manifest, progress: Progress) -> "Tally":
        stored, total = store.names("readings"), len(manifest.readings)
        cells = zip(manifest.readings, *manifest.metrics.values(), strict=True)
        missing = [names for names in cells if not stored.issuperset(names)]
        failures = {name: why for name, why in progress.failures.items() if name not in stored}
        first_causes = (next(filter(None, map(failures.get, names)), "") for names in missing)
        return cls(total - len(missing), total, dict(Counter(filter(None, first_causes))))


def duration(seconds: float) -> str:
    """Round a time for people."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
