"""The patient and the camera, as every later stage sees them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

import recon
from recon import phantoms, simulation
from sweep.store.keys import Recipe

from .subjects import Subject, voxelized

Uptakes = tuple[tuple[str, float], ...]


class Scene(Recipe):
    """An anatomy on the reconstruction's grid, which may be an axial crop of ``whole``."""

    sources = ("sweep/stages/scene.py",)

    subject: Subject
    grid: phantoms.Grid
    whole: phantoms.Grid

    def phantom(self, oversampling: int = 1) -> phantoms.Phantom:
        return voxelized(self.subject, self.grid.refined(oversampling))

    def uncropped(self) -> phantoms.Phantom:
        return voxelized(self.subject, self.whole)


class Orbit(Recipe):
    """Where the detector is in each view."""

    sources = ("recon/geometry.py",)

    angles_deg: tuple[float, ...]
    radius_mm: tuple[float, ...]

    def geometry(self, grid: phantoms.Grid) -> recon.Geometry:
        return recon.Geometry(grid.shape, grid.voxel_mm, self.angles_deg, self.radius_mm)


class Imaging(Recipe):
    """An isotope in a scene, and the camera that records it.

    ``flanks`` has, for each photopeak, the windows below and perhaps above it. It is empty for
    a simulation without scatter.
    """

    sources = ("recon/simulation", "recon/projection", "recon/_[a-z]*.py")

    scene: Scene
    oversampling: int
    orbit: Orbit
    collimator: recon.Collimator
    isotope: str
    peaks: tuple[simulation.Window, ...]
    flanks: tuple[tuple[simulation.Window, ...], ...]
    energy_resolution: float
    crystal_mm: float
    absorption: tuple[tuple[float, float], ...]

    def camera(self) -> simulation.Camera:
        return simulation.Camera(
            self.orbit.geometry(self.scene.grid),
            self.collimator,
            sum(self.flanks, self.peaks),
            self.energy_resolution,
            self.crystal_mm,
            self.absorption,
        )

    def set_up(self) -> tuple[simulation.Camera, simulation.Isotope, phantoms.Phantom]:
        """Give the leading arguments of every simulator."""
        isotope = simulation.ISOTOPES[self.isotope]
        return self.camera(), isotope, self.scene.phantom(self.oversampling)

    def merged(self, windows: NDArray[np.float32]) -> NDArray[np.float32]:
        """Sum the photopeaks into the first window, leaving the flanks after it."""
        count = len(self.peaks)
        return np.concatenate([windows[:count].sum(axis=0, keepdims=True), windows[count:]])

    def rough_totals(self, uptakes: Uptakes, grid: phantoms.Grid) -> NDArray[np.float64]:
        """Estimate each photopeak's primary counts from a few views, for use in ratios only."""
        step = max(1, len(self.orbit.angles_deg) // 12)
        orbit = Orbit(self.orbit.angles_deg[::step], self.orbit.radius_mm[::step])
        camera = replace(self.camera(), geometry=orbit.geometry(grid), windows=self.peaks)
        phantom = voxelized(self.scene.subject, grid)
        isotope, activity = simulation.ISOTOPES[self.isotope], phantom.activity(dict(uptakes))
        return simulation.primaries(camera, isotope, phantom, activity).sum((1, 2, 3), np.float64)
