"""What all figures of cells share: a panel for each observer, a caption and tooltips."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.dashboard import wording
from sweep.dashboard.cells import GROUPINGS, Cells, Labels, records
from sweep.results.labels import (
    NOT_APPLICABLE,
    area_text,
    describe,
    error_bars,
    label_text,
    why_no_error,
)
from sweep.results.variables import Scale

from .parts import Axis, Caption, Graph, Tiles

CEILING_BAND = "The grey band is the ceiling, where areas cannot be ranked."
_MOST_SERIES = 100
_UNUSED = f"A reconstruction without that setting is at {NOT_APPLICABLE}."


class Content:
    """The cells along the ``free`` dimensions, at ``labels`` in the others."""

    def __init__(self, cells: Cells, free: Sequence[str | None], labels: Labels) -> None:
        self._cells, self._free, self._metric = cells, free, cells.variable.name
        self._labelled = free  # on an axis or in the legend
        self._group = next((dim for dim in free if dim in GROUPINGS), None)
        self._rows = cells.pick([*free, "observer"], labels)
        self._observers: list[Any] = [None] if "observer" in free else cells.observers

    def now(self) -> Graph | Tiles:
        """Give the figure of the cells that are done. Its panels and series never change."""
        raise NotImplementedError

    def _by_observer(self, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Split a table into panels, by their titles."""
        return {
            f"Observer {who}" if who else "": table[table.observer == who] if who else table
            for who in self._observers
        }

    def _series(self, by: str | None) -> list[Any]:
        labels = self._cells.labels_in(self._rows, by) if by else [None]
        if len(labels) > _MOST_SERIES:
            raise ValueError(f"{by} has over {_MOST_SERIES} labels; put it on an axis instead.")
        return labels

    def _caption(self, scores: pd.DataFrame, sentences: Iterable[str]) -> Caption:
        cells = self._cells
        once = scores.drop_duplicates(list(cells.labels))
        settings = [dim for dim in self._labelled if dim in cells.naming[1:]]
        said = [
            *sentences,
            _UNUSED * bool((once[settings] == NOT_APPLICABLE).any(axis=None)),
            _pooling(once.realizations, len(cells.realizations)),
        ]
        for status, verb in (("pending", "are pending"), ("failed", "failed")):
            if count := int((once.status == status).sum()):
                said.append(f"{count:,} of these {len(once):,} cells {verb}.")
        shared = wording.shared_labels(cells, self._rows, self._free)
        return Caption(
            shared, wording.labels_by_block(cells, self._rows, self._free), [*filter(None, said)]
        )

    def _tooltips(self, scores: pd.DataFrame) -> dict[str, list[str]]:
        cells, rows = self._cells, records(scores)
        dims = [
            dim for dim in (*cells.conditions, "observer", self._group) if dim and dim in scores
        ]
        return {
            "cell": [
                ", ".join(filter(None, [wording.strategy_name(cells, row), describe(row, dims)]))
                for row in rows
            ],
            "value": [value_text(cells, row) * bool(row["files"]) for row in rows],
            "note": [_note(row, self._metric, len(cells.realizations)) for row in rows],
        }


def value_text(cells: Cells, row: Labels) -> str:
    variable = cells.variable
    return f"{variable.symbol} {area_text(row[variable.name], row[f'{variable.name}_se'])}"


def meaning(cells: Cells) -> str:
    """Define an image metric; the areas need no definition."""
    variable = cells.variable
    return f"{variable.title}: {variable.meaning}." if variable.image_metric else ""


def value_axis(cells: Cells, scores: pd.DataFrame) -> Axis:
    """Give the variable's axis round limits, which seldom move while cells arrive."""
    metric, title, scale = cells.variable.name, cells.variable.title, cells.scale()
    if unit := cells.variable.evaluation.units.get(metric):
        title += f" ({unit})"
    found = scores[scores[metric].notna()]
    if found.empty:
        return Axis(metric, title, (0, 1))
    lows, highs = error_bars(found, metric, scale.bounds)
    low, high = lows.min(), highs.max()
    step, (least, most) = round_step(low, high, scale), scale.bounds
    limits = (
        max(np.floor(low / step - 0.2) * step, least - 0.4 * step),
        min(np.ceil(high / step + 0.2) * step, most + 0.4 * step),
    )
    return Axis(metric, title, limits)


def round_step(low: float, high: float, scale: Scale) -> float:
    """Give a round step for an axis: a twentieth of the possible range, or to suit the values."""
    if np.isfinite(possible := scale.bounds[1] - scale.bounds[0]):
        return possible / 20
    return 10 ** np.floor(np.log10(high - low or abs(high) or 1)) / 2


def are_dropped(scores: pd.DataFrame) -> NDArray[np.bool_]:
    return np.asarray(scores.get("dropped", np.zeros(len(scores))), bool)


def positions(labels: Sequence[Any], column: pd.Series) -> NDArray[np.intp]:
    return pd.Index(labels).get_indexer(column)


def texts(labels: Iterable[Any]) -> list[str]:
    return [label_text(label) for label in labels]


def _pooling(done: pd.Series, realizations: int) -> str:
    done = done[done > 0]
    if realizations == 1 or done.empty:
        return ""
    if done.min() == realizations:
        return f"Pooled over {realizations} realizations."
    so_far = " to ".join(map(str, sorted({done.min(), done.max()})))
    return f"From {so_far} of {realizations} realizations so far."


def _note(row: dict[str, Any], metric: str, realizations: int) -> str:
    notes = [f"{row['n_pairs']} pairs"] if row["files"] else []
    notes += ["dropped early"] * bool(row.get("dropped"))
    notes += [f"at {limit}" for limit in ("ceiling", "floor") if row[f"at_{limit}"]]
    notes += filter(None, [why_no_error(row, metric)])
    if row["status"] != "done":
        so_far = f", {row['realizations']} of {realizations} realizations done"
        notes.append(row["status"] + so_far * (realizations > 1))
    return "; ".join(notes)
