"""List one view's columns in the order in which the kernels use them. `plan` explains the rungs."""

import math

import numpy as np
from numpy.typing import NDArray

from recon._jit import kernel
from recon.projection.orbit import Doubles

Records = NDArray[np.void]
Integers = NDArray[np.int32]

# A column's blur may be this much wider or narrower than the collimator's formula says.
WIDTH_TOLERANCE = 0.03
# One column's share of the plane's rows `row` and `row + 1`; `slot` finds its transmission.
# In a finished plan these three numbers have become offsets into their arrays.
ENTRY = np.dtype([("column", "i4"), ("slot", "i4"), ("row", "i4"), ("low", "f4"), ("high", "f4")])
# Sums to one row wait for each other, unless about this many voxels of other rows come between.
_VOXELS_BETWEEN_SUMS = 96


def list_entries(
    rows: Doubles, variances: Doubles, width: float, ladder: Doubles, rungs: Records
) -> Records:
    """Give the entries from the highest rung down, row by row, and note in `rungs` where they are.

    Each column is centred on one of `rows`, and casts a shadow of `width`. Those beyond the rows of
    rung 0 are left out. Kernels take two entries of one row at a time, so an odd one is repeated
    without weight.
    """
    first_row, end_row = rungs[0]["first_row"], rungs[0]["end_row"]
    unsorted, runs = np.empty(2 * rows.size, ENTRY), np.empty(2 * rows.size, np.int32)
    count = _share_out(rows, variances, width, ladder, first_row, end_row, unsorted, runs)
    sizes = np.bincount(runs[:count], minlength=ladder.size * end_row)
    sizes += sizes & 1
    ends = sizes.cumsum()
    starts = ends - sizes
    rungs["first_entry"], rungs["end_entry"] = starts[::end_row][::-1], ends[::-end_row]
    entries = np.empty(ends[-1], ENTRY)
    _sort(unsorted, runs[:count], starts, entries)
    _trim_blurs(entries, rungs)
    return entries


def interleaved(entries: Records, rungs: Records, length: int) -> Records:
    """Reorder each rung's pairs so that distant rows take turns, if columns are short."""
    if (n_parts := _VOXELS_BETWEEN_SUMS // length) < 2:
        return entries
    reordered = np.empty_like(entries)
    _interleave(entries, rungs, n_parts, reordered)
    return reordered


@kernel
def number_slots(entries: Records, shaded: NDArray[np.bool_], slots: Integers) -> int:
    """Number the shaded columns from 1 in order of use, and count the slots; 0 is for the rest."""
    count = 1
    for entry in entries:
        if shaded[entry.column] and not slots[entry.column]:
            slots[entry.column] = count
            count += 1
        entry.slot = slots[entry.column]
    return count


@kernel
def _share_out(
    rows: Doubles,
    variances: Doubles,
    width: float,
    ladder: Doubles,
    first_row: int,
    end_row: int,
    entries: Records,
    runs: Integers,
) -> int:
    """Make and count the entries. A run is those of one rung and row, numbered in order of use."""
    count, above = 0, 0
    for column in range(len(rows)):
        # Shadows of this width tile the detector without gap or overlap, so flat stays flat.
        low_edge = rows[column] + (1 - width) / 2
        row = math.floor(low_edge)
        if row < first_row or row + 1 >= end_row:
            continue
        high = min(max((low_edge + width - row - 1) / width, 0.0), 1.0)
        above, share_above = _find_rung(ladder, variances[column], above)
        for rung, share in (above, share_above), (above - 1, 1 - share_above):
            if share > 0:
                entry = entries[count]
                entry.column, entry.row = column, row
                entry.low, entry.high = share * (1 - high), share * high
                runs[count] = (len(ladder) - 1 - rung) * end_row + row
                count += 1
    return count


@kernel
def _find_rung(ladder: Doubles, variance: float, rung: int) -> tuple[int, float]:
    """Climb to the first rung at or above a variance; give it, and its share of the column."""
    while rung < len(ladder) - 1 and ladder[rung] < variance:
        rung += 1
    while rung and ladder[rung - 1] >= variance:
        rung -= 1
    if not rung:
        return 0, 1.0
    share = (variance - ladder[rung - 1]) / (ladder[rung] - ladder[rung - 1])
    nearest = ladder[rung] if share > 0.5 else ladder[rung - 1]
    if (1 - WIDTH_TOLERANCE) ** 2 * variance <= nearest <= (1 + WIDTH_TOLERANCE) ** 2 * variance:
        return rung, 1.0 if share > 0.5 else 0.0
    # Where no rung is close enough, two share the column so that its variance is exact.
    return rung, share


@kernel
def _sort(unsorted: Records, runs: Integers, places: NDArray[np.intp], entries: Records) -> None:
    """Move each entry to its run's next place. The first of a pair stands in for the second."""
    for number in range(len(runs)):
        place = places[runs[number]]
        places[runs[number]] += 1
        entries[place | 1] = unsorted[number]
        entries[place | 1].low = entries[place | 1].high = 0
        entries[place] = unsorted[number]


@kernel
def _interleave(entries: Records, rungs: Records, n_parts: int, out: Records) -> None:
    for rung in rungs:
        place = rung.first_entry
        part_size = 2 * math.ceil((rung.end_entry - place) / (2 * n_parts))
        for first in range(rung.first_entry, rung.first_entry + part_size, 2):
            for number in range(first, rung.end_entry, part_size):
                out[place], out[place + 1] = entries[number], entries[number + 1]
                place += 2


@kernel
def _trim_blurs(entries: Records, rungs: Records) -> None:
    """Give each rung's blur only the rows that anything can have reached by then."""
    first_row, end_row = rungs[0].first_row, rungs[0].end_row
    low, high = end_row, first_row
    for index in range(len(rungs) - 1, 0, -1):
        rung = rungs[index]
        if rung.end_entry > rung.first_entry:
            low = min(low, entries[rung.first_entry].row)
            high = max(high, entries[rung.end_entry - 1].row + 2)
        if rung.end_entry:
            low = rung.first_row = max(low - rung.tap_distance, first_row)
            high = rung.end_row = min(high + rung.tap_distance, end_row)
