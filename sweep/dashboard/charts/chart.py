"""What all charts share: a caption, a panel for each observer, and tooltips."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import (
    Column,
    Row,
)
from numpy.typing import NDArray

from sweep.dashboard import style
from sweep.dashboard.cells import GROUPINGS, Cells, Labels, records
from sweep.dashboard.fragments import block, render, symbol
from sweep.results.labels import (
    area_text,
    describe,
    footnotes,
    label_text,
    why_no_error,
)
from sweep.results.variables import Scale

_MOST_SERIES = 100
_TOOLTIP = '<div style="font-size:12px">@cell<br><b>{} @area</b><br>@note</div>'


class Chart:
    """A caption above one panel for each observer, unless the observer is on an axis."""

    def __init__(self, cells: Cells, free: Sequence[str | None], labels: Labels) -> None:
        self._cells, self._free, self._metric = cells, free, cells.variable.name
        self._tooltip, self._scale = _TOOLTIP.format(symbol(cells.variable)), Scale()
        self._group = next((dim for dim in free if dim in GROUPINGS), None)
        self.rows = cells.pick([*free, "observer"], labels)
        self._observers: list[Any] = [None] if "observer" in free else cells.observers
        self._caption = block()
        self._plots: list[Any] = []
        self._across = 2 if len(self._observers) == 4 else min(len(self._observers), 3)
        self.layout: Any = Column(children=[self._caption], sizing_mode="stretch_width")

    def update(self) -> None:
        """Show the scores as they are now."""
        scores = self._cells.scores(self.rows, self._group)
        self._scale = self._cells.scale()
        self._draw(scores)
        cells = scores.drop_duplicates(list(self._cells.labels))
        self._caption.text = render(
            "caption",
            variable=self._cells.variable,
            what=self._explanation(),
            shared=self._cells.shared_labels(self.rows, self._free),
            by_block=self._cells.labels_by_block(self.rows, self._free),
            realizations=len(self._cells.realizations),
            counts=cells.status.value_counts().to_dict() | {"all": len(self.rows)},
            notes=self._footnotes(footnotes(records(scores), self._metric)),
        )

    def _draw(self, scores: pd.DataFrame) -> None:
        raise NotImplementedError

    def _explanation(self) -> str:
        raise NotImplementedError

    def _footnotes(self, notes: list[str]) -> list[str]:
        return notes

    def _add_panel(self, observer: str | None, height: int, y_title: str, **options: Any) -> Any:
        plot = style.panel(f"Observer {observer}" if observer else "", height, **options)
        if not len(self._plots) % self._across:
            count = min(self._across, len(self._observers) - len(self._plots))
            widest = count * {1: 760, 2: 680, 3: 454}[self._across]
            self.layout.children.append(Row(sizing_mode="stretch_width", max_width=widest))
            plot.yaxis.axis_label = y_title
        self.layout.children[-1].children.append(plot)
        self._plots.append(plot)
        return plot

    def _series(self, by: str | None) -> list[tuple[Any, str, str]]:
        """Give the label, colour and marker of each line."""
        labels = self._cells.labels_in(self.rows, by) if by else [None]
        if len(labels) > _MOST_SERIES:
            raise ValueError(f"{by} has over {_MOST_SERIES} labels; put it on an axis instead.")
        return [
            (label, *look) for label, look in zip(labels, style.looks(len(labels)), strict=True)
        ]

    def _tooltips(self, scores: pd.DataFrame) -> dict[str, list[str]]:
        cells, rows = self._cells, records(scores)
        dims = [
            dim for dim in (*cells.conditions, "observer", self._group) if dim and dim in scores
        ]
        metric = self._metric
        return {
            "cell": [
                ", ".join(filter(None, [cells.name(row), describe(row, dims)])) for row in rows
            ],
            "area": [
                area_text(row[metric], row[f"{metric}_se"]) * bool(row["files"]) for row in rows
            ],
            "note": [_note(row, metric, len(cells.realizations)) for row in rows],
        }


def with_labels(table: pd.DataFrame, labels: dict[Any, Any]) -> pd.DataFrame:
    """Keep the rows with those labels; None stands for any."""
    for dim, label in labels.items():
        if label is not None:
            table = table[table[dim] == label]
    return table


def are_dropped(scores: pd.DataFrame) -> NDArray[np.bool_]:
    return np.asarray(scores.get("dropped", np.zeros(len(scores))), bool)


def positions(labels: Sequence[Any], column: pd.Series) -> NDArray[np.intp]:
    return pd.Index(labels).get_indexer(column)


def longest_label(series: Sequence[tuple[Any, str, str]]) -> int:
    return max(len(style.plain(label_text(label))) for label, *_ in series)


def round_step(low: float, high: float, scale: Scale) -> float:
    """Give a round step for an axis: a twentieth of the possible range, or to suit the values."""
    if np.isfinite(possible := scale.bounds[1] - scale.bounds[0]):
        return possible / 20
    return 10 ** np.floor(np.log10(high - low or abs(high) or 1)) / 2


def _note(row: dict[str, Any], metric: str, realizations: int) -> str:
    notes = [f"{row['n_pairs']} pairs"] if row["files"] else []
    notes += ["dropped early"] * bool(row.get("dropped"))
    notes += [f"at {limit}" for limit in ("ceiling", "floor") if row[f"at_{limit}"]]
    notes += filter(None, [why_no_error(row, metric)])
    if row["status"] != "done":
        so_far = f", {row['realizations']} of {realizations} realizations done"
        notes.append(row["status"] + so_far * (realizations > 1))
    return "; ".join(notes)
