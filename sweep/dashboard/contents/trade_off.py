"""One variable against another, with the strategies that no other beats on both."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.dashboard import wording
from sweep.dashboard.cells import Cells, Labels, records
from sweep.results.labels import cell_text, error_bars, footnotes

from .content import CEILING_BAND, Content, are_dropped, positions, texts, value_axis
from .parts import Axis, Graph, Line, Panel

_MOST_STRATEGIES = 5000
_NUMBER_ROOM = np.array([0.09, 0.06])  # of each axis


class TradeOff(Content):
    """Every strategy of one condition, with a colour for each label of ``by``."""

    def __init__(self, cells: Cells, x: str, y: str, by: str | None, labels: Labels) -> None:
        if x == y:
            raise ValueError(f"x and y must differ, got {x!r} for both.")
        self._x, self._y = cells.of(x), cells.of(y)
        super().__init__(self._y if "observer" in self._y.labels else self._x, cells.naming, labels)
        if len(self._rows) > _MOST_STRATEGIES * len(self._observers):
            raise ValueError(f"there are over {_MOST_STRATEGIES:,} strategies; select fewer.")
        self._labels, self._by, self._by_labels = labels, by, self._series(by)
        self._labelled = [by]

    def now(self) -> Graph:
        cells = self._cells
        across, up = self._scores(self._x, "left", "right"), self._scores(self._y, "low", "high")
        shared = [dim for dim in self._x.labels if dim in self._y.labels]
        scores = up.merge(across, on=shared, suffixes=("", "_x"))
        scores["status"] = scores.status.where(scores.status_x == "done", scores.status_x)
        scores["realizations"] = np.minimum(scores.realizations, scores.realizations_x)
        found = scores[scores.status == "done"]
        values = [own.variable.name + end for own in (self._x, self._y) for end in ("", "_se")]
        points = found[[*cells.labels, *values, "left", "right", "low", "high"]].assign(
            series=positions(self._by_labels, found[self._by]) if self._by else 0,
            small=found.small | found.small_x,
            cell=[wording.strategy_name(cells, row) for row in records(found)],
            value=[f"{row['value']}; {row['value_x']}" for row in records(found)],
            note=[" ".join(dict.fromkeys(row["notes"] + row["notes_x"])) for row in records(found)],
        )
        axes = value_axis(self._x, found), value_axis(self._y, found)
        panels = [self._panel(title, own, axes) for title, own in self._by_observer(points).items()]
        ceiling = self._y.scale().ceiling
        sentences = [
            *(
                f"{own.variable.title}: {own.scale().better.lower()} is better."
                for own in (self._x, self._y)
            ),
            "No other strategy beats a filled point on both; that goes by the values alone, so a "
            "hollow one within its bars (± 1 standard error) may be as good.",
            CEILING_BAND * bool(shaded := ceiling < axes[1].limits[1]),
            "Small points were dropped early, so they rest on fewer patients."
            * bool(points.small.any()),
            *sorted({f"{note}." for notes in (*found.notes, *found.notes_x) for note in notes}),
        ]
        title = self._by and wording.dim_title(cells, self._by)
        caption = self._caption(scores, sentences)
        return Graph(*axes, title, panels, caption, ceiling if shaded else None)

    def _scores(self, cells: Cells, start: str, end: str) -> pd.DataFrame:
        metric = cells.variable.name
        scores = cells.scores(cells.rivals(self._labels))
        rows = records(scores)
        ends = dict(
            zip((start, end), error_bars(scores, metric, cells.scale().bounds), strict=True)
        )
        return scores[[*cells.labels, "status", "realizations", metric, f"{metric}_se"]].assign(
            small=are_dropped(scores),
            value=[f"{cells.variable.symbol} {cell_text(row, metric)}" for row in rows],
            notes=[footnotes([row], metric) for row in rows],
            **ends,
        )

    def _panel(self, title: str, points: pd.DataFrame, axes: tuple[Axis, Axis]) -> Panel:
        x, y = (axis.name for axis in axes)
        points = points.sort_values([x, y])
        merits = [own.scale().merit(points[own.variable.name]) for own in (self._x, self._y)]
        on_front = unbeaten(np.column_stack(merits))
        front, numbers = points[on_front], np.full(len(points), "", object)
        spans = [axis.limits[1] - axis.limits[0] for axis in axes]
        numbers[on_front] = _numbers(front[[x, y]].to_numpy() / spans)
        points = points.assign(unbeaten=on_front, fill=on_front * 1.0, text=numbers)
        key = [f"{row['cell']}: {row['value']}" for row in records(front)]
        return Panel(title, texts(self._by_labels), points, [Line(None, front[x], front[y])], key)


def unbeaten(merits: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Mark the rows than which no other is as high in every column, and higher in one."""
    return np.array(
        [not ((merits >= own).all(1) & (merits > own).any(1)).any() for own in merits], bool
    )


def _numbers(places: NDArray[np.floating]) -> list[str]:
    """Number points from 1, leaving out each number that would cover an earlier one."""
    taken, numbers = np.empty((0, 2)), []
    for number, place in enumerate(places, 1):
        if is_free := (abs(taken - place) > _NUMBER_ROOM).any(axis=1).all():
            taken = np.vstack([taken, place])
        numbers.append(str(number) if is_free else "")
    return numbers
