"""A variable against one setting, with a line for each value of another."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from bokeh.core.properties import value
from bokeh.models import (
    ColumnDataSource,
    HoverTool,
    Range1d,
)
from bokeh.models.annotations.geometry import BoxAnnotation
from bokeh.models.annotations.legends import LegendItem

from sweep.dashboard import style
from sweep.dashboard.cells import Cells, Labels
from sweep.results.labels import (
    DROPPED_SIGN,
    NOT_APPLICABLE,
    error_bars,
    label_text,
)
from sweep.results.variables import Scale

from .chart import Chart, are_dropped, longest_label, positions, round_step, with_labels

_POINT, _DROPPED_POINT = 9, 3


class Curves(Chart):
    """The variable with error bars against ``x``, with a line for each label of ``by``."""

    def __init__(self, cells: Cells, x: str, by: str | None, labels: Labels) -> None:
        super().__init__(cells, (x, by), labels)
        self._x, self._by = x, by
        self._x_range, self._y_range = Range1d(), Range1d()
        self._looks = self._series(by)
        self._ceiling = BoxAnnotation(fill_color="#dfe5ea", visible=False)
        labels_by, colours, markers = zip(*self._looks, strict=True)
        nowhere = np.full(len(colours), np.nan)
        key = ColumnDataSource(
            {"x": nowhere, self._metric: nowhere, "colour": colours, "marker": markers}
            | {"size": np.full(len(colours), _POINT)}
        )
        # One renderer for each kind of glyph, not for each series: Bokeh is slow to make them.
        self._sources = {who: (ColumnDataSource(), ColumnDataSource()) for who in self._observers}
        dot: dict[str, Any] = {
            "size": "size",
            "marker": "marker",
            "color": "colour",
            "line_width": 1.5,
        }
        for observer, (points, lines) in self._sources.items():
            plot = self._add_panel(
                observer, 300, cells.variable.title, x_range=self._x_range, y_range=self._y_range
            )
            plot.xgrid.visible = False
            plot.add_layout(self._ceiling)
            plot.segment("x", "low", "x", "high", source=points, color="colour", alpha=0.55)
            plot.multi_line(
                "xs", "ys", source=lines, color="colour", line_width=2, line_dash="dash"
            )
            dots = plot.scatter("x", self._metric, source=points, fill_alpha="fill", **dot)
            plot.add_tools(HoverTool(tooltips=self._tooltip, renderers=[dots], visible=False))
            if by:
                sample = [plot.scatter("x", self._metric, source=key, **dot)]
                items = [
                    LegendItem(
                        label=value(style.plain(label_text(own))), renderers=sample, index=at
                    )
                    for at, own in enumerate(labels_by)
                ]
                style.add_legend(plot, style.axis_title(by), items, longest_label(self._looks))
        self.update()

    def _explanation(self) -> str:
        groups = "Each group is n lesions with their lesion-absent images. " * bool(self._group)
        better = "Higher" if self._scale.higher_is_better else "Lower"
        return f"{groups}{better} is better. Bars are ± 1 standard error."

    def _footnotes(self, notes: list[str]) -> list[str]:
        small = (note.replace(DROPPED_SIGN, "Small points were") for note in notes)
        return [re.sub(r"^\W ", "Hollow points are ", note) for note in small]

    def _draw(self, scores: pd.DataFrame) -> None:
        labels = self._cells.labels_in(scores, self._x)
        used = [label for label in labels if label != NOT_APPLICABLE]
        numeric = np.array(used).dtype.kind in "if"
        if numeric:
            labels[: len(used)] = sorted(used)
        to_scale = numeric and len(used) == len(labels) and _evenly_spread(labels)
        ticks = [float(at) for at in (labels if to_scale else range(len(labels)))]
        span = ticks[-1] - ticks[0] if len(ticks) > 1 else 0.0
        step = min(np.diff(ticks), default=1.0)
        margin = max(0.08 * span, (0.2 if numeric and span else 0.5) * step)
        style.set_range(
            self._x_range, min(ticks, default=0) - margin, max(ticks, default=0) + margin
        )
        style.set_range(self._y_range, *_limits(scores, self._metric, self._scale))
        if np.isfinite(self._scale.ceiling):
            self._ceiling.update(bottom=self._scale.ceiling, visible=True)
        texts = labels
        if self._group:  # a group of a few lesions deserves little trust
            pairs = scores.groupby(self._x).n_pairs.max()
            texts = [f"{label_text(label)}\nn = {pairs[label]}" for label in labels]
        for plot in self._plots:
            style.set_ticks(plot.xaxis[0], ticks, texts)
            scale = ", not to scale" * (numeric and not to_scale)
            plot.xaxis.axis_label = style.axis_title(self._x) + scale

        labels_by, colours, markers = zip(*self._looks, strict=True)
        count, found = len(colours), scores[scores[self._metric].notna()]
        series = positions(labels_by, found[self._by]) if self._by else np.zeros(len(found), int)
        shift = min(0.4 * step / count, (span + 2 * margin) * (0.014 if numeric else 0.04))
        x = np.take(ticks, positions(labels, found[self._x])) + (series - (count - 1) / 2) * shift
        low, high = error_bars(found, self._metric, self._scale.bounds)
        columns = {
            "series": series,
            "x": x,
            self._metric: found[self._metric],
            "low": low,
            "high": high,
            "colour": np.take(colours, series),
            "marker": np.take(markers, series),
            "size": np.where(are_dropped(found), _DROPPED_POINT, _POINT),
            "fill": np.select(
                [found.at_ceiling | found.at_floor, found.status != "done"], [0, 0.35], 1.0
            ),
        } | self._tooltips(found)
        placed = found.assign(**columns).sort_values(["series", "x"])
        for observer, (points, lines) in self._sources.items():
            own = with_labels(placed, {"observer": observer})
            points.data = {name: own[name].tolist() for name in columns}
            # No line joins labels that have no order.
            ordered = own[own[self._x] != NOT_APPLICABLE]
            # Nor does a solid one join points that have read different patients.
            joined = [line for _, line in ordered.groupby("series")] if numeric else []
            lines.data = {
                "xs": [line.x.tolist() for line in joined],
                "ys": [line[self._metric].tolist() for line in joined],
                "colour": [line.colour.iloc[0] for line in joined],
                "dash": ["dotted" if are_dropped(line).any() else "solid" for line in joined],
            }


def _evenly_spread(labels: Sequence[float]) -> bool:
    """Whether a linear axis leaves room between all the labels."""
    gaps = np.diff(labels)
    return not len(gaps) or bool(gaps.min() * max(16, 2 * len(labels)) >= gaps.sum())


def _limits(scores: pd.DataFrame, metric: str, scale: Scale) -> tuple[float, float]:
    """Give round limits, which seldom move while cells arrive."""
    found = scores[scores[metric].notna()]
    if found.empty:
        return 0, 1
    lows, highs = error_bars(found, metric, scale.bounds)
    low, high = lows.min(), highs.max()
    step, (least, most) = round_step(low, high, scale), scale.bounds
    return (
        max(np.floor(low / step - 0.2) * step, least - 0.4 * step),
        min(np.ceil(high / step + 0.2) * step, most + 0.4 * step),
    )
