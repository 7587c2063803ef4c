"""A variable against one setting, with a line for each value of another."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.dashboard import wording
from sweep.dashboard.cells import Cells, Labels, records
from sweep.results.labels import DROPPED_SIGN, NOT_APPLICABLE, error_bars, footnotes

from .content import CEILING_BAND, Content, are_dropped, meaning, positions, texts, value_axis
from .parts import Axis, Graph, Line, Panel

_SMALL = "Small points were"
_SIZE = "A body's size is the diameter of a circle with its mean cross-section."


class Curves(Content):
    """The variable with error bars against ``x``, with a line for each label of ``by``.

    If ``x`` is no dimension of the cells, it may follow from those ``along`` which it changes.
    """

    def __init__(
        self, cells: Cells, x: str, by: str | None, labels: Labels, along: Sequence[str] = ()
    ) -> None:
        super().__init__(cells, (x, by, *along), labels)
        self._x, self._by, self._by_labels = x, by, self._series(by)

    def now(self) -> Graph:
        cells, metric = self._cells, self._metric
        scores = cells.scores(self._rows, self._group)
        found, scale = scores[scores[metric].notna()], cells.scale()
        series = np.zeros(len(found), int)
        if self._by:
            series = positions(self._by_labels, found[self._by])
        x, places, is_ordered = self._place(scores, found, series)
        y = value_axis(cells, scores)
        low, high = error_bars(found, metric, scale.bounds)
        hollow, pale = found.at_ceiling | found.at_floor, found.status != "done"
        points = found.assign(
            series=series, x=places, low=low, high=high, small=are_dropped(found),
            fill=np.select([hollow, pale], [0, 0.35], 1.0), **self._tooltips(found),
        ).sort_values(["series", "x"])  # fmt: skip
        panels = [
            Panel(title, texts(self._by_labels), own, [*self._lines(own)] if is_ordered else [])
            for title, own in self._by_observer(points).items()
        ]
        ceiling = scale.ceiling if scale.ceiling < y.limits[1] else None
        matched = "" if cells.variable.image_metric else " with their lesion-absent images"
        sentences = [
            meaning(cells),
            f"Each group is {_group_size(found) or 'n'} lesions{matched}." * bool(self._group),
            _SIZE * (self._group == "size"),
            f"{scale.better} is better.",
            "Bars are ± 1 standard error.",
            CEILING_BAND * bool(ceiling),
            *map(_of_points, footnotes(records(scores), metric)),
            "Pale points lack some realizations." * bool((pale & ~hollow).any()),
            *self._findings(scores),
        ]
        title = self._by and wording.dim_title(cells, self._by)
        return Graph(x, y, title, panels, self._caption(scores, sentences), ceiling)

    def _findings(self, scores: pd.DataFrame) -> list[str]:
        return []

    def _place(
        self, scores: pd.DataFrame, found: pd.DataFrame, series: NDArray[np.intp]
    ) -> tuple[Axis, NDArray[np.float64], bool]:
        """Give the axis, each point's place beside its tick, and whether the labels are ordered."""
        labels = self._cells.labels_in(scores, self._x)
        used = [label for label in labels if label != NOT_APPLICABLE]
        numeric = np.array(used).dtype.kind in "if"
        if numeric:
            labels[: len(used)] = used = sorted(used)
        to_scale = numeric and _evenly_spread(used)
        ticks = [float(at) for at in (used if to_scale else range(len(labels)))]
        if len(ticks) < len(labels):  # NOT_APPLICABLE stands beyond the end of the scale
            ticks.append(ticks[-1] + (0.3 * (ticks[-1] - ticks[0]) or 1) if ticks else 0.0)
        span = ticks[-1] - ticks[0] if len(ticks) > 1 else 0.0
        step, count = min(np.diff(ticks), default=1.0), len(self._by_labels)
        margin = max(0.08 * span, (0.2 if numeric and span else 0.5) * step)
        shift = min(0.4 * step / count, (span + 2 * margin) * (0.014 if numeric else 0.04))
        places = np.take(ticks, positions(labels, found[self._x]))
        shown = texts(labels)
        if self._group and not _group_size(found):  # a group of a few lesions deserves little trust
            sizes = [_size_text(found.n_pairs[found[self._x] == own]) for own in labels]
            shown = [f"{text}\n{size}" for text, size in zip(shown, sizes, strict=True)]
        title = wording.dim_title(self._cells, self._x) + ", not to scale" * (
            numeric and not to_scale
        )
        limits = min(ticks, default=0) - margin, max(ticks, default=0) + margin
        axis = Axis("x", title, limits, dict(zip(ticks, shown, strict=True)))
        return axis, places + (series - (count - 1) / 2) * shift, numeric

    def _lines(self, points: pd.DataFrame) -> Iterator[Line]:
        """Join each series; with dots, if its points have read different patients."""
        for _, own in points[points[self._x] != NOT_APPLICABLE].groupby("series"):
            yield Line(own.series.iloc[0], own.x, own[self._metric], bool(are_dropped(own).any()))


def _group_size(found: pd.DataFrame) -> int | None:
    """Give the number of pairs behind each point, if all have as many."""
    return int(found.n_pairs.iloc[0]) if found.n_pairs.nunique() == 1 else None


def _size_text(pairs: pd.Series) -> str:
    """Give the size of one group, which differs between points that read different patients."""
    return f"n{'≤' if pairs.nunique() > 1 else '='}{max(pairs, default=0)}"


def _of_points(footnote: str) -> str:
    """Reword a table's footnote for a graph."""
    return re.sub(r"^\W ", "Hollow points are ", footnote.replace(DROPPED_SIGN, _SMALL)) + "."


def _evenly_spread(labels: Sequence[float]) -> bool:
    """Whether a linear axis leaves room between all the labels."""
    gaps = np.diff(labels)
    return not len(gaps) or bool(gaps.min() * max(16, 2 * len(labels)) >= gaps.sum())
