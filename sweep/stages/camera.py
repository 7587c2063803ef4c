"""A body in front of a camera."""

from dataclasses import field, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

import recon
from recon import phantoms, simulation
from sweep.store.keys import Recipe

from .bodies import Body, voxelized

Uptakes = tuple[tuple[str, float], ...]

S_PER_PHOTON = 3.0e-6
_IDLE_WORKER_BYTES = 400e6


class Orbit(Recipe):
    """Where the detector is in each view."""

    sources = ("recon/geometry.py",)

    angles_deg: tuple[float, ...]
    radius_mm: tuple[float, ...]

    def geometry(self, grid: phantoms.Grid) -> recon.Geometry:
        return recon.Geometry(grid.shape, grid.voxel_mm, self.angles_deg, self.radius_mm)


class CameraSetup(Recipe):
    """An isotope in a body, and the camera that records it.

    Attributes
    ----------
    flanks : tuple
        For each photopeak, the windows below and perhaps above it; empty without scatter.
    columns : int
        How many columns of voxels cross the body, for estimates of cost.
    """

    sources = ("recon/simulation", "recon/projection", "recon/_[a-z]*.py")

    body: Body
    oversampling: int
    orbit: Orbit
    collimator: recon.Collimator
    isotope: str
    peaks: tuple[simulation.Window, ...]
    flanks: tuple[tuple[simulation.Window, ...], ...]
    energy_resolution: float
    crystal_mm: float
    absorption: tuple[tuple[float, float], ...]
    columns: int = field(compare=False)

    def camera(self) -> simulation.Camera:
        return simulation.Camera(
            self.orbit.geometry(self.body.grid),
            self.collimator,
            sum(self.flanks, self.peaks),
            self.energy_resolution,
            self.crystal_mm,
            self.absorption,
        )

    def simulator_arguments(self) -> tuple[simulation.Camera, simulation.Isotope, phantoms.Phantom]:
        """Give the leading arguments of every simulator."""
        isotope = simulation.ISOTOPES[self.isotope]
        return self.camera(), isotope, self.body.voxels(self.oversampling)

    def merged(self, windows: NDArray[np.float32]) -> NDArray[np.float32]:
        """Sum the photopeaks into the first window, leaving the flanks after it."""
        count = len(self.peaks)
        return np.concatenate([windows[:count].sum(axis=0, keepdims=True), windows[count:]])

    def expanded(self, tally: NDArray[np.float32]) -> NDArray[np.float32]:
        """Turn a Monte Carlo tally into merged windows."""
        return self.merged(simulation.expand_scatter(self.camera(), tally))

    def rough_totals(self, uptakes: Uptakes, grid: phantoms.Grid) -> NDArray[np.float64]:
        """Estimate each photopeak's primary counts from a few views, for use in ratios only."""
        step = max(1, len(self.orbit.angles_deg) // 12)
        orbit = Orbit(self.orbit.angles_deg[::step], self.orbit.radius_mm[::step])
        camera = replace(self.camera(), geometry=orbit.geometry(grid), windows=self.peaks)
        phantom = voxelized(self.body.phantom, grid)
        isotope, activity = simulation.ISOTOPES[self.isotope], phantom.activity(dict(uptakes))
        return simulation.primaries(camera, isotope, phantom, activity).sum((1, 2, 3), np.float64)

    @cached_property
    def bins(self) -> int:
        """How many values one scan has, in all its merged windows."""
        n_z, _, n_u = self.body.grid.shape
        return (1 + sum(map(len, self.flanks))) * len(self.orbit.angles_deg) * n_z * n_u

    @cached_property
    def voxel_views(self) -> int:
        """The size of one projection of the body, to which its time is proportional."""
        return self.columns * self.body.grid.shape[0] * len(self.orbit.angles_deg)

    @cached_property
    def resident_bytes(self) -> float:
        """What a worker keeps between tasks: its libraries, the projector and some scans."""
        return _IDLE_WORKER_BYTES + 4 * self.voxel_views + 20 * self.bins


@lru_cache(maxsize=1)
def monte_carlo(setup: CameraSetup) -> "simulation.MonteCarlo":
    """Prepare the simulator, which then serves every source in that body."""
    return simulation.MonteCarlo(*setup.simulator_arguments())
