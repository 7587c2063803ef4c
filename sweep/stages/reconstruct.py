"""From one scan to the slabs that are kept of its iterates."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

import recon
from recon import simulation
from sweep.plugins.code import PluginCode
from sweep.store.files import Store
from sweep.store.keys import Recipe

from .model import SystemModel, projector
from .own_algorithm import own_iterates
from .scene import Imaging
from .simulate import Scan, sphere_at


class Regions(Recipe):
    """The regions of an anatomical prior: the organs, and a sphere at each of some centres."""

    centres: tuple[tuple[int, int, int], ...]
    diameter_mm: float


class Algorithm(Recipe):
    """An iterative algorithm; ``scatter_fwhm_px`` is None without scatter correction."""

    sources = ("recon/algorithms", "recon/priors")

    algorithm: Any
    subsets: tuple[int, ...]
    beta: float
    scatter_fwhm_px: float | None

    @property
    def follows_scale(self) -> bool:
        """Whether scaling the counts only scales the image."""
        return not isinstance(self.algorithm, PluginCode) and self.algorithm.follows_scale


class Volume(Recipe):
    """One reconstruction, of which iterations are checkpoints.

    Attributes
    ----------
    level : float
        The scan's counts over the study's; images are divided by it.
    slices : tuple of int, or None
        The slices that are read. None keeps the whole volume.
    """

    kind = "slab"
    sources = ("sweep/stages/reconstruct.py",)

    scan: Scan
    model: SystemModel
    algorithm: Algorithm
    regions: Regions | None
    level: float
    slices: tuple[int, ...] | None

    def slab_name(self, iteration: int, reach: int) -> str:
        """Name the file that has every slice within ``reach`` of those read."""
        return f"{self.name}-{iteration}-{reach}"

    def kept_slices(self, reach: int) -> tuple[int, ...]:
        return _within_reach(self.slices, reach, self.model.maps.scene.grid.shape[0])

    def run(self, reaches: Mapping[int, int], store: Store) -> None:
        """Store a slab for each iteration in ``reaches``."""
        for iteration, iterate in self._iterates(store, sorted(reaches)):
            if iteration in reaches:
                kept = np.array(self.kept_slices(reaches[iteration]))
                values = iterate.slices(kept) / np.float32(self.level)
                name = self.slab_name(iteration, reaches[iteration])
                store.save(name, {"slices": kept, "values": values})

    def _iterates(self, store: Store, wanted: list[int]) -> Iterator[tuple[int, Any]]:
        algorithm, fwhm_px = self.algorithm, self.algorithm.scatter_fwhm_px
        windows = self.scan.windows(store, with_flanks=fwhm_px is not None)
        options: dict[str, Any] = {"regions": self._region_labels(store)}
        if fwhm_px is not None:
            estimate = _tew(self.scan.background.imaging, windows[1:])
            options["scatter"] = simulation.smooth_scatter(estimate, fwhm_px)
        system = projector(store, self.model)
        if isinstance(algorithm.algorithm, PluginCode):
            options |= {"subsets": algorithm.subsets, "beta": algorithm.beta}
            return own_iterates(algorithm.algorithm, system, windows[0], options, wanted)
        return algorithm.algorithm.iterates(system, windows[0], wanted, **options)

    def _region_labels(self, store: Store) -> NDArray[np.int32] | None:
        if self.regions is None:
            return None
        maps = self.model.maps
        labels = store.load(maps.name, "organs")["organs"].astype(np.int32)
        for label, centre in enumerate(self.regions.centres, start=labels.max() + 1):
            corner, fractions = sphere_at(centre, self.regions.diameter_mm, maps.scene.grid)
            labels[tuple((np.argwhere(fractions >= 0.5) + corner).T)] = label
            labels[centre] = label  # a lesion smaller than a voxel still has a region
        return labels


@lru_cache(maxsize=4096)  # a plan asks this for every volume, and many read the same slices
def _within_reach(slices: tuple[int, ...] | None, reach: int, n_z: int) -> tuple[int, ...]:
    if slices is None:
        return tuple(range(n_z))
    spans = (range(max(z - reach, 0), min(z + reach + 1, n_z)) for z in slices)
    return tuple(sorted(set().union(*spans)))


def _tew(imaging: Imaging, flanks: NDArray[np.float32]) -> NDArray[np.float32]:
    total = np.zeros_like(flanks[0])
    by_peak = np.split(flanks, len(imaging.peaks))
    for peak, sides, counts in zip(imaging.peaks, imaging.flanks, by_peak, strict=True):
        total += recon.tew(
            *counts,
            lower_kev=sides[0].width_kev,
            upper_kev=sides[1].width_kev if len(sides) > 1 else None,
            peak_kev=peak.width_kev,
        )
    return total
