"""The 3D Gaussian postfilter."""

from dataclasses import dataclass
from typing import Any

import recon
from sweep.methods.postfilter import Postfilter


@dataclass(frozen=True)
class GaussianPostfilter(Postfilter):
    sources = (*Postfilter.sources, "recon/filters.py")
    axes = ("fwhm",)
    tapers = True

    fwhm_px: float

    def __post_init__(self) -> None:
        self._filter()  # which checks the settings

    def _filter(self) -> "recon.Gaussian":
        return recon.Gaussian(self.fwhm_px)

    @property
    def reach_slices(self) -> int:
        return self._filter().reach_slices

    def slices(self, volume: Any, indices: Any) -> Any:
        return self._filter().slices(volume, indices)
