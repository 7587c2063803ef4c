"""Variables over realizations and within groups of lesions, from the measures of each case."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweep.evaluations.summary import summary_fields, summary_variables

from .cell import Cell, summary_of
from .dataset import Selection, Source, along_variable, select
from .groups import GROUP_DIMS, Grouping, groups_of, thirds_of_sizes
from .reader import StoreReader, take
from .variables import Variable


def pool(
    source: Source,
    by: Grouping | None = None,
    *,
    metric: str | None = None,
    edges_mm: Sequence[float] | None = None,
    reader: StoreReader | None = None,
) -> xr.Dataset:
    """Pool the realizations of each cell, case by case, with errors over the patients.

    Realizations keep the patients and their lesion sites, so their errors are far from
    independent, and dividing by the root of their number would understate the error of the mean.

    Parameters
    ----------
    source : Dataset or path
        Results, any ``.sel`` of them, or their folder.
    by : {"contrast", "site", "wall", "distance", "diameter", "sex", "size"}, optional
        Score groups of lesions or patients apart, each with its matched lesion-absent images. This
        adds the variable ``pairs`` and a dimension of that name, but ``lesion_contrast`` for
        "contrast". A wall is a site in the heart.
    metric : str, optional
        Pool only this variable, as for :func:`best`, and those that are measured with it. The
        flags, ``status`` and ``realizations`` are then its own. By default every variable is
        pooled, and they are those of the main one.
    edges_mm : sequence of float, optional
        Where to split the in-slice distance to the nearest organ boundary, by default at 7.9 and
        12.7 mm; or the size, by default into thirds of the patients. A size is the diameter of a
        circle with the body's mean area in the slices where lesions may lie.
    reader : StoreReader, optional
        For callers that pool again and again: it remembers the files that it has read.

    Returns
    -------
    Dataset
        Like the results, without ``realization``. ``realizations`` counts those that are done,
        and ``status`` is "done" once all are.

    Examples
    --------
    >>> import sweep
    >>> sorted(sweep.pool("runs/quick", by="site").site.values.tolist())
    ['nodes', 'prostate']
    """
    if by not in (None, *GROUP_DIMS):
        raise ValueError(f"by must be one of {', '.join(GROUP_DIMS)}, got {by!r}.")
    edges = None if edges_mm is None else np.unique(edges_mm).tolist()
    if not all(0 < edge < np.inf for edge in edges or ()):
        raise ValueError(f"edges_mm must be finite and > 0, got {edges_mm}.")
    selection = select(source, reader, metric)
    reader = selection.reader
    if by == "size" and edges is None:  # once for all variables, as some have fewer cases
        results = selection.results
        done = np.unique(results.file.values[results.status.values == "done"])
        edges = thirds_of_sizes([reader.cell(name) for name in done])
    pooled = _pool(selection, reader.variable(metric), by, edges)
    for other in () if metric else reader.image_metrics():
        if by and other.diameter_mm:
            continue
        more = _pool(select(selection.results, reader, other.name), other, by, edges)
        pooled = pooled.assign(more[other.columns])
        if f"{other.name}_n_pairs" in selection.results:
            pooled[f"{other.name}_n_pairs"] = more.n_pairs
    return pooled.squeeze([dim for dim in selection.dropped if dim in pooled.dims])


def _pool(
    selection: Selection, variable: Variable, by: Grouping | None, edges: list[float] | None
) -> xr.Dataset:
    reader = selection.reader
    results = along_variable(selection.results, variable).transpose(..., "realization")
    first = results.isel(realization=0, drop=True)
    done = results.status.values == "done"
    files = {
        index: results.file.values[index][done[index]]
        for index in map(tuple, np.argwhere(done.any(axis=-1)))
    }
    dims, coords = list(first.status.dims), dict(first.coords)
    if by is None:
        summaries = np.full((*first.status.shape, len(summary_fields(variable.evaluation))), np.nan)
        for index, names in files.items():
            summaries[index] = reader.pooled(tuple(names), variable)
    else:
        cells = {index: [reader.cell(name) for name in names] for index, names in files.items()}
        coords[GROUP_DIMS[by]], summaries = _by_group(
            first.status.shape, cells, variable, by, edges
        )
        dims.append(GROUP_DIMS[by])
    variables = summary_variables(variable.evaluation, dims, summaries, variable.name)
    pooled = xr.Dataset(variables, coords, first.attrs)
    if by is not None:
        pooled["pairs"] = pooled.n_pairs
    status = results.status.values
    worst = np.where((status == "failed").any(axis=-1), "failed", "pending").astype(object)
    uniform = (status == status[..., :1]).all(axis=-1)
    pooled["status"] = first.status.dims, np.where(uniform, status[..., 0], worst)
    if "rounds" in first.attrs:
        dropped = along_variable(reader.dropped(variable), variable).isel(realization=0, drop=True)
        pooled["dropped"] = take(dropped, {str(d): first[d].values.tolist() for d in dropped.dims})
    pooled["realizations"] = first.status.dims, done.sum(axis=-1)
    return pooled


def _by_group(
    shape: tuple[int, ...],
    cells: dict[tuple, list[Cell]],
    variable: Variable,
    by: Grouping,
    edges_mm: list[float] | None,
) -> tuple[Any, NDArray[np.float64]]:
    """Give the labels of the groups, and the summaries as ``(*shape, group, value)``."""
    labels, groups = groups_of([each[0] for each in cells.values()], by, edges_mm)
    summaries = np.full((*shape, len(labels), len(summary_fields(variable.evaluation))), np.nan)
    for (index, realizations), of_pair in zip(cells.items(), groups, strict=True):
        for number, label in enumerate(labels):
            if (chosen := of_pair == label).any():
                summaries[(*index, number)] = summary_of(realizations, variable, chosen)
    return labels, summaries
