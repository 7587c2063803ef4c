"""Work out, once, where each column lands in each view and how much it is blurred on the way.

Blur is a ladder of variances. A column enters a working plane at the rung of its own variance, and
one 3 x 3 blur takes the whole plane down a rung, so a view needs some twenty small blurs in all.
The ladder depends on nothing but the variance, so a column's response does not depend on which
other columns are present.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recon._layout import LANES, Floats, round_up
from recon.geometry import FWHM_PER_SIGMA, Collimator
from recon.projection.entries import (
    ENTRY,
    WIDTH_TOLERANCE,
    Records,
    interleaved,
    list_entries,
    number_slots,
)
from recon.projection.orbit import Doubles, Places, direction
from recon.projection.threads import spread_over

# Three taps with this variance, in pixels squared, also have a Gaussian's fourth moment.
_SMALLEST_STEP = 1 / 3
# Blur is followed this far beyond the shadow and the detector's sides...
_SIDE_SIGMAS = 4.0
# ...and this far beyond the end rows, from where it would have to come twice as far to matter.
_END_SIGMAS = 2.25

# A rung's entries, and the blur that leaves it: the rows it covers, and its outer taps.
RUNG = np.dtype(
    [
        ("first_entry", "i4"),
        ("end_entry", "i4"),
        ("first_row", "i4"),
        ("end_row", "i4"),
        ("tap_distance", "i4"),
        ("tap_weight", "f4"),
    ]
)


class Plan(NamedTuple):
    """All that the kernels need to know of the geometry."""

    entries: Records  # (view, entry), from the highest rung down, in pairs on one row
    rungs: Records  # (view, rung); rung 0 is unblurred and covers every row in use
    top_rung: NDArray[np.intp]  # (view,)
    slots: NDArray[np.int32]  # (view, column): numbered from 1 in order of use, or 0 if clear
    first_slot: NDArray[np.intp]  # (view + 1,): where each view's transmissions start in the table
    open_cells: Floats  # along a row of the plane: 1, but 0 in the gap between two rows
    n_rows: int  # of the plane, whose axes are (u, z)
    u_start: int  # where the detector begins in the plane
    below: int  # the cells at the end of a row that lie below the next row's first slice


def make_plan(
    places: Places,
    collimator: Collimator | None,
    views: range,
    shaded: Callable[[int], NDArray[np.bool_]],
    threads: int = 1,
) -> Plan:
    """Plan some views. Only the columns that ``shaded(view)`` marks get a slot of their own."""
    geometry = places.geometry
    n_z, _, n_u = geometry.shape
    length = round_up(n_z)

    def variance(view: int, reach_mm: Doubles) -> Doubles:
        if collimator is None:
            return np.zeros_like(reach_mm)
        fwhm_mm = collimator.fwhm_mm(geometry.radius_mm[view] - reach_mm)
        return (fwhm_mm / (FWHM_PER_SIGMA * geometry.voxel_mm)) ** 2

    largest = max(float(variance(view, places.reach_mm(view).min())) for view in views)
    sigma = math.sqrt(largest)
    if sigma > (limit := max(64, n_u)):
        raise ValueError(
            f"collimator blurs by a sigma of {sigma:.0f} voxels, over the limit of {limit}. "
            "Check that its widths, voxel_mm and radius_mm are all in mm."
        )
    ladder, taps = _ladder(largest)
    guard = int(taps["tap_distance"].max())
    side = math.ceil(_SIDE_SIGMAS * sigma) + 1
    end = max(math.ceil(_END_SIGMAS * sigma) - 1, 0)
    u_start, below = side + guard + 2, round_up(end, LANES // 2)
    row_length = round_up(below + max(n_z + end + guard, length))
    # A row holds the detector's slices, the room above them, a gap that no tap can cross, and the
    # room below the next row's slices. So every row's first slice starts a vector.
    open_cells = np.ones(row_length, np.float32)
    open_cells[row_length - below - guard : row_length - below] = 0
    n_rows = n_u + 2 * u_start
    if max((places.n_columns + 1) * length, n_rows * row_length) > np.iinfo(ENTRY["column"]).max:
        raise ValueError(
            f"A projector holds at most 2^31 voxels, got {places.n_columns} columns of {n_z}. "
            "Give a support, or use fewer slices or larger voxels."
        )
    rungs = np.tile(taps, (len(views), 1))

    def plan_view(index: int) -> tuple[Records, NDArray[np.int32], int]:
        view = views[index]
        rows, variances = places.bins(view) + u_start, variance(view, places.reach_mm(view))
        spread = _SIDE_SIGMAS * np.sqrt(variances) + 1
        used = u_start - side, u_start + n_u + side
        first_row, end_row = math.floor((rows - spread).min()), math.ceil((rows + spread).max()) + 1
        rungs[index, 0]["first_row"] = min(max(first_row, used[0]), used[1])
        rungs[index, 0]["end_row"] = min(max(end_row, used[0]), used[1])
        width = max(map(abs, direction(geometry, view)))
        entries = list_entries(rows, variances, width, ladder, rungs[index])
        entries = interleaved(entries, rungs[index], length)
        slots = np.zeros(rows.size, np.int32)
        n_slots = number_slots(entries, shaded(view), slots)
        for field, stride in ("column", length), ("slot", length), ("row", row_length):
            entries[field] *= stride
        return entries, slots, n_slots

    lists, slots, n_slots = zip(*spread_over(threads, plan_view, len(views)), strict=True)
    table = np.zeros((len(views), max(map(len, lists))), ENTRY)
    for padded, entries in zip(table, lists, strict=True):
        padded.view(np.uint8)[: entries.nbytes] = entries.view(np.uint8)  # not field by field
    return Plan(
        entries=table,
        rungs=rungs,
        top_rung=np.count_nonzero(rungs["end_entry"][:, 1:], axis=1),
        slots=np.array(slots),
        first_slot=np.cumsum([0, *n_slots]),
        open_cells=open_cells,
        n_rows=n_rows,
        u_start=u_start,
        below=below,
    )


def _ladder(largest_variance: float) -> tuple[Doubles, Records]:
    """Give the rungs' variances, and the taps that lead from each to the one below."""
    rungs = [0.0]
    while rungs[-1] < largest_variance:
        rungs.append(rungs[-1] + max(_SMALLEST_STEP, 4 * WIDTH_TOLERANCE * rungs[-1]))
    steps = np.diff(rungs)
    # A large step spreads its taps; the steps below it smooth away the gaps between them.
    distances = np.ceil(np.sqrt(2 * steps))
    taps = np.zeros(len(rungs), RUNG)
    taps["tap_distance"][1:] = distances
    taps["tap_weight"][1:] = steps / (2 * distances**2)
    return np.array(rungs), taps
