"""Charts of a variable. Each is laid out once, and takes new scores in place as cells finish."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from bokeh.core.properties import value
from bokeh.models import (
    Column,
    ColumnDataSource,
    HoverTool,
    LinearColorMapper,
    Range1d,
    Row,
)
from bokeh.models.annotations.geometry import BoxAnnotation
from bokeh.models.annotations.legends import LegendItem
from bokeh.palettes import Viridis256
from numpy.typing import NDArray

import observers
from sweep.results.cell import Cell
from sweep.results.labels import (
    DROPPED_SIGN,
    NOT_APPLICABLE,
    area_text,
    cell_text,
    describe,
    error_bars,
    footnotes,
    label_text,
    limit_mark,
    why_no_error,
)
from sweep.results.variables import Scale

from . import style
from .cells import GROUPINGS, Cells, Labels, records
from .fragments import block, render, symbol

_MOST_SERIES, _MOST_TILES = 100, 20_000
_POINT, _DROPPED_POINT = 9, 3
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
                style.add_legend(plot, style.axis_title(by), items, _letters(self._looks))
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
        series = _positions(labels_by, found[self._by]) if self._by else np.zeros(len(found), int)
        shift = min(0.4 * step / count, (span + 2 * margin) * (0.014 if numeric else 0.04))
        x = np.take(ticks, _positions(labels, found[self._x])) + (series - (count - 1) / 2) * shift
        low, high = error_bars(found, self._metric, self._scale.bounds)
        columns = {
            "series": series,
            "x": x,
            self._metric: found[self._metric],
            "low": low,
            "high": high,
            "colour": np.take(colours, series),
            "marker": np.take(markers, series),
            "size": np.where(_dropped(found), _DROPPED_POINT, _POINT),
            "fill": np.select(
                [found.at_ceiling | found.at_floor, found.status != "done"], [0, 0.35], 1.0
            ),
        } | self._tooltips(found)
        placed = found.assign(**columns).sort_values(["series", "x"])
        for observer, (points, lines) in self._sources.items():
            own = _where(placed, {"observer": observer})
            points.data = {name: own[name].tolist() for name in columns}
            # No line joins labels that have no order.
            ordered = own[own[self._x] != NOT_APPLICABLE]
            # Nor does a solid one join points that have read different patients.
            joined = [line for _, line in ordered.groupby("series")] if numeric else []
            lines.data = {
                "xs": [line.x.tolist() for line in joined],
                "ys": [line[self._metric].tolist() for line in joined],
                "colour": [line.colour.iloc[0] for line in joined],
                "dash": ["dotted" if _dropped(line).any() else "solid" for line in joined],
            }


class HeatMap(Chart):
    """The variable over two axes."""

    def __init__(self, cells: Cells, x: str, y: str, labels: Labels) -> None:
        super().__init__(cells, (x, y), labels)
        if len(self.rows) > _MOST_TILES:
            raise ValueError(f"{x} by {y} makes over {_MOST_TILES:,} tiles; choose other axes.")
        self._labels = {dim: cells.labels_in(self.rows, dim) for dim in (x, y)}
        columns, lines = map(len, self._labels.values())
        self._colours = LinearColorMapper(palette=Viridis256, nan_color="#eef1f4")
        self._sources = {observer: ColumnDataSource() for observer in self._observers}
        height = int(np.clip(70 * lines, 120, 380))
        self._roomy = columns * self._across <= 21 and height / lines >= 18
        self._gaps = len(self.rows) < columns * lines * len(self._observers)
        for observer, source in self._sources.items():
            plot = self._add_panel(
                observer, height, style.axis_title(y), x_range=(-0.5, columns - 0.5),
                y_range=(-0.5, lines - 0.5), x_axis_label=style.axis_title(x), tools="save",
            )  # fmt: skip
            plot.grid.visible = False
            style.set_ticks(plot.xaxis[0], range(columns), self._labels[x])
            style.set_ticks(plot.yaxis[0], range(lines), self._labels[y], across=False)
            fill = {"field": self._metric, "transform": self._colours}
            tiles = plot.rect("x", "y", 1, 1, source=source, fill_color=fill, line_color="white")
            plot.add_tools(HoverTool(tooltips=self._tooltip, renderers=[tiles], visible=False))
            plot.text(
                "x", "y", "text", source=source, text_color="ink", text_font=value(style.FONT),
                text_font_size="12px", text_align="center", text_baseline="middle",
            )  # fmt: skip
            plot.add_layout(style.colour_bar(self._colours, cells.variable.title), "right")
        self.update()

    def _explanation(self) -> str:
        gaps = " White tiles were not requested." * self._gaps
        return f"Brighter is better. Point at a tile for its standard error.{gaps}"

    def _footnotes(self, notes: list[str]) -> list[str]:
        return notes if self._roomy else [note.replace(DROPPED_SIGN, "·") for note in notes]

    def _draw(self, scores: pd.DataFrame) -> None:
        found = scores[self._metric].dropna()
        low, high = (found.min(), found.max()) if len(found) else (0, 1)
        margin = _step(low, high, self._scale) / 10
        low, high, rising = low - margin, high + margin, self._scale.higher_is_better
        self._colours.update(low=low, high=high, palette=Viridis256[:: 1 if rising else -1])
        x, y = (_positions(own, scores[dim]) for dim, own in self._labels.items())
        text = [
            area_text(row[self._metric], np.nan) + limit_mark(row) + "…" * (row["status"] != "done")
            if row["files"]
            else row["status"]
            for row in records(scores)
        ]
        if not self._roomy:
            text = [limit_mark(row) for row in records(scores)]
        signs = [f"\n(n={n})" if self._roomy else "·" for n in scores.n_pairs]
        dropped = zip(text, signs, _dropped(scores), strict=True)
        text = [shown + sign * int(is_dropped) for shown, sign, is_dropped in dropped]
        brightness = abs(scores[self._metric] - (low if rising else high)) / (high - low)
        ink = np.where(brightness < 0.6, "white", style.INK)
        tiles = scores.assign(x=x, y=y, text=text, ink=ink, **self._tooltips(scores))
        for observer, source in self._sources.items():
            own = _where(tiles, {"observer": observer})
            columns = ("x", "y", "text", "ink", "cell", "area", "note")
            source.data = {self._metric: own[self._metric].to_numpy()} | {
                c: own[c].tolist() for c in columns
            }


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
            style.add_legend(plot, title, items, _letters(series) + len(": 0.123 ± 0.123"))
        self.update()

    def _explanation(self) -> str:
        return "Each curve ends at the fraction of lesions that were localised."

    def _draw(self, scores: pd.DataFrame) -> None:
        for (observer, label), (source, item) in self._lines.items():
            own = records(_where(scores, {"observer": observer, self._by: label}))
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


def _where(table: pd.DataFrame, labels: dict[Any, Any]) -> pd.DataFrame:
    """Keep the rows with those labels; None stands for any."""
    for dim, label in labels.items():
        if label is not None:
            table = table[table[dim] == label]
    return table


def _dropped(scores: pd.DataFrame) -> NDArray[np.bool_]:
    return np.asarray(scores.get("dropped", np.zeros(len(scores))), bool)


def _positions(labels: Sequence[Any], column: pd.Series) -> NDArray[np.intp]:
    return pd.Index(labels).get_indexer(column)


def _letters(series: Sequence[tuple[Any, str, str]]) -> int:
    return max(len(style.plain(label_text(label))) for label, *_ in series)


def _note(row: dict[str, Any], metric: str, realizations: int) -> str:
    notes = [f"{row['n_pairs']} pairs"] if row["files"] else []
    notes += ["dropped early"] * bool(row.get("dropped"))
    notes += [f"at {limit}" for limit in ("ceiling", "floor") if row[f"at_{limit}"]]
    notes += filter(None, [why_no_error(row, metric)])
    if row["status"] != "done":
        so_far = f", {row['realizations']} of {realizations} realizations done"
        notes.append(row["status"] + so_far * (realizations > 1))
    return "; ".join(notes)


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
    step, (least, most) = _step(low, high, scale), scale.bounds
    return (
        max(np.floor(low / step - 0.2) * step, least - 0.4 * step),
        min(np.ceil(high / step + 0.2) * step, most + 0.4 * step),
    )


def _step(low: float, high: float, scale: Scale) -> float:
    """Give a round step for an axis: a twentieth of the possible range, or to suit the values."""
    if np.isfinite(possible := scale.bounds[1] - scale.bounds[0]):
        return possible / 20
    return 10 ** np.floor(np.log10(high - low or abs(high) or 1)) / 2
