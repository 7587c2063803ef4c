"""Fitting the solids of the mean man to another physique."""

from __future__ import annotations  # or each piece would evaluate those of its closure

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .physique import Organ
from .solids import Floats, Piece, Solid, Table, all_boxes

# The share of a change of girth that the skeleton and the organs follow. The rest is fat.
_FRAME_SHARE = 0.35
_HEIGHTS_MM = np.arange(-480.0, 481.0, 8.0)


@dataclass(frozen=True, eq=False)
class Warp:
    """Moves each transverse plane along the body, and stretches it about the body's axis.

    The plane at each of `_HEIGHTS_MM` goes to ``z_mm``, stretched by ``depth`` and ``breadth``.
    """

    z_mm: Floats
    depth: Floats
    breadth: Floats
    _undone: dict[Any, tuple[Floats, ...]] = field(default_factory=dict, init=False, repr=False)

    def __call__(self, *solids: Solid) -> Solid:
        return _Warped(solids, self)

    def at(self, z_mm: float | Floats) -> list[Any]:
        """Give where the planes at some heights go, and their stretch in depth and breadth."""
        rise, depth, breadth = (
            np.interp(z_mm, _HEIGHTS_MM, column)
            for column in (self.z_mm - _HEIGHTS_MM, self.depth, self.breadth)
        )
        return [z_mm + rise, depth, breadth]

    def undo(self, z: Floats, y: Floats, x: Floats) -> tuple[Floats, Floats, Floats]:
        """Give where some points came from."""
        if (key := (z.shape, z.tobytes())) not in self._undone:  # many pieces share their heights
            columns = self.z_mm - _HEIGHTS_MM, self.depth, self.breadth
            rise, *stretches = (np.interp(z, self.z_mm, column) for column in columns)
            self._undone[key] = z - rise, *stretches
        z_mm, depth, breadth = self._undone[key]
        return z_mm, y / depth, x / breadth

    def after_lift(self, lifts: Table) -> Warp:
        """Give the warp of organs that first slide along the body, by rows of ``z, lift``."""
        heights, lift_mm = np.transpose(lifts)
        return Warp(*self.at(_HEIGHTS_MM + np.interp(_HEIGHTS_MM, heights, lift_mm)))


def skin_and_frame(
    girths: Table, height: float, slack: Sequence[float], middle_mm: float = 0.0
) -> tuple[Warp, Warp]:
    """Give the warp of the skin, and that of all beneath the fat.

    Parameters
    ----------
    girths : rows of ``z, depth, breadth`` by rising z
        Ratios to the mean man.
    height : float
        The ratio of lengths along the body.
    slack : (depth, breadth)
        How far the mean man's frame could be stretched within his skin. In a body so lean that
        this fat is used up, the frame shrinks with the skin.
    middle_mm : float
        The plane that goes to z = 0.
    """
    levels, *ratios = np.transpose(girths)
    level = np.interp(_HEIGHTS_MM, levels, np.arange(len(levels)))
    eased = level - np.sin(2 * np.pi * level) / (4 * np.pi)
    skin = [np.interp(eased, np.arange(len(levels)), ratio) for ratio in ratios]
    frame = [np.minimum(r**_FRAME_SHARE, r * most) for r, most in zip(skin, slack, strict=True)]
    z_mm = (_HEIGHTS_MM - middle_mm) * height
    return Warp(z_mm, *skin), Warp(z_mm, *frame)


@dataclass(frozen=True)
class _Warped:
    solids: Sequence[Solid]
    warp: Warp

    def pieces(self, inset_mm: float) -> Iterator[Piece]:
        warp = self.warp
        stretches = np.column_stack([warp.depth, warp.breadth])
        pieces = [piece for solid in self.solids for piece in solid.pieces(inset_mm)]
        # All boxes at once, since a skeleton has hundreds.
        boxes, places = all_boxes(pieces)
        crossed = _HEIGHTS_MM.searchsorted(boxes[:, :, 0]) + np.array([-1, 1])
        spans = crossed.clip(0, len(_HEIGHTS_MM) - 1).ravel()
        extremes = np.stack([f.reduceat(stretches, spans)[::2] for f in (np.minimum, np.maximum)])
        corners = boxes[:, :, 1:] * extremes[:, :, None]
        boxes[:, 0, 1:], boxes[:, 1, 1:] = corners.min(axis=(0, 2)), corners.max(axis=(0, 2))
        boxes[:, :, 0] = warp.at(boxes[:, :, 0])[0]
        for piece, place in zip(pieces, places, strict=True):

            def contains(*mesh: Floats, piece: Piece = piece) -> NDArray[np.bool_]:
                return piece.contains(*warp.undo(*mesh))

            yield Piece(boxes[place, 0], boxes[place, 1], contains)


@dataclass(frozen=True)
class Varied:
    """An organ's solids, grown about the point that holds them, and then shifted."""

    solids: Sequence[Solid]
    organ: Organ
    anchor_mm: Sequence[float]

    def pieces(self, inset_mm: float) -> Iterator[Piece]:
        size = self.organ.size
        offset = np.multiply(self.anchor_mm, 1 - size) + self.organ.shift_mm
        for solid in self.solids:
            for piece in solid.pieces(inset_mm / size):

                def contains(*mesh: Floats, piece: Piece = piece) -> NDArray[np.bool_]:
                    return piece.contains(
                        *((a - o) / size for a, o in zip(mesh, offset, strict=True))
                    )

                yield Piece(piece.low * size + offset, piece.high * size + offset, contains)


@dataclass(frozen=True)
class Within:
    """The part of some solids that lies ``depth_mm`` or more inside a container of one piece."""

    solids: Sequence[Solid]
    container: Solid
    depth_mm: float

    def pieces(self, inset_mm: float) -> Iterator[Piece]:
        (room,) = self.container.pieces(self.depth_mm + inset_mm)
        for solid in self.solids:
            for piece in solid.pieces(inset_mm):

                def contains(*mesh: Floats, piece: Piece = piece) -> NDArray[np.bool_]:
                    return piece.contains(*mesh) & room.contains(*mesh)

                low, high = np.maximum(piece.low, room.low), np.minimum(piece.high, room.high)
                yield Piece(low, high, contains)


@dataclass(frozen=True)
class ClearOf:
    """The part of a solid of one piece that lies more than ``gap_mm`` from all of some others."""

    solid: Solid
    others: Sequence[Solid]
    gap_mm: float

    def pieces(self, inset_mm: float) -> Iterator[Piece]:
        (piece,) = self.solid.pieces(inset_mm)
        grown = [each for other in self.others for each in other.pieces(-self.gap_mm - inset_mm)]

        def contains(*mesh: Floats) -> NDArray[np.bool_]:
            inside = piece.contains(*mesh)
            for other in grown:
                if ((other.low <= piece.high) & (piece.low <= other.high)).all(axis=-1).any():
                    inside = inside & ~other.contains(*mesh).reshape(-1, *inside.shape).any(axis=0)
            return inside

        yield Piece(piece.low, piece.high, contains)
