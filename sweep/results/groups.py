"""Groups of lesions or of patients, within which results can be pooled."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from .cell import Cell

Grouping = Literal["contrast", "site", "wall", "distance", "diameter", "sex", "size"]
GROUP_DIMS: dict[Grouping, str] = {name: name for name in get_args(Grouping)}
GROUP_DIMS["contrast"] = "lesion_contrast"

_DISTANCE_EDGES_MM = [7.9, 12.7]
_WHY_UNKNOWN = {
    "sex": 'add "body" to population.vary, or give each phantom of files its sex',
    "size": "release 0.1 did not record it",
    "diameter": "release 0.1 did not record it",
}


def groups_of(
    cells: Sequence[Cell], by: Grouping, edges_mm: list[float] | None
) -> tuple[list[Any], list[NDArray[Any]]]:
    """Give the labels of the groups, and for each cell the label of each pair."""
    values = [_values(cell, by) for cell in cells]
    if by in _WHY_UNKNOWN and any(((each != each) | (each == "")).any() for each in values):
        raise ValueError(f"these results do not know each case's {by}; {_WHY_UNKNOWN[by]}.")
    if by not in ("distance", "size"):
        return sorted({label for each in values for label in each.tolist()}), values
    if edges_mm is None:
        edges_mm = _DISTANCE_EDGES_MM if by == "distance" else thirds_of_sizes(cells)
    bands = [f"{low:g} to {high:g} mm" for low, high in pairwise([0, *edges_mm])]
    bands.append(f"{max(edges_mm, default=0):g} mm or more")
    return bands, [np.array(bands)[np.digitize(each, edges_mm)] for each in values]


def _values(cell: Cell, by: Grouping) -> NDArray[Any]:
    if by in ("site", "wall"):
        return cell.sites
    if by == "sex":
        return cell.cases["sex"].astype(str)
    return cell.cases["contrast"].round(9) if by == "contrast" else cell.cases[f"{by}_mm"]


def thirds_of_sizes(cells: Sequence[Cell]) -> list[float]:
    """Split the patients of the cell that has most, at whole mm, leaving no group empty."""
    sizes = max((cell.cases["size_mm"] for cell in cells), key=len, default=np.zeros(1))
    edges = np.unique(np.quantile(sizes, [1 / 3, 2 / 3]).round())
    return edges[(edges > sizes.min()) & (edges <= sizes.max())].tolist()
