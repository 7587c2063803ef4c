"""What the camera records of one patient."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from recon import simulation
from sweep.store.files import Store
from sweep.store.keys import Recipe

from .camera import CameraSetup
from .lesions import LesionProjections
from .patients import UptakeLaw
from .stage import Stage
from .tissues import Emission


class PatientScan(Recipe):
    """One acquisition.

    Attributes
    ----------
    counts : float
        The photopeak counts of the whole phantom without lesions.
    contrasts : tuple of float
        One for each of the ``lesions``.
    noise : int or None
        The seed of the Poisson noise; None is noise-free.
    """

    emission: Emission
    uptake: UptakeLaw
    uptake_seed: int
    counts: float
    lesions: LesionProjections | None
    contrasts: tuple[float, ...]
    noise: int | None

    @property
    def setup(self) -> CameraSetup:
        return self.emission.setup

    def inputs(self) -> Iterable[Stage]:
        return [*self.emission.parts, *filter(None, [self.lesions])]

    def uptakes(self) -> dict[str, float]:
        return self.uptake.draw(self.uptake_seed)

    def windows(self, store: Store, *, with_flanks: bool) -> NDArray[np.float32]:
        """Give ``(window, view, z, u)``: the summed photopeaks, and then perhaps their flanks."""
        uptakes, wanted = self.uptakes(), slice(None if with_flanks else 1)
        mean, scale = self.emission.mean(store, uptakes, self.counts, wanted)
        if self.lesions:
            unit = self.lesions.model.unit_concentration(uptakes)
            self.lesions.add_to(mean, [scale * (c * unit) for c in self.contrasts], store)
        # A bin's draw depends on its index alone, so leaving out the flanks changes no count.
        return mean if self.noise is None else simulation.poisson(mean, self.noise)
