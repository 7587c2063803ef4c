"""Reading a store's cells, each file once, while a run may still be adding to them."""

import json
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from sweep.evaluations.summary import summary_fields, summary_variables
from sweep.store.axes import split_dims
from sweep.store.files import FORMAT, DamagedFileError, Store, replacing
from sweep.store.manifest import RESULTS, Manifest, revisions, stamp
from sweep.store.netcdf import netcdf_bytes
from sweep.store.progress import Progress
from sweep.store.rounds import Round, after_rounds, read_rounds, rounds_stamp

from .cell import Cell, read_cell, read_summary, statistics_of, summary_of
from .labels import unit_of
from .strategies import Strategies
from .variables import Scale, Variable, variable_named, variables_of

if TYPE_CHECKING:
    import xarray as xr

Labelled = TypeVar("Labelled", "xr.Dataset", "xr.DataArray")


class _Shown(NamedTuple):
    """A study, and its cells' files after some rounds."""

    revision: int
    strategies: Strategies
    rounds: list[Round]
    manifest: Manifest


class StoreReader:
    """A view of a store that follows its newest study, or stays with one ``revision``.

    If the folder is deleted or made anew, it forgets what it has read. One that stays with a
    revision then refuses to show another study in its place. With ``[until]``, each cell is shown
    as the last finished round left it.
    """

    def __init__(self, store: Store, revision: int | None = None) -> None:
        self.store, self._pinned = store, revision
        self._study: tuple[tuple[int, ...], Strategies] | None = None
        self._files: dict[str | None, tuple[Manifest, xr.DataArray]] = {}
        self._summaries: dict[str, NDArray[np.float64]] = {}
        self._cells: dict[str, Cell] = {}
        self._pooled: dict[tuple[str, ...], NDArray[np.float64]] = {}
        self._stored_rounds: tuple[tuple[int, ...], list[Round]] = (), []
        self._pinned_rounds: int | None = None
        self._shown: _Shown | None = None
        self._lock = threading.Lock()
        if revision is not None:
            self._current()

    def manifest(self) -> tuple[int, Manifest]:
        """Give the revision that is shown, and its manifest, with each strategy once."""
        shown = self._now()
        return shown.revision, shown.manifest

    def rounds(self) -> list[Round]:
        """Give the finished rounds of a study with ``[until]``."""
        return self._now().rounds

    def after(self, rounds: int) -> "StoreReader":
        """Give a view that stays as so many rounds left the study. It shares what has been read."""
        view = copy(self)
        view._pinned, view._pinned_rounds, view._files = self._current()[0], rounds, {**self._files}
        return view

    def _now(self) -> _Shown:
        revision, strategies = self._current()
        rounds: list[Round] = []
        if "until" in strategies.manifest.study:
            now = revision, *rounds_stamp(self.store, revision)
            if self._stored_rounds[0] != now:
                self._stored_rounds = now, read_rounds(self.store, revision)
                self._cells, self._pooled = {}, {}  # they would pile up over the rounds
            rounds = self._stored_rounds[1][: self._pinned_rounds]
        shown = self._shown
        if shown is None or shown.strategies is not strategies or shown.rounds != rounds:
            manifest = after_rounds(strategies.manifest, rounds)
            shown = self._shown = _Shown(revision, strategies, rounds, manifest)
        return shown

    def strategies(self) -> Strategies:
        """Give the settings that each strategy of that study uses."""
        return self._current()[1]

    def variables(self) -> dict[str, Variable]:
        """Give that study's variables, by name."""
        manifest = self.manifest()[1]
        task = manifest.task if self.has_observers else None
        return variables_of(manifest.metrics, task, diameters_mm=manifest.diameters_mm)

    @property
    def main(self) -> Variable:
        """The variable by which strategies are ranked unless another is named."""
        return self.variable(None)

    def variable(self, metric: str | None) -> Variable:
        """Find one of them, or refuse its name."""
        return variable_named(metric, self.variables())

    @property
    def deciding(self) -> Variable:
        """The variable by which ``[until]`` decides."""
        return self.variable(self.manifest()[1].study.get("until", {}).get("metric"))

    @property
    def has_observers(self) -> bool:
        return "observer" in self.manifest()[1].coords

    def image_metrics(self) -> list[Variable]:
        """Give the main variable of each image metric, and of each of its organs and sizes."""
        return [each for each in self.variables().values() if each.image_metric and each.is_main]

    def _current(self) -> tuple[int, Strategies]:
        revision = self._pinned
        if revision is None:
            revision = max(revisions(self.store), default=1)
        try:
            now = stamp(self.store, revision)
        except FileNotFoundError:
            now = ()  # Manifest.read says what is missing
        if (known := self._study) is None or known[0] != now:
            strategies = Strategies(Manifest.read(self.store, revision))
            if known and self._pinned and strategies.digest != known[1].digest:
                raise ValueError(f"{self.store.folder} now holds another study; open it again.")
            with self._lock:
                self._summaries, self._cells, self._pooled = {}, {}, {}
            known = self._study = now, strategies
        return revision, known[1]

    def damaged(self, names: Iterable[str]) -> list[str]:
        """Check every array in those of some cells' files that exist, and name any that fail."""
        failed = []
        for name in self.store.names("readings").intersection(names):
            try:
                self.store.load(name)
                self._summaries[name] = read_summary(self.store, name)
            except DamagedFileError:
                failed.append(name)
        return failed

    def cell(self, name: str) -> Cell:
        """Give the measures in a file."""
        if (cell := self._cells.get(name)) is None:
            cell = self._cells[name] = read_cell(self.store, name)
        return cell

    def pooled(self, names: tuple[str, ...], variable: Variable) -> NDArray[np.float64]:
        """Give the summary over the realizations in some files, with a variable's flags."""
        key = variable.name, *names
        as_stored = len(names) == 1 and variable.is_main and not variable.diameter_mm
        found = self._summaries.get(names[0]) if as_stored else self._pooled.get(key)
        if found is None:
            found = self._pooled[key] = summary_of([self.cell(name) for name in names], variable)
        return found

    def values(self, names: list[str], variable: Variable) -> NDArray[np.float64]:
        """Give a variable's value in each of some files, or NaN where it cannot be read."""
        self._load_summaries(names, variable)
        column = list(summary_fields(variable.evaluation)).index(variable.name)
        return self._rows(names, variable)[:, column]

    def scale(self, variable: Variable) -> Scale:
        """Give a variable's range and direction, which are known once a cell has been read."""
        for name in filter(self._summaries.__contains__, variable.files(self.manifest()[1])):
            found = statistics_of([self.cell(name)], variable)[variable.name]
            return Scale(found.bounds, found.higher_is_better, found.ceiling, found.target)
        return Scale()

    def files(self, variable: Variable | None = None) -> "xr.DataArray":
        """Name the file of a variable for each cell; a cell that was not requested has ``""``."""
        return self._files_of(self.manifest()[1], variable or self.main)

    def pairs(self, variable: Variable) -> "xr.DataArray":
        """Count each cell's test pairs in the finished rounds; 0 if there is none."""
        rounds, files = self.rounds(), self.files(variable)
        pairs = {name: r.pairs for r in rounds for name in (*r.readings, *r.metrics.values())}
        counts = np.reshape([pairs.get(name, 0) for name in files.values.flat], files.shape)
        return files.copy(data=counts).assign_attrs(long_name="number of test pairs", units="1")

    def dropped(self, variable: Variable) -> "xr.DataArray":
        """Mark the cells that have read fewer pairs than a strategy that they competed with."""
        pairs = self.pairs(variable)
        behind = (pairs > 0) & (
            pairs < pairs.max(split_dims(pairs.dims, self.manifest()[1].among)[1])
        )
        meaning = "whether it was dropped early, and so has fewer pairs than the contenders"
        return behind.assign_attrs(long_name=meaning, units="1")

    def dataset(self, labels: Mapping[str, Sequence[Any]] | None = None) -> "xr.Dataset":
        """Give the results as they are now. Naming some ``labels`` reads only their cells."""
        import xarray as xr

        revision, strategies, rounds, manifest = self._now()
        dims, failures = list(manifest.coords), Progress.read(self.store).failures
        variables: dict[str, Any] = {}
        missing, why = [], []
        pairs_differ = "whole_cases" in manifest.study.get("measure", {})
        for variable in dict.fromkeys([self.main, *self.image_metrics()]):
            files = take(self._files_of(manifest, variable), labels or {})
            requested = files.values != ""
            names = files.values[requested].tolist()
            causes = failures | self._load_summaries(names, variable)
            rows = self._rows(names, variable)
            variables |= _variables(variable, dims, requested, rows, not variables, pairs_differ)
            missing.append(lacking := np.isnan(rows).all(axis=-1))
            why.append(np.array([causes.get(name, "") for name in names], object) * lacking)
        cause = np.select([each != "" for each in why], why, "")
        status = np.select([cause != "", np.any(missing, axis=0)], ["failed", "pending"], "done")
        variables["status"] = dims, _spread(requested, status.tolist(), "not requested")
        variables["cause"] = dims, _spread(requested, cause.tolist(), "")
        attrs = {
            "study": json.dumps(manifest.study),
            "resolved": json.dumps(manifest.settings()),
            "seed": manifest.study["seed"],
            "versions": json.dumps(manifest.versions),
            "units": json.dumps({dim: unit_of(dim) for dim in dims if unit_of(dim)}),
            "store_format": FORMAT,
            "revision": revision,
            "digest": strategies.digest,
        }
        results = xr.Dataset(variables, files.coords, attrs)
        if "until" in manifest.study:
            view = self.after(len(rounds))
            results.attrs["rounds"] = len(rounds)
            results["dropped"] = take(view.dropped(self.main), labels or {})
            for each in self.image_metrics():
                pairs = take(view.pairs(each), labels or {})
                pairs = pairs.isel(observer=0, drop=True, missing_dims="ignore")
                results[f"{each.name}_n_pairs"] = pairs
        results.encoding["source"] = os.fspath(self.store.folder / RESULTS)
        return results

    def export(self) -> "xr.Dataset":
        """Write results.nc, and give what it holds."""
        results = self.dataset()
        with replacing(self.store.folder / RESULTS) as scratch:
            scratch.write_bytes(netcdf_bytes(results))
        return results

    def _files_of(self, manifest: Manifest, variable: Variable) -> "xr.DataArray":
        import xarray as xr

        if (known := self._files.get(variable.image_metric)) is None or known[0] is not manifest:
            grid = np.full(manifest.shape, "", object)
            grid.flat[manifest.positions] = np.array(variable.files(manifest), object)
            files = xr.DataArray(grid, _coords(manifest), list(manifest.coords))
            known = self._files[variable.image_metric] = manifest, files
        return known[1]

    def _rows(self, names: list[str], variable: Variable) -> NDArray[np.float64]:
        """Stack the summaries of some files, with NaN for those that have not been loaded."""
        missing = np.full(len(summary_fields(variable.evaluation)), np.nan)
        if variable.diameter_mm:  # a file sums up all sizes together
            rows = [self.pooled((n,), variable) if n in self._summaries else missing for n in names]
        else:
            rows = [self._summaries.get(name, missing) for name in names]
        return np.array(rows).reshape(len(names), len(missing))

    def _load_summaries(self, names: list[str], variable: Variable) -> dict[str, str]:
        """Load the cells that are new, and give the cause for each that cannot be read."""
        damaged, by_size = {}, variable.image_metric and self.manifest()[1].diameters_mm
        with self._lock:
            for name in self.store.names("readings").intersection(names) - self._summaries.keys():
                try:
                    if by_size:
                        self.cell(name)
                    self._summaries[name] = read_summary(self.store, name)
                except DamagedFileError as error:
                    damaged[name] = str(error)
        return damaged


