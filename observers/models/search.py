"""The visual-search observer: find focal points first, then score only those."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from .focal_points import focal_points, strict_peaks
from .protocol import Training
from .scanning import ChannelObserver, ChannelReader, standard_normal
from .signal import excess_at_sites, mean_signal, window

_FEATURES = ("matched-filter", "intensity")


@dataclass(frozen=True, kw_only=True)
class VisualSearch(ChannelObserver):
    """Score as `CNPW` does, but only at the focal points of a feature map.

    The map is the image correlated with the mean lesion ("matched-filter") or the image itself
    ("intensity"); the search does not know the background.
    """

    feature: Literal["matched-filter", "intensity"] = "matched-filter"
    search_noise: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.feature not in _FEATURES:
            raise ValueError(f"feature must be {' or '.join(_FEATURES)}, got {self.feature!r}.")

    def fit(self, training: Training) -> ChannelReader:
        """Learn the mean lesion and, for search noise, how noisy the feature is."""
        signal = mean_signal(training, self.signal_radius_px)
        return ChannelReader(self, signal, _FocalSearch(self, signal, training))


class _FocalSearch:
    def __init__(self, observer: VisualSearch, signal: NDArray, training: Training) -> None:
        self._matched = observer.feature == "matched-filter"
        self._template = signal / (np.linalg.norm(signal) or 1)
        self._radius = observer.signal_radius_px
        self._spectra: dict[tuple[int, int], NDArray] = {}
        self._noise_sd = 0.0
        if observer.search_noise:
            reach = self._radius // 2  # of the sample of each training image's noise
            rim = self._radius if self._matched else 0
            noise = excess_at_sites(training, "absent", reach + rim)
            if self._matched:
                side = 2 * reach + 1
                noise = np.array([self._correlate(one, rim, rim, (side, side)) for one in noise])
            self._noise_sd = observer.search_noise * float(np.sqrt(np.mean(noise**2)))

    def __call__(self, image: NDArray, region: NDArray, rng: np.random.Generator | None) -> NDArray:
        rows, columns = np.flatnonzero(region.any(axis=1)), np.flatnonzero(region.any(axis=0))
        if not len(rows):
            return rows
        if not self._noise_sd:
            # The region and its neighbours settle the matter unless a plateau reaches into them.
            top, left = max(rows[0] - 1, 0), max(columns[0] - 1, 0)
            near = region[top : rows[-1] + 2, left : columns[-1] + 2]
            peaks = strict_peaks(self._feature(image, top, left, near.shape), near)
            if peaks is not None:
                y, x = np.divmod(np.flatnonzero(peaks), near.shape[1])
                return (y + top) * image.shape[1] + x + left
        feature = self._feature(image, 0, 0, image.shape)
        if self._noise_sd:
            # Lesion-sized blobs: white noise would make a focal point of every fifth pixel.
            white = standard_normal(rng, tuple(side + 2 * self._radius for side in image.shape))
            blobs = self._correlate(white, self._radius, self._radius, image.shape)
            feature = feature + self._noise_sd * blobs
        return np.flatnonzero(focal_points(feature, region))

    def _feature(self, image: NDArray, top: int, left: int, shape: tuple[int, ...]) -> NDArray:
        if not self._matched:
            return image[top : top + shape[0], left : left + shape[1]]
        # Rounding removes the FFT's ripple, which would raise false peaks on flat ground.
        step = 1e-10 * max(float(image.max()), -float(image.min())) or 1.0
        return np.rint(self._correlate(image, top, left, shape) / step) * step

    def _correlate(self, image: NDArray, top: int, left: int, shape: tuple[int, ...]) -> NDArray:
        """Correlate with the template in one rectangle, with zeros beyond the image."""
        height, width = (fft.next_fast_len(side + 2 * self._radius, real=True) for side in shape)
        size = (height, width)
        if size not in self._spectra:
            self._spectra[size] = fft.rfft2(self._template, size).conj()
        spectrum = fft.rfft2(window(image, top - self._radius, left - self._radius, size))
        return fft.irfft2(spectrum * self._spectra[size], size)[: shape[0], : shape[1]]
