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
from .tissues import Emission, MeanCounts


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
        rows = range(self.setup.body.grid.shape[0])
        return self.recorded(store, self.background(store, rows, with_flanks=with_flanks))

    def background(self, store: Store, rows: range, *, with_flanks: bool) -> MeanCounts:
        """Give some rows without lesions or noise, which both scans of a pair share."""
        wanted = slice(None if with_flanks else 1)
        return self.emission.mean(store, self.uptakes(), self.counts, wanted, rows)

    def recorded(self, store: Store, background: MeanCounts) -> NDArray[np.float32]:
        """Add the lesions and the noise to a background, which is left as it is."""
        mean, rows = background.windows, background.rows
        if self.lesions:
            unit = self.lesions.model.unit_concentration(self.uptakes())
            amounts = [background.scale * (c * unit) for c in self.contrasts]
            self.lesions.add_to(mean := mean.copy(), rows, amounts, store)
        if self.noise is None:
            return mean
        # A bin's draw depends on its index alone, so leaving out flanks or rows changes no count.
        n_rows = len(background.row_counts)
        return simulation.poisson(mean, self.noise, first_row=rows.start, n_rows=n_rows)
