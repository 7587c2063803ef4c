"""The solids that anatomies are built from. Lengths are in mm, and points are ``(z, y, x)``."""

from __future__ import annotations  # or each piece would evaluate those of its closure

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import pairwise
from operator import add, mul, sub
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Table = Sequence[Sequence[float]]
Row = Sequence | Floats


class Piece(NamedTuple):
    """A bounding box, and a test of which points of an open ``z, y, x`` mesh are inside.

    Small parts are tested together, for speed: ``low`` and ``high`` then have a row for each, and
    the mesh has a first axis along those rows.
    """

    low: Floats
    high: Floats
    contains: Callable[[Floats, Floats, Floats], NDArray[np.bool_]]


class Solid(Protocol):
    def pieces(self, inset_mm: float) -> Iterator[Piece]:
        """Cover the solid, less a skin of ``inset_mm``, with pieces that may overlap."""


@dataclass(frozen=True)
class Ellipsoid:
    centre: Sequence[float]
    radii: Sequence[float]

    def pieces(self, inset_mm: float) -> Iterator[Piece]:
        centre, radii = np.array(self.centre, float), np.array(self.radii, float) - inset_mm

        def contains(*mesh: Floats) -> NDArray[np.bool_]:
            z, y, x = (((a - c) / r) ** 2 for a, c, r in zip(mesh, centre, radii, strict=True))
            return z + y <= 1 - x

        yield Piece(centre - radii, centre + radii, contains)


@dataclass(frozen=True)
class Tube:
    """A round-ended tube along a smooth path through rows of ``z, y, x, radius``."""

    path: Table

    @cached_property
    def _smooth_path(self) -> Floats:
        return _smoothed(self.path, 1 if len(self.path) > 2 else 0)

    def pieces(self, inset_mm: float) -> Iterator[Piece]:
        path = self._smooth_path - (0, 0, 0, inset_mm)
        low, high = path[:, :3] - path[:, 3:], path[:, :3] + path[:, 3:]
        lows, highs = np.minimum(low[:-1], low[1:]), np.maximum(high[:-1], high[1:])
        knots = path.T[..., None, None, None]
        yield Piece(lows, highs, partial(_in_capsule, knots[:, :-1], knots[:, 1:]))


@dataclass(frozen=True)
class Loft:
    """A smooth stack of sections, from rows of ``z, y, x, half_depth, half_width`` by rising z.

    Sections are ellipses at an ``exponent`` of 2, and squarer above it.
    """

    sections: Table
    exponent: float = 2.0

    @cached_property
    def _rows(self) -> Floats:
        return _smoothed(self.sections, 3)

    def section_at(self, z_mm: Floats) -> list[Floats]:
        """Give ``y, x, half_depth, half_width`` at some heights."""
        return _at_heights(self._rows, z_mm)

    def pieces(self, inset_mm: float) -> Iterator[Piece]:
        def contains(z: Floats, y: Floats, x: Floats) -> NDArray[np.bool_]:
            centre_y, centre_x, *halves = self.section_at(z)
            half_y, half_x = (np.maximum(half - inset_mm, 1e-9) for half in halves)
            across_y, across_x = abs(y - centre_y) / half_y, abs(x - centre_x) / half_x
            return across_y**self.exponent <= 1 - across_x**self.exponent

        rows = self._rows
        yield Piece(*_stack_bounds(rows[:, 0], rows[:, 1:3], rows[:, 3:], inset_mm), contains)


@dataclass(frozen=True)
class Plate:
    """A curved sheet, from rows by rising z: ``z``, then ``y, x, half_thickness`` of each knot."""

    sections: Table

    def pieces(self, inset_mm: float) -> Iterator[Piece]:
        rows = _smoothed(self.sections, 3)
        knots = rows[:, 1:].reshape(len(rows), -1, 3)
        knots = _smoothed(knots.swapaxes(0, 1), 1)
        for start, end in pairwise(knots):
            strip = np.column_stack([rows[:, 0], start, end])

            def contains(z: Floats, *plane: Floats, strip: Floats = strip) -> NDArray[np.bool_]:
                y0, x0, r0, y1, x1, r1 = _at_heights(strip, z)
                return _in_capsule((y0, x0, r0 - inset_mm), (y1, x1, r1 - inset_mm), *plane)

            both = np.vstack([start, end])
            yield Piece(*_stack_bounds(rows[:, 0], both[:, :2], both[:, 2:], inset_mm), contains)


