"""Rescaled block-iterative EM."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import recon
from sweep.methods.algorithm import EM_SOURCES, UnpenalisedEm


@dataclass(frozen=True)
class Rbi(UnpenalisedEm):
    sources = (*EM_SOURCES, "recon/algorithms/rbi.py")

    def each_iterate(self, operator: Any, counts: Any, scatter: Any, regions: Any) -> Iterator[Any]:
        return recon.rbi_iterates(operator, counts, subsets=self.subsets, scatter=scatter)
