"""Projection and its transpose, step for step. `plan` explains the method.

Images are ``(column, z)``, a view is ``(u, z)``, and `planes` are two working planes that take
turns as the source and the target of a blur.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recon._jit import for_each_length, lean_kernel
from recon._layout import LANES, SMALLEST_MEAN, Floats
from recon._simd import if_greater, keep_rolled, load, prefetch, splat, store
from recon.projection.attenuation import CLEAR
from recon.projection.entries import Records
from recon.projection.plan import Plan

Views = NDArray[np.intp]
Transmission = NDArray[np.uint16]

# How early columns are fetched from the outer caches, and entries and transmissions from memory.
_COLUMNS_AHEAD, _ENTRIES_AHEAD, _TRANSMISSIONS_AHEAD = 8, 160, 3200


@lean_kernel
def forward(
    plan: Plan, transmission: Transmission, views: Views, planes: Floats, image: Floats, out: Floats
) -> None:
    """Write ``H image`` to `out`, one entry for each of the views."""
    for index, view in enumerate(views):
        _project(plan, transmission, view, planes, image, out[index])


@lean_kernel
def adjoint(
    plan: Plan, transmission: Transmission, views: Views, planes: Floats, data: Floats, out: Floats
) -> None:
    """Add ``H' data`` to `out`. A single view of data stands for all views."""
    for index, view in enumerate(views):
        _back_project(plan, transmission, view, planes, data[index % len(data)], out)


@lean_kernel
def adjoint_of_ratio(
    plan: Plan,
    transmission: Transmission,
    views: Views,
    planes: Floats,
    image: Floats,
    counts: Floats,
    scatter: Floats,
    ratios: Floats,
    out: Floats,
) -> None:
    """Add ``H' (counts / (H image + scatter))`` to `out`, as many views at a time as `ratios`."""
    for start in range(0, len(views), len(ratios)):
        batch = views[start : start + len(ratios)]
        for index, view in enumerate(batch):
            ratio, measured, background = ratios[index], counts[view], scatter[view % len(scatter)]
            _project(plan, transmission, view, planes, image, ratio)
            used, length = plan.rungs[view, 0], ratio.shape[1]
            first, end = max(used.first_row - plan.u_start, 0), used.end_row - plan.u_start
            for at in range(first * length, min(end, len(ratio)) * length, LANES):
                mean = load(ratio, at) + load(background, at)
                store(ratio, at, if_greater(mean, SMALLEST_MEAN, load(measured, at) / mean, 0))
        for index in range(len(batch) - 1, -1, -1):
            _back_project(plan, transmission, batch[index], planes, ratios[index], out)


@lean_kernel
def _project(
    plan: Plan, transmission: Transmission, view: int, planes: Floats, image: Floats, out: Floats
) -> None:
    """Walk down the ladder: add each rung's columns to the plane, then blur it to the next."""
    entries, transmission = plan.entries[view], transmission[plan.first_slot[view] :]
    length, stride = image.shape[1], planes.shape[2]
    _clear(plan, view, planes)
    for index in range(plan.top_rung[view], -1, -1):
        rung, plane = plan.rungs[view, index], planes[index % 2]
        _add_to_plane(length, entries, rung, transmission, image, plane)
        if index:
            _blur(plane, rung, plan.open_cells, plan.below, planes[(index - 1) % 2])
    first, end = plan.rungs[view, 0].first_row, plan.rungs[view, 0].end_row
    for u in range(len(out)):
        row = u + plan.u_start
        for z in range(0, length, LANES):
            at = row * stride + z
            total = load(planes, at) if first <= row < end else splat(0)
            store(out, u * length + z, total * (1 / CLEAR))


@lean_kernel
def _back_project(
    plan: Plan, transmission: Transmission, view: int, planes: Floats, data: Floats, out: Floats
) -> None:
    """Walk up the ladder: blur the plane to each rung, then add it to that rung's columns."""
    entries, transmission = plan.entries[view], transmission[plan.first_slot[view] :]
    length, stride = out.shape[1], planes.shape[2]
    _clear(plan, view, planes)
    first, end = plan.rungs[view, 0].first_row, plan.rungs[view, 0].end_row
    for row in range(max(first, plan.u_start), min(end, plan.u_start + len(data))):
        for z in range(0, length, LANES):
            value = load(data, (row - plan.u_start) * length + z)
            store(planes, row * stride + z, value * (1 / CLEAR))
    for index in range(plan.top_rung[view] + 1):
        rung, plane = plan.rungs[view, index], planes[index % 2]
        if index:
            _blur(planes[(index - 1) % 2], rung, plan.open_cells, plan.below, plane)
        _add_to_image(length, entries, rung, transmission, plane, out)


