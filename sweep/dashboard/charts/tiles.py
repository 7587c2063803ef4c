"""Panels of coloured tiles."""

from typing import Any

import numpy as np
from bokeh.core.properties import value
from bokeh.models import ColumnDataSource, LinearColorMapper
from bokeh.palettes import Viridis256

from sweep.dashboard.contents.parts import Tiles

from . import style

_TEXT_WIDTH_PX, _TEXT_HEIGHT_PX = 52, 28
_BAR_PX = 95


class TilePanels:
    def __init__(self, tiles: Tiles) -> None:
        columns, rows = (len(axis.ticks or ()) for axis in (tiles.x, tiles.y))
        margins = style.AXIS_PX + _BAR_PX + style.tick_width(tiles.y)
        wanted = margins + _TEXT_WIDTH_PX * columns
        width = min(max(wanted, style.panel_width(len(tiles.panels))), style.panel_width(1))
        height = int(np.clip(70 * rows, 190, 380))
        self._has_text = wanted <= width and height / rows >= _TEXT_HEIGHT_PX
        self._colours = LinearColorMapper(palette=Viridis256, nan_color="#eef1f4")
        self._sources = {title: ColumnDataSource() for title in tiles.panels}
        plots = [self._plot(tiles, title, height, width - margins) for title in tiles.panels]
        self.layout = style.wrapping(plots, width)

    def draw(self, tiles: Tiles) -> None:
        (dark, bright), name = tiles.colour.limits, tiles.colour.name
        palette = Viridis256[:: 1 if dark < bright else -1]
        self._colours.update(low=min(dark, bright), high=max(dark, bright), palette=palette)
        for title, own in tiles.panels.items():
            columns = {each: own[each].tolist() for each in ("x", "y", *style.TOOLTIP_COLUMNS)}
            brightness = (own[name] - dark) / (bright - dark)
            self._sources[title].data = columns | {
                name: own[name].to_numpy(),
                "text": own["text" if self._has_text else "sign"].tolist(),
                "ink": np.where(brightness < 0.6, "white", style.INK).tolist(),
            }

    def _plot(self, tiles: Tiles, title: str, height: int, width: int) -> Any:
        plot = style.panel(
            title, height, x_range=tiles.x.limits, y_range=tiles.y.limits, tools="save"
        )
        plot.grid.visible = False
        style.set_axes(plot, tiles.x, tiles.y, width)
        source = self._sources[title]
        fill = {"field": tiles.colour.name, "transform": self._colours}
        drawn = plot.rect("x", "y", 1, 1, source=source, fill_color=fill, line_color="white")
        style.add_tooltips(plot, drawn)
        plot.text(
            "x", "y", "text", source=source, text_color="ink", text_font=value(style.FONT),
            text_font_size="12px", text_align="center", text_baseline="middle",
        )  # fmt: skip
        plot.add_layout(style.colour_bar(self._colours, tiles.colour.title, height), "right")
        return plot
