"""A slice with its overlays, above a table of its readings."""

from itertools import cycle
from typing import Any

from bokeh.models import (
    BasicTicker,
    BoxZoomTool,
    Column,
    ColumnDataSource,
    DataRange1d,
    LinearColorMapper,
)
from bokeh.palettes import Greys256

from sweep.dashboard import looks
from sweep.dashboard.contents.case import CasePicture
from sweep.dashboard.fragments import block, render

from . import style

_HEIGHT_PX = 250


class SliceChart:
    """It fills the width that it is given, with square pixels, and zooms with ``beside``."""

    def __init__(self, beside: "SliceChart | None" = None) -> None:
        ranges: list[Any] = [DataRange1d(range_padding=0, flipped=down) for down in (False, True)]
        if beside:
            ranges = [beside.plot.x_range, beside.plot.y_range]
        self.plot: Any = style.panel(
            "", _HEIGHT_PX, x_range=ranges[0], y_range=ranges[1], match_aspect=True,
            tools=[BoxZoomTool(match_aspect=True), "reset", "save"], background_fill_color="black",
            min_border_left=68, min_border_right=85,  # square pixels change the ticks after layout
        )  # fmt: skip
        plot = self.plot
        plot.axis.ticker = BasicTicker(desired_num_ticks=3)
        plot.grid.visible = plot.visible = False
        self._greys = LinearColorMapper(palette=Greys256, low=0, high=1)
        self._bar = style.colour_bar(self._greys, "", _HEIGHT_PX)
        plot.add_layout(self._bar, "right")
        self._image, self._frame = _source("image", "x", "y", "dw", "dh"), _source("x", "y")
        self._frame.data = {"x": [-1, 1], "y": [-1, 1]}  # Bokeh warns of ranges without data
        self._edges, self._site = _source("x0", "y0", "x1", "y1"), _source("x", "y", "radius")
        self._marks = _source("x", "y", "colour", "marker", "size")
        plot.image("image", "x", "y", "dw", "dh", source=self._image, color_mapper=self._greys)
        frame = plot.line("x", "y", source=self._frame, line_color=None)
        for limits in ranges:
            limits.renderers = [*(limits.renderers if beside else []), frame]
        hollow = {"fill_color": None, "line_width": 1.8}
        self.overlays = [
            plot.segment("x0", "y0", "x1", "y1", source=self._edges, color=looks.REGION, alpha=0.8),
            plot.circle("x", "y", "radius", source=self._site, line_color=looks.TRUTH, **hollow),
            plot.scatter(
                "x", "y", size="size", marker="marker", source=self._marks, line_color="colour",
                **hollow,
            ),
        ]  # fmt: skip
        self._table = block()
        self.layout = Column(children=[plot, self._table], sizing_mode="stretch_width")

    def say(self, message: str) -> None:
        """Show a message in place of the slice."""
        self.plot.visible, self._table.text = False, render("notice", text=message)

    def show(self, picture: CasePicture) -> None:
        plot, site = self.plot, picture.site
        self._greys.high, self._bar.title = picture.white, picture.unit
        plot.xaxis.axis_label, plot.yaxis.axis_label = picture.axis_titles
        # Two lines for any title, so that slices side by side stay level.
        title = style.wrapped(picture.title, style.panel_width(2) - 100)
        plot.title.update(text=title if "\n" in title else f" \n{title}", text_font_size="12px")
        side = len(picture.pixels) * picture.pixel_mm
        place = {"x": [-side / 2], "y": [-side / 2], "dw": [side], "dh": [side]}
        self._image.data = {"image": [picture.pixels], **place}
        halves = zip("xy", picture.half_sizes, strict=True)
        self._frame.data = {axis: [-half, half] for axis, half in halves}
        self._edges.data = dict(picture.edges)
        self.overlays[0].glyph.line_width = 1 if picture.searched else 2
        self._site.data = {name: [site[name]] if site else [] for name in self._site.data}
        marks = [
            # Of growing size, as marks often coincide.
            reading | {"colour": colour, "marker": marker, "glyph": glyph, "size": 11 + 4 * at}
            for at, (reading, (colour, marker, glyph)) in enumerate(
                zip(picture.readings, cycle(looks.MARKS))
            )
        ]
        placed = [mark for mark in marks if "x" in mark]
        self._marks.data = {name: [mark[name] for mark in placed] for name in self._marks.data}
        self._table.text = render("marks", picture=picture, marks=marks)
        plot.visible = True


def side_by_side(*charts: SliceChart) -> Any:
    return style.wrapping([chart.layout for chart in charts], 340 if charts[1:] else 520, 560)


def _source(*columns: str) -> ColumnDataSource:
    return ColumnDataSource({name: [] for name in columns})
