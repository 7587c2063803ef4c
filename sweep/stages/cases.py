"""A strategy's training and test pairs, and the files that their slices are read from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.evaluations.evaluation import Which
from sweep.methods.postfilter import Postfilter
from sweep.store.files import Store
from sweep.store.keys import Recipe

from .images import CASE, FILE_ORDER, Display, ImageSource
from .patients import Cohort
from .plugin_filter import PluginFilter
from .series import Contrasts, Series, SeriesFiles
from .stage import Stage


class PairSeries(NamedTuple):
    """The three images of each pair of one cohort."""

    absent: Series
    present: Series
    background: Series


class Filtering(Recipe):
    """From a reconstruction to the slices that are read, and the margin of the search region."""

    sources = ("sweep/stages/images.py", "recon/phantoms/sites.py")

    iteration: int
    postfilter: Postfilter | PluginFilter
    margin_px: float

    @property
    def left_to_apply(self) -> Postfilter | None:
        """The filter that readers apply themselves: ours are too quick to be worth storing."""
        return None if isinstance(self.postfilter, PluginFilter) else self.postfilter

    def files(self, series: Series, *, whole: bool = False) -> SeriesFiles:
        return SeriesFiles.for_filter(series, self.iteration, self.postfilter, whole)


class CaseSet(Recipe):
    """The slices of one strategy.

    Attributes
    ----------
    keeps_whole : bool
        Whether whole noise-free volumes are stored, rather than slabs. The display's white level
        comes from them, so they are otherwise reconstructed again when it is asked for.
    """

    sources = ("observers/display.py",)

    training: PairSeries
    test: PairSeries
    filtering: Filtering
    display: Display
    keeps_whole: bool

    @property
    def cohorts(self) -> tuple[Cohort, Cohort]:
        return self.training.absent.cohort, self.test.absent.cohort

    def with_pairs(self, pairs: int) -> "CaseSet":
        """Give the same strategy on so many test pairs. The first of them stay what they are."""
        cohort = replace(self.cohorts[1], cases=pairs)
        return replace(self, test=PairSeries(*(replace(each, cohort=cohort) for each in self.test)))

    def files(self, which: Which | Literal["whole"]) -> list[SeriesFiles]:
        """Give the training and the test patients' files of one kind."""
        whole = which == "whole" or (which == "background" and self.keeps_whole)
        side = "background" if which == "whole" else which
        roles = self.training, self.test
        return [self.filtering.files(getattr(role, side), whole=whole) for role in roles]

    def inputs(self, images: Sequence[Which | Literal["whole"]]) -> Iterator[Stage]:
        """Give what must be stored before those kinds of image can be read."""
        yield from (each.model.maps for each in self.test.absent.reconstructors)
        yield from (population.site_map for population in self.cohorts[1].populations)
        for which in images:
            yield from self.files(which)

    def source(self, store: Store) -> ImageSource:
        """Draw the truth, and name each pair's files."""
        roles, populations = (self.training, self.test), self.cohorts[1].populations
        cases = np.concatenate(
            [_cases(store, r.present.cohort, r.present.contrasts) for r in roles]
        )
        cases["training"] = np.arange(len(cases)) < self.cohorts[0].cases
        cases["cluster"][~cases["training"]] += cases["cluster"][cases["training"]][-1] + 1
        names = [np.concatenate([*map(file_names, self.files(which))]) for which in FILE_ORDER]
        return ImageSource(
            cases=cases,
            slabs=np.stack(names, axis=1)[cases["cluster"]],
            maps=[each.model.maps.name for each in self.test.absent.reconstructors],
            layouts=[population.site_map.name for population in populations],
            zones=[list(population.site_map.zones) for population in populations],
            voxel_mm=populations[0].site_map.body.grid.voxel_mm,
            margin_px=self.filtering.margin_px,
            postfilter=self.filtering.left_to_apply,
            display=self.display,
        )


@lru_cache(maxsize=64)
def file_names(files: SeriesFiles) -> NDArray[np.bytes_]:
    """Name each patient's file. Many tasks of one worker read the same."""
    return np.array([stage.name for stage in files.by_patient()], np.bytes_)


@lru_cache(maxsize=16)
def _cases(store: Store, cohort: Cohort, contrasts: Contrasts) -> NDArray[np.void]:
    rows = []
    for number, patient in enumerate(cohort.patients):
        assert patient.lesions
        sites, cases = patient.lesions.sites, patient.cases
        drawn = sites.draw(store)[["z", "y", "x", "zone"]].tolist()
        rows += [
            (patient.population.anatomy, *site, distance_mm, contrasts.of_case(case), number, False)
            for case, site, distance_mm in zip(cases, drawn, sites.distances_mm(store), strict=True)
        ]
    return np.array(rows[: cohort.cases], CASE)
