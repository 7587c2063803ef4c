"""The words for the dimensions and the strategies of some cells."""

from collections.abc import Sequence

import pandas as pd

from sweep.results.labels import describe, dim_name, unit_of

from .cells import Cells, Labels, records

GROUP_TITLES = {
    "site": "Lesion site",
    "wall": "Wall",
    "diameter": "Lesion diameter (mm)",
    "lesion_contrast": "Lesion contrast",
    "distance": "Distance to the nearest organ boundary",
    "sex": "Sex",
    "size": "Body size",
}


def strategy_name(cells: Cells, labels: Labels) -> str:
    """Name a strategy by the settings that tell it from the others."""
    short = {dim.removeprefix("reconstruction."): labels[dim] for dim in cells.naming}
    return describe(short, list(short))


def dim_title(cells: Cells, dim: str) -> str:
    """Name a dimension, with its unit. A setting goes by its last part, if no other does."""
    if dim in GROUP_TITLES:
        return GROUP_TITLES[dim]
    last = dim.rpartition(".")[2]
    namesakes = [other for other in cells.manifest.coords if other.rpartition(".")[2] == last]
    name, unit = dim_name(dim), unit_of(dim)
    if "." in name and len(namesakes) == 1:
        name = dim_name(last.rpartition("_")[0].removesuffix("_cycles_per") if unit else last)
    if name.isascii() and "." not in name and (unit or "." not in dim):
        name = name[0].upper() + name[1:].replace("_", " ")
    return name if unit in (None, "1") else f"{name} ({unit})"


def shared_labels(cells: Cells, rows: pd.DataFrame, free: Sequence[str | None]) -> str:
    """Say what the rows have in common."""
    dims = cells.naming + cells.conditions
    same = [dim for dim in dims if dim not in free and rows[dim].nunique() == 1]
    return describe(records(rows[:1])[0], same)


def labels_by_block(cells: Cells, rows: pd.DataFrame, free: Sequence[str | None]) -> dict[str, str]:
    """Say where each reconstruction sits, in the fixed dimensions that they do not share."""
    apart = [dim for dim in cells.strategy if dim not in free and rows[dim].nunique() > 1]
    firsts = records(rows.drop_duplicates("reconstruction"))
    return {row["reconstruction"]: text for row in firsts if (text := describe(row, apart))}
