"""Which slices are reconstructed for those that are read, and what stands for the others.

Cutting a volume disturbs the slices at the cut. The disturbance falls to less than half with
each sigma of the modelled blur, whatever the iteration. docs/speed.md has the measurements.
"""

import math

import numpy as np
from numpy.typing import NDArray

# From the cut to a slice that is read, and to the end of a filter's tapering reach.
_SIGMAS_TO_READ, _SIGMAS_TO_FILTERED = 6.7, 2.8
# Beyond this many counts the noise is so low that the disturbance must be smaller still.
_USUAL_COUNTS, _SIGMAS_PER_LOG_COUNTS = 1e7, 0.9
_VECTOR = 16  # the projector works on this many slices at a time
_STEP = 8  # slabs start at multiples of this, so that many patients share a projector
_BLUR_SIGMAS = 3.5


def margin_slices(sigma_px: float, filter_reach: int, counts: float) -> int:
    """Count the slices that a slab needs on each side of one that is read."""
    more = _SIGMAS_PER_LOG_COUNTS * max(math.log(counts / _USUAL_COUNTS), 0)
    to_read, to_filtered = (sigma_px * (n + more) for n in (_SIGMAS_TO_READ, _SIGMAS_TO_FILTERED))
    return math.ceil(max(to_read, filter_reach + to_filtered))


def slab_around(first: int, last: int, margin: int, n_slices: int) -> range:
    """Give the slices to reconstruct for those from ``first`` to ``last``."""
    low, high = max(first - margin, 0), min(last + margin + 1, n_slices)
    depth = math.ceil((high - low + low % _STEP) / _VECTOR) * _VECTOR
    step = 2 * _STEP if high - low + low % (2 * _STEP) <= depth else _STEP
    start = max(min(low - low % step, n_slices - depth), 0)
    return range(start, min(start + depth, n_slices))


def usual_depth(span: int, margin: int, n_slices: int) -> int:
    """Give the most slices that `slab_around` takes for a run of ``span``."""
    return min(math.ceil((span + 2 * margin + _STEP - 1) / _VECTOR) * _VECTOR, n_slices)


def slab_count(depth: int, n_slices: int) -> int:
    """Count the places that a slab of that depth can have."""
    return math.ceil((n_slices - depth) / _STEP) + 1


def widened(rows: range, by: int, n_rows: int) -> range:
    return range(max(rows.start - by, 0), min(rows.stop + by, n_rows))


def within(rows: range, outer: range) -> slice:
    """Give the place of some rows in an array that holds the ``outer`` ones."""
    return slice(rows.start - outer.start, rows.stop - outer.start)


def blur_reach(sigma_px: float) -> int:
    """Count the rows on each side of a slab that `counts_from_outside` draws on."""
    return math.ceil(_BLUR_SIGMAS * sigma_px)


def counts_from_outside(
    mean: NDArray[np.float32], rows: range, slab: range, sigma_px: float
) -> NDArray[np.float32]:
    """Estimate what the slices beyond a slab send into its rows, to be modelled like scatter.

    ``mean`` is ``(view, z, u)`` over ``rows``: the noise-free counts that the model has to explain.
    Those beyond the slab, blurred as the model blurs, are as good as a projection of the outer
    slices themselves, and they are on the model's scale even where the model is wrong.
    """
    reach = blur_reach(sigma_px)
    offsets = np.arange(-reach, reach + 1)
    taps = np.exp(-0.5 * (offsets / max(sigma_px, 1e-3)) ** 2)
    found = np.zeros_like(mean[:, within(slab, rows)])
    for row in (row for row in rows if row not in slab):
        if reached := range(max(row - reach, slab.start), min(row + reach + 1, slab.stop)):
            weights = np.float32(taps[np.subtract(reached, row) + reach, None] / taps.sum())
            found[:, within(reached, slab)] += weights * mean[:, None, row - rows.start]
    return found
