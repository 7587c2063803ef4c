"""Model observers train on a view's training pairs and read its test pairs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import observers
from sweep.plugins.code import PluginCode
from sweep.store.files import Store
from sweep.store.keys import Recipe

from . import scores
from .cases import View
from .covariance import Covariance, statistics_by_slice
from .images import SLAB_ORDER, CaseImages, Image, ImageSource, Which
from .randomness import stream_at

READING = np.dtype([("rating", "f8"), ("y", "i4"), ("x", "i4")])


class Protocol(NamedTuple):
    """What all observers of a view have in common."""

    radius_px: float
    displayed: bool
    seed: int


class Readings(Recipe):
    """One cell: what an observer made of a view."""

    kind = "readings"
    sources = (
        "observers/models",
        "observers/statistics",
        "sweep/stages/read.py",
        "sweep/stages/scores.py",
    )

    view: View
    protocol: Protocol
    observer: Any
    covariances: tuple[Covariance, ...]


class Assignment(NamedTuple):
    """A :class:`Readings` recipe reduced to names, as the whole is too large to send."""

    name: str
    observer: Any
    covariances: tuple[str, ...]


def read_view(
    source: ImageSource, protocol: Protocol, assignments: Sequence[Assignment], store: Store
) -> None:
    """Have several observers read the same images, and store each one's readings."""
    images, cases = CaseImages(store, source), source.cases

    def seen(case: int, which: Which) -> Image:
        image = (images.displayed if protocol.displayed else images.image)(case, which)
        image.flags.writeable = False  # one observer must not change what the next one sees
        return image

    # The cases of one volume follow each other, so that its slabs are loaded once.
    order = np.argsort(cases["cluster"], kind="stable")
    train, test = order[cases["training"][order]], order[~cases["training"][order]]
    stacks = np.array([[seen(case, which) for which in SLAB_ORDER] for case in train])
    stacks.flags.writeable = False
    training = observers.Training(
        absent=stacks[:, 0], present=stacks[:, 1], backgrounds=stacks[:, 2], sites=_yx(cases[train])
    )
    readers = [_observer(assignment).fit(training) for assignment in assignments]
    statistics = [[statistics_by_slice(store, name) for name in a.covariances] for a in assignments]
    noisy = [_may_draw(assignment.observer) for assignment in assignments]

    found = np.zeros((len(readers), len(cases), 2), READING)
    for case in test.tolist():
        *pair, exact = (seen(case, which) for which in SLAB_ORDER)
        region, (anatomy, z) = images.region(case), cases[["anatomy", "z"]][case].item()
        for reader, known, draws, readings in zip(readers, statistics, noisy, found, strict=True):
            background = observers.Background(exact, known[anatomy][z] if known else None)
            for side, image in enumerate(pair):
                rng = stream_at(protocol.seed, "internal-noise", case, side) if draws else None
                readings[case, side] = checked_reading(
                    reader.read(image, region, background, rng), region
                )

    tested = ~cases["training"]
    for assignment, readings in zip(assignments, found[:, tested], strict=True):
        store.save(assignment.name, _scored(readings, cases[tested], protocol) | source.arrays())


def _observer(assignment: Assignment) -> Any:
    given = assignment.observer
    return given.observer() if isinstance(given, PluginCode) else given


def _may_draw(observer: Any) -> bool:
    """Whether it needs a random stream, which costs a tenth of a reading to set up."""
    kinds = ("rating_noise", "channel_noise", "search_noise")
    return isinstance(observer, PluginCode) or any(getattr(observer, kind, 0) for kind in kinds)


def checked_reading(reading: Any, region: NDArray[np.bool_]) -> tuple[float, int, int]:
    """Refuse what a plug-in gave unless it is a rating and a pixel, or no mark."""
    rating, y, x = reading
    y, x = round(y), round(x)
    inside = 0 <= y < region.shape[0] and 0 <= x < region.shape[1]
    if np.isnan(rating) or not (inside or (y, x) == (-1, -1)):
        raise ValueError(f"an observer must give a rating and a pixel (y, x), got {reading}.")
    return rating, y, x


def _scored(
    readings: NDArray[np.void], cases: NDArray[np.void], protocol: Protocol
) -> dict[str, NDArray[Any]]:
    absent, present = readings["rating"].T
    by_chance, correct = (
        observers.localised(_yx(side), _yx(cases), protocol.radius_px) for side in readings.T
    )
    measured = scores.statistics(absent, present, correct, cases["cluster"], by_chance)
    return {
        "summary": scores.summary(measured, len(cases)),
        "readings": readings,
        "correct": correct,
        "radius_px": np.array(protocol.radius_px),
    }


def _yx(rows: NDArray[np.void]) -> NDArray[np.int32]:
    return np.stack([rows["y"], rows["x"]], axis=-1)
