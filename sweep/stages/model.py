"""What a reconstruction assumes of the patient and the camera, which need not be the truth."""

import math
from collections.abc import Hashable
from functools import lru_cache

import numpy as np

import recon
from sweep.store.files import Store
from sweep.store.keys import Recipe

from .bodies import Body
from .camera import CameraSetup, Orbit, Uptakes
from .stage import Arrays, Cost, Stage


class CountWeighted(Recipe):
    """The photopeaks' energies, each weighted by its share of the counts."""

    setup: CameraSetup
    uptakes: Uptakes

    def weights(self) -> dict[float, float]:
        totals = self.setup.rough_totals(self.uptakes, self.setup.body.grid)
        energies = [(peak.lower_kev + peak.upper_kev) / 2 for peak in self.setup.peaks]
        return dict(zip(energies, totals / totals.sum(), strict=True))


class Maps(Stage):
    """The attenuation, organs and support, on the reconstruction's grid."""

    kind = task = "maps"

    body: Body
    oversampling: int
    energy_kev: float | CountWeighted

    def cost(self) -> Cost:
        voxels = math.prod(self.body.grid.shape)
        return Cost(1e-7 * voxels * self.oversampling**3, 6 * voxels)

    def compute(self, store: Store) -> Arrays:
        energy, factor = self.energy_kev, self.oversampling
        weights = energy.weights() if isinstance(energy, CountWeighted) else {energy: 1.0}
        fine = self.body.voxels(factor)
        mu = np.zeros(self.body.grid.shape, np.float32)
        for energy_kev, weight in weights.items():
            fine_mu = fine.mu_per_cm(energy_kev)
            for z, y, x in np.ndindex(factor, factor, factor):
                mu += np.float32(weight / factor**3) * fine_mu[z::factor, y::factor, x::factor]
        _, n_y, n_x = mu.shape
        support = fine.outline().reshape(n_y, factor, n_x, factor).any(axis=(1, 3))
        return {"mu_per_cm": mu, "support": support, "organs": self.body.voxels().organs()}


class SystemModel(Recipe):
    """The projector of a reconstruction. An attenuation scale of 0 leaves attenuation out."""

    sources = ("recon/projection",)

    maps: Maps
    orbit: Orbit
    attenuation_scale: float
    collimator: recon.Collimator | None


@lru_cache(maxsize=1)
def projector(store: Store, model: SystemModel, user: Hashable = None) -> "recon.Projector":
    """Build a projector, which then serves every case that a worker reconstructs with it.

    A plug-in names itself as the ``user``, and so cannot change the one that others get.
    """
    maps = store.load(model.maps.name, "mu_per_cm", "support")
    scale = np.float32(model.attenuation_scale)
    return recon.Projector(
        model.orbit.geometry(model.maps.body.grid),
        mu_per_cm=maps["mu_per_cm"] * scale if scale else None,
        collimator=model.collimator,
        support=maps["support"],
        threads=1,
    )
