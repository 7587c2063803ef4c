"""Rescaled block-iterative EM."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import recon
from sweep.methods.algorithm import EM_SOURCES, SUBSETS_TO_FORGET_START, Algorithm


@dataclass(frozen=True)
class Rbi(Algorithm):
    sources = (*EM_SOURCES, "recon/algorithms/rbi.py")

    subsets: tuple[int, ...]

    @property
    def follows_scale(self) -> bool:
        return True

    @property
    def forgets_start(self) -> bool:
        return self.subsets[0] >= SUBSETS_TO_FORGET_START

    def axial_spread_px(self, voxel_variance: float) -> float:
        return 0.0

    def each_iterate(self, operator: Any, counts: Any, scatter: Any, regions: Any) -> Iterator[Any]:
        return recon.rbi_iterates(operator, counts, subsets=self.subsets, scatter=scatter)
