"""The paired difference in a variable between two cells."""

import xarray as xr

from observers import Comparison

from .cell import Cell, same_cases, statistics_of
from .dataset import along_variable, one_setting, select
from .variables import Variable


def compare(
    first: xr.Dataset, second: xr.Dataset, *, metric: str = "a_l", level: float = 0.95
) -> Comparison:
    """Compare two cells on their common cases, with realizations pooled.

    This suits a comparison that was chosen beforehand. To pick among many, use :func:`best`.

    Parameters
    ----------
    first, second : Dataset
        Each a ``.sel`` of results that leaves one requested cell, or its realizations.
    metric : str
        The variable, as for :func:`best`.
    level : float
        The coverage of the interval, which is Student's on one less than the patients.

    Returns
    -------
    Comparison
        The first minus the second, whichever way is better. With too few patients, at ceiling or
        at floor there is no claim: ``caveat`` says why, ``se`` is NaN, the interval is the whole
        possible range, and p is 1.
    """
    a, variable = _realizations(first, "first", metric)
    b, _ = _realizations(second, "second", metric)
    if len(a) != len(b) or not same_cases(a[0].cases, b[0].cases):
        raise ValueError("first and second must have the same lesion sites and realizations.")
    one, other = (statistics_of(cells, variable)[metric] for cells in (a, b))
    return one.compare(other, level=level)


def _realizations(source: xr.Dataset, argument: str, metric: str) -> tuple[list[Cell], Variable]:
    reader, results, _ = select(source, metric=metric)
    cells = one_setting(along_variable(results, reader.variable(metric)), free="realization")
    if cells.empty or (cells.status != "done").any():
        raise ValueError(f"{argument} is not a finished cell.")
    return [reader.cell(name) for name in cells.file], reader.variable(metric)
