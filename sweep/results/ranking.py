"""The answer to a study's question: the best strategy, and those that cannot be told from it."""

from typing import Any

import numpy as np
import pandas as pd

import observers

from .cell import statistics_of
from .dataset import Source, select
from .labels import split_dims
from .reader import StoreReader

_COLUMNS = ["a_l", "a_l_se", "best", "tied", "at_ceiling", "at_floor", "too_few", "caveat"]


def best(source: Source, *, level: float = 0.95, reader: StoreReader | None = None) -> pd.DataFrame:
    """Rank the strategies for each observer and condition, with realizations pooled.

    Parameters
    ----------
    source : Dataset or path
        Results, any ``.sel`` of them, or their folder. Only finished strategies take part.
    level : float
        The probability that the tied strategies include the truly best one.
    reader : StoreReader, optional
        As for :func:`pool`.

    Returns
    -------
    DataFrame
        A row for each condition and strategy, by falling ``a_l`` within a condition. ``best``
        marks the highest, unless ``caveat`` says why none is named: too few cases, the ceiling or
        the floor. ``tied`` marks all that cannot be told from it, by the paired bootstrap of
        :func:`observers.best_among`. ``strategy`` is the name; a setting that a strategy does not
        use is None.
    """
    reader, results, _ = select(source, reader)
    strategies = reader.strategies()
    results = results.transpose(..., "realization")
    conditions, strategy = split_dims(results.status.dims)
    finished = (results.status == "done").all("realization")
    table = finished.to_dataframe("finished").reset_index()
    files = results.file.values.reshape(len(table), -1)
    ranked = []
    for _, rivals in table[table.pop("finished")].groupby(conditions, sort=False):
        cells = ([reader.cell(name) for name in files[row]] for row in rivals.index)
        areas = observers.Statistic.stack([statistics_of(each)["a_l"] for each in cells])
        scored = rivals[conditions + strategy].assign(**ranks(areas, level))
        ranked.append(scored.sort_values("a_l", ascending=False, kind="stable"))
    if not ranked:
        return pd.DataFrame(columns=[*conditions, *strategy, *_COLUMNS, "strategy"])
    table = pd.concat(ranked, ignore_index=True)
    varying = [dim for dim in strategy if dim == "reconstruction" or table[dim].nunique() > 1]
    return strategies.blanked(table).assign(strategy=strategies.names(table, varying))


def ranks(statistic: observers.Statistic, level: float = 0.95) -> dict[str, Any]:
    """Give the columns of :func:`best` for a statistic with an axis of strategies."""
    found = observers.best_among(statistic, level=level)
    is_best = np.arange(len(found.area)) == found.best
    limits = found.at_ceiling, found.at_floor, statistic.too_few, found.caveat
    columns = found.area, found.se, is_best, found.indistinguishable, *limits
    return dict(zip(_COLUMNS, columns, strict=True))
