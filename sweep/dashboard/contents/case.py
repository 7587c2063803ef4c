"""One case under one strategy: the slice, its search region, the truth and each observer's mark."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.dashboard import wording
from sweep.dashboard.cells import Cells, Labels, records
from sweep.results.cell import Cell
from sweep.results.labels import describe

IMAGES = {
    "present": "With lesion",
    "absent": "Without lesion",
    "background": "Without lesion or noise",
    "anatomy": "Anatomy",
}
_AXIS_TITLES = {
    "transverse": ("x, to the patient's left (mm)", "y, to the back (mm)"),
    "short-axis": ("Septum to lateral wall (mm)", "Anterior to inferior wall (mm)"),
}
_SPECIFICITY = 0.9  # at which a lesion at a known place counts as found
_CROSS_MM = np.array([12.0, 24.0])  # from the known place to the ends of each arm


class CasePicture(NamedTuple):
    """A slice and what lies over it. Positions are in mm from its centre, with y downwards.

    Attributes
    ----------
    half_sizes : (float, float)
        Of the part that is worth showing, across and down.
    searched : bool
        False if the observers knew the place.
    edges : dict
        ``x0``, ``y0``, ``x1`` and ``y1`` of each edge of the search region, or else of each arm of
        a cross-hair on the known place.
    site : dict or None
        ``x``, ``y`` and ``radius`` of the circle in which a mark is a hit.
    readings : list of dict
        Each ``observer``; once it has finished, its ``rating``; and unless it found no candidate,
        whether it was ``correct``, and the ``x`` and ``y`` of any mark.
    """

    title: str
    about: str
    pixels: NDArray[np.floating]
    pixel_mm: float
    white: float
    unit: str
    axis_titles: tuple[str, str]
    half_sizes: tuple[float, float]
    has_lesion: bool
    searched: bool
    edges: dict[str, NDArray[np.float64]]
    site: dict[str, float] | None
    readings: list[dict[str, Any]]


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
    offsets : list of int
        The slices that were read, counted from the lesion's.
    """

    def __init__(self, cells: Cells, labels: Labels) -> None:
        from sweep.results.images import images_of  # brings SciPy, which no chart needs

        rows = cells.pick(["observer"], labels)
        own = {"realization": labels.get("realization", cells.realizations[0]), **records(rows)[0]}
        self.name, self.observers = wording.strategy_name(cells, own), cells.labels["observer"]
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
        reach = self.images.source.plane.slices // 2
        self.offsets = list(range(-reach, reach + 1))

    def missed_by(self, number: int) -> list[str]:
        """Name the observers that did not localise a lesion, or at a known place rated it low."""
        at = self.numbers.index(number)
        return [who for who, cell in self.readings.items() if not _is_hit(cell, at)]

    def picture(self, number: int, which: Any, offset: int = 0) -> CasePicture:
        """Give one of IMAGES for a test case, at one of ``offsets``."""
        if number not in self.numbers:
            first, last = self.numbers[0], self.numbers[-1]
            raise ValueError(f"case must be a test case, such as {first} or {last}; got {number}.")
        if offset not in self.offsets:
            raise ValueError(f"offset must be one of {self.offsets}, got {offset}.")
        images, at = self.images, self.numbers.index(number)
        anatomy, pixel_mm = images.anatomy(number), images.source.voxel_mm
        if which == "anatomy":
            pixels, white, unit, offset = anatomy, float(anatomy.max()), "Attenuation (1/cm)", 0
        else:
            stack = images.image(number, which).reshape(-1, *anatomy.shape)
            pixels, (white, unit) = stack[self.offsets.index(offset)], self._grey_scale(number)

        def mm(index: Any) -> Any:
            return (np.asarray(index) - (len(pixels) - 1) / 2) * pixel_mm

        truth, has_lesion = self.first.cases[at], which in ("present", "anatomy")
        x, y, radius_px = float(mm(truth["x"])), float(mm(truth["y"])), self.first.radius_px
        edges, site = _cross(x, y), None
        if radius_px is not None:
            edges = {name: mm(ends) for name, ends in _outline(images.region(number)).items()}
            site = {"x": x, "y": y, "radius": radius_px * pixel_mm} if has_lesion else None
        readings = [self._reading(who, at, has_lesion) for who in self.observers]
        for reading in readings:
            reading |= {axis: float(mm(reading[axis])) for axis in "xy" if axis in reading}
        half_y, half_x = (np.abs(mm(body)).max() + 2 * pixel_mm for body in np.nonzero(anatomy))
        return CasePicture(
            title=self.name,
            about=self._about(at, offset, has_lesion),
            pixels=pixels,
            pixel_mm=pixel_mm,
            white=white,
            unit=unit,
            axis_titles=_AXIS_TITLES[images.source.plane.name],
            half_sizes=(half_x, half_y),
            has_lesion=has_lesion,
            searched=radius_px is not None,
            edges=edges,
            site=site,
            readings=[] if which == "background" else readings,  # no one read that
        )

    def _grey_scale(self, number: int) -> tuple[float, str]:
        """Give the value that is white, and its unit."""
        images, plane = self.images, self.images.source.plane
        unit = "Share of the wall's maximum" if plane.scales else "Counts per view per voxel"
        if plane.name == "short-axis":  # the liver may outshine the heart
            return images.white_level(number), unit
        return max(float(images.image(number, side).max()) for side in ("absent", "present")), unit

    def _about(self, at: int, offset: int, has_lesion: bool) -> str:
        truth, where = self.first.cases[at], "short axis"
        if self.images.source.plane.name == "transverse":
            where = f"slice {truth['z'] + offset}"
        if offset:
            where += f", {offset:+} from the central slice"
        what = f"site {self.first.sites[at]}, contrast {truth['contrast']:.3g}"
        about = f"Case {self.numbers[at]}, {where}, {what if has_lesion else 'no lesion'}"
        return "; ".join(filter(None, [about, self.condition]))

    def _reading(self, observer: str, at: int, has_lesion: bool) -> dict[str, Any]:
        if (cell := self.readings.get(observer)) is None:
            return {"observer": observer}
        reading, truth = (cell.present if has_lesion else cell.absent)[at], cell.cases[at]
        found = {
            "observer": observer,
            "rating": float(reading["rating"]),
            "outranks": float(np.mean(cell.absent["rating"] < reading["rating"])),
        }
        if cell.correct is None:
            return found | {"correct": _is_hit(cell, at)}
        x, y = reading[["x", "y"]].item()
        if x < 0:
            return found
        off_mm = math.hypot(x - truth["x"], y - truth["y"]) * self.images.source.voxel_mm
        return found | {"x": x, "y": y, "correct": _is_hit(cell, at), "off_mm": off_mm}


def _is_hit(cell: Cell, at: int) -> bool:
    if cell.correct is None:
        # Against its own pair, which has much the same noise, nearly any lesion would win.
        return bool(np.mean(cell.absent["rating"] < cell.present["rating"][at]) >= _SPECIFICITY)
    return bool(cell.correct[at])


def _cross(x: float, y: float) -> dict[str, NDArray]:
    across, down = np.array([[1, -1, 0, 0], [0, 0, 1, -1]])
    return {
        f"{axis}{end}": centre + way * distance
        for end, distance in enumerate(_CROSS_MM)
        for axis, centre, way in (("x", x, across), ("y", y, down))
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
