"""The ROC or LROC curves of some cells."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import observers
from sweep.dashboard import wording
from sweep.dashboard.cells import Cells, Labels, records
from sweep.results.cell import Cell
from sweep.results.labels import cell_text, footnotes, label_text

from .content import Content
from .parts import Axis, Graph, Line, Panel

_WHOLE = (-0.01, 1.01)


class RocCurves(Content):
    """A curve for each label of ``by``: the LROC if the variable is A_L, else the ROC."""

    def __init__(self, cells: Cells, by: str, labels: Labels) -> None:
        super().__init__(cells, (by,), labels)
        self._by, self._by_labels, self._localised = by, self._series(by), self._metric == "a_l"

    def now(self) -> Graph:
        scores = self._cells.scores(self._rows)
        panels = [self._panel(*each) for each in self._by_observer(scores).items()]
        if self._localised:
            found = "Fraction of lesions reported and localised"
            what = "Each curve ends at the fraction of lesions that were localised."
        else:
            found, what = "Fraction of lesions reported", "The diagonal is chance."
        notes = [f"{note}." for note in footnotes(records(scores), self._metric)]
        return Graph(
            Axis("fpf", "Fraction of lesion-absent images called positive", _WHOLE),
            Axis("tpf", found, _WHOLE),
            f"{wording.dim_title(self._cells, self._by)}: area ± SE",
            panels,
            self._caption(scores, [what, *notes]),
        )

    def _panel(self, title: str, scores: pd.DataFrame) -> Panel:
        legend, lines = [], [] if self._localised else [Line(None, (0, 1), (0, 1))]
        for series, label in enumerate(self._by_labels):
            (row,) = records(scores[scores[self._by] == label])
            if readings := [self._cells.reader.cell(name) for name in row["files"]]:
                lines.append(Line(series, *mean_curve(readings, self._localised)))
            area = cell_text(row, self._metric) if readings else row["status"]
            legend.append(f"{label_text(label)}: " + area.replace(" ", "\N{NO-BREAK SPACE}"))
        return Panel(title, legend, None, lines)


def mean_curve(realizations: Sequence[Cell], localised: bool) -> tuple[NDArray, NDArray]:
    """Average curves vertically, so that the area under the mean is the pooled area."""
    curves = [
        observers.lroc_curve(
            cell.absent["rating"],
            cell.present["rating"],
            cell.measures["correct"] if localised else np.ones(len(cell.numbers), bool),
        )
        for cell in realizations
    ]
    fpf = np.unique(np.concatenate([x for x, _ in curves])).repeat(2)
    either_side = fpf + np.resize([-1e-12, 1e-12], len(fpf))  # of each vertical step
    return fpf, np.mean([np.interp(either_side, x, y) for x, y in curves], axis=0)
