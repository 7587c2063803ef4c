"""The answer to a study's question: the best strategy, and those that cannot be told from it."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import observers
from sweep.evaluations.summary import summary_fields
from sweep.store.axes import split_dims

from . import advice
from .cell import on_common_pairs, statistics_of
from .dataset import Source, along_variable, select
from .labels import NOT_APPLICABLE, by_condition
from .narrowing import Narrowing, narrowing
from .reader import StoreReader
from .variables import Variable

_LIMITS = ["at_ceiling", "at_floor", "too_few"]
_FLAGS = ["best", "tied", *_LIMITS, "caveat", "decided", "shortfall"]
_OF_SWEEPS = ["n_pairs", "dropped", "note"]


def best(
    source: Source,
    *,
    metric: str | None = None,
    among: str = "reconstruction",
    level: float = 0.95,
    reader: StoreReader | None = None,
) -> pd.DataFrame:
    """Rank the strategies for each observer and condition, with realizations pooled.

    Parameters
    ----------
    source : Dataset or path
        Results, any ``.sel`` of them, or their folder. Only finished strategies take part.
    metric : str, optional
        The variable to rank by: "a_l", "auc", "correct_fraction", or one of the study's image
        metrics. Those do not depend on the observer, so their table has no such column. The best
        bias is the nearest 0, and the best recovery the nearest 1. By default "a_l", or for a
        known location "auc".
    among : {"reconstruction", "acquisition"}
        With "acquisition", the ``[[acquisition]]`` blocks and the axes of their settings compete
        too, each with every reconstruction, so that each camera is judged at its own best. An axis
        of every block's activity, time or counts stays a condition.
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
        :func:`observers.best_among`. ``shortfall`` is the most that a strategy may lack of the
        true best, and ``decided`` says that the best beats every other. ``note`` says what would
        settle a tie, and which way to extend the grid. ``strategy`` is the name; a setting that a
        strategy does not use is None.

        With ``[until]``, the table is that of the rounds: ``tied`` marks the contenders, and
        ``decided`` says that the best is within the margin. A ``dropped`` strategy has read fewer
        ``n_pairs``, so judge it by its ``shortfall``. With a ``metric`` or ``among`` other than its
        own, another ``level``, or only some strategies or realizations, all are ranked on the pairs
        that all have read.

    Examples
    --------
    >>> import sweep
    >>> table = sweep.best("runs/quick")
    >>> contenders = table.loc[table.tied, ["observer", "strategy", "a_l", "a_l_se"]]
    >>> sorted(set(contenders.observer))
    ['ch', 'cnpw', 'vs']
    """
    reader, results, _ = select(source, reader, metric)
    strategies, variable = reader.strategies(), reader.variable(metric)
    metric, results = variable.name, along_variable(results, variable).transpose(..., "realization")
    conditions, strategy = split_dims(results.status.dims, among)
    if not any(dim.startswith(among) for dim in strategy):
        raise ValueError(
            "the study has no acquisitions to rank; give it several [[acquisition]] blocks, or an "
            "axis such as acquisition.collimator."
        )
    finished = (results.status == "done").all("realization")
    table = finished.to_dataframe("finished").reset_index()
    files = results.file.values.reshape(len(table), -1)
    in_study = along_variable(reader.files(variable), variable).isel(realization=0) != ""
    count = int(in_study.sum(strategy).max())
    decides = (variable, among) == (reader.deciding, reader.manifest()[1].among)
    lines = _rounds_by_cell(reader, results.sizes["realization"]) if decides else {}
    ranked, requested = [], table[files[:, 0] != ""]
    for rivals in by_condition(requested, conditions):
        if (done := rivals[rivals.finished]).empty:
            continue
        is_whole, labels = len(done) == count, done[conditions + strategy].reset_index(drop=True)
        positions = _positions(reader, done) if lines and is_whole and level == 0.95 else [-1]
        if line := lines.get(positions[0]):
            scored = _of_rounds(reader, variable, line, positions, files[done.index])
            is_final = line.standing.over or line.is_at_limit
        else:
            is_final = is_whole and "rounds" not in results.attrs
            is_copy = strategies.blanked_acquisitions(labels).duplicated().to_numpy()
            own, labels = files[done.index[~is_copy]], labels[~is_copy].reset_index(drop=True)
            scored = _on_common_pairs(reader, variable, own, level, advise=is_final)
            scored["decided"] &= len(done) == len(rivals)
        rows = labels.loc[scored.index].join(scored)
        if is_final and rows.best.iloc[0]:
            edges = advice.on_edges(
                strategies.blanked_acquisitions(strategies.blanked(rows[strategy]))
            )
            rows["note"] = f"{rows.note.iloc[0]} {edges}".strip()
        ranked.append(rows)
    if not ranked:
        columns = [metric, f"{metric}_se", *_FLAGS, *_OF_SWEEPS, "strategy"]
        return pd.DataFrame(columns=[*conditions, *strategy, *columns])
    table = pd.concat(ranked, ignore_index=True)
    varying = [dim for dim in strategy if dim == "reconstruction" or requested[dim].nunique() > 1]
    named = table
    if among == "acquisition":
        named = strategies.blanked_acquisitions(table, NOT_APPLICABLE)
        named = named.drop_duplicates(conditions + strategy)  # the rounds keep such copies
        table = strategies.blanked_acquisitions(table.loc[named.index]).reset_index(drop=True)
    table = strategies.blanked(table).assign(strategy=strategies.names(named, varying))
    table.attrs["among"] = among
    return table


def ranks(
    statistic: observers.Statistic, metric: str = "a_l", level: float = 0.95
) -> dict[str, Any]:
    """Give the columns of :func:`best` for a statistic with an axis of strategies."""
    found = observers.best_among(statistic, level=level)
    is_best = np.arange(len(found.area)) == found.best
    limits = found.at_ceiling, found.at_floor, statistic.too_few, found.caveat
    decided = bool(np.array_equal(is_best, found.indistinguishable))
    shortfall = observers.shortfalls(statistic, level=level) * ~(is_best & decided)
    columns = found.area, found.se, is_best, found.indistinguishable, *limits, decided, shortfall
    return dict(zip([metric, f"{metric}_se", *_FLAGS], columns, strict=True))


def _on_common_pairs(
    reader: StoreReader, variable: Variable, files: NDArray, level: float, *, advise: bool
) -> pd.DataFrame:
    """Rank the strategies that have these files, ``(strategy, realization)``, as one sample."""
    metric = variable.name
    cells = on_common_pairs([[reader.cell(name) for name in names] for names in files])
    values = observers.Statistic.stack([statistics_of(each, variable)[metric] for each in cells])
    numbers, note = cells[0][0].numbers, ""
    rows = pd.DataFrame(ranks(values, metric, level))
    rows = rows.iloc[np.argsort(-values.merit().value, kind="stable")]
    is_area = variable == reader.main and not variable.image_metric
    if advise and is_area and rows.best.iloc[0] and not rows.decided.iloc[0]:
        note = advice.on_ties(values, rows.shortfall.iloc[0], len(numbers), int(numbers[0]))
    return rows.assign(n_pairs=len(numbers), dropped=False, note=note)


def _of_rounds(
    reader: StoreReader, variable: Variable, line: Narrowing, positions: list[int], files: NDArray
) -> pd.DataFrame:
    """Rank the strategies at some positions, which are all of a standing's, as it has them."""
    standing, fields = line.standing, summary_fields(variable.evaluation)
    at = pd.Index(standing.cells).get_indexer(positions)
    summaries = pd.DataFrame(
        [reader.pooled(tuple(names), variable) for names in files], columns=fields
    )
    rows = summaries.astype({name: kind for name, (kind, _) in fields.items()}).assign(
        best=at == standing.leader,
        tied=np.isin(at, standing.contenders),
        caveat=standing.caveat,
        decided=standing.decided,
        shortfall=np.take(standing.shortfall, at),
        dropped=summaries.n_pairs < standing.pairs,
    )
    rows["merit"] = reader.scale(variable).merit(rows[variable.name])
    rows = rows.sort_values(["best", "n_pairs", "merit"], ascending=False, kind="stable")
    first = reader.cell(files[0, 0])
    is_in_error = statistics_of([first], variable)[variable.name].covers_training
    training = advice.Training(int(first.numbers[0]), is_in_error)
    margin = reader.manifest()[1].study["until"]["margin"]
    note = advice.on_rounds(line, margin, training, bool(rows.at_ceiling.iloc[0]))
    return rows.assign(note=note)[[variable.name, f"{variable.name}_se", *_FLAGS, *_OF_SWEEPS]]


def _rounds_by_cell(reader: StoreReader, realizations: int) -> dict[int, Narrowing]:
    """Give the rounds' course for each cell, if so many realizations are all that they pooled."""
    if realizations < len(reader.manifest()[1].coords["realization"]):
        return {}
    return {at: line for line in narrowing(reader.rounds()) for at in line.standing.cells}


def _positions(reader: StoreReader, cells: pd.DataFrame) -> list[int]:
    """Find some cells in the flattened grid, at the first realization."""
    manifest = reader.manifest()[1]
    indices = [
        pd.Index(labels).get_indexer(cells[dim]) if dim in cells else np.zeros(len(cells), int)
        for dim, labels in manifest.coords.items()
    ]
    return np.ravel_multi_index(indices, manifest.shape).tolist()
