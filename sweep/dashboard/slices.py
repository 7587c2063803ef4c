"""One case under one strategy: the slice, its search region, the truth and each observer's mark."""

import math
from typing import Any

import numpy as np
from bokeh.models import BoxZoomTool, Column, ColumnDataSource, LinearColorMapper, Range1d
from bokeh.palettes import Greys256
from numpy.typing import NDArray

from sweep.results.cell import Cell
from sweep.results.labels import describe

from . import style
from .cells import Cells, Labels, records
from .fragments import block, render

IMAGES = {
    "present": "With lesion",
    "absent": "Without lesion",
    "background": "Noise-free",
    "anatomy": "Anatomy",
}
# Okabe and Ito's lighter colours, as marks lie on a dark image; and a glyph for the key of each.
_MARKS = (
    ("#56B4E9", "square", "□"),
    ("#E69F00", "triangle", "△"),
    ("#CC79A7", "diamond", "◇"),
    ("#D55E00", "inverted_triangle", "▽"),
    ("#0072B2", "star", "☆"),
)
_WIDTH_PX = 420


class ReadCases:
    """The finished readings and the images of one strategy, in one realization.

    Attributes
    ----------
    condition : str
        The labels that neither the strategy's ``name`` nor a case's own contrast gives.
    files, readings : dict
        For each observer that has finished.
    numbers : list of int
        The test cases that all of them have read, numbered as in :func:`sweep.readings`.
    """

    def __init__(self, cells: Cells, labels: Labels) -> None:
        from sweep.results.images import images_of  # brings SciPy, which no chart needs

        rows = cells.pick(["observer"], labels)
        own = {"realization": labels.get("realization", cells.realizations[0]), **records(rows)[0]}
        self.name, self.observers = cells.name(own), cells.labels["observer"]
        several = len(cells.manifest.coords["realization"]) > 1
        dims = [dim for dim in cells.conditions if dim != "contrast"] + ["realization"] * several
        self.condition = describe(own, dims)
        at = cells.realizations.index(own["realization"])
        files = zip(rows.observer, cells.files(rows)[:, at], strict=True)
        self.files = {who: name for who, name in files if cells.store.path(name).exists()}
        if not self.files:
            raise ValueError(f"{self.name} has no finished cell yet.")
        self.readings = {who: cells.reader.cell(name) for who, name in self.files.items()}
        fewest = min(self.files, key=lambda who: len(self.readings[who].numbers))
        self.images = images_of(cells.reader, self.files[fewest])
        self.first: Cell = self.readings[fewest]
        self.numbers: list[int] = self.first.numbers.tolist()

    def missed_by(self, number: int) -> list[str]:
        """Name the observers that did not localise a case's lesion."""
        at = self.numbers.index(number)
        return [who for who, cell in self.readings.items() if not cell.correct[at]]


