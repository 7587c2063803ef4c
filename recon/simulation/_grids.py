"""How a phantom's grid sits in a camera's."""

import numpy as np

from recon.geometry import Geometry
from recon.phantoms.phantom import Phantom
from recon.projection.orbit import check_inside_orbit


def refine(geometry: Geometry, phantom: Phantom) -> tuple[int, Geometry]:
    """Give the phantom's voxels to a pixel, and the orbit on its grid; refuse a misfit."""
    shape, voxel_mm = phantom.labels.shape, phantom.grid.voxel_mm
    factor = round(geometry.voxel_mm / voxel_mm)
    same_extent = np.isclose(factor * voxel_mm, geometry.voxel_mm)
    if shape != tuple(factor * n for n in geometry.shape) or not same_extent:
        raise ValueError(
            f"the phantom's grid, {shape} at {voxel_mm:g} mm, must be the camera's, "
            f"{geometry.shape} at {geometry.voxel_mm:g} mm, refined by a whole factor."
        )
    fine = Geometry(shape, voxel_mm, geometry.angles_deg, geometry.radius_mm)
    # The body's farthest point in any direction is the first or the last of some row.
    picks = np.flatnonzero(phantom.outline())
    rows = picks // shape[2]
    ends = picks[(np.diff(rows, prepend=-1) != 0) | (np.diff(rows, append=-1) != 0)]
    _, y_mm, x_mm = phantom.grid.axes_mm()
    farthest_mm = np.hypot(y_mm[ends // shape[2]], x_mm[ends % shape[2]]).max(initial=0)
    if farthest_mm > geometry.radius_mm.min():  # or no view can hit it, and each takes a while
        check_inside_orbit("body", fine, ends)
    return factor, fine
