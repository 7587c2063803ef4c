"""The answer to a study's question: the best strategy, and those that cannot be told from it."""

from typing import Any

import numpy as np
import pandas as pd

import observers
from sweep.store.axes import split_dims

from .cell import statistics_of
from .dataset import Source, along_variable, select
from .labels import by_condition
from .reader import StoreReader

_FLAGS = ["best", "tied", "at_ceiling", "at_floor", "too_few", "caveat"]


def best(
    source: Source, *, metric: str = "a_l", level: float = 0.95, reader: StoreReader | None = None
) -> pd.DataFrame:
    """Rank the strategies for each observer and condition, with realizations pooled.

    Parameters
    ----------
    source : Dataset or path
        Results, any ``.sel`` of them, or their folder. Only finished strategies take part.
    metric : str
        The variable to rank by: "a_l", "auc", "correct_fraction", or one of the study's image
        metrics. Those do not depend on the observer, so their table has no such column.
    level : float
        The probability that the tied strategies include the truly best one.
    reader : StoreReader, optional
        As for :func:`pool`.

    Returns
    -------
    DataFrame
        A row for each condition and strategy, from best to worst within a condition. ``best``
        marks the first, unless ``caveat`` says why none is named: too few patients, the ceiling or
        the floor. ``tied`` marks all that cannot be told from it, by the paired bootstrap of
        :func:`observers.best_among`. ``strategy`` is the name; a setting that a strategy does not
        use is None.
    """
    reader, results, _ = select(source, reader, metric)
    strategies, variable = reader.strategies(), reader.variable(metric)
    results = along_variable(results, variable).transpose(..., "realization")
    conditions, strategy = split_dims(results.status.dims)
    finished = (results.status == "done").all("realization")
    table = finished.to_dataframe("finished").reset_index()
    files = results.file.values.reshape(len(table), -1)
    ranked = []
    for rivals in by_condition(table[table.pop("finished")], conditions):
        cells = ([reader.cell(name) for name in files[row]] for row in rivals.index)
        values = observers.Statistic.stack(
            [statistics_of(each, variable)[metric] for each in cells]
        )
        scored = rivals[conditions + strategy].assign(**ranks(values, metric, level))
        ranked.append(
            scored.sort_values(metric, ascending=not values.higher_is_better, kind="stable")
        )
    if not ranked:
        return pd.DataFrame(
            columns=[*conditions, *strategy, metric, f"{metric}_se", *_FLAGS, "strategy"]
        )
    table = pd.concat(ranked, ignore_index=True)
    varying = [dim for dim in strategy if dim == "reconstruction" or table[dim].nunique() > 1]
    return strategies.blanked(table).assign(strategy=strategies.names(table, varying))


def ranks(
    statistic: observers.Statistic, metric: str = "a_l", level: float = 0.95
) -> dict[str, Any]:
    """Give the columns of :func:`best` for a statistic with an axis of strategies."""
    found = observers.best_among(statistic, level=level)
    is_best = np.arange(len(found.area)) == found.best
    limits = found.at_ceiling, found.at_floor, statistic.too_few, found.caveat
    columns = found.area, found.se, is_best, found.indistinguishable, *limits
    return dict(zip([metric, f"{metric}_se", *_FLAGS], columns, strict=True))
