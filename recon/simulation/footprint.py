"""The projections of a small source, kept as one small patch in each view."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recon.simulation._checks import non_negative


class Footprint(NamedTuple):
    """Plain arrays: store with ``np.savez(path, **footprint._asdict())``.

    Attributes
    ----------
    patches : ndarray of shape (window, view, rows, bins)
    corners : ndarray of shape (view, 2)
        The ``(z, u)`` of each patch's first pixel.
    detector_shape : ndarray of shape (2,)
    """

    patches: NDArray[np.float32]
    corners: NDArray[np.int64]
    detector_shape: NDArray[np.int64]

    @classmethod
    def from_dense(cls, projections: ArrayLike) -> "Footprint":
        """Keep every count of projections ``(window, view, z, u)``, in the smallest patches."""
        dense = non_negative("projections", projections)
        if dense.ndim != 4 or not dense.size:
            raise ValueError(
                f"projections must have axes (window, view, z, u), got shape {dense.shape}."
            )
        starts, sizes = [], []
        for filled in (dense.max(axis=(0, 3)) > 0, dense.max(axis=(0, 2)) > 0):
            first, length = filled.argmax(axis=1), filled.shape[1]
            spans = length - filled[:, ::-1].argmax(axis=1) - first
            sizes.append(spans[filled.any(axis=1)].max(initial=1))
            starts.append(np.minimum(first, length - sizes[-1]))
        corners = np.stack(starts, axis=1)
        patches = [
            dense[:, view, z : z + sizes[0], u : u + sizes[1]]
            for view, (z, u) in enumerate(corners)
        ]
        return cls(np.stack(patches, axis=1), corners, np.array(dense.shape[2:]))

    def add_to(
        self, projections: NDArray[np.floating], scale: float = 1.0, *, rows: range | None = None
    ) -> None:
        """Add ``scale`` times the footprint to projections ``(window, view, z, u)``, in place.

        They hold the detector's adjacent ``rows``; by default all.
        """
        n_rows, n_bins = self.detector_shape.tolist()
        rows = range(n_rows) if rows is None else rows
        if projections.shape != (shape := (*self.patches.shape[:2], len(rows), n_bins)):
            raise ValueError(f"projections must have shape {shape}, got {projections.shape}.")
        scaled = self.patches * np.float32(scale)
        height, width = scaled.shape[2:]
        for view, (z, u) in enumerate((self.corners - (rows.start, 0)).tolist()):
            first, end = max(z, 0), min(z + height, len(rows))
            if first < end:
                projections[:, view, first:end, u : u + width] += scaled[
                    :, view, first - z : end - z
                ]
