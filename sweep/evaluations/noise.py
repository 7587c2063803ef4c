"""The noise of a lesion-absent slice where lesions are looked for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observers import Statistic

from .evaluation import Evaluation, Measures, Pairs


@dataclass(frozen=True)
class RegionNoise(Evaluation):
    variables = {"region_noise": "RMS noise over the mean, in the search region of the slice"}
    images = ("absent", "background")

    def measure(self, trained: Any, pairs: Pairs) -> Measures:
        slices = zip(pairs.images["absent"], pairs.images["background"], pairs.regions, strict=True)
        ratios = [
            np.sqrt(np.mean((noisy - exact)[region] ** 2)) / exact[region].mean()
            for noisy, exact, region in slices
        ]
        return {"region_noise": np.array(ratios, float)}

    @staticmethod
    def reduce(measures: Measures, patients: NDArray[np.integer]) -> dict[str, Statistic]:
        noise = Statistic.mean(
            measures["region_noise"], clusters=patients, bounds=(0, np.inf), higher_is_better=False
        )
        return {"region_noise": noise}
