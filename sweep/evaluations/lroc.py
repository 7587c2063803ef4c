"""The search task: an observer rates each slice and marks a pixel, and is scored by LROC."""

import copy
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

import observers
from observers import Statistic
from observers.models.scanning import ChannelObserver
from sweep.plugins.code import PluginCode
from sweep.store.keys import PACKAGES
from sweep.store.randomness import stream_at

from .evaluation import Evaluation, Measures, Pairs

T = TypeVar("T")

READING = np.dtype([("rating", "f8"), ("y", "i4"), ("x", "i4")])


@dataclass(frozen=True)
class Lroc(Evaluation):
    """One observer's search.

    Attributes
    ----------
    observer : Observer or PluginCode
    channels : Channels or None
        Those of the background statistics that it needs.
    radius_px : float
        A mark this near the lesion's centre is correct.
    seed : int
        Of its internal noise.
    by_kind : bool
        Whether the lesions differ so much that it is told the kinds of those that train it.
    """

    variables = {
        "a_l": "area under the LROC curve (Wilcoxon)",
        "auc": "area under the ROC curve (Wilcoxon)",
        "correct_fraction": "fraction of lesions that were localised",
    }
    trains = marks = True

    observer: Any
    channels: observers.Channels | None
    radius_px: float
    seed: int
    by_kind: bool = False

    @property
    def covariance_channels(self) -> observers.Channels | None:
        return self.channels

    @property
    def runs_plugin(self) -> bool:
        return isinstance(self.observer, PluginCode)

    def train(self, pairs: Pairs) -> observers.Reader:
        absent, present, backgrounds = (pairs.images[which] for which in self.images)
        kinds = pairs.kinds if self.by_kind else None
        return self.fit(observers.Training(present, absent, backgrounds, pairs.sites, kinds))

    def measure(self, trained: observers.Reader, pairs: Pairs) -> Measures:
        absent, present, backgrounds = (pairs.images[which] for which in self.images)
        readings = np.zeros((len(pairs.numbers), 2), READING)
        for at, (number, region) in enumerate(zip(pairs.numbers, pairs.regions, strict=True)):
            statistics = pairs.statistics[at] if pairs.statistics else None
            known = observers.Background(backgrounds[at], statistics)
            for side, images in enumerate((absent, present)):
                readings[at, side] = self.read(trained, images[at], region, known, number, side)
        if self.runs_plugin:
            self.observer.check_files()
        # A mark on the image without the lesion shows how often one would be correct by chance.
        by_chance, correct = (self.localised(marks, pairs.sites) for marks in readings.T)
        found = {"readings": readings, "correct": correct, "chance_correct": by_chance}
        return found | {"diameter_mm": pairs.diameters_mm}

    def constants(self) -> Measures:
        return {"radius_px": np.array(self.radius_px), "by_kind": np.array(self.by_kind)}

    @staticmethod
    def reduce(measures: Measures, patients: NDArray[np.integer]) -> dict[str, Statistic]:
        absent, present = np.moveaxis(measures["readings"]["rating"], -1, 0)
        # The study chose the mix of sizes, and not the seed. Release 0.1 had no mix.
        sizes = measures.get("diameter_mm", np.zeros(len(patients))).reshape(-1, len(patients))[0]
        hits, by_chance = measures["correct"], measures["chance_correct"]
        return scored(absent, present, hits, patients, by_chance, sizes)

    def fit(self, training: observers.Training) -> observers.Reader:
        """Train the observer, also on images that come from no sweep."""
        with self._running():
            observer = self.observer.observer() if self.runs_plugin else self.observer
            reader = observer.fit(self._protected(training))
            if not hasattr(reader, "read"):
                raise TypeError(f"fit must return an object with read(), got {reader!r:.80}")
        return reader

    def read(
        self,
        reader: observers.Reader,
        image: NDArray,
        region: NDArray[np.bool_],
        background: observers.Background,
        *address: int,
    ) -> tuple[float, int, int]:
        """Have one image read. Its ``address`` names the stream of the internal noise."""
        rng = stream_at(self.seed, "internal-noise", *address) if self._may_draw() else None
        arguments = self._protected((image, region, background))
        with self._running():
            return _checked(reader.read(*arguments, rng), region)

    def localised(self, readings: NDArray[np.void], sites: NDArray) -> NDArray[np.bool_]:
        """Say which marks lie within the radius of their sites ``(y, x)``."""
        marks = np.stack([readings["y"], readings["x"]], axis=-1)
        return observers.localised(marks, np.broadcast_to(sites, marks.shape), self.radius_px)

    def _running(self) -> AbstractContextManager[None]:
        return self.observer.running() if self.runs_plugin else nullcontext()

    def _protected(self, arguments: T) -> T:
        """Give the user's observer copies, so that what it does to them reaches no other."""
        return arguments if self._is_ours() else copy.deepcopy(arguments)

    def _is_ours(self) -> bool:
        return type(self.observer).__module__.partition(".")[0] in PACKAGES and not self.runs_plugin

    def _may_draw(self) -> bool:
        """Whether it needs a random stream, which costs a tenth of a reading to set up."""
        if not (self._is_ours() and isinstance(self.observer, ChannelObserver)):
            return True
        return self.observer.has_internal_noise


def scored(
    absent: NDArray,
    present: NDArray,
    correct: NDArray,
    clusters: NDArray | None,
    chance_correct: NDArray | None,
    groups: NDArray | None = None,
) -> dict[str, Statistic]:
    """Give the variables from readings of any images. The arguments are `Statistic.area`'s."""
    by_lesion = None if clusters is None else clusters[-correct.shape[-1] :]
    return {
        "a_l": Statistic.area(
            absent,
            present,
            correct,
            clusters=clusters,
            chance_correct=chance_correct,
            groups=groups,
        ),
        "auc": Statistic.area(absent, present, clusters=clusters, groups=groups),
        "correct_fraction": Statistic.mean(correct, clusters=by_lesion, bounds=(0, 1)),
    }


def _checked(reading: Any, region: NDArray[np.bool_]) -> tuple[float, int, int]:
    """Refuse anything but a rating and a pixel, or no mark."""
    rating, y, x = reading
    y, x = round(y), round(x)
    inside = 0 <= y < region.shape[0] and 0 <= x < region.shape[1]
    if np.isnan(rating) or not (inside or (y, x) == (-1, -1)):
        raise ValueError(f"an observer must give a rating and a pixel (y, x), got {reading}.")
    return float(rating), y, x
