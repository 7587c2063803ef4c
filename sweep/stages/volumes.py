"""Metrics of volumes, taken from the reconstructions that the observers' slices are cut from."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.evaluations.evaluation import Measures, Pairs, Which
from sweep.evaluations.volumes import Box, Region, VolumeMetric
from sweep.store.files import Store
from sweep.store.keys import Recipe, derived

from . import truth
from .measure import Measurement
from .patients import Block
from .scans import PatientScan
from .series import Series
from .slab_filter import Loaded, SlabFilter
from .slices import BlockSlices, InMemory, SeriesSlices, slab_filter

_SLICES_FOR_A_LESION = 3  # the usual cost, in filtered slices, given that metrics share those


class VolumeMeasurement(Measurement):
    """What a metric of volumes made of a case set."""

    sources = (*Measurement.sources, "sweep/stages/measure.py", "sweep/stages/truth.py")

    evaluation: VolumeMetric

    @property
    def series(self) -> Series:
        # So that the scans without lesions are measured once, and not for each contrast.
        return getattr(self.cases.test, next(iter(self.evaluation.needs))).series

    @derived
    def test_slices(self) -> list[dict[Block, BlockSlices]]:
        parts = tuple(getattr(self.cases.test, which) for which in self.evaluation.needs)
        values = MetricValues(self.evaluation, parts)
        return [{block: BlockSlices(values, block) for block in self.cases.test.cohort.blocks}]

    def measure(
        self, trained: Any, pairs: Pairs, block: Block, loaded: Mapping[str, Loaded], store: Store
    ) -> Measures:
        return loaded[self.test_slices[0][block].name]


class MetricValues(Recipe):
    """A metric's arrays for each case. ``parts`` has the series of each kind that it needs."""

    sources = ("sweep/stages/truth.py",)

    metric: VolumeMetric
    parts: tuple[SeriesSlices, ...]

    @derived
    def without_cases(self) -> "MetricValues":
        return MetricValues(self.metric, tuple(part.without_cases for part in self.parts))

    @property
    def slices_per_case(self) -> float:
        population = self.parts[0].series.cohort.populations[0]
        if "whole" not in self.metric.needs.values():
            return _SLICES_FOR_A_LESION
        return population.site_map.body.grid.shape[0] / 4 / population.lesions_per_patient

    def of_patient(self, block: Block, at: int, memory: InMemory, store: Store) -> Measures:
        patient = _PatientVolumes(self.parts, block, at, memory, store)
        cases = len(self.parts[0].series.cohort.patients_of(block)[at].cases)
        measured = self.metric.measure_patient(patient)
        return {name: np.broadcast_to(values, cases) for name, values in measured.items()}

    def joined(self, patients: Sequence[Measures], block: Block) -> Loaded:
        return {
            name: np.concatenate([each[name] for each in patients])[: len(block.cases)]
            for name in patients[0]
        }


class _PatientVolumes:
    """What `sweep.evaluations.volumes.PatientVolumes` promises."""

    def __init__(
        self, parts: Sequence[SeriesSlices], block: Block, at: int, memory: InMemory, store: Store
    ) -> None:
        self._parts = {part.series.which: part for part in parts}
        self._block, self._at, self._memory, self._store = block, at, memory, store
        self._patient = parts[0].series.cohort.patients_of(block)[at]
        volume = parts[0].series.volumes_of(block)[at]
        unit = memory.files[parts[0].files.file_of(volume).name]["unit"]
        self._truth = _truth(store, volume.scan, float(unit))

    @property
    def lesions(self) -> Sequence[Region]:
        return self._truth.lesions

    @property
    def diameters_mm(self) -> Sequence[float]:
        assert self._patient.lesions
        return [shape.diameter_mm for shape in self._patient.lesions.shapes]

    @property
    def contrasts(self) -> Sequence[float]:
        return self._truth.scan.contrasts

    @property
    def truth(self) -> truth.TrueActivity:
        return self._truth.activity

    def tissue(self, name: str | None) -> Region:
        names = (name,) if name else self._patient.site_map.zones
        return truth.tissue_region(self._truth.scan, names, self._truth.unit)

    def image(self, which: Which, box: Box) -> NDArray[np.float32]:
        part = self._parts[which]
        volume = part.series.volumes_of(self._block)[self._at]
        name, filtered = part.files.file_of(volume).name, self._memory.filtered
        if self._memory.filtering != part.filtering:  # cells come in turn, and volumes are large
            self._memory.filtering = part.filtering
            filtered.clear()
        if name not in filtered:
            slabs = slab_filter(self._store, volume.reconstructor.model.maps.name, part.filtering)
            filtered[name] = _FilteredVolume(slabs, self._memory.files[name], volume.n_slices)
        return filtered[name][box]


class _FilteredVolume:
    """Filters each slice of a slab when it is first asked for."""

    def __init__(self, slabs: SlabFilter, slab: Loaded, n_slices: int) -> None:
        self._slabs, self._slab = slabs, slab
        self._volume = np.zeros((n_slices, *slabs.shape), np.float32)
        self._done: set[int] = set()

    def __getitem__(self, box: Box) -> NDArray[np.float32]:
        if new := [z for z in range(box[0].start, box[0].stop) if z not in self._done]:
            if not np.isin(new, self._slab["slices"]).all():
                raise ValueError("a lesion reaches beyond the slices that were reconstructed.")
            rows, columns = self._slabs.box
            self._volume[new, rows, columns] = self._slabs.boxed(self._slab, new)
            self._done.update(new)
        part = self._volume[box]
        part.flags.writeable = False
        return part


class _Truth:
    """What all strategies and metrics share of one scan."""

    def __init__(self, store: Store, scan: PatientScan, unit: float) -> None:
        self._store, self.scan, self.unit = store, scan, unit

    @cached_property
    def lesions(self) -> list[Region]:
        return truth.lesion_regions(self.scan, self._store, self.unit)

    @cached_property
    def activity(self) -> truth.TrueActivity:
        uptakes = {name: self.unit * each for name, each in self.scan.uptakes().items()}
        return truth.TrueActivity(self.scan, uptakes)


_truth = lru_cache(maxsize=4)(_Truth)
