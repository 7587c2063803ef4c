"""From one scan to the slabs that are kept of its iterates."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

import recon
from recon import simulation
from sweep.methods.algorithm import Algorithm
from sweep.store.files import Store
from sweep.store.keys import Recipe

from .camera import CameraSetup
from .lesions import LesionProjections
from .model import SystemModel, projector
from .plugin_algorithm import PluginAlgorithm
from .scans import PatientScan
from .sites import PatientSites, zyx
from .stage import Arrays, Cost, Stage

_ITERATION_S_PER_VOXEL_VIEW = 0.7e-9
_NOISE_S_PER_BIN = 1.0e-8


class Reconstructor(Recipe):
    """An algorithm with its corrections; ``scatter_fwhm_px`` is None if scatter is left in."""

    algorithm: Algorithm
    model: SystemModel
    scatter_fwhm_px: float | None


class Slices(Recipe):
    """Slices that are read whatever the patient."""

    indices: tuple[int, ...]


class PriorRegions(NamedTuple):
    """The regions of an anatomical prior: the organs, and perhaps each of some lesions."""

    lesions: LesionProjections | None


class ScanVolume(Recipe):
    """The reconstruction of one scan, of which iterations are checkpoints.

    Attributes
    ----------
    level : float
        The scan's counts over the study's; images are divided by it.
    read : PatientSites or Slices
        Where it is read.
    """

    scan: PatientScan
    reconstructor: Reconstructor
    regions: PriorRegions | None
    level: float
    read: PatientSites | Slices

    def inputs(self) -> list[Stage]:
        site_maps = [self.read.site_map] if isinstance(self.read, PatientSites) else []
        return [self.reconstructor.model.maps, *site_maps, *self.scan.inputs()]

    def slices(self, reach: int, store: Store) -> NDArray[np.intp]:
        """List the slices within reach of those that are read."""
        read = self.read.indices if isinstance(self.read, Slices) else self.read.draw(store)["z"]
        distances = np.subtract.outer(np.arange(self.scan.setup.body.grid.shape[0]), read)
        return np.flatnonzero(abs(distances).min(axis=1) <= reach)

    def slice_count(self, reach: int) -> int:
        """Estimate how many `slices` gives."""
        if isinstance(self.read, Slices):
            count = len(self.read.indices) + 2 * reach
        else:
            count = self.read.count * (1 + 2 * reach)
        return min(count, self.scan.setup.body.grid.shape[0])

    def iterates(self, iterations: list[int], store: Store) -> Iterator[tuple[int, Any]]:
        algorithm, fwhm_px = self.reconstructor.algorithm, self.reconstructor.scatter_fwhm_px
        windows, scatter = self.scan.windows(store, with_flanks=fwhm_px is not None), None
        if fwhm_px is not None:
            scatter = simulation.smooth_scatter(_tew(self.scan.setup, windows[1:]), fwhm_px)
        user = algorithm if isinstance(algorithm, PluginAlgorithm) else None
        operator = projector(store, self.reconstructor.model, user)
        regions = self._region_labels(store)
        return algorithm.iterates(
            operator, windows[0], iterations, scatter=scatter, regions=regions
        )

    def _region_labels(self, store: Store) -> NDArray[np.int32] | None:
        if self.regions is None:
            return None
        maps = self.reconstructor.model.maps
        labels = store.load(maps.name, "organs")["organs"].astype(np.int32)
        if lesions := self.regions.lesions:
            for label, site in enumerate(lesions.sites.draw(store), start=labels.max() + 1):
                corner, fractions = lesions.model.sphere(site)
                labels[tuple((np.argwhere(fractions >= 0.5) + corner).T)] = label
                labels[tuple(zyx(site))] = label  # a lesion smaller than a voxel still has a region
        return labels


class Slab(Stage):
    """One iterate, within the body's outline and within ``reach`` of the slices that are read."""

    kind, task = "slab", "reconstruct"

    volume: ScanVolume
    iteration: int
    reach: int

    @cached_property
    def key(self) -> str:
        return f"{self.volume.key}-{self.iteration}-{self.reach}"  # a plan has millions: no hash

    @property
    def batch(self) -> Hashable:
        return self.volume.key

    def inputs(self) -> Iterable[Stage]:
        return self.volume.inputs()

    @classmethod
    def batch_cost(cls, stages: Sequence[Self]) -> Cost:
        volume, iterations = stages[0].volume, max(slab.iteration for slab in stages)
        setup, tissues = volume.scan.setup, 1 + len(volume.scan.emission.varying)
        return Cost(
            iterations * setup.voxel_views * _ITERATION_S_PER_VOXEL_VIEW
            + setup.bins * _NOISE_S_PER_BIN,
            4 * setup.columns * sum(volume.slice_count(slab.reach) for slab in stages),
            setup.resident_bytes + 8 * tissues * setup.bins,
            reconstructions=1,
        )

    @classmethod
    def compute_batch(cls, stages: Sequence[Self], store: Store) -> Iterator[tuple[Self, Arrays]]:
        volume, iterations = stages[0].volume, sorted({slab.iteration for slab in stages})
        for iteration, iterate in volume.iterates(iterations, store):
            for slab in (slab for slab in stages if slab.iteration == iteration):
                kept = volume.slices(slab.reach, store)
                values = iterate.slices(kept) / np.float32(volume.level)
                yield slab, {"slices": kept, "values": values}


def _tew(setup: CameraSetup, flanks: NDArray[np.float32]) -> NDArray[np.float32]:
    total = np.zeros_like(flanks[0])
    by_peak = np.split(flanks, len(setup.peaks))
    for peak, sides, counts in zip(setup.peaks, setup.flanks, by_peak, strict=True):
        total += recon.tew(
            *counts,
            lower_kev=sides[0].width_kev,
            upper_kev=sides[1].width_kev if len(sides) > 1 else None,
            peak_kev=peak.width_kev,
        )
    return total
