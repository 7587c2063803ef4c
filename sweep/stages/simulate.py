"""Noise-free projections of backgrounds and lesions, and the noisy acquisitions made from them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recon import phantoms, simulation
from sweep.store.files import Store
from sweep.store.keys import Recipe

from .scene import Imaging, Uptakes
from .user_projections import UserProjections

_SOURCES = ("sweep/stages/simulate.py",)


class ScatterBatch(Recipe):
    """A share of a background's Monte Carlo photons."""

    kind = "scatter"
    sources = _SOURCES

    imaging: Imaging
    uptakes: Uptakes
    photons: int
    seed: int

    def run(self, store: Store) -> None:
        imaging = self.imaging
        activity = imaging.scene.phantom(imaging.oversampling).activity(dict(self.uptakes))
        tally = _monte_carlo(imaging).scatter(activity, photons=self.photons, seed=self.seed)
        store.save(self.name, {"scatter": tally})


class Background(Recipe):
    """One biodistribution without lesions. Primaries and scatter are stored apart.

    The user's ``own`` projections take the place of ours, brought to the scale of the lesions.
    ``uptakes`` is None if those are the user's too.
    """

    kind = "background"
    sources = _SOURCES

    imaging: Imaging
    uptakes: Uptakes | None
    batches: tuple[ScatterBatch, ...]
    own: UserProjections | None

    def run(self, store: Store) -> None:
        arrays = {} if self.uptakes is None else self._simulated(self.uptakes, store)
        if self.own:
            theirs = self.own.windows(self.imaging.camera().geometry)
            if arrays:
                ours = _with_scatter(self.imaging, arrays)[0]
                self.own.check_matches(theirs[0], ours)
                theirs *= ours.sum(dtype=np.float64) / theirs[0].sum(dtype=np.float64)
            arrays = {"primary": theirs, "share": np.array(1.0)}
        store.save(self.name, arrays)

    def _simulated(self, uptakes: Uptakes, store: Store) -> dict[str, NDArray]:
        imaging, scene = self.imaging, self.imaging.scene
        camera, isotope, phantom = imaging.set_up()
        primary = simulation.primaries(camera, isotope, phantom, phantom.activity(dict(uptakes)))
        arrays = {"primary": imaging.merged(primary), "share": np.array(1.0)}
        if self.batches:
            tallies = (store.load(batch.name)["scatter"] for batch in self.batches)
            arrays["scatter"] = np.asarray(sum(tallies)) / len(self.batches)
        if scene.grid != scene.whole:
            part, whole = (imaging.rough_totals(uptakes, g) for g in (scene.grid, scene.whole))
            arrays["share"] = part.sum() / whole.sum()
        return arrays


class Lesion(Recipe):
    """A sphere of unit concentration, centred on a voxel, or else the user's ``own`` lesion."""

    kind = "lesion"
    sources = _SOURCES

    imaging: Imaging
    centre: tuple[int, int, int]
    diameter_mm: float
    photons: int
    seed: int
    own: UserProjections | None


def sphere_at(
    centre: tuple[int, ...], diameter_mm: float, grid: phantoms.Grid, oversampling: int = 1
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Give the box around a sphere that is centred on a voxel: its corner and its fractions."""
    centre_mm = [axis[index] for axis, index in zip(grid.axes_mm(), centre, strict=True)]
    corner, fractions = phantoms.sphere(grid.refined(oversampling), centre_mm, diameter_mm)
    return np.asarray(corner), fractions


def simulate_lesions(lesions: Sequence[Lesion], store: Store) -> None:
    """Store lesions of one imaging set-up, each under its own key."""
    imaging = lesions[0].imaging
    grid = imaging.scene.grid
    spheres = [sphere_at(s.centre, s.diameter_mm, grid, imaging.oversampling) for s in lesions]
    footprints = simulation.lesion_primaries(*imaging.set_up(), spheres)
    for lesion, (corner, fractions), footprint in zip(lesions, spheres, footprints, strict=True):
        arrays = footprint._replace(patches=imaging.merged(footprint.patches))._asdict()
        if lesion.photons:
            arrays["scatter"] = _monte_carlo(imaging).scatter(
                fractions, corner=corner, photons=lesion.photons, seed=lesion.seed
            )
        store.save(lesion.name, arrays)


def import_lesions(lesions: Sequence[Lesion], store: Store) -> None:
    """Store the user's lesions in the form of ours."""
    for lesion in lesions:
        assert lesion.own
        geometry = lesion.imaging.camera().geometry
        windows = lesion.own.windows(geometry)
        lesion.own.check_centre(windows[0], geometry, lesion.centre)
        store.save(lesion.name, simulation.Footprint.from_dense(windows)._asdict())


class Scan(Recipe):
    """What the camera records of one case.

    Attributes
    ----------
    lesions : tuple of (Lesion, float)
        With each one's added concentration.
    counts : float
        The photopeak counts of the whole phantom without lesions.
    noise : int or None
        The seed of the Poisson noise; None is noise-free.
    """

    sources = _SOURCES

    background: Background
    lesions: tuple[tuple[Lesion, float], ...]
    counts: float
    noise: int | None

    def windows(self, store: Store, *, with_flanks: bool) -> NDArray[np.float32]:
        """Give ``(window, view, z, u)``: the summed photopeaks, and then perhaps their flanks."""
        wanted = slice(None if with_flanks else 1)
        background = _mean_background(store, self.background)
        scale = self.counts / background.whole_counts
        mean = background.windows[wanted] * np.float32(scale)
        tallies = []
        for lesion, concentration in self.lesions:
            arrays = store.load(lesion.name)
            if lesion.photons:
                tallies.append(arrays.pop("scatter") * np.float32(scale * concentration))
            arrays["patches"] = arrays["patches"][wanted]
            simulation.Footprint(**arrays).add_to(mean, scale * concentration)
        if tallies:
            mean += _expanded(self.background.imaging, np.sum(tallies, axis=0))[wanted]
        if self.noise is None:
            return mean
        # A bin's draw depends on its index alone, so leaving out the flanks changes no count.
        return simulation.poisson(mean, self.noise)


@lru_cache(maxsize=1)
def _monte_carlo(imaging: Imaging) -> "simulation.MonteCarlo":
    return simulation.MonteCarlo(*imaging.set_up())


class _MeanBackground(NamedTuple):
    windows: NDArray[np.float32]
    whole_counts: float


@lru_cache(maxsize=5)
def _mean_background(store: Store, background: Background) -> _MeanBackground:
    arrays = store.load(background.name)
    windows = _with_scatter(background.imaging, arrays)
    total = float(windows[0].sum(dtype=np.float64))
    if not total > 0:
        raise ValueError("the photopeaks record no counts; check phantom.uptake and the windows.")
    return _MeanBackground(windows, total / float(arrays["share"]))


def _with_scatter(imaging: Imaging, arrays: dict[str, NDArray]) -> NDArray[np.float32]:
    scatter = _expanded(imaging, arrays["scatter"]) if "scatter" in arrays else 0
    return arrays["primary"] + scatter


def _expanded(imaging: Imaging, tally: NDArray[np.float32]) -> NDArray[np.float32]:
    return imaging.merged(simulation.expand_scatter(imaging.camera(), tally))
