"""Where cases support no error and no ranking: too few of them, the ceiling and the floor."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

CEILING = 0.97
FLOOR_MARGIN = 0.03  # as far from chance as the ceiling is from 1
MIN_UNITS = 8

TOO_FEW = f"too few cases (an error needs {MIN_UNITS} independent pairs, volumes or patients)"
NO_SPREAD = "every case gives the same result, so no error can be estimated"
AT_CEILING = f"at ceiling (above {CEILING})"
AT_FLOOR = "at floor (cannot be told from chance)"


def checked_margin(margin: float) -> float:
    if not 0 < margin < np.inf:
        raise ValueError(f"margin must be finite and > 0, got {margin}.")
    return margin


def enough_units(absent: int, present: int, units: NDArray | None) -> bool:
    """Whether an area has MIN_UNITS units of resampling, and each class is in half as many."""
    units = np.arange(absent + present) if units is None else units
    by_class = min(np.count_nonzero(np.bincount(side)) for side in np.split(units, [absent]))
    return bool(units.max() + 1 >= MIN_UNITS and 2 * by_class >= MIN_UNITS)


def why_no_claim(at_ceiling: int, at_floor: int, significant: bool) -> str:
    """Give the reason to withhold a difference, from how many of its two sides are at each limit.

    A fall from well above chance to the floor is still a finding.
    """
    if at_ceiling == 2:
        return f"both are {AT_CEILING}"
    if at_floor == 2:
        return f"both are {AT_FLOOR}"
    return f"one is {AT_FLOOR}" if at_floor and not significant else ""


def near_chance(excess: NDArray, se: NDArray, strategies: int = 1) -> NDArray[np.bool_]:
    """Whether an excess over chance is slight, or fails a one-sided test at 2.5%.

    Bonferroni's bound allows for having picked the highest of several `strategies`.
    """
    return excess < np.fmax(-NormalDist().inv_cdf(0.025 / strategies) * se, FLOOR_MARGIN)
