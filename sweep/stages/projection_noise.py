"""Measuring the noise in projections that should have none.

Both measures give the variance per count, which is 1 for Poisson noise. Detail can only raise them.
"""

import math

import numpy as np
from numpy.typing import NDArray

_MEDIAN_OF_CHI_SQUARED = 0.4549  # with one degree of freedom
_ORDER = 4


def noise_between_bins(counts: NDArray[np.float32]) -> float:
    """Measure it from second differences along view, row and bin at once. Edges are outliers."""
    rough = mean = counts.astype(np.float64)
    for _ in range(3):
        rough = np.moveaxis(rough[:-2] - 2 * rough[1:-1] + rough[2:], 0, -1) / math.sqrt(6)
        mean = np.moveaxis(mean[:-2] + 4 * mean[1:-1] + mean[2:], 0, -1) / 6
    seen = mean > 0
    return _typical_square(rough[seen] / np.sqrt(mean[seen]), mean[seen])


def noise_between_views(counts: NDArray[np.float32]) -> float:
    """Measure it from each row's share of its view, which is steady even for a point source."""
    rows = counts.sum(axis=2, dtype=np.float64)
    if len(rows) <= _ORDER or not rows.any():
        return 0.0
    shares = rows.sum(axis=0) / rows.sum()
    expected = rows.sum(axis=1, keepdims=True) * shares
    spread = np.sqrt(expected * (1 - shares))
    residuals = np.divide(rows - expected, spread, out=np.zeros_like(rows), where=spread > 0)
    rough = np.diff(residuals, _ORDER, axis=0) / math.sqrt(math.comb(2 * _ORDER, _ORDER))
    return _typical_square(rough, np.broadcast_to(shares, rough.shape))


def _typical_square(values: NDArray[np.float64], weights: NDArray[np.float64]) -> float:
    if not values.size:
        return 0.0
    median = np.quantile(values.ravel() ** 2, 0.5, weights=weights.ravel(), method="inverted_cdf")
    return float(median) / _MEDIAN_OF_CHI_SQUARED
