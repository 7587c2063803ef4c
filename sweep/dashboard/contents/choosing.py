"""From a user's arguments to the content of a figure, choosing what they leave open."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from sweep.dashboard import offers
from sweep.dashboard.cells import GROUPINGS, Cells, Labels
from sweep.results.dataset import Source, select
from sweep.results.reader import take
from sweep.store.axes import split_dims

from .case import IMAGES, CasePicture, ReadCases
from .content import Content
from .curves import Curves
from .doses import DOSE, DoseCurves
from .heat_map import HeatMap
from .roc_curves import RocCurves
from .trade_off import TradeOff


def selected(
    source: Source, labels: Labels | None, more: Labels, plotted: Sequence[str | None] = ()
) -> Cells:
    """Give the cells at some labels, each of which may be a list.

    If the reconstructions are among the ``plotted`` axes, one that does not use a setting stays
    whatever its label: choosing an iteration does not remove FBP.
    """
    chosen = {**(labels or {}), **more}
    if not chosen and not isinstance(source, xr.Dataset):
        return Cells(source)
    results = select(source).results
    lists = {
        _in_full(dim, results.dims): list(own)
        if isinstance(own, list | tuple)
        else np.ravel(own).tolist()
        for dim, own in chosen.items()
    }
    narrowed = take(results, lists)
    if "reconstruction" not in plotted and [*filter(None, plotted)] != [DOSE]:
        return Cells(narrowed)
    _, strategy = split_dims(lists)
    settings = {dim: lists.pop(dim) for dim in strategy if dim != "reconstruction"}
    return Cells(take(results, lists), where_used=settings)


def curves(
    cells: Cells, x: str | None = None, by: str | None = None, metric: str | None = None
) -> Content:
    cells = cells.of(metric)
    taken = offers.dose_axes(cells) if x == DOSE else []
    first, second = _axes(cells, {"x": x, "by": by}, (*GROUPINGS, DOSE), taken)
    single = by is None and (second == "observer" or len(cells.labels.get(second, ())) < 2)
    if first == DOSE:
        return DoseCurves(cells, None if single else second, {})
    return Curves(cells, first, None if single else second, {})


def heat_map(
    cells: Cells, x: str | None = None, y: str | None = None, metric: str | None = None
) -> Content:
    cells = cells.of(metric)
    first, second = _axes(cells, {"x": x, "y": y})
    return HeatMap(cells, first, second, {})


def lroc(cells: Cells, by: str | None = None) -> Content:
    if cells.read().variable.name != "a_l":
        raise ValueError("the lesion's place was known, so there is no LROC curve; draw the roc.")
    return RocCurves(cells.read(), _axes(cells.read(), {"by": by})[0], {})


def roc(cells: Cells, by: str | None = None) -> Content:
    return RocCurves(cells.read().of("auc"), _axes(cells.read(), {"by": by})[0], {})


def trade_off(
    cells: Cells, x: str | None = None, y: str | None = None, by: str | None = None
) -> Content:
    named = [cells.of(name).variable.name for name in (x, y) if name]
    spare = (name for name in offers.traded(cells) if name not in named)
    y = y or next(spare, None)
    x = x or next(spare, None)
    if not (x and y):
        raise ValueError(f"the study has only the variable {y or x}; add measure.metrics to it.")
    by = by and _in_full(by, cells.labels)
    if by and by not in cells.naming:
        raise ValueError(f"by must be one of {', '.join(cells.naming)}; got {by!r}.")
    return TradeOff(cells, x, y, by or next(iter(offers.strategy_axes(cells)), None), {})


def case(
    cells: Cells, number: int | None = None, image: str = "present", offset: int = 0
) -> CasePicture:
    if image not in IMAGES:
        raise ValueError(f"image must be one of {', '.join(IMAGES)}, got {image!r}.")
    cases = ReadCases(cells.read(), {})
    return cases.picture(cases.numbers[0] if number is None else number, image, offset)


def _in_full(name: str, dims: Iterable[Any]) -> str:
    """Find the one axis that ends in a name, unless an axis has just that name."""
    if name in (dims := [*map(str, dims)]):
        return name
    if len(found := [dim for dim in dims if dim.endswith(f".{name}")]) > 1:
        raise ValueError(f"{name} could be {' or '.join(found)}; give the whole name.")
    return found[0] if found else name


def _axes(
    cells: Cells,
    given: dict[str, str | None],
    also_first: Sequence[str] = (),
    taken: Sequence[str] = (),
) -> list[str]:
    """Check the axes that were named, and choose those that were not."""
    given = {argument: dim and _in_full(dim, cells.labels) for argument, dim in given.items()}
    named = [dim for dim in given.values() if dim]
    for number, (argument, dim) in enumerate(given.items()):
        known = [*cells.labels, *(() if number else also_first)]
        if dim and dim not in known:
            raise ValueError(f"{argument} must be one of {', '.join(known)}; got {dim!r}.")
    if len(set(named)) < len(named):
        raise ValueError(f"{' and '.join(given)} must differ, got {named[0]!r} for both.")
    order = [*offers.strategy_axes(cells), *offers.axes(cells)] if taken else offers.axes(cells)
    spare = (dim for dim in dict.fromkeys([*order, *cells.labels]) if dim not in (*named, *taken))
    return [dim or next(spare) for dim in given.values()]
