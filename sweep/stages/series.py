"""One kind of image of every patient in a cohort."""

from collections.abc import Iterable
from functools import cached_property
from itertools import cycle
from typing import Literal

from sweep.evaluations.evaluation import Which
from sweep.methods.postfilter import Postfilter
from sweep.store.keys import Recipe
from sweep.store.randomness import seed_at

from .patients import Cohort, Patient
from .plugin_filter import FilteredSlices, PluginFilter
from .reconstruct import PriorRegions, Reconstructor, ScanVolume, Slab, Slices
from .scans import PatientScan
from .stage import Group, Stage

# Enough for a Gaussian of FWHM 4.4 voxels, so that the usual widths can be added later for free.
_LEAST_REACH = 7
WHOLE_REACH = 1024  # the most slices that a study may have

Outlines = Literal["organs", "lesions"] | None


class Contrasts(Recipe):
    """The contrasts of a case set. Each run of as many cases has each of them once."""

    sources = ("sweep/store/randomness.py",)

    values: tuple[float, ...]
    seed: int

    def of_case(self, number: int) -> float:
        run, place = divmod(number, len(self.values))
        # Each run starts at random, or contrasts would keep in step with phantoms or uptakes.
        start = seed_at(self.seed, "contrast", run) if len(self.values) > 1 else 0
        return self.values[(start + place) % len(self.values)]


class Series(Recipe):
    """A volume for each patient. Series that need the same volume have equal recipes for it.

    Attributes
    ----------
    contrasts : Contrasts or None
        Only for the images with lesions.
    realization : int or None
        None for the noise-free background.
    reconstructors, searched : tuple
        For each population: how it is reconstructed, and the slices in which a lesion may lie.
    outlines : {"organs", "lesions", None}
        What the regions of the prior follow. "lesions" includes the organs.
    """

    cohort: Cohort
    which: Which
    contrasts: Contrasts | None
    realization: int | None
    reconstructors: tuple[Reconstructor, ...]
    searched: tuple[Slices, ...]
    outlines: Outlines

    @cached_property
    def volumes(self) -> list[ScanVolume]:
        in_turn = cycle(self.reconstructors), cycle(self.searched)
        return list(map(self._volume, self.cohort.patients, *in_turn))

    def _volume(
        self, patient: Patient, reconstructor: Reconstructor, searched: Slices
    ) -> ScanVolume:
        population, lesions, level, noise = patient.population, patient.lesions, patient.level, None
        read = lesions.sites if lesions else searched
        if self.realization is not None:
            noise = seed_at(patient.seed, "noise", self.which, self.realization)
        elif population.shares_uptakes:
            read = searched
            level = 1.0 if reconstructor.algorithm.follows_scale else level
        contrasts = tuple(map(self.contrasts.of_case, patient.cases)) if self.contrasts else ()
        scan = PatientScan(
            population.emission,
            population.uptake,
            patient.uptake_seed,
            population.counts * level,
            lesions if contrasts else None,
            contrasts,
            noise,
        )
        regions = self.outlines and PriorRegions(lesions if self.outlines == "lesions" else None)
        return ScanVolume(scan, reconstructor, regions, level, read)


class SeriesFiles(Group):
    """The files that hold a series at one iteration. Make one with `for_filter`."""

    series: Series
    iteration: int
    reach: int
    plugin: PluginFilter | None
    whole: bool

    @classmethod
    def for_filter(
        cls, series: Series, iteration: int, postfilter: Postfilter | PluginFilter, whole: bool
    ) -> "SeriesFiles":
        """Give those from which the filtered slices that are read come, or all if ``whole``."""
        reach = _LEAST_REACH
        # In doubling steps, so that most filters share one slab whatever else the grid holds.
        while reach < postfilter.reach_slices:
            reach *= 2
        whole_slab = whole or postfilter.reach_slices >= WHOLE_REACH
        plugin = postfilter if isinstance(postfilter, PluginFilter) else None
        return cls(series, iteration, WHOLE_REACH if whole_slab else reach, plugin, whole)

    def by_patient(self) -> list[Stage]:
        slabs: list[Stage] = []
        for volume in self.series.volumes:
            slab = Slab(volume, self.iteration, self.reach)
            margin = WHOLE_REACH if self.whole else 0
            slabs.append(FilteredSlices(slab, self.plugin, margin) if self.plugin else slab)
        return slabs

    def inputs(self) -> Iterable[Stage]:
        # One phantom after another, as a worker keeps only one projector.
        files, phantoms = self.by_patient(), len(self.series.reconstructors)
        return [file for first in range(phantoms) for file in files[first::phantoms]]
