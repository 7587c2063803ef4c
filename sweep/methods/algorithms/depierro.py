"""De Pierro's MAP algorithm."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import recon
from recon.priors.requirements import check_beta, check_has_curvature
from sweep.methods.algorithm import EM_SOURCES, Algorithm

# The prior smooths over the length at which its pull equals that of the data. It pulls with twice
# the weights of the 9 neighbours in the next slice, which sum to 6.1.
_AXIAL_STIFFNESS = 12.3


@dataclass(frozen=True, kw_only=True)
class DePierro(Algorithm):
    sources = (*EM_SOURCES, "recon/algorithms/depierro.py", "recon/_simd.py", "recon/priors/*.py")
    axes = ("iteration", "beta")
    takes_regions = True

    subsets: tuple[int, ...]
    beta: float
    potential: Any

    def __post_init__(self) -> None:
        check_beta(self.beta)
        check_has_curvature(self.potential)

    @property
    def uses_regions(self) -> bool:
        return self.beta > 0

    @property
    def follows_scale(self) -> bool:
        return self.beta == 0

    def axial_spread_px(self, voxel_variance: float) -> float:
        curvature = float(np.max(self.potential.curvature(np.zeros(1, np.float32))))
        return math.sqrt(_AXIAL_STIFFNESS * self.beta * curvature * voxel_variance)

    def each_iterate(self, operator: Any, counts: Any, scatter: Any, regions: Any) -> Iterator[Any]:
        prior = recon.Prior(self.potential, regions=regions)
        return recon.depierro_iterates(
            operator, counts, beta=self.beta, prior=prior, subsets=self.subsets, scatter=scatter
        )