class SliceChart:
    """A slice with its overlays, above a table of the readings. It zooms with ``beside``."""

    def __init__(self, beside: "SliceChart | None" = None) -> None:
        ranges = (beside.plot.x_range, beside.plot.y_range) if beside else (Range1d(), Range1d())
        self.plot: Any = style.panel(
            "", _WIDTH_PX, frame_width=_WIDTH_PX, sizing_mode=None, x_range=ranges[0],
            y_range=ranges[1], tools=[BoxZoomTool(match_aspect=True), "reset", "save"],
            x_axis_label="x, to the patient's left (mm)", y_axis_label="y, to the back (mm)",
            background_fill_color="black",
        )  # fmt: skip
        plot = self.plot
        plot.grid.visible = plot.visible = False
        self._greys = LinearColorMapper(palette=Greys256, low=0, high=1)
        self._bar = style.colour_bar(self._greys, "")
        plot.add_layout(self._bar, "right")
        self._image = _source("image", "x", "y", "dw", "dh")
        self._edges, self._site = _source("x0", "y0", "x1", "y1"), _source("x", "y", "radius")
        self._marks = _source("x", "y", "colour", "marker", "size")
        plot.image("image", "x", "y", "dw", "dh", source=self._image, color_mapper=self._greys)
        hollow = {"fill_color": None, "line_width": 1.8}
        self.overlays = [
            plot.segment("x0", "y0", "x1", "y1", source=self._edges, color="#2ec9a0", alpha=0.8),
            plot.circle("x", "y", "radius", source=self._site, line_color="#F0E442", **hollow),
            plot.scatter(
                "x", "y", size="size", marker="marker", source=self._marks, line_color="colour",
                **hollow,
            ),
        ]  # fmt: skip
        self._table = block()
        self.layout = Column(children=[plot, self._table], width=_WIDTH_PX + 135)

    def say(self, message: str) -> None:
        """Show a message in place of the slice."""
        self.plot.visible, self._table.text = False, render("notice", text=message)

    def show(self, cases: ReadCases, number: int, which: Any) -> None:
        """Show one of IMAGES for a test case."""
        if number not in cases.numbers:
            first, last = cases.numbers[0], cases.numbers[-1]
            raise ValueError(f"case must be a test case, such as {first} or {last}; got {number}.")
        images, at = cases.images, cases.numbers.index(number)
        anatomy, voxel_mm = images.anatomy(number), images.source.voxel_mm
        if which == "anatomy":
            pixels, white, unit = anatomy, float(anatomy.max()), "Attenuation (1/cm)"
        else:
            pixels = images.image(number, which)
            white = max(float(images.image(number, side).max()) for side in ("absent", "present"))
            unit = "Counts per view per voxel"

        def mm(index: Any) -> Any:
            return (np.asarray(index) - (len(pixels) - 1) / 2) * voxel_mm

        self._greys.high, self._bar.title, self.plot.title.text = (
            white,
            unit,
            style.plain(cases.name),
        )
        corner, side = [float(mm(-0.5))], [len(pixels) * voxel_mm]
        self._image.data = {"image": [pixels], "x": corner, "y": corner, "dw": side, "dh": side}
        body_y, body_x = np.nonzero(anatomy)
        self._frame(mm(body_y), mm(body_x), margin_mm=2 * voxel_mm)
        self._edges.data = {
            name: mm(ends) for name, ends in _outline(images.region(number)).items()
        }
        truth, lesion = cases.first.cases[at], which != "absent"
        site = {
            "x": mm(truth["x"]),
            "y": mm(truth["y"]),
            "radius": cases.first.radius_px * voxel_mm,
        }
        self._site.data = {name: [float(size)] * lesion for name, size in site.items()}

        marks = [_mark(cases, who, at, lesion) for who in cases.observers]
        placed = [mark for mark in marks if mark.get("x", -1) >= 0]
        self._marks.data = {
            name: [float(mm(mark[name])) if name in "xy" else mark[name] for mark in placed]
            for name in self._marks.data
        }
        self._table.text = render(
            "marks", marks=marks, lesion=lesion, number=number, truth=truth,
            site=cases.first.sites[at], radius_mm=site["radius"], condition=cases.condition,
        )  # fmt: skip
        self.plot.visible = True

    def _frame(self, y_mm: NDArray, x_mm: NDArray, margin_mm: float) -> None:
        """Fit the body, with square pixels and the front of the patient at the top."""
        half_x, half_y = (
            25 * math.ceil((np.abs(mm).max() + margin_mm) / 25) for mm in (x_mm, y_mm)
        )
        style.set_range(self.plot.x_range, -half_x, half_x)
        style.set_range(self.plot.y_range, half_y, -half_y)
        self.plot.frame_height = round(_WIDTH_PX * half_y / half_x)


def _source(*columns: str) -> ColumnDataSource:
    return ColumnDataSource({name: [] for name in columns})


def _mark(cases: ReadCases, observer: str, at: int, lesion: bool) -> dict[str, Any]:
    order = cases.observers.index(observer)
    colour, marker, glyph = _MARKS[order % len(_MARKS)]
    mark = {"observer": observer, "colour": colour, "marker": marker, "glyph": glyph}
    if (cell := cases.readings.get(observer)) is None:
        return mark
    reading, truth = (cell.present if lesion else cell.absent)[at], cell.cases[at]
    x, y = reading[["x", "y"]].item()
    return mark | {
        "size": 11 + 4 * order,  # marks often coincide
        "x": x,
        "y": y,
        "rating": float(reading["rating"]),
        "outranks": float(np.mean(cell.absent["rating"] < reading["rating"])),
        "correct": bool(cell.correct[at]),
        "off_mm": math.hypot(x - truth["x"], y - truth["y"]) * cases.images.source.voxel_mm,
    }


def _outline(mask: NDArray[np.bool_]) -> dict[str, NDArray]:
    """Give the pixel edges that bound a mask, in pixel indices."""
    below_y, below_x = np.nonzero(np.diff(mask, axis=0, prepend=False, append=False))
    right_y, right_x = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    ends = {
        "x0": (below_x, right_x),
        "y0": (below_y, right_y),
        "x1": (below_x + 1, right_x),
        "y1": (below_y, right_y + 1),
    }
    return {name: np.concatenate(parts) - 0.5 for name, parts in ends.items()}
