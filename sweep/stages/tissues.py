"""Noise-free projections of a body. Each tissue is simulated once, and weighted by its uptake."""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recon import simulation
from sweep.store.files import Store
from sweep.store.keys import Recipe

from .camera import S_PER_PHOTON, CameraSetup, Uptakes, monte_carlo
from .depth import within
from .stage import Arrays, Cost, Stage
from .user_projections import UserProjections

_S_PER_VOXEL_VIEW = 3.0e-9


class ScatterBatch(Stage):
    """A share of the Monte Carlo photons of some tissues."""

    kind = task = "scatter"

    setup: CameraSetup
    uptakes: Uptakes
    photons: int
    seed: int

    def cost(self) -> Cost:
        return Cost(1 + self.photons * S_PER_PHOTON, self.setup.bins / 8)

    def compute(self, store: Store) -> Arrays:
        setup = self.setup
        activity = setup.body.voxels(setup.oversampling).activity(dict(self.uptakes))
        tally = monte_carlo(setup).scatter(activity, photons=self.photons, seed=self.seed)
        return {"scatter": tally}


class TissueProjections(Stage):
    """The projections of some tissues at fixed uptakes. Primaries and scatter are stored apart.

    Its array ``totals`` has the counts from the study's slices and from the whole phantom, on a
    scale of their own.

    Attributes
    ----------
    given : UserProjections or None
        These take the place of ours, brought to the scale of the lesions. ``uptakes`` is None if
        the lesions are the user's too.
    """

    kind = task = "tissues"

    setup: CameraSetup
    uptakes: Uptakes | None
    batches: tuple[ScatterBatch, ...]
    given: UserProjections | None

    def inputs(self) -> Iterable[Stage]:
        return self.batches

    def cost(self) -> Cost:
        setup, fine = self.setup, self.setup.oversampling**3
        return Cost(
            len(setup.peaks) * fine * setup.voxel_views * _S_PER_VOXEL_VIEW,
            4 * setup.bins,
            setup.resident_bytes + 24 * fine * math.prod(setup.body.grid.shape),
        )

    def compute(self, store: Store) -> Arrays:
        arrays = {} if self.uptakes is None else self._simulated(self.uptakes, store)
        if self.given is None:
            return arrays
        theirs = self.given.windows(self.setup.camera().geometry)
        if arrays:
            ours = _with_scatter(self.setup, arrays)[0]
            self.given.check_matches(theirs[0], ours)
            theirs *= ours.sum(dtype=np.float64) / theirs[0].sum(dtype=np.float64)
        return {"primary": theirs, "totals": np.ones(2)}

    def _simulated(self, uptakes: Uptakes, store: Store) -> dict[str, NDArray]:
        setup, body = self.setup, self.setup.body
        camera, isotope, phantom = setup.simulator_arguments()
        primary = simulation.primaries(camera, isotope, phantom, phantom.activity(dict(uptakes)))
        arrays: dict[str, NDArray] = {"primary": setup.merged(primary), "totals": np.ones(2)}
        if self.batches:
            tallies = (store.load(batch.name)["scatter"] for batch in self.batches)
            arrays["scatter"] = np.asarray(sum(tallies)) / len(self.batches)
        if body.grid != body.whole:
            totals = [setup.rough_totals(uptakes, grid).sum() for grid in (body.grid, body.whole)]
            arrays["totals"] = np.array(totals)
        return arrays


class Emission(Recipe):
    """What a body sends to the camera at any uptakes.

    Attributes
    ----------
    fixed : TissueProjections
        Of all tissues whose uptake is the same in every patient.
    varying : dict
        Of each other tissue, at an uptake of 1.
    """

    fixed: TissueProjections
    varying: dict[str, TissueProjections]

    @property
    def setup(self) -> CameraSetup:
        return self.fixed.setup

    @property
    def parts(self) -> list[TissueProjections]:
        return [self.fixed, *self.varying.values()]

    def mean(
        self, store: Store, uptakes: Mapping[str, float], counts: float, windows: slice, rows: range
    ) -> "MeanCounts":
        """Give some windows and rows, with so many photopeak counts from the whole phantom."""
        parts = _loaded(store, self)
        weights = np.array([1.0, *(uptakes[name] for name in self.varying)])
        by_row = (weights * parts.row_counts.T).sum(axis=1)
        if not (recorded := float(by_row.sum())) > 0:
            raise ValueError("the photopeaks record no counts; check phantom.uptake and windows.")
        cropped, whole = (weights * parts.totals.T).sum(axis=1)
        scale = float(counts / (recorded / (cropped / whole)))
        factors = (scale * weights).astype(np.float32)
        wanted = parts.windows[:, windows, :, rows.start : rows.stop]
        # Not through BLAS, whose rounding may depend on its number of threads.
        return MeanCounts(np.einsum("t,t...->...", factors, wanted), rows, scale * by_row, scale)


class MeanCounts(NamedTuple):
    """Noise-free ``windows`` of shape ``(window, view, z, u)``, over some ``rows``.

    Attributes
    ----------
    row_counts : ndarray
        The photopeak counts in each of all the detector's rows.
    scale : float
        The factor by which the projections of any concentration were scaled.
    """

    windows: NDArray[np.float32]
    rows: range
    row_counts: NDArray[np.float64]
    scale: float

    def cut(self, rows: range) -> "MeanCounts":
        """Keep only some of its rows."""
        return self._replace(windows=self.windows[:, :, within(rows, self.rows)], rows=rows)


class _Parts(NamedTuple):
    windows: NDArray[np.float32]
    row_counts: NDArray[np.float64]
    totals: NDArray[np.float64]


@lru_cache(maxsize=1)
def _loaded(store: Store, emission: Emission) -> _Parts:
    stored = [store.load(part.name) for part in emission.parts]
    totals = np.array([arrays["totals"] for arrays in stored])
    windows = np.stack([_with_scatter(emission.setup, arrays) for arrays in stored])
    return _Parts(windows, windows[:, 0].sum(axis=(1, 3), dtype=np.float64), totals)


def _with_scatter(setup: CameraSetup, arrays: dict[str, NDArray]) -> NDArray[np.float32]:
    return arrays["primary"] + (setup.expanded(arrays["scatter"]) if "scatter" in arrays else 0)