@dataclass(frozen=True)
class BothSides:
    """Solids and their mirror images in the midline."""

    solids: Sequence[Solid]

    def pieces(self, inset_mm: float) -> Iterator[Piece]:
        for solid in self.solids:
            for piece in solid.pieces(inset_mm):
                yield piece
                yield _mirrored(piece)


def all_boxes(pieces: Sequence[Piece]) -> tuple[Floats, list[int | slice]]:
    """Stack some pieces' boxes as ``(box, low or high, axis)``, and give each piece's place."""
    places: list[int | slice] = []
    end = 0
    for piece in pieces:
        start, end = end, end + piece.low.size // 3
        places.append(slice(start, end) if piece.low.ndim > 1 else start)
    sides = (np.concatenate([piece[side] for piece in pieces], axis=None) for side in (0, 1))
    return np.stack([side.reshape(-1, 3) for side in sides], axis=1), places


def beads(path: Table, count: int) -> list[Ellipsoid]:
    """Space lymph nodes, 9 to 12 mm across and 14 long, evenly along a path of ``z, y, x`` rows."""
    points = _smoothed(path, 2)
    travelled = np.cumulative_sum(
        np.linalg.norm(np.diff(points, axis=0), axis=1), include_initial=True
    )
    stops = np.linspace(0, travelled[-1], count)
    centres = np.column_stack([np.interp(stops, travelled, column) for column in points.T])
    radii = np.resize([6.0, 5.0, 5.5, 6.0, 4.5], count)
    return [Ellipsoid(c.tolist(), (7.0, r, r)) for c, r in zip(centres, radii, strict=True)]


def _smoothed(table: Table | Floats, halvings: int) -> Floats:
    """Insert rows on a smooth curve through the given ones: four-point subdivision."""
    rows = np.array(table, float)
    for _ in range(halvings):
        padded = np.concatenate([2 * rows[:1] - rows[1:2], rows, 2 * rows[-1:] - rows[-2:-1]])
        finer = np.empty((2 * len(rows) - 1, *rows.shape[1:]))
        finer[::2] = rows
        finer[1::2] = (9 * (rows[:-1] + rows[1:]) - padded[:-3] - padded[3:]) / 16
        rows = finer
    return rows


def _at_heights(rows: Floats, z_mm: Floats) -> list[Floats]:
    return [np.interp(z_mm, rows[:, 0], column) for column in rows.T[1:]]


def _stack_bounds(
    heights: Floats, centres: Floats, halves: Floats, inset_mm: float
) -> tuple[Floats, Floats]:
    low = np.array([heights[0], *(centres - halves).min(axis=0)])
    high = np.array([heights[-1], *(centres + halves).max(axis=0)])
    return low + inset_mm, high - inset_mm


def _in_capsule(start: Row, end: Row, *mesh: Floats) -> NDArray[np.bool_]:
    """Test points against a tapered segment, whose ends are coordinates and then a radius."""
    *steps, taper = map(sub, end, start)
    offsets = [*map(sub, mesh, start)]
    length_squared, level = _dot(steps, steps), _dot(offsets, steps)
    along = np.minimum(np.maximum(level / length_squared, 0.0), 1.0)
    squared = _dot(offsets, offsets) + along * (along * length_squared - 2.0 * level)
    radius = np.maximum(start[-1] + along * taper, 0.0)
    return squared < radius * radius


def _dot(first: Sequence, second: Sequence) -> Floats:
    return reduce(add, map(mul, first, second))


def _mirrored(piece: Piece) -> Piece:
    low, high = piece.low.copy(), piece.high.copy()
    low[..., 2], high[..., 2] = -piece.high[..., 2], -piece.low[..., 2]
    return Piece(low, high, lambda z, y, x: piece.contains(z, y, -x))
