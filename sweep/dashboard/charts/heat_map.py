"""A variable over two settings."""

import numpy as np
import pandas as pd
from bokeh.core.properties import value
from bokeh.models import (
    ColumnDataSource,
    HoverTool,
    LinearColorMapper,
)
from bokeh.palettes import Viridis256

from sweep.dashboard import style
from sweep.dashboard.cells import Cells, Labels, records
from sweep.results.labels import (
    DROPPED_SIGN,
    area_text,
    limit_mark,
)

from .chart import Chart, are_dropped, positions, round_step, with_labels

_MOST_TILES = 20_000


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
        margin = round_step(low, high, self._scale) / 10
        low, high, rising = low - margin, high + margin, self._scale.higher_is_better
        self._colours.update(low=low, high=high, palette=Viridis256[:: 1 if rising else -1])
        x, y = (positions(own, scores[dim]) for dim, own in self._labels.items())
        text = [
            area_text(row[self._metric], np.nan) + limit_mark(row) + "…" * (row["status"] != "done")
            if row["files"]
            else row["status"]
            for row in records(scores)
        ]
        if not self._roomy:
            text = [limit_mark(row) for row in records(scores)]
        signs = [f"\n(n={n})" if self._roomy else "·" for n in scores.n_pairs]
        dropped = zip(text, signs, are_dropped(scores), strict=True)
        text = [shown + sign * int(is_dropped) for shown, sign, is_dropped in dropped]
        brightness = abs(scores[self._metric] - (low if rising else high)) / (high - low)
        ink = np.where(brightness < 0.6, "white", style.INK)
        tiles = scores.assign(x=x, y=y, text=text, ink=ink, **self._tooltips(scores))
        for observer, source in self._sources.items():
            own = with_labels(tiles, {"observer": observer})
            columns = ("x", "y", "text", "ink", "cell", "area", "note")
            source.data = {self._metric: own[self._metric].to_numpy()} | {
                c: own[c].tolist() for c in columns
            }
