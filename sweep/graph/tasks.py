"""The tasks that remain, given the files that a store already has."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sweep.stages.cases import CaseSet, Ensemble, View
from sweep.stages.covariance import Covariance
from sweep.stages.images import CASE, ImageSource
from sweep.stages.model import Maps
from sweep.stages.own_filter import Filtered, OwnFilter, left_to_apply
from sweep.stages.read import Assignment, Protocol, Readings, read_view
from sweep.stages.reconstruct import Volume
from sweep.stages.simulate import Background, Lesion, ScatterBatch, import_lesions, simulate_lesions
from sweep.store.files import Store
from sweep.store.keys import Recipe

from .cells import Cells
from .costs import Cost, Costs

# Enough for a Gaussian of FWHM 4.4 voxels, so that the usual widths can be added later for free.
MIN_REACH = 7
_LESION_PHOTONS_PER_TASK = 1_000_000
_LESIONS_PER_TASK = 25

Group = CaseSet | Ensemble


@dataclass(eq=False, slots=True)
class Task:
    """Work that reads its inputs from the store and writes its results there.

    A task without ``work`` only gathers others. ``readings`` are the cells that a task finishes.
    """

    kind: str
    work: Callable[[Store], None] | None
    after: tuple["Task", ...]
    cost: Cost = Cost(0.0, 0)  # noqa: RUF009 (a tuple)
    readings: tuple[str, ...] = ()


def volumes_of(group: Group) -> Iterator[Volume]:
    """Yield the volumes of a case set or an ensemble, some more than once."""
    if isinstance(group, Ensemble):
        yield from group.samples
    else:
        for pair in group.pairs:
            yield from (pair.background, pair.absent, pair.present)


def remaining_tasks(cells: Cells, existing: set[str]) -> list[Task]:
    """List tasks so that each follows those it needs, and whole cells finish one after another."""
    return _Builder(cells, existing).tasks


class _Builder:
    def __init__(self, cells: Cells, existing: set[str]) -> None:
        self.tasks: list[Task] = []
        self._existing, self._costs = existing, Costs(cells.groundwork.placements)
        self._made: dict[Recipe, Task | None] = {}
        self._rows: dict[CaseSet, np.ndarray] = {}
        self._names: dict[Hashable, Any] = {}  # of the files that a group's images are read from
        # The widest slab of each volume and iteration: on disk, and then as it will be.
        self._reach: dict[tuple[str, int], int] = {}
        for name in existing:
            if name.startswith("slab/"):
                volume, iteration, reach = name.split("-")
                slab = volume, int(iteration)
                self._reach[slab] = max(int(reach), self._reach.get(slab, 0))
        self._to_reconstruct: dict[Volume, dict[int, int]] = defaultdict(dict)

        views: dict[tuple[View, Protocol], dict[Readings, None]] = defaultdict(dict)
        for readings in cells.readings.values():
            if readings.name not in existing:
                views[readings.view, readings.protocol][readings] = None
        self._widen_slabs(readings for group in views.values() for readings in group)
        self._add_lesions()
        for (view, protocol), group in views.items():
            self._add_reading(view, protocol, list(group))

    def _widen_slabs(self, wanted: Iterable[Readings]) -> None:
        reaches: dict[tuple[Group, int, bool, OwnFilter | None], int] = defaultdict(int)
        for readings in wanted:
            view = readings.view
            ensembles = [c.ensemble for c in readings.covariances if c.name not in self._existing]
            groups: list[Group] = [view.cases, *ensembles]
            for group in groups:
                own = view.postfilter if isinstance(view.postfilter, OwnFilter) else None
                need = group, view.iteration, readings.protocol.displayed, own
                reaches[need] = max(reaches[need], view.postfilter.reach_slices)
        for (group, iteration, displayed, own), reach in reaches.items():
            for volume in self._volumes(group, displayed):
                if own and Filtered(volume, iteration, own).name in self._existing:
                    continue
                # A whole volume is as wide as a slab can be.
                wanted_reach = 0 if volume.slices is None else reach
                if self._reach.get((volume.name, iteration), -1) < wanted_reach:
                    kept = 0 if volume.slices is None else max(reach, MIN_REACH)
                    self._reach[volume.name, iteration] = kept
                    self._to_reconstruct[volume][iteration] = kept

    @staticmethod
    def _volumes(group: Group, displayed: bool) -> list[Volume]:
        scales = group.backgrounds if displayed and isinstance(group, Ensemble) else ()
        return [*volumes_of(group), *scales]

    def _add(self, task: Task) -> Task:
        self.tasks.append(task)
        return task

    def _add_lesions(self) -> None:
        """Batch the lesions now; each batch joins the list when a volume first needs it."""
        missing: dict[tuple[Recipe, int, bool], dict[Lesion, None]] = defaultdict(dict)
        for volume in self._to_reconstruct:
            for lesion, _ in volume.scan.lesions:
                if lesion.name not in self._existing:
                    missing[lesion.imaging, lesion.photons, lesion.own is None][lesion] = None
        self._batch_of: dict[Lesion, list[Lesion]] = {}
        for (_, photons, _), (*lesions,) in missing.items():
            size = min(_LESIONS_PER_TASK, max(1, _LESION_PHOTONS_PER_TASK // max(photons, 1)))
            for start in range(0, len(lesions), size):
                batch = lesions[start : start + size]
                self._batch_of |= dict.fromkeys(batch, batch)

    def _after(self, recipes: Iterable[Recipe]) -> tuple[Task, ...]:
        """Give the tasks that make some results, adding any that are not yet listed."""
        tasks: dict[Task, None] = {}
        for recipe in recipes:
            if recipe not in self._made:
                self._made[recipe] = self._task_for(recipe)
            if task := self._made[recipe]:
                tasks[task] = None
        return tuple(tasks)

    def _task_for(self, recipe: Recipe) -> Task | None:
        costs = self._costs
        match recipe:
            case CaseSet() | Ensemble():
                return self._add(Task("gather", None, self._after(volumes_of(recipe))))
            case Volume():
                if not (reaches := self._to_reconstruct.get(recipe)):
                    return None
                lesions = [lesion for lesion, _ in recipe.scan.lesions]
                after = self._after([recipe.scan.background, recipe.model.maps, *lesions])
                work = partial(recipe.run, reaches)
                return self._add(Task("reconstruct", work, after, costs.volume(recipe, reaches)))
            case _ if recipe.name in self._existing:
                return None
            case Lesion():
                batch = self._batch_of[recipe]
                work = partial(import_lesions if recipe.own else simulate_lesions, batch)
                task = self._add(Task("lesions", work, (), costs.lesions(batch)))
                self._made |= dict.fromkeys(batch, task)
                return task
            case Background():
                after = self._after(recipe.batches)
                return self._add(Task("background", recipe.run, after, costs.background(recipe)))
            case ScatterBatch():
                return self._add(Task("scatter", recipe.run, (), costs.scatter(recipe)))
            case Maps():
                return self._add(Task("maps", recipe.run, (), costs.maps(recipe)))
            case Filtered():
                work = partial(recipe.run, self._slab(recipe.volume, recipe.iteration))
                after = self._after([recipe.volume, recipe.volume.model.maps])
                return self._add(Task("filter", work, after, costs.filtered(recipe)))
            case Covariance():
                return self._add_covariance(recipe)
        raise TypeError(f"no task makes a {type(recipe).__name__}")

    def _add_covariance(self, recipe: Covariance) -> Task:
        ensemble, shown = recipe.ensemble, recipe.displayed
        scales = ensemble.backgrounds if shown else ()
        groups: list[Group | Volume] = [ensemble, *scales, *([shown.cases] if shown else [])]
        after = self._after([ensemble.samples[0].model.maps, *_filtered(groups, recipe)])
        if (files := _files_key(ensemble, recipe)) not in self._names:
            self._names[files] = [self._images(volume, recipe) for volume in ensemble.samples]
        work = partial(
            recipe.run,
            self._names[files],
            [self._images(volume, recipe) for volume in scales],
            self._source(shown) if shown else None,
        )
        return self._add(Task("covariance", work, after, self._costs.covariance(recipe)))

    def _add_reading(self, view: View, protocol: Protocol, group: list[Readings]) -> None:
        covariances = [covariance for readings in group for covariance in readings.covariances]
        after = self._after([*view.cases.maps, *_filtered([view.cases], view), *covariances])
        assignments = [
            Assignment(r.name, r.observer, tuple(c.name for c in r.covariances)) for r in group
        ]
        work = partial(read_view, self._source(view), protocol, assignments)
        cost = self._costs.reading(view, len(group))
        self._add(Task("read", work, after, cost, tuple(readings.name for readings in group)))

    def _slab(self, volume: Volume, iteration: int) -> str:
        return volume.slab_name(iteration, self._reach[volume.name, iteration])

    def _images(self, volume: Volume, setting: View | Covariance) -> str:
        """Name the file that a volume's slices are read from."""
        if isinstance(setting.postfilter, OwnFilter):
            return Filtered(volume, setting.iteration, setting.postfilter).name
        return self._slab(volume, setting.iteration)

    def _source(self, view: View) -> ImageSource:
        cases = view.cases
        if (files := _files_key(cases, view)) not in self._names:
            names = [[self._images(volume, view) for volume in pair[1:]] for pair in cases.pairs]
            self._names[files] = np.array(names, dtype=np.bytes_)
        if cases not in self._rows:
            self._rows[cases] = np.array([pair.row for pair in cases.pairs], CASE)
        return ImageSource(
            cases=self._rows[cases],
            slabs=self._names[files],
            maps=[maps.name for maps in cases.maps],
            layouts=[layout.name for layout in cases.layouts],
            zones=[list(layout.zones) for layout in cases.layouts],
            voxel_mm=cases.layouts[0].scene.grid.voxel_mm,
            margin_px=view.margin_px,
            postfilter=left_to_apply(view.postfilter),
            display=view.display,
        )


def _files_key(group: Group, setting: View | Covariance) -> Hashable:
    """Tell apart the settings that read other files; all our own filters read the same slabs."""
    own = None if left_to_apply(setting.postfilter) else setting.postfilter
    return group, setting.iteration, own


def _filtered(groups: Sequence[Group | Volume], setting: View | Covariance) -> Sequence[Recipe]:
    """Give what must exist before the slices of some volumes can be read."""
    if not isinstance(setting.postfilter, OwnFilter):
        return groups
    volumes = (v for g in groups for v in ([g] if isinstance(g, Volume) else volumes_of(g)))
    return [Filtered(volume, setting.iteration, setting.postfilter) for volume in volumes]
