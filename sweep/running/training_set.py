"""Writing a training set, with the clusters and the driver of a sweep."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweep import clusters
from sweep.graph.surveys import Surveys
from sweep.graph.tasks import Task, remaining_tasks
from sweep.graph.training_set import TrainingSetRecipe
from sweep.stages.examples import Example
from sweep.store.files import StoreGoneError, free_bytes
from sweep.store.lock import RunLock
from sweep.store.progress import Progress
from sweep.store.training_set import TrainingFolder
from sweep.study.plugins import reloaded
from sweep.study.study import Study

from .progress_bar import follow
from .runner import MAX_PLANS, Runner

if TYPE_CHECKING:
    import xarray as xr
    from distributed import Client

MAX_PATIENTS = 100_000


class Writing:
    """The writing of the patients that a folder lacks. Making one writes nothing."""

    def __init__(
        self,
        folder: TrainingFolder,
        recipe: TrainingSetRecipe,
        surveys: Surveys,
        patients: int,
        target: clusters.Target,
    ) -> None:
        self._folder, self._recipe, self._surveys = folder, recipe, surveys
        self._patients, self._runner = patients, Runner(folder.store, target)
        self.progress = Progress()
        self._check_room(self._tasks(self._missing()))

    def run(self) -> None:
        """Write them, with a progress bar. An interrupt stops the workers."""
        folder, recipe = self._folder, self._recipe
        folder.create()
        with RunLock(folder.store.folder) as self._lock, ThreadPoolExecutor(1) as thread:
            folder.store.discard_unfinished()
            missing = self._missing()
            folder.lay_out(recipe.examples.key, self._patients, recipe.coords(), recipe.attrs())
            self._outcome = thread.submit(self._write, missing)
            follow(self)
            if failures := self._outcome.result():
                raise RuntimeError(
                    f"{len(failures):,} of {self._patients:,} patients are missing, and running "
                    f"again retries them; {next(iter(failures.values()))}"
                )

    def wait(self, timeout: float | None = None) -> bool:
        return bool(wait([self._outcome], timeout).done)

    def cancel(self) -> None:
        self._runner.stop.set()
        self.wait()

    def __repr__(self) -> str:
        return f"<Writing {self._patients:,} patients to {self._folder.path}>"

    def _missing(self) -> list[Example]:
        examples = self._recipe.examples
        written = self._folder.written(examples.key)
        return [Example(examples, n) for n in range(self._patients) if n not in written]

    def _tasks(self, missing: list[Example]) -> list[Task]:
        # The set alone says who is in it: it may have been removed since a task's file was saved.
        stored = self._folder.store.names() - {stage.name for stage in missing}
        return remaining_tasks(missing, stored | self._surveys.names)

    def _check_room(self, tasks: list[Task]) -> None:
        needed_gb = sum(task.cost.disk_bytes for task in tasks) / 1e9
        if (free_gb := free_bytes(self._folder.folder) / 1e9) < needed_gb:
            raise ValueError(
                f"the patients may need {needed_gb:.3g} GB, but {self._folder.folder} has "
                f"{free_gb:.3g} GB free; choose another folder, or fewer patients."
            )
        self._runner.check_memory(tasks)

    def _write(self, missing: list[Example]) -> dict[str, str]:
        """Give the cause for each patient that could not be written."""
        with self._runner as runner:
            for _ in range(MAX_PLANS):
                if not (tasks := self._tasks(missing)):
                    return {}
                self._surveys.save()
                for stage in missing:
                    self._folder.store.discard(stage.name)
                damaged = runner.run(tasks, self._report)
                if not damaged:
                    break
                missing = self._missing()
            return runner.failures

    def _report(self, **changes: Any) -> None:
        if not self._lock.is_in_place():
            raise StoreGoneError(self._folder.folder)
        self.progress = Progress(**self._runner.counts(), **changes)


def dataset(
    study: Study | str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    patients: int,
    doses: float | Sequence[float] = 1.0,
    select: Mapping[str, Any] | None = None,
    client: "Client | None" = None,
    workers: int | None = None,
    cluster: str | Path | None = None,
    scheduler: str | None = None,
) -> "xr.Dataset":
    """Write a 3D training set of patients like a study's, whom no study ever tests.

    Parameters
    ----------
    study : Study, path or preset name
    folder : path
        New, empty, or that of an earlier call with the same settings, whose patients are kept.
    patients : int
    doses : float or sequence of float
        Shares of the study's counts. Each is thinned from the next higher one.
    select : dict, optional
        Labels that choose the reconstruction, such as ``{"iteration": 4}``. By default it is the
        study's first, at its highest iteration, with all its contrasts mixed.
    client, workers, cluster, scheduler : optional
        As for :func:`submit`.

    Returns
    -------
    xarray.Dataset
        The patients in ``folder/patients.zarr``. Values are read only when they are used.

    Raises
    ------
    ValueError
        For a set that cannot be written there. Nothing has then been written.
    RuntimeError
        If some patients failed. The others are kept.

    Examples
    --------
    >>> import sweep
    >>> data = sweep.dataset("quick", "sets/quick", patients=2, doses=[1, 0.25], workers=1)
    >>> data.image.dims
    ('patient', 'dose', 'z', 'y', 'x')
    """
    if isinstance(patients, bool) or not (
        isinstance(patients, Integral) and 0 < patients <= MAX_PATIENTS
    ):
        raise ValueError(
            f"patients must be a whole number from 1 to {MAX_PATIENTS:,}, got {patients!r}."
        )
    target = clusters.Target(workers=workers, cluster=cluster, scheduler=scheduler, client=client)
    study = reloaded(study) if isinstance(study, Study) else Study.load(Path(study))
    place = TrainingFolder.for_run(folder)
    surveys = Surveys(place.store)
    recipe = TrainingSetRecipe(study, doses, select or {}, surveys)
    Writing(place, recipe, surveys, int(patients), target).run()
    return place.open().isel(patient=slice(patients))
