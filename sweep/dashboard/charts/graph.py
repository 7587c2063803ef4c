"""Panels of points and lines."""

from typing import Any

import numpy as np
from bokeh.core.properties import value
from bokeh.models import ColumnDataSource, Range1d
from bokeh.models.annotations.geometry import BoxAnnotation
from bokeh.models.annotations.legends import LegendItem
from bokeh.palettes import Viridis256

from sweep.dashboard import looks
from sweep.dashboard.contents.parts import Graph, Panel

from . import style

_POINT, _SMALL_POINT = 9, 4


class GraphPanels:
    """Each panel has one renderer for a kind of glyph, not for a series: they are slow to make."""

    def __init__(self, graph: Graph) -> None:
        self._ranges = Range1d(), Range1d()
        self._ceiling = BoxAnnotation(fill_color=looks.CEILING, level="underlay", visible=False)
        series = looks.series_looks(len(graph.panels[0].legend), Viridis256)
        self._colours, self._markers = zip(*series, strict=True)
        self._width = style.panel_width(len(graph.panels))
        self._points: list[ColumnDataSource] = []
        self._lines: list[ColumnDataSource] = []
        self._plots = [self._plot(graph, panel) for panel in graph.panels]
        self.layout = style.wrapping(self._plots, self._width)

    def draw(self, graph: Graph) -> None:
        for limits, axis in zip(self._ranges, (graph.x, graph.y), strict=True):
            style.set_range(limits, *axis.limits)
        self._ceiling.update(bottom=graph.ceiling or 0, visible=graph.ceiling is not None)
        for at, (plot, panel) in enumerate(zip(self._plots, graph.panels, strict=True)):
            style.set_axes(plot, graph.x, graph.y, self._width - style.AXIS_PX)
            if graph.legend_title:
                style.set_legend(plot.legend[0], graph.legend_title, panel.legend, self._width)
            self._lines[at].data = {
                "xs": [np.asarray(line.x).tolist() for line in panel.lines],
                "ys": [np.asarray(line.y).tolist() for line in panel.lines],
                "colour": [looks.line_colour(line, self._colours) for line in panel.lines],
                "dash": [looks.line_dash(line, panel) for line in panel.lines],
            }
            if (points := panel.points) is not None:
                kept = [graph.x.name, graph.y.name, "low", "high", "fill", *style.TOOLTIP_COLUMNS]
                kept += [name for name in ("left", "right", "text") if name in points]
                self._points[at].data = {name: points[name].tolist() for name in kept} | {
                    "colour": [self._colours[series] for series in points.series],
                    "marker": [self._markers[series] for series in points.series],
                    "size": np.where(points.small, _SMALL_POINT, _POINT).tolist(),
                }

    def _plot(self, graph: Graph, panel: Panel) -> Any:
        plot = style.panel(
            panel.title, 300, x_range=self._ranges[0], y_range=self._ranges[1],
            x_axis_type="log" if graph.x.log else "linear",
        )  # fmt: skip
        plot.xgrid.visible = graph.x.ticks is None
        plot.add_layout(self._ceiling)
        self._lines.append(lines := ColumnDataSource())
        stroke = {"color": "colour", "line_width": 2, "line_dash": "dash"}
        plot.multi_line("xs", "ys", source=lines, **stroke)
        count = len(self._colours)
        if panel.points is None:
            key = {"xs": [[]] * count, "ys": [[]] * count, "dash": np.resize(looks.DASHES, count)}
            draw, glyph = plot.multi_line, {"xs": "xs", "ys": "ys", **stroke}
        else:
            key = {name: [np.nan] * count for name in (graph.x.name, graph.y.name)}
            key |= {"marker": self._markers, "size": [_POINT] * count}
            draw, glyph = plot.scatter, self._add_points(plot, graph, list(panel.points))
        if graph.legend_title:
            sample = draw(source=ColumnDataSource(key | {"colour": self._colours}), **glyph)
            items = [LegendItem(renderers=[sample], index=at) for at in range(count)]
            plot.add_layout(style.legend(items), "below")
        return plot

    def _add_points(self, plot: Any, graph: Graph, columns: list[Any]) -> dict[str, Any]:
        """Draw the points with their bars, and give their glyph's settings."""
        x, y = graph.x.name, graph.y.name
        self._points.append(points := ColumnDataSource())
        plot.segment(x, "low", x, "high", source=points, color="colour", alpha=0.55)
        if "left" in columns:
            plot.segment("left", y, "right", y, source=points, color="colour", alpha=0.55)
        dot = {"x": x, "y": y, "size": "size", "marker": "marker", "color": "colour"}
        dots = plot.scatter(source=points, fill_alpha="fill", line_width=1.5, **dot)
        style.add_tooltips(plot, dots)
        if "text" in columns:
            plot.text(
                x, y, "text", source=points, x_offset=5, y_offset=-3, text_color=style.INK,
                text_font=value(style.FONT), text_font_size="11px",
            )  # fmt: skip
        return dot
