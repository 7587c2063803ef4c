"""Noise-free projections of one patient's lesions."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recon import phantoms, simulation
from sweep.store.files import Store
from sweep.store.keys import Recipe
from sweep.store.randomness import seed_at

from .camera import S_PER_PHOTON, CameraSetup, Uptakes, monte_carlo
from .sites import PatientSites
from .stage import Arrays, Cost, Stage
from .user_projections import UserProjections

_PHOTONS_PER_TASK = 1_000_000
_LESIONS_PER_TASK = 25


class LesionModel(Recipe):
    """How lesions are made: as spheres centred on voxels, or from the user's projections.

    Attributes
    ----------
    reference : tuple of (tissue, weight)
        The uptakes whose weighted sum is the concentration of a lesion of contrast 1.
    given : tuple of UserProjections
        One for each row of the user's table of centres, at contrast 1.
    """

    sources = ("recon/phantoms/lesions.py",)

    setup: CameraSetup
    diameter_mm: float
    photons: int
    reference: Uptakes
    given: tuple[UserProjections, ...]

    def unit_concentration(self, uptakes: Mapping[str, float]) -> float:
        """Give what a lesion of contrast 1 adds in a patient with those uptakes."""
        return 1.0 if self.given else sum(uptakes[name] * weight for name, weight in self.reference)

    def sphere(
        self, site: np.void, oversampling: int = 1
    ) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
        """Give the box around a lesion: its corner, and the share of each voxel inside it."""
        grid = self.setup.body.grid
        centre_mm = [axis[site[name]] for axis, name in zip(grid.axes_mm(), "zyx", strict=True)]
        corner, fractions = phantoms.sphere(grid.refined(oversampling), centre_mm, self.diameter_mm)
        return np.asarray(corner), fractions

    def project(self, site: np.void, seed: int) -> dict[str, NDArray[Any]]:
        """Give a lesion's Footprint at unit concentration, and perhaps its ``scatter``."""
        setup = self.setup
        if self.given:
            given, geometry = self.given[site["row"]], setup.camera().geometry
            windows = given.windows(geometry)
            given.check_centre(windows[0], geometry, site[["z", "y", "x"]].item())
            return simulation.Footprint.from_dense(windows)._asdict()
        corner, fractions = sphere = self.sphere(site, setup.oversampling)
        (footprint,) = simulation.lesion_primaries(*setup.simulator_arguments(), [sphere])
        arrays = footprint._replace(patches=setup.merged(footprint.patches))._asdict()
        if self.photons:
            arrays["scatter"] = monte_carlo(setup).scatter(
                fractions, corner=corner, photons=self.photons, seed=seed
            )
        return arrays


class LesionProjections(Stage):
    """The lesions of one patient, whose role and number are its ``address``."""

    kind = task = "lesions"
    sources = ("sweep/store/randomness.py",)

    model: LesionModel
    sites: PatientSites
    address: tuple[str, int] = field(compare=False)

    @property
    def batch(self) -> Hashable:
        role, number = self.address
        lesions = min(_LESIONS_PER_TASK, _PHOTONS_PER_TASK // max(self.model.photons, 1))
        return self.model.key, role, number // max(1, lesions // self.sites.count)

    def inputs(self) -> Iterable[Stage]:
        return (self.sites.site_map,)

    def cost(self) -> Cost:
        setup, photons, count = self.model.setup, self.model.photons, self.sites.count
        n_z, _, n_u = setup.body.grid.shape
        size = 4 * setup.bins * 24**2 / (n_z * n_u) + (setup.bins / 8 if photons else 0)
        return Cost(count * (0.02 + photons * S_PER_PHOTON), count * size)

    def compute(self, store: Store) -> Arrays:
        arrays: dict[str, NDArray] = {}
        for index, site in enumerate(self.sites.draw(store)):
            seed = seed_at(self.sites.seed, "lesion-scatter", *site.item())
            arrays |= {f"{name}{index}": a for name, a in self.model.project(site, seed).items()}
        return arrays

    def add_to(
        self, mean: NDArray[np.float32], rows: range, amounts: Sequence[float], store: Store
    ) -> None:
        """Add each lesion, times its amount, to the leading windows and ``rows`` in ``mean``."""
        tallies = []
        for amount, (footprint, tally) in zip(amounts, self._stored(store), strict=True):
            leading = footprint._replace(patches=footprint.patches[: len(mean)])
            leading.add_to(mean, amount, rows=rows)
            if tally is not None:
                tallies.append(tally * np.float32(amount))
        if tallies:
            scatter = self.model.setup.expanded(np.sum(tallies, axis=0))
            mean += scatter[: len(mean), :, rows.start : rows.stop]

    def _stored(self, store: Store) -> Iterator[tuple[simulation.Footprint, NDArray | None]]:
        arrays = store.load(self.name)
        for index in range(self.sites.count):
            parts = (arrays[f"{name}{index}"] for name in simulation.Footprint._fields)
            yield simulation.Footprint(*parts), arrays.get(f"scatter{index}")
