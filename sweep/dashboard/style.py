"""The look that all figures share."""

import re
from collections.abc import Sequence
from itertools import cycle, islice
from typing import Any

import numpy as np
from bokeh.models import BasicTicker, ColorMapper, FixedTicker, Range1d
from bokeh.models.annotations.legends import ColorBar, Legend, LegendItem
from bokeh.palettes import Viridis256, linear_palette
from bokeh.plotting import figure

from sweep.results.labels import dim_name, label_text, unit_of

FONT = "system-ui, sans-serif"
INK, MUTED, RULE = "#1c2733", "#5b6875", "#e3e8ed"
# Okabe and Ito's colours, which people with any common colour deficiency can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = ("circle", "square", "triangle", "diamond", "inverted_triangle", "hex", "star")
_GROUP_TITLES = {
    "site": "Lesion site",
    "lesion_contrast": "Lesion contrast",
    "distance": "Distance to the nearest organ boundary",
}
# Bokeh never repaints a canvas's first column of pixels, which keeps scraps of an earlier layout.
_CLEAN_EDGE = """:host::after {
  content: ""; position: absolute; inset: 0 auto 0 0; width: 1px; background: white;
}"""
_MOST_TICKS, _MOST_LETTERS = 12, 44


def looks(count: int) -> list[tuple[str, str]]:
    """Give a colour and a marker for each series."""
    colours = (
        _COLOURS if count <= len(_COLOURS) else linear_palette(Viridis256[:230], min(count, 230))
    )
    return list(islice(zip(cycle(colours), cycle(_MARKERS)), count))


def plain(text: str) -> str:
    """Shorten a user's text for a canvas, and break the delimiters at which Bokeh starts TeX."""
    if len(text) > _MOST_LETTERS:
        text = f"{text[: _MOST_LETTERS // 2]}…{text[-_MOST_LETTERS // 2 :]}"
    return re.sub(r"([$\\])", "\\1\u200b", text)


def axis_title(dim: str) -> str:
    """Name a dimension, with its unit."""
    name, unit = _GROUP_TITLES.get(dim) or dim_name(dim), unit_of(dim)
    if name.isascii() and "." not in name:
        name = name[0].upper() + name[1:]
    return name if unit in (None, "1") else f"{name} ({unit})"


def panel(title: str, height: int, **options: Any) -> Any:
    """Make an empty plot that fills the width it is given, with a frame of that height."""
    options = {"tools": "box_zoom,reset,save", "sizing_mode": "stretch_width"} | options
    plot: Any = figure(
        title=plain(title), frame_height=height, toolbar_location="above", min_border_right=14,
        outline_line_color=RULE, stylesheets=[_CLEAN_EDGE], **options,
    )  # fmt: skip
    plot.toolbar.update(logo=None, autohide=True)
    plot.title.update(text_font=FONT, text_font_size="14px", text_color=INK)
    for grid in plot.grid:
        grid.grid_line_color = "#eef1f4"
    for axis in plot.axis:
        axis.update(
            axis_line_color=None, minor_tick_line_color=None, major_tick_line_color="#b8c2cc",
            major_tick_in=0, major_label_text_font=FONT, major_label_text_font_size="12px",
            major_label_text_color=MUTED, axis_label_text_font=FONT, axis_label_text_color=INK,
            axis_label_text_font_size="12px", axis_label_text_font_style="normal",
        )  # fmt: skip
    return plot


def set_ticks(
    axis: Any, positions: Sequence[float], labels: Sequence[Any], *, across: bool = True
) -> None:
    """Put labels on an axis, or every few of them where there are many."""
    step = -(-len(labels) // _MOST_TICKS) or 1
    texts = {at: plain(label_text(label)) for at, label in zip(positions, labels, strict=True)}
    ticks = list(positions[::step])
    if not isinstance(axis.ticker, FixedTicker) or list(axis.ticker.ticks) != ticks:
        axis.ticker = FixedTicker(ticks=ticks)
    axis.major_label_overrides = texts
    if across and sum(len(texts[at].partition("\n")[0]) for at in ticks) > 44:
        axis.major_label_orientation = 0.6


def add_legend(plot: Any, title: str, items: Sequence[LegendItem], letters: int) -> None:
    """Put a legend below a plot, in as many columns as labels of that length leave room for."""
    plot.add_layout(
        _legend(title, items, int(np.clip(46 // (letters + 6), 1, len(items)))), "below"
    )


def _legend(title: str, items: Sequence[LegendItem], columns: int) -> Legend:
    unpadded: Any = 0  # Bokeh's stub for this property is wrong
    return Legend(
        title=title, items=list(items), border_line_color=None, label_text_font=FONT,
        label_text_font_size="12px", label_text_color=INK, title_text_font=FONT, margin=6,
        title_text_font_size="12px", title_text_font_style="normal", title_text_color=MUTED,
        padding=unpadded, location="top_left", ncols=columns, spacing=4,
    )  # fmt: skip


def colour_bar(colours: ColorMapper, title: str) -> ColorBar:
    return ColorBar(
        color_mapper=colours, title=title, width=10, ticker=BasicTicker(desired_num_ticks=4),
        title_text_font=FONT, title_text_font_size="12px", title_text_font_style="normal",
        major_label_text_font=FONT, major_label_text_color=MUTED, padding=6,
    )  # fmt: skip


def set_range(limits: Range1d, start: float, end: float) -> None:
    """Move a range only if its full extent changes, so that a user's zoom survives updates."""
    if (limits.reset_start, limits.reset_end) != (start, end):
        limits.update(start=start, end=end, reset_start=start, reset_end=end)
