"""The weights of each voxel's 26 neighbours, in the column layout."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recon._jit import kernel
from recon._layout import LANES, Floats, aligned_empty
from recon._simd import if_equal, load, splat, store
from recon.projection.columns import ColumnLayout, number_columns, shaped, to_columns

# float32 holds whole numbers exactly up to here.
_LARGEST_LABEL = 2**24
# Pads the labels, which are made non-negative.
_NO_REGION = -1.0


class Neighbours:
    """The neighbours that lie in the support and in a voxel's own region, at weight 1 / d."""

    def __init__(self, layout: ColumnLayout, regions: ArrayLike | None) -> None:
        (n_z, n_y, n_x), (n_columns, length) = layout.zyx, layout.image_shape
        numbers = np.pad(number_columns(layout.picks, (n_y, n_x)), 1, constant_values=-1)
        windows = np.lib.stride_tricks.sliding_window_view(numbers, (3, 3))
        self._around = np.ascontiguousarray(windows[np.divmod(layout.picks, n_x)].reshape(-1, 9))
        self._labels = aligned_empty((n_columns + 1, LANES + length))
        self._labels.fill(_NO_REGION)
        labels = 0 if regions is None else _label_columns(regions, layout)[:, :n_z]
        self._labels[:-1, LANES : LANES + n_z] = labels
        self._sums = aligned_empty((2, n_columns, length))

    def sums(self, image: Floats, part: slice) -> tuple[Floats, Floats]:
        """Give ``sum w`` and ``sum w f_n`` around ``image[part]``, valid until the next image's."""
        start, _, _ = part.indices(len(image))
        weights, totals = self._sums[:, part]
        _sum_neighbours(image, self._labels, self._around, start, weights, totals)
        return weights, totals

    def pairs(self, image: Floats, part: slice) -> Iterator[tuple[Floats, Floats]]:
        """Yield, for each of the 26 directions, the weights and values beside ``image[part]``."""
        # A missing column has the number -1, and so finds the last row, which is padding.
        labels = np.pad(self._labels[:, LANES:], ((0, 0), (1, 1)), constant_values=_NO_REGION)
        values = np.pad(image, ((0, 1), (1, 1)))
        centres = labels[:-1, 1:-1][part]
        for dy, dx, dz in np.ndindex(3, 3, 3):
            if distance := math.dist((dy, dx, dz), (1, 1, 1)):
                beside = self._around[part, 3 * dy + dx], slice(dz, dz + image.shape[1])
                same_region = (labels[beside] == centres) & (centres != _NO_REGION)
                yield same_region * np.float32(1 / distance), values[beside]


def _label_columns(regions: ArrayLike, layout: ColumnLayout) -> Floats:
    volume = shaped("regions", regions, layout.shape, "(z, y, x)")
    if volume.dtype.kind not in "biu":
        raise ValueError(
            f"regions must be integer labels, got dtype {volume.dtype}. Convert with astype(int)."
        )
    labels = volume.reshape(1, layout.zyx[0], -1).take(layout.picks, axis=2)
    if labels.min() < 0 or int(labels.max()) > _LARGEST_LABEL:
        labels = np.unique(labels, return_inverse=True)[1]
    return to_columns(labels.astype(np.float32))[0]


@kernel
def _sum_neighbours(
    image: Floats,
    labels: Floats,
    around: NDArray[np.int32],
    start: int,
    weights: Floats,
    totals: Floats,
) -> None:
    """Read one voxel beyond each column's ends, where the padded labels match no region."""
    length, stride = image.shape[1], labels.shape[1]
    for index in range(len(weights)):
        column = start + index
        for z in range(0, length, LANES):
            centre = load(labels, column * stride + LANES + z)
            centre = if_equal(
                centre, _NO_REGION, _NO_REGION - 1, centre
            )  # padding has no neighbours
            weight, total = splat(0), splat(0)
            for place in range(9):
                other = around[column, place]
                if other < 0:
                    continue
                in_plane = abs(place // 3 - 1) + abs(place % 3 - 1)
                for dz in range(-1, 2):
                    if in_plane or dz:
                        label = load(labels, other * stride + LANES + z + dz)
                        closeness = if_equal(label, centre, 1 / np.sqrt(in_plane + abs(dz)), 0)
                        value = if_equal(label, centre, load(image, other * length + z + dz), 0)
                        weight, total = weight + closeness, total + closeness * value
            store(weights, index * length + z, weight)
            store(totals, index * length + z, total)
