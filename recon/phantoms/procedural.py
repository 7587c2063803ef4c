"""Anatomies that are painted from solids, one layer over another."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .phantom import Grid, Phantom, Tissue
from .solids import Floats, Piece, Solid, all_boxes

Indices = NDArray[np.intp]
Sampled = tuple[tuple[slice, ...], NDArray[np.bool_]]


@dataclass(frozen=True)
class Layer:
    """Solids, less a skin of ``inset_mm``, filled with a tissue.

    A layer covers only the tissue named by ``over``, or by default anything inside the body.
    """

    tissue: str
    solids: Sequence[Solid]
    inset_mm: float = 0.0
    over: str | None = None


class ProceduralAnatomy:
    """A body that can be sampled on any grid.

    Its first layer fills the whole of it. A zone is the part of a tissue within a layer's solids.

    Attributes
    ----------
    tissues : tuple of Tissue
        The air outside, and then those of the body.
    uptake : dict
        The default mean and SD of the relative concentration in each tissue of the body.
    """

    def __init__(
        self,
        tissues: Mapping[Tissue, tuple[float, float]],
        layers: Sequence[Layer],
        zones: Mapping[str, Layer],
    ) -> None:
        self.tissues = (Tissue("outside", "air"), *tissues)
        self.uptake = {tissue.name: uptake for tissue, uptake in tissues.items()}
        self._layers = layers
        self._zones = zones

    def voxelize(self, grid: Grid) -> Phantom:
        """Label each voxel of a grid with the tissue at its centre."""
        axes = sampled_axes_mm(grid)
        label_of = {tissue.name: label for label, tissue in enumerate(self.tissues)}
        labels = np.zeros(grid.shape, np.uint8)
        for layer in self._layers:
            for box, inside in sample(layer.solids, layer.inset_mm, axes):
                under = labels[box]
                inside &= under > 0 if layer.over is None else under == label_of[layer.over]
                under[inside] = label_of[layer.tissue]
        zones = {name: np.zeros(grid.shape, bool) for name in self._zones}
        for name, zone in self._zones.items():
            for box, inside in sample(zone.solids, zone.inset_mm, axes):
                zones[name][box] |= inside & (labels[box] == label_of[zone.tissue])
        return Phantom(grid, labels, self.tissues, zones)

    def outline(
        self, y_mm: Floats, x_mm: Floats, length_mm: float, margin_mm: float
    ) -> NDArray[np.bool_]:
        """Mark the ``(y, x)`` columns within a margin of the body's middle ``length_mm``.

        This paints the skin alone, on few slices, so it costs far less than `voxelize`.
        """
        axes = [np.linspace(-length_mm / 2, length_mm / 2, 100), y_mm, x_mm]
        return self._outline(axes, margin_mm)

    def outline_on(self, grid: Grid) -> NDArray[np.bool_]:
        """Give ``voxelize(grid).outline()``, from the skin alone."""
        return self._outline(sampled_axes_mm(grid), 0.0)

    def _outline(self, axes: Sequence[Floats], margin_mm: float) -> NDArray[np.bool_]:
        outline = np.zeros((axes[1].size, axes[2].size), bool)
        for box, inside in sample(self._layers[0].solids, -margin_mm, axes):
            outline[box[1:]] |= inside.any(axis=0)
        return outline


def sampled_axes_mm(grid: Grid) -> list[Floats]:
    """Give the voxel centres, rounded so that a crop meets each surface just as the whole does."""
    return [axis.round(9) for axis in grid.axes_mm()]


def sample(solids: Sequence[Solid], inset_mm: float, axes: Sequence[Floats]) -> Iterator[Sampled]:
    """Yield the box of voxels around each piece of some solids, and which of them are inside."""
    pieces = [piece for solid in solids for piece in solid.pieces(inset_mm)]
    boxes, places = all_boxes(pieces)
    lows, highs = boxes.transpose(1, 2, 0)
    starts = np.transpose([axis.searchsorted(low) for axis, low in zip(axes, lows, strict=True)])
    stops = np.transpose([a.searchsorted(h, "right") for a, h in zip(axes, highs, strict=True)])
    seen = np.all(starts < stops, axis=1)
    z, y, x = axes[0][:, None, None], axes[1][:, None], axes[2]
    for piece, at in zip(pieces, places, strict=True):
        if isinstance(at, slice):
            if seen[at].any():
                yield _sample_parts(piece, starts[at], stops[at], axes)
        elif seen[at]:
            box = tuple(map(slice, starts[at].tolist(), stops[at].tolist()))
            yield box, piece.contains(z[box[0]], y[box[1]], x[box[2]])


def _sample_parts(piece: Piece, starts: Indices, stops: Indices, axes: Sequence[Floats]) -> Sampled:
    """Test a piece's parts in boxes of one size, and join them."""
    sizes, first, last = np.maximum(stops - starts, 0), starts.min(axis=0), stops.max(axis=0)
    z, y, x = (
        axis.take(start[:, None] + np.arange(size), mode="clip")
        for axis, start, size in zip(axes, starts.T, sizes.max(axis=0).tolist(), strict=True)
    )
    parts = piece.contains(z[:, :, None, None], y[:, None, :, None], x[:, None, None, :])
    inside, corners = np.zeros(last - first, bool), (starts - first).tolist()
    for part, (k, j, i), (n_z, n_y, n_x) in zip(parts, corners, sizes.tolist(), strict=True):
        inside[k : k + n_z, j : j + n_y, i : i + n_x] |= part[:n_z, :n_y, :n_x]
    return tuple(map(slice, first.tolist(), last.tolist())), inside
