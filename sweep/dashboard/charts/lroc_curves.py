"""The LROC curves of some cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from bokeh.core.properties import value
from bokeh.models import (
    ColumnDataSource,
)
from bokeh.models.annotations.legends import LegendItem
from numpy.typing import NDArray

import observers
from sweep.dashboard import style
from sweep.dashboard.cells import Cells, Labels, records
from sweep.results.cell import Cell
from sweep.results.labels import (
    cell_text,
    label_text,
)

from .chart import Chart, longest_label, with_labels


class LrocCurves(Chart):
    """An LROC curve for each label of ``by``."""

    def __init__(self, cells: Cells, by: str, labels: Labels) -> None:
        super().__init__(cells.of("a_l"), (by,), labels)
        self._by = by
        self._lines: dict[tuple[Any, Any], tuple[ColumnDataSource, LegendItem]] = {}
        series = self._series(by)
        for observer in self._observers:
            plot = self._add_panel(
                observer, 320, "Fraction of lesions reported and localised",
                x_range=(-0.01, 1.01), y_range=(-0.01, 1.01),
                x_axis_label="Fraction of lesion-absent images called positive",
            )  # fmt: skip
            for number, (label, colour, _) in enumerate(series):
                source, dash = ColumnDataSource(), ("solid", [7, 2], [2, 2])[number % 3]
                line = plot.line(
                    "fpf", "tpf", source=source, color=colour, line_width=2, line_dash=dash
                )
                self._lines[observer, label] = source, LegendItem(renderers=[line])
            items = [self._lines[observer, label][1] for label, *_ in series]
            title = f"{style.axis_title(by)}: area ± SE"
            style.add_legend(plot, title, items, longest_label(series) + len(": 0.123 ± 0.123"))
        self.update()

    def _explanation(self) -> str:
        return "Each curve ends at the fraction of lesions that were localised."

    def _draw(self, scores: pd.DataFrame) -> None:
        for (observer, label), (source, item) in self._lines.items():
            own = records(with_labels(scores, {"observer": observer, self._by: label}))
            (row,) = own
            readings = [self._cells.reader.cell(name) for name in row["files"]]
            fpf, tpf = mean_curve(readings) if readings else np.empty((2, 0))
            source.data = {"fpf": fpf, "tpf": tpf}
            area = cell_text(row)
            text = f"{style.plain(label_text(label))}: {area if readings else row['status']}"
            item.label = value(text)


def mean_curve(realizations: Sequence[Cell]) -> tuple[NDArray, NDArray]:
    """Average LROC curves vertically, so that the area under the mean is the pooled area."""
    curves = [
        observers.lroc_curve(cell.absent["rating"], cell.present["rating"], cell.correct)
        for cell in realizations
    ]
    fpf = np.unique(np.concatenate([x for x, _ in curves])).repeat(2)
    either_side = fpf + np.resize([-1e-12, 1e-12], len(fpf))  # of each vertical step
    return fpf, np.mean([np.interp(either_side, x, y) for x, y in curves], axis=0)
