"""Where the lesions are, and the anatomy that search regions come from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recon import phantoms
from sweep.store.keys import Recipe

from .randomness import stream_at
from .scene import Scene
from .subjects import anatomy_of

# The end slices lose counts off the detector, and would cut a lesion in two.
_END_SLICES = 4

SITE = np.dtype([("z", "i4"), ("y", "i4"), ("x", "i4"), ("zone", "i4"), ("distance_mm", "f8")])

Masks = dict[str, NDArray[np.bool_]]


class Placement(NamedTuple):
    """One scene's lesion sites.

    Attributes
    ----------
    sites : structured ndarray of dtype SITE
        In random order.
    rows : ndarray
        Each site's row in the user's table of centres, if there is one.
    mask, outline : boolean ndarray
        The voxels that may hold a lesion, and the columns that cross the body.
    reference : structured ndarray
        Each tissue's name, and the weight of its uptake in the mean reference concentration.
    """

    sites: NDArray[np.void]
    rows: NDArray[np.intp]
    mask: NDArray[np.bool_]
    outline: NDArray[np.bool_]
    reference: NDArray[np.void]


class Layout(Recipe):
    """Lesion sites in one scene. The driver computes it, as the rest of the graph depends on it."""

    kind = "layout"
    sources = ("sweep/stages/layout.py", "sweep/stages/randomness.py")

    scene: Scene
    zones: tuple[str, ...]
    reference: str
    count: int
    centres: tuple[tuple[float, float, float], ...] | None
    min_separation_px: float
    seed: int

    def place(self) -> Placement:
        phantom = self.scene.phantom()
        masks = {zone: _mask(phantom, zone, "sites") for zone in self.zones}
        rng, rows = stream_at(self.seed, "sites"), np.arange(self.count)
        if self.centres is None:
            centres, zone = self._drawn(masks, rng)
        elif len(self.centres) < self.count:
            raise ValueError(
                f"lesions.locations needs {self.count} sites, but phantom.centres lists "
                f"{len(self.centres)}; lower it."
            )
        else:
            rows = rng.permutation(len(self.centres))[: self.count]
            centres, zone = (each[rows] for each in self._listed(masks))
        organs, voxel_mm = phantom.organs(), phantom.grid.voxel_mm
        distance_mm = phantoms.boundary_distance_mm(organs, centres, voxel_mm)
        sites = np.rec.fromarrays([*centres.T, zone, distance_mm], dtype=SITE).view(np.ndarray)
        mask = np.any(list(masks.values()), axis=0)
        return Placement(sites, rows, mask, phantom.outline(), self._reference())

    def _drawn(self, masks: Masks, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
        inner = np.zeros((self.scene.grid.shape[0], 1, 1), bool)
        inner[_END_SLICES:-_END_SLICES] = True
        try:
            return phantoms.draw_sites(
                {name: mask & inner for name, mask in masks.items()},
                self.count,
                min_separation_px=self.min_separation_px,
                rng=rng,
            )
        except ValueError as error:
            raise ValueError(f"lesions.locations: {error}") from None

    def _listed(self, masks: Masks) -> tuple[NDArray, NDArray]:
        """Move the user's centres to the nearest voxels, and find the zone of each."""
        grid, listed = self.scene.grid, self.centres or ()
        first_mm = [axis[0] for axis in grid.axes_mm()]
        position_mm = anatomy_of(self.scene.subject).position_mm(np.array(listed))
        centres = np.floor((position_mm - first_mm) / grid.voxel_mm + 0.5).astype(np.intp)
        zones = []
        for given, centre in zip(listed, centres, strict=True):
            # The zone was sampled on this coarser grid, so a centre at its edge may fall beside it.
            near = tuple(slice(max(index - 1, 0), max(index + 2, 0)) for index in centre)
            shares = [mask[near].sum() for mask in masks.values()]
            if not (max(shares) and (centre >= 0).all() and (centre < grid.shape).all()):
                raise ValueError(
                    f"phantom.centres: (i, j, k) = {given} lies outside lesions.sites "
                    f"({', '.join(masks)}) or the slices; indices count from 0, in file order."
                )
            zones.append(np.argmax(shares))
        return centres, np.array(zones)

    def _reference(self) -> NDArray[np.void]:
        # On the whole phantom, so that a crop need not hold the reference tissue.
        phantom = self.scene.uncropped()
        mask = _mask(phantom, self.reference, "reference")
        activity = None if phantom.activity_map is None else phantom.activity_map[mask]
        totals = np.bincount(phantom.labels[mask], activity, len(phantom.tissues))
        names = [tissue.name for tissue in phantom.tissues]
        return np.rec.fromarrays([names[1:], totals[1:] / mask.sum()]).view(np.ndarray)


def _mask(phantom: phantoms.Phantom, name: str, setting: str) -> NDArray[np.bool_]:
    try:
        mask = phantom.mask(name)
    except ValueError as error:
        raise ValueError(f"lesions.{setting}: {error}") from None
    if not mask.any():
        raise ValueError(
            f"lesions.{setting}: no voxel of the study's slices is {name!r}; "
            "widen phantom.slices, or name another tissue."
        )
    return mask