@for_each_length
def _add_to_plane(
    length: int,
    entries: Records,
    rung: np.record,
    transmission: Transmission,
    image: Floats,
    plane: Floats,
) -> None:
    stride = plane.shape[1]
    for number in range(rung.first_entry, rung.end_entry, 2):
        row, column_a, slot_a, low_a, high_a = _unpack(entries, number)
        _, column_b, slot_b, low_b, high_b = _unpack(entries, number + 1)
        coming = _look_ahead(entries, number, max(slot_a, slot_b))
        for z in range(0, length, LANES):
            keep_rolled()
            _fetch(image, transmission, coming, length, z)
            a = load(image, column_a + z) * load(transmission, slot_a + z)
            b = load(image, column_b + z) * load(transmission, slot_b + z)
            low, high = load(plane, row + z), load(plane, row + stride + z)
            store(plane, row + z, low + low_a * a + low_b * b)
            store(plane, row + stride + z, high + high_a * a + high_b * b)


@for_each_length
def _add_to_image(
    length: int,
    entries: Records,
    rung: np.record,
    transmission: Transmission,
    plane: Floats,
    image: Floats,
) -> None:
    stride = plane.shape[1]
    for number in range(rung.first_entry, rung.end_entry, 2):
        row, column_a, slot_a, low_a, high_a = _unpack(entries, number)
        _, column_b, slot_b, low_b, high_b = _unpack(entries, number + 1)
        coming = _look_ahead(entries, number, max(slot_a, slot_b))
        for z in range(0, length, LANES):
            keep_rolled()
            _fetch(image, transmission, coming, length, z)
            low, high = load(plane, row + z), load(plane, row + stride + z)
            a = (low_a * low + high_a * high) * load(transmission, slot_a + z)
            b = (low_b * low + high_b * high) * load(transmission, slot_b + z)
            store(image, column_a + z, load(image, column_a + z) + a)
            store(image, column_b + z, load(image, column_b + z) + b)


@lean_kernel
def _unpack(entries: Records, number: int) -> tuple[int, int, int, float, float]:
    entry = entries[np.uintp(number)]
    return entry.row, entry.column, entry.slot, entry.low, entry.high


@lean_kernel
def _look_ahead(entries: Records, number: int, slot: int) -> tuple[int, int, int]:
    """Fetch later entries, and give where two later columns and later transmission start."""
    prefetch(entries, number + _ENTRIES_AHEAD)
    ahead = min(number + _COLUMNS_AHEAD, len(entries) - 2)
    a, b = entries[np.uintp(ahead)], entries[np.uintp(ahead + 1)]
    return a.column, b.column, slot + _TRANSMISSIONS_AHEAD


@lean_kernel
def _fetch(
    image: Floats, transmission: Transmission, coming: tuple[int, int, int], length: int, z: int
) -> None:
    column_a, column_b, slot = coming
    prefetch(transmission, slot + 2 * z)
    # An image of the shortest columns stays in cache.
    if length > LANES:
        prefetch(image, column_a + z)
        prefetch(image, column_b + z)


@lean_kernel
def _clear(plan: Plan, view: int, planes: Floats) -> None:
    """Zero the rows that a view uses, and those that its blurs read on either side."""
    used, stride = plan.rungs[view, 0], planes.shape[2]
    margin = plan.rungs[view, plan.top_rung[view]].tap_distance + 2
    for plane in planes:
        for at in range(
            max(used.first_row - margin, 0) * stride, (used.end_row + margin) * stride, LANES
        ):
            store(plane, at, splat(0))


@lean_kernel
def _blur(source: Floats, rung: np.record, open_cells: Floats, below: int, target: Floats) -> None:
    """Blur with three taps along z and along u, in one pass that is its own transpose."""
    stride, distance = source.shape[1], rung.tap_distance
    outer, centre = splat(rung.tap_weight), splat(1 - 2 * rung.tap_weight)
    # The cells below a row's slices lie in the row before, so the blur starts there.
    step, start = distance * stride, rung.first_row - 1

    def along_z(at: int) -> Any:
        sides = load(source, at - distance) + load(source, at + distance)
        return centre * load(source, at) + outer * sides

    for z in range(0, stride, LANES):
        outer_u, centre_u = outer * load(open_cells, z), centre * load(open_cells, z)
        for first_row in range(start, min(start + distance, rung.end_row)):
            at, end = first_row * stride + z, rung.end_row * stride
            before, here = along_z(at - step), along_z(at)
            while at < end:
                after = along_z(at + step)
                store(target, at, centre_u * here + outer_u * (before + after))
                before, here, at = here, after, at + step
    # Clear the cells that belong to the rows on either side.
    target[start, : stride - below] = 0
    target[rung.end_row - 1, stride - below :] = 0