def take(labelled: Labelled, labels: Mapping[str, Sequence[Any]]) -> Labelled:
    """Select lists of labels. ``.sel`` would take a list of booleans for a mask."""
    positions = {}
    for dim, wanted in labels.items():
        if dim not in labelled.dims:
            raise ValueError(f"the sweep has no axis {dim!r}; choose from {list(labelled.dims)}.")
        known = {label: at for at, label in enumerate(labelled[dim].values.tolist())}
        if unknown := [label for label in wanted if label not in known]:
            raise ValueError(
                f"the sweep has no such cell: {dim} must be one of {list(known)}, "
                f"got {unknown[0]!r}."
            )
        positions[dim] = np.array([known[label] for label in wanted], int)
    return labelled.isel(positions)


def _variables(
    main: Variable,
    dims: list[str],
    requested: NDArray[np.bool_],
    rows: NDArray[np.float64],
    is_first: bool,
    pairs_differ: bool,
) -> dict[str, Any]:
    """Place an evaluation's summaries in their grid. Only the first adds flags."""
    summaries = np.full((*requested.shape, rows.shape[-1]), np.nan)
    summaries[requested] = rows
    if is_first:
        return summary_variables(main.evaluation, dims, summaries)
    shared = summaries.take(0, dims.index("observer")) if "observer" in dims else summaries
    found = summary_variables(main.evaluation, [dim for dim in dims if dim != "observer"], shared)
    own_pairs = (
        {f"{main.name}_n_pairs": found["n_pairs"]} if pairs_differ and not main.diameter_mm else {}
    )
    return {name: found[name] for name in main.columns} | own_pairs


def _coords(manifest: Manifest) -> dict[str, Any]:
    return {
        dim: (dim, np.array(labels), {"units": unit} if (unit := unit_of(dim)) else {})
        for dim, labels in manifest.coords.items()
    }


def _spread(requested: NDArray[np.bool_], texts: list[str], elsewhere: str) -> NDArray[Any]:
    """Place the texts of the requested cells in their grid."""
    grid = np.full(requested.shape, elsewhere, object)
    grid[requested] = np.array(texts, object)
    return grid
