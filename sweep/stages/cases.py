"""A strategy's training and test pairs: their truth, their slices and their display."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

import observers
from sweep.evaluations.evaluation import Which
from sweep.store.files import Store
from sweep.store.keys import Recipe, derived

from .images import CASE, FILE_ORDER, Display, ImageSource, lesion_peaks
from .patients import Block, Cohort
from .series import Contrasts, SeriesFiles
from .slices import BlockSlices, Filtering, SeriesSlices, stack_of
from .stage import Arrays, Cost, Stage


class PairSlices(NamedTuple):
    """The three images of each pair of one cohort."""

    absent: SeriesSlices
    present: SeriesSlices
    background: SeriesSlices

    @property
    def cohort(self) -> Cohort:
        return self.present.series.cohort

    def truth(self, block: Block, store: Store) -> NDArray[np.void]:
        """Give a block's rows of CASE, with ``cluster`` counted within the cohort."""
        series = self.present.series
        return _truth(store, series.without_cases.cohort, series.contrasts, block)


class CaseSet(Recipe):
    """The slices of one strategy."""

    sources = ("observers/display.py",)

    training: PairSlices
    test: PairSlices
    display: Display

    @property
    def filtering(self) -> Filtering:
        return self.test.present.filtering

    @property
    def cohorts(self) -> tuple[Cohort, Cohort]:
        return self.training.cohort, self.test.cohort

    @derived
    def without_pairs(self) -> "CaseSet":
        """What is the same for any number of test pairs."""
        test = (each.without_cases for each in self.test)
        return replace(self, test=PairSlices(*test))

    def with_pairs(self, pairs: int) -> "CaseSet":
        """Give the same strategy on so many test pairs. The first of them stay what they are."""
        return replace(self, test=PairSlices(*(each.with_cases(pairs) for each in self.test)))

    def files(self, which: Which | Literal["whole"]) -> list[SeriesFiles]:
        """Give the training and the test patients' files of one kind."""
        roles = self.training, self.test
        if which == "whole":
            return [self.filtering.files(role.background.series, whole=True) for role in roles]
        return [getattr(role, which).files for role in roles]

    def source(self, store: Store) -> ImageSource:
        """Draw the truth, and name each pair's files."""
        roles, populations = (self.training, self.test), self.test.cohort.populations
        cases = np.concatenate([r.truth(block, store) for r in roles for block in r.cohort.blocks])
        cases["training"] = np.arange(len(cases)) < self.training.cohort.cases
        cases["cluster"][~cases["training"]] += self.training.cohort.blocks[-1].patients.stop
        names = [np.concatenate([*map(_file_names, self.files(which))]) for which in FILE_ORDER]
        return ImageSource(
            cases=cases,
            slabs=np.stack(names, axis=1)[cases["cluster"]],
            maps=[each.model.maps.name for each in self.test.absent.series.reconstructors],
            layouts=[population.site_map.name for population in populations],
            zones=[list(population.site_map.zones) for population in populations],
            voxel_mm=populations[0].site_map.body.grid.voxel_mm,
            margin_px=self.filtering.margin_px,
            postfilter=self.filtering.left_to_apply,
            display=self.display,
        )


class PeakLevel(Stage):
    """The white level of the display that follows the lesions' peaks."""

    kind = task = "display"

    cases: CaseSet

    def inputs(self) -> Iterable[Stage]:
        return (slices.as_input for _, slices in self._blocks())

    def intermediates(self) -> Iterable[Stage]:
        return (slices for _, slices in self._blocks() if not slices.is_stored)

    def cost(self) -> Cost:
        in_memory = (BlockSlices.batch_cost([s]) for _, s in self._blocks() if not s.is_stored)
        return Cost.total([Cost(0.01), *in_memory])._replace(disk_bytes=1000)

    def compute(self, store: Store) -> Arrays:
        peaks: list[float] = []
        for role, slices in self._blocks():
            images = stack_of([store.load(slices.name)])
            peaks += lesion_peaks(images, role.truth(slices.block, store))
        return {"level": np.array(observers.peak_clip_level(peaks))}

    def _blocks(self) -> Iterator[tuple[PairSlices, BlockSlices]]:
        for role in (self.cases.training, self.cases.test):
            yield from ((role, slices) for slices in role.present.blocks.values())


@lru_cache(maxsize=64)
def _file_names(files: SeriesFiles) -> NDArray[np.bytes_]:
    """Name each patient's file. Many cells have the same."""
    # On a copy, or this cache would keep the recipes of every round's patients.
    series = replace(files.series, cohort=replace(files.series.cohort))
    return np.array([stage.name for stage in replace(files, series=series).by_patient()], np.bytes_)


@lru_cache(maxsize=8192)
def _truth(store: Store, cohort: Cohort, contrasts: Contrasts, block: Block) -> NDArray[np.void]:
    rows: list[tuple[Any, ...]] = []
    # On a copy, as the cohort would keep its patients for as long as this cache keeps it.
    for number, patient in zip(block.patients, replace(cohort).patients_of(block), strict=True):
        assert patient.lesions
        sites, cases = patient.lesions.sites, patient.cases
        drawn = sites.draw(store)[["z", "y", "x", "zone"]].tolist()
        rows += [
            (patient.population.anatomy, *site, distance_mm, contrasts.of_case(case), number, False)
            for case, site, distance_mm in zip(cases, drawn, sites.distances_mm(store), strict=True)
        ]
    truth = np.array(rows[: len(block.cases)], CASE)
    truth.flags.writeable = False
    return truth
