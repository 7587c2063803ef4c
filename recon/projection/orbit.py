"""Where columns lie as seen from each position of the detector. Planning imports this: no numba."""

import math

import numpy as np
from numpy.typing import NDArray

from recon.geometry import Geometry

Doubles = NDArray[np.float64]


def direction(geometry: Geometry, view: int) -> tuple[float, float]:
    """Give the (x, y) direction of the detector, exactly along an axis at quarter turns."""
    angle = math.radians(geometry.angles_deg[view])
    return round(math.sin(angle), 14), round(math.cos(angle), 14)


class Places:
    """The columns at flat ``(y, x)`` positions `picks`."""

    def __init__(self, geometry: Geometry, picks: NDArray[np.intp]) -> None:
        _, n_y, n_x = geometry.shape
        y, x = np.divmod(picks, n_x)
        self.n_columns = picks.size
        self.geometry, self._y, self._x = geometry, y - (n_y - 1) / 2, x - (n_x - 1) / 2

    def bins(self, view: int) -> Doubles:
        """Give the position on the detector on which each column is centred."""
        sin, cos = direction(self.geometry, view)
        return (self.geometry.shape[2] - 1) / 2 - self._x * cos + self._y * sin

    def reach_mm(self, view: int) -> Doubles:
        """Give how far each column lies from the axis, towards the detector."""
        sin, cos = direction(self.geometry, view)
        return (self._x * sin + self._y * cos) * self.geometry.voxel_mm


def check_inside_orbit(name: str, geometry: Geometry, picks: NDArray[np.intp]) -> None:
    """Refuse columns that the collimator would hit."""
    places = Places(geometry, picks)
    for view, radius_mm in enumerate(geometry.radius_mm):
        reach_mm = places.reach_mm(view).max()
        if reach_mm > radius_mm:
            raise ValueError(
                f"{name} reaches {reach_mm:.1f} mm from the axis at {geometry.angles_deg[view]:g} "
                f"degrees, beyond radius_mm = {radius_mm:g}. Widen the orbit or trim the {name}."
            )
