"""A sweep's cells as table rows, so that a view reads only the files that it shows."""

from collections import Counter
from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweep.evaluations.summary import summary_fields
from sweep.results.dataset import Source, along_variable, select
from sweep.results.groups import GROUP_DIMS
from sweep.results.labels import NOT_APPLICABLE
from sweep.results.pooling import pool
from sweep.results.ranking import best
from sweep.results.reader import StoreReader, take
from sweep.results.variables import Scale
from sweep.store.axes import BLOCK_AXES, split_dims
from sweep.store.files import Store
from sweep.store.manifest import Manifest
from sweep.store.progress import Progress, Tally

Labels = Mapping[str, Any]
GROUPINGS = {dim: grouping for grouping, dim in GROUP_DIMS.items()}


class Cells:
    """The cells of one study: those of a Dataset as it stands, or of a store as it fills.

    Attributes
    ----------
    variable : Variable
        The one that is scored and ranked.
    labels : dict
        The labels of each of its dimensions, without ``realization``, which is always pooled.
    observers : list
        Their names; for an image metric, only None.
    rows : DataFrame
        The labels of each requested cell; NOT_APPLICABLE for a setting that it does not use.
    conditions, strategy : list of str
        The dimensions that vary in the study, but for ``observer``, split as in :func:`sweep.best`.
    naming : list of str
        The dimensions that name a strategy.
    """

    def __init__(
        self, source: Source, metric: str | None = None, where_used: Labels | None = None
    ) -> None:
        """``where_used`` lists labels to keep, in those strategies that use the setting."""
        self._snapshot, self._where_used = None, where_used or {}
        if isinstance(source, xr.Dataset | xr.DataArray):
            self.reader, self._snapshot, _ = select(source)
        else:
            if not isinstance(source, StoreReader):
                source = StoreReader(Store.existing(source))
            self.reader = StoreReader(source.store, source.manifest()[0])
        self.store, self.revision = self.reader.store, self.reader.manifest()[0]
        self.strategies, self.variables = self.reader.strategies(), self.reader.variables()
        self._take_variable(metric)
        self._by_metric = {self.variable.name: self}

    @property
    def manifest(self) -> Manifest:
        return self.reader.manifest()[1]

    @property
    def curve_name(self) -> str:
        return "LROC" if "a_l" in self.variables else "ROC"

    def read(self) -> "Cells":
        """Give the same cells for the observers' own variable."""
        if not self.reader.has_observers:
            raise ValueError("the study has no observer, and so no readings; set axes.observer.")
        return self.of(None)

    def of(self, metric: str | None) -> "Cells":
        """Give the same cells for another variable. They share the files that have been read."""
        if (metric := metric or next(iter(self.variables))) not in self._by_metric:
            other = copy(self)
            other._take_variable(metric)
            self._by_metric[metric] = other
        return self._by_metric[metric]

    def scale(self) -> Scale:
        """Give the variable's range and direction, once some cells have been scored."""
        return self.reader.scale(self.variable)

    def tally(self, progress: Progress) -> Tally:
        """Count these cells, with each realization as one."""
        if self._snapshot is None:
            return Tally.of(self.store, self.manifest, progress)
        status = self._snapshot.status.values
        causes = Counter(
            self._snapshot.get("cause", self._snapshot.status).values[status == "failed"]
        )
        return Tally(int((status == "done").sum()), int((status != "not requested").sum()), causes)

    def _take_variable(self, metric: str | None) -> None:
        self.variable = self.reader.variable(metric)
        self._rounds = len(self.reader.rounds())
        if self._snapshot is None:
            found = self.reader.files(self.variable).to_dataset(name="file")
        else:
            found = select(self._snapshot, self.reader, metric).results
        files = along_variable(found, self.variable).file.transpose(..., "realization")
        self.realizations = files.realization.values.tolist()
        self.labels = {str(dim): files[dim].values.tolist() for dim in files.dims[:-1]}
        self.observers: list[Any] = self.labels.get("observer", [None])
        requested = np.nonzero(files.values[..., 0] != "")
        self._files = files.values[requested]
        self._in_grid = pd.DataFrame(
            {dim: files[dim].values[at] for dim, at in zip(self.labels, requested, strict=True)}
        )
        self.rows = self._without_unused(self.strategies.blanked(self._in_grid, NOT_APPLICABLE))
        for dim, kept in self._where_used.items():
            self.rows = self.rows[self.rows[dim].isin([*kept, NOT_APPLICABLE])]
        if self.rows.empty:
            raise ValueError("source holds no requested cell; select other labels.")
        self.conditions, self.strategy = split_dims(
            dim for dim in self.labels if dim != "observer" and len(self.manifest.coords[dim]) > 1
        )
        self.naming = list(dict.fromkeys(["reconstruction", *self.strategy]))

    def _without_unused(self, table: pd.DataFrame) -> pd.DataFrame:
        """Blank the label that only holds a block's place on an axis, such as FBP's iteration."""
        coords, table = self.manifest.coords, table.copy()
        for name in coords["reconstruction"]:
            for dim in self.strategies.shown({"reconstruction": name}).keys() & BLOCK_AXES:
                if len(coords[dim]) > 1:
                    is_other = table.reconstruction != name
                    table[dim] = table[dim].astype(object).where(is_other, NOT_APPLICABLE)
        return table

    def pick(self, free: Iterable[str | None], labels: Labels) -> pd.DataFrame:
        """Give the rows along the ``free`` dimensions, at ``labels`` or else at the first label.

        Each reconstruction has its own iterations, widths and betas. One that lacks a wanted
        label takes its nearest, so that all of them can share a figure. One that does not use a
        setting is there at all its labels. The first reconstruction is the first that uses the most
        of the ``free`` settings.
        """
        free, rows = set(free), self.rows
        settings = [dim for dim in self.strategies.dims if dim != "reconstruction"]
        lacks = (rows[[dim for dim in settings if dim in free]] == NOT_APPLICABLE).sum(axis=1)
        labels = {"reconstruction": rows.reconstruction[lacks.idxmin()], **labels}
        for dim in (dim for dim in self.labels if dim not in free):
            unused = (rows[dim] == NOT_APPLICABLE) & (dim in settings)
            if unused.all():
                continue
            used = rows[dim][~unused]
            wanted = labels.get(dim, used.iloc[0])
            if wanted == NOT_APPLICABLE and dim in settings:
                wanted = used.iloc[0]
            if dim in BLOCK_AXES:
                gap = (used.astype(float) - wanted).abs().groupby(rows.reconstruction[~unused])
                wanted = used[gap.transform("idxmin")].to_numpy()
            rows = rows.drop(used.index[used != wanted])
        return rows

    def files(self, rows: pd.DataFrame) -> np.ndarray:
        """Name the readings files, as ``(row, realization)``."""
        if self._rounds != len(self.reader.rounds()):
            self._take_variable(self.variable.name)
        return self._files[rows.index]

    def results(self, rows: pd.DataFrame) -> xr.Dataset:
        """Give the smallest part of the results that holds the rows."""
        in_grid = self._in_grid.loc[rows.index]
        labels = {dim: self.labels_in(in_grid, dim) for dim in self.labels}
        if self._snapshot is None:
            return self.reader.dataset(labels)
        return take(self._snapshot, labels)

    def labels_in(self, rows: pd.DataFrame, dim: str) -> list[Any]:
        """List the labels that the rows have, in the study's order."""
        present = rows[dim].unique().tolist()
        order = {label: at for at, label in enumerate(self.labels.get(dim, present))}
        return sorted(present, key=lambda label: order.get(label, len(order)))

    def scores(self, rows: pd.DataFrame, group: str | None = None) -> pd.DataFrame:
        """Add the pooled variables, ``status`` and the finished ``files`` to the rows.

        With a ``group`` of GROUPINGS, there is a row for each group of lesions in each cell.
        """
        metric, by = self.variable.name, GROUPINGS[group] if group else None
        results = self.results(rows)
        pooled = pool(results, by, metric=metric, reader=self.reader)
        pooled = pooled.transpose(*self.labels, ...)
        in_grid = self._in_grid.loc[rows.index]
        at = tuple(results.indexes[dim].get_indexer(in_grid[dim]) for dim in self.labels)
        values = along_variable(results, self.variable)[metric]
        done = ~np.isnan(values.transpose(..., "realization").values[at])
        table = rows.assign(
            status=pooled.status.values[at],
            realizations=pooled.realizations.values[at],
            files=[names[ok].tolist() for names, ok in zip(self.files(rows), done, strict=True)],
        )
        if group:
            groups = pooled[group].values
            table = table.loc[table.index.repeat(len(groups))].reset_index(drop=True)
            table[group] = np.tile(groups, len(rows))
        if "dropped" in pooled:
            table["dropped"] = pooled.dropped.values[at].repeat(len(table) // len(rows))
        fields = summary_fields(self.variable.evaluation)
        return table.assign(**{name: pooled[name].values[at].ravel() for name in fields})

    def rivals(self, condition: Labels, among: str = "reconstruction") -> pd.DataFrame:
        """Give the rows of every strategy and observer under one condition."""
        return self.pick([*split_dims(self.labels, among)[1], "observer"], condition)

    def ranking(self, rows: pd.DataFrame, among: str = "reconstruction") -> pd.DataFrame:
        """Rank the finished strategies among the rows, as :func:`sweep.best` does."""
        results, metric = self.results(rows), self.variable.name
        ranking = best(results, metric=metric, among=among, reader=self.reader)
        settings = ranking[self.strategies.dims]
        ranking = ranking.assign(**settings.where(settings.notna(), NOT_APPLICABLE))
        return self._without_unused(ranking)

    def best_first(self, ranking: pd.DataFrame | None) -> list[dict[str, Any]]:
        """List the ranked strategies by their mean over observers; if none is, all in order."""
        if ranking is None or ranking.empty:
            return records(self.rows[self.naming].drop_duplicates())
        merit = self.scale().merit(ranking[self.variable.name])
        if ranking.dropped.any():  # values of different patients, so go by their places
            merit = -np.arange(len(ranking))
        strategies = ranking.assign(merit=merit).groupby(self.naming, as_index=False, sort=False)
        means = strategies[["merit"]].mean()
        return records(means.sort_values("merit", ascending=False)[self.naming])

    def best_labels(self, ranking: pd.DataFrame | None) -> dict[str, Any]:
        """Give the best strategy; a setting that it lacks is that of the best one that has it."""
        order = self.best_first(ranking)
        return {
            dim: next((own[dim] for own in order if own[dim] != NOT_APPLICABLE), NOT_APPLICABLE)
            for dim in self.naming
        }

    def table(self, ranking: pd.DataFrame) -> pd.DataFrame:
        """List every cell with its pooled variables, and its place in the ranking of them all."""
        dims, flags = list(self.labels), ["best", "tied", "caveat", "decided", "shortfall"]
        table = self.scores(self.rows).drop(columns="files")
        for other in self.reader.image_metrics():
            if other.name not in table:
                cells = self.of(other.name)
                pairs = f"{other.name}_n_pairs"
                scores = cells.scores(cells.rows).rename(columns={"n_pairs": pairs})
                differs = "dropped" in scores or scores[pairs].max() != table.n_pairs.max()
                columns = [*cells.labels, *other.columns, *[pairs] * bool(differs)]
                table = table.merge(scores[columns], how="left", on=list(cells.labels))
        ranks = ranking[dims + flags].astype(table.dtypes[dims].to_dict())
        return table.merge(ranks, how="left", on=dims)

    def for_csv(self, table: pd.DataFrame) -> pd.DataFrame:
        """Leave a setting of that table empty where it is not used, as :func:`sweep.best` does."""
        return self.strategies.blanked(table.assign(**self._in_grid.reset_index(drop=True)))


def records(table: pd.DataFrame) -> list[Any]:
    """Give the rows as dictionaries of plain Python values."""
    return table.to_dict("records")
