"""The paired difference in A_L between two cells."""

import xarray as xr

from observers import Comparison

from .cell import Cell, same_cases, statistics_of
from .dataset import one_setting, select


def compare(first: xr.Dataset, second: xr.Dataset, *, level: float = 0.95) -> Comparison:
    """Compare two cells on their common cases, with realizations pooled.

    This suits a comparison that was chosen beforehand. To pick among many, use :func:`best`.

    Parameters
    ----------
    first, second : Dataset
        Each a ``.sel`` of results that leaves one requested cell, or its realizations.
    level : float
        The coverage of the interval, which is Student's on one less than the pairs or volumes.

    Returns
    -------
    Comparison
        A_L of the first minus that of the second. With too few cases, at ceiling or at floor
        there is no claim: ``caveat`` says why, ``se`` is NaN, the interval is -1 to 1, and p is 1.
    """
    a, b = _realizations(first, "first"), _realizations(second, "second")
    if len(a) != len(b) or not same_cases(a[0].cases, b[0].cases):
        raise ValueError("first and second must have the same lesion sites and realizations.")
    return statistics_of(a)["a_l"].compare(statistics_of(b)["a_l"], level=level)


def _realizations(source: xr.Dataset, argument: str) -> list[Cell]:
    reader, results, _ = select(source)
    cells = one_setting(results, free="realization")
    if cells.empty or (cells.status != "done").any():
        raise ValueError(f"{argument} is not a finished cell.")
    return [reader.cell(name) for name in cells.file]
