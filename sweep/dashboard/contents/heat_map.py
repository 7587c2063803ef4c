"""A variable over two settings."""

import numpy as np
import pandas as pd

from sweep.dashboard import wording
from sweep.dashboard.cells import Cells, Labels, records
from sweep.results.labels import DROPPED_SIGN, area_text, footnotes, limit_mark
from sweep.results.variables import Scale

from .content import Content, meaning, positions, round_step, texts
from .parts import Axis, Tiles

_MOST_TILES = 20_000


class HeatMap(Content):
    """The variable over two axes."""

    def __init__(self, cells: Cells, x: str, y: str, labels: Labels) -> None:
        super().__init__(cells, (x, y), labels)
        if len(self._rows) > _MOST_TILES:
            raise ValueError(f"{x} by {y} makes over {_MOST_TILES:,} tiles; choose other axes.")
        self._dims = {"x": x, "y": y}

    def now(self) -> Tiles:
        cells, axes = self._cells, []
        tiles = cells.scores(self._rows)
        rows, places = records(tiles), len(self._observers)
        for name, dim in self._dims.items():
            labels = cells.labels_in(self._rows, dim)
            ticks: dict[float, str] = dict(enumerate(texts(labels)))
            axes.append(Axis(name, wording.dim_title(cells, dim), (-0.5, len(labels) - 0.5), ticks))
            tiles[name], places = positions(labels, tiles[dim]), places * len(labels)
        signs = [limit_mark(row) + "·" * bool(row.get("dropped")) for row in rows]
        tiles = tiles.assign(text=[*map(self._text, rows)], sign=signs, **self._tooltips(tiles))
        notes = footnotes(rows, self._metric)
        sentences = [
            meaning(cells) or f"{cells.variable.title}.",
            "Brighter is better.",
            "White tiles were not requested." * (len(tiles) < places),
            *(f"{note.replace(DROPPED_SIGN, f'{DROPPED_SIGN} or ·')}." for note in notes),
        ]
        x, y = axes
        scale, name, title = cells.scale(), self._metric, cells.variable.title
        if scale.target is not None:
            name, title = "off_target", f"Distance from {scale.target:g}"
            tiles[name], scale = -scale.merit(tiles[self._metric]), Scale((0, np.inf), False)
        colour = Axis(name, title, self._limits(tiles[name].dropna(), scale))
        return Tiles(x, y, colour, self._by_observer(tiles), self._caption(tiles, sentences))

    def _limits(self, found: pd.Series, scale: Scale) -> tuple[float, float]:
        low, high = (found.min(), found.max()) if len(found) else (0, 1)
        margin = round_step(low, high, scale) / 10
        low, high = low - margin, high + margin
        return (low, high) if scale.higher_is_better else (high, low)

    def _text(self, row: Labels) -> str:
        if not row["files"]:
            return row["status"]
        text = area_text(row[self._metric], np.nan) + limit_mark(row)
        text += "…" * (row["status"] != "done")
        return text + f"\n(n={row['n_pairs']})" * bool(row.get("dropped"))
