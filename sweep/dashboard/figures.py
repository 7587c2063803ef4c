"""The figures of the dashboard and the report, as Bokeh layouts for ``bokeh.io.show``.

Each takes results, any ``.sel`` of them, or their folder, and pools the realizations. Keyword
arguments select labels as ``.sel`` does; names with a dot go in ``labels``. An axis that is
neither plotted nor selected stays at its first label, which the caption states.
"""

from typing import Any

import xarray as xr
from bokeh.models import Column

from sweep.results.dataset import Source, select
from sweep.results.reader import take

from .cells import GROUPINGS, Cells, Labels
from .charts import Curves, HeatMap, LrocCurves
from .slices import IMAGES, ReadCases, SliceChart


def curves(
    source: Source,
    x: str | None = None,
    by: str | None = None,
    labels: Labels | None = None,
    *,
    metric: str = "a_l",
    **more: Any,
) -> Column:
    """Plot a variable ± SE against an axis, with a panel for each observer that it depends on.

    Parameters
    ----------
    source : Dataset or path
    x : str, optional
        Any axis; or "site", "distance" or "lesion_contrast", to score groups of lesions apart.
    by : str, optional
        The axis that gets a line for each label. By default the next that varies.
    metric : str
        The variable, as for :func:`sweep.best`.
    labels, **more
        A label, or a list of them, for any axis.
    """
    cells = _cells(source, labels, more, metric)
    first, second = _axes(cells, {"x": x, "by": by}, also_first=tuple(GROUPINGS))
    single = by is None and (second == "observer" or len(cells.labels[second]) == 1)
    return Curves(cells, first, None if single else second, {}).layout


def heat_map(
    source: Source,
    x: str | None = None,
    y: str | None = None,
    labels: Labels | None = None,
    *,
    metric: str = "a_l",
    **more: Any,
) -> Column:
    """Colour a variable over the axes ``x`` and ``y``. The rest is as for :func:`curves`."""
    cells = _cells(source, labels, more, metric)
    first, second = _axes(cells, {"x": x, "y": y})
    return HeatMap(cells, first, second, {}).layout


def lroc(
    source: Source, by: str | None = None, labels: Labels | None = None, **more: Any
) -> Column:
    """Draw an LROC curve for each label of ``by``. The arguments are those of :func:`curves`.

    Realizations are averaged vertically, so the area under each curve is the pooled A_L.
    """
    cells = _cells(source, labels, more)
    return LrocCurves(cells, _axes(cells, {"by": by})[0], {}).layout


def case(
    source: Source,
    number: int | None = None,
    image: str = "present",
    labels: Labels | None = None,
    **more: Any,
) -> Column:
    """Show a slice with its search region, the true site and each observer's mark.

    Parameters
    ----------
    source : Dataset or path
    number : int, optional
        A ``case`` of :func:`sweep.readings`. By default the first.
    image : {"present", "absent", "background", "anatomy"}
        With the lesion, without it, without lesion or noise, or the attenuation map.
    labels, **more
        The strategy, as for :func:`curves`.
    """
    if image not in IMAGES:
        raise ValueError(f"image must be one of {', '.join(IMAGES)}, got {image!r}.")
    cases, chart = ReadCases(_cells(source, labels, more), {}), SliceChart()
    chart.show(cases, cases.numbers[0] if number is None else number, image)
    return chart.layout


def _cells(source: Source, labels: Labels | None, more: Labels, metric: str = "a_l") -> Cells:
    chosen = {**(labels or {}), **more}
    if not chosen and not isinstance(source, xr.Dataset):
        return Cells(source, metric)
    lists = {
        dim: list(own) if isinstance(own, list | tuple) else [own] for dim, own in chosen.items()
    }
    return Cells(take(select(source).results, lists), metric)


def _axes(
    cells: Cells, given: dict[str, str | None], also_first: tuple[str, ...] = ()
) -> list[str]:
    """Check the axes that were named, and choose those that were not."""
    named = [dim for dim in given.values() if dim]
    for number, (argument, dim) in enumerate(given.items()):
        known = [*cells.labels, *(() if number else also_first)]
        if dim and dim not in known:
            raise ValueError(f"{argument} must be one of {', '.join(known)}; got {dim!r}.")
    if len(set(named)) < len(named):
        raise ValueError(f"{' and '.join(given)} must differ, got {named[0]!r} for both.")
    spare = (dim for dim in cells.axes() if dim not in named)
    return [dim or next(spare) for dim in given.values()]
