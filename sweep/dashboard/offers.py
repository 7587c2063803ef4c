"""What is worth plotting of some cells: their axes, groups of cases and variables."""

from contextlib import suppress

import pandas as pd

from sweep.results.doses import dose_dims
from sweep.results.groups import groups_of
from sweep.store.axes import split_dims

from .cells import GROUPINGS, Cells
from .wording import GROUP_TITLES


def axes(cells: Cells) -> list[str]:
    """List the dimensions to plot against, the most telling first; there are at least two."""
    own = swept(cells, cells.rows)
    order = [*own[:1], "reconstruction", *own[1:], *cells.conditions, "observer"]
    order = [dim for dim in order if dim in cells.labels]
    varying = [dim for dim in order + cells.strategy if cells.rows[dim].nunique() > 1]
    found = list(dict.fromkeys(varying))
    spare = [
        dim
        for dim in ("observer", "reconstruction", "iteration")
        if dim in cells.labels and dim not in found
    ]
    return found if len(found) > 1 else (found + spare)[:2]


def strategy_axes(cells: Cells) -> list[str]:
    """List those of them in which the strategies differ, the reconstruction first."""
    return [dim for dim in cells.naming if cells.rows[dim].nunique() > 1]


def dose_axes(cells: Cells) -> list[str]:
    """List the dimensions along which only the dose changes."""
    return [dim for dim in dose_dims(cells.manifest) if len(cells.labels[dim]) > 1]


def has_cameras(cells: Cells) -> bool:
    """Whether there are acquisitions to rank: they differ in more than the dose."""
    dims = {*split_dims(cells.conditions, "acquisition")[1]} - {*dose_axes(cells)}
    return any(len(cells.labels[dim]) > 1 for dim in dims)


def groupings(cells: Cells) -> list[str]:
    """List the GROUPINGS that split these cases, or else only the lesions' site."""
    place = "wall" if cells.manifest.study["lesions"].get("shape") == "sector" else "site"
    found, files = [], cells.files(cells.rows)[:, 0]
    stored = cells.store.names("readings").intersection(files)
    for dim in GROUP_TITLES if stored else ():
        with suppress(ValueError):  # the results do not know it
            _, (groups,) = groups_of([cells.reader.cell(min(stored))], GROUPINGS[dim], None)
            found += [dim] * (len(set(groups)) > 1)
    unwanted = ("site", "distance") if place == "wall" else ("wall",)
    found = [dim for dim in found if dim not in unwanted]
    # The size of a lesion matters most to how well it is measured.
    found.sort(key=lambda dim: dim != "diameter" or not cells.variable.image_metric)
    return found or [place]


def traded(cells: Cells) -> list[str]:
    """List the variables to plot against each other: the main one, then noise, then others."""
    main, *others = cells.variables.values()
    others.sort(key=lambda own: (not own.is_main, bool(own.part), "noise" not in own.family))
    return [own.name for own in (main, *others)]


def swept(cells: Cells, rows: pd.DataFrame) -> list[str]:
    """List the settings in which some one reconstruction has several labels."""
    blocks = rows.groupby("reconstruction", sort=False)
    return [dim for dim in cells.strategy if blocks[dim].nunique().max() > 1]
