"""Case sets, and the settings under which their images are viewed."""

from typing import NamedTuple

from sweep.store.keys import Recipe

from .images import Display, Postfilter
from .layout import Layout
from .model import Maps
from .own_filter import OwnFilter
from .reconstruct import Volume


class Pair(NamedTuple):
    """A lesion site: its row of ``images.CASE``, and the volumes that its slices come from."""

    row: tuple[int | float | bool, ...]
    absent: Volume
    present: Volume
    background: Volume


class CaseSet(Recipe):
    """The training and test pairs of one strategy."""

    layouts: tuple[Layout, ...]
    maps: tuple[Maps, ...]
    pairs: tuple[Pair, ...]


class Ensemble(Recipe):
    """Further lesion-absent volumes of one anatomy, each with its noise-free counterpart."""

    anatomy: int
    layout: Layout
    samples: tuple[Volume, ...]
    backgrounds: tuple[Volume, ...]


class View(Recipe):
    """A case set at one iteration and postfilter."""

    sources = (
        "recon/filters.py",
        "observers/display.py",
        "sweep/stages/images.py",
        "sweep/stages/own_filter.py",
        "sweep/graph/tasks.py",  # it turns a view into the ImageSource that workers read
    )

    cases: CaseSet
    iteration: int
    postfilter: Postfilter | OwnFilter
    margin_px: float
    display: Display
