"""The layout in which the kernels work: columns along z, each a whole number of vectors long."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recon._jit import kernel
from recon._layout import LANES, Floats, aligned_empty, round_up

# Sums and ratios of values up to this stay within float32.
_LARGEST_VALUE = 1e15


def shaped(name: str, values: ArrayLike, shape: tuple[int, ...], axes: str) -> NDArray:
    array = np.asarray(values)
    if array.shape != shape:
        raise ValueError(f"{name} must have the shape {axes} = {shape}, got {array.shape}.")
    return array


def checked(
    name: str, values: ArrayLike, shape: tuple[int, ...], axes: str, *, signed: bool = False
) -> Floats:
    """Give a user's array as C-ordered float32, or say what is wrong with it."""
    array = shaped(name, values, shape, axes)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, got dtype {array.dtype}.")
    lowest = -_LARGEST_VALUE if signed else 0
    for extreme in float(array.min(initial=0)), float(array.max(initial=0)):
        if not lowest <= extreme <= _LARGEST_VALUE:
            raise ValueError(
                f"{name} must be finite, from {lowest:g} to {_LARGEST_VALUE:g}, got {extreme:g}. "
                "Replace such values."
            )
    return np.ascontiguousarray(array, dtype=np.float32)


class ColumnLayout:
    """How a volume is held as an image ``(column, padded z)`` of some of its columns.

    Attributes
    ----------
    shape : tuple of int
        The volume's. One of fewer than three axes is a single slice.
    zyx : tuple of int
        That shape with all three axes.
    picks : ndarray
        The columns' places in a flattened slice.
    image_shape : tuple of int
    """

    def __init__(self, shape: tuple[int, ...], picks: NDArray[np.intp]) -> None:
        self.shape, self.zyx, self.picks = shape, (1, 1, *shape)[-3:], picks
        self.image_shape = picks.size, round_up(self.zyx[0])

    @classmethod
    def of(cls, shape: tuple[int, ...], support: ArrayLike | None) -> Self:
        """Check a user's volume shape and mask. Without a mask all columns are held."""
        columns = np.ones(shape[1:], bool) if support is None else np.asarray(support)
        if len(shape) != 3 or columns.shape != shape[1:]:
            raise ValueError(
                "volume must have axes (z, y, x) and support (y, x), got shapes "
                f"{shape} and {columns.shape}."
            )
        return cls(shape, np.flatnonzero(columns))

    def uniform(self, value: float) -> Floats:
        image = aligned_empty(self.image_shape)
        image.fill(value)
        return image

    def image(self, volume: ArrayLike) -> Floats:
        """Convert a volume, whose shape the caller has checked."""
        values = np.ascontiguousarray(volume, dtype=np.float32)
        return to_columns(values.reshape(1, self.zyx[0], -1), self.picks)[0]

    def volume(self, image: Floats) -> Floats:
        n_z, n_y, n_x = self.zyx
        return from_columns(image[np.newaxis], n_z, n_y * n_x, self.picks).reshape(self.shape)

    def slices(self, image: Floats, z_indices: ArrayLike) -> Floats:
        z, n_z = np.asarray(z_indices), self.zyx[0]
        if z.ndim != 1 or (z.size and (z.dtype.kind not in "iu" or z.min() < 0 or z.max() >= n_z)):
            raise ValueError(f"z_indices must list slices from 0 to {n_z - 1}, got {z.tolist()}.")
        out = np.empty((z.size, len(image)), np.float32)
        _pick_slices(image, z.astype(np.intp), out)
        return out


def number_columns(picks: NDArray[np.intp], shape: tuple[int, ...]) -> NDArray[np.int32]:
    """Give a ``(y, x)`` map of each picked column's number, with -1 elsewhere."""
    numbers = np.full(shape, -1, np.int32)
    numbers.flat[picks] = np.arange(picks.size)
    return numbers


def to_columns(stack: Floats, picks: NDArray[np.intp] | None = None) -> Floats:
    """Turn ``(n, z, position)`` into ``(n, pick, padded z)``, with zeros as padding."""
    n, n_z, n_positions = stack.shape
    picks = np.arange(n_positions) if picks is None else picks
    columns = aligned_empty((n, picks.size, round_up(n_z)))
    columns[..., n_z:] = 0
    # One compiled version serves arrays that can be written to and those that cannot.
    stack = stack.view()
    stack.flags.writeable = False
    _gather(stack, picks, columns)
    return columns


def from_columns(
    columns: Floats, n_z: int, n_positions: int, picks: NDArray[np.intp] | None = None
) -> Floats:
    """Undo `to_columns`; positions that were not picked are zero."""
    stack = np.zeros((len(columns), n_z, n_positions), np.float32)
    _scatter(columns, np.arange(n_positions) if picks is None else picks, stack)
    return stack


@kernel
def _gather(stack: Floats, picks: NDArray[np.intp], columns: Floats) -> None:
    for n in range(len(stack)):
        for block in range(0, len(picks), LANES):
            for z in range(stack.shape[1]):
                for c in range(block, min(block + LANES, len(picks))):
                    columns[n, np.uintp(c), z] = stack[n, z, np.uintp(picks[np.uintp(c)])]


@kernel
def _pick_slices(image: Floats, slices: NDArray[np.intp], out: Floats) -> None:
    for block in range(0, len(image), LANES):
        for row, z in enumerate(slices):
            for c in range(block, min(block + LANES, len(image))):
                out[row, np.uintp(c)] = image[np.uintp(c), np.uintp(z)]


@kernel
def _scatter(columns: Floats, picks: NDArray[np.intp], stack: Floats) -> None:
    for n in range(len(stack)):
        for block in range(0, len(picks), LANES):
            for z in range(stack.shape[1]):
                for c in range(block, min(block + LANES, len(picks))):
                    stack[n, z, np.uintp(picks[np.uintp(c)])] = columns[n, np.uintp(c), z]
