"""Ordered-subsets expectation maximisation."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import recon
from sweep.methods.algorithm import EM_SOURCES, UnpenalisedEm


@dataclass(frozen=True)
class Osem(UnpenalisedEm):
    sources = (*EM_SOURCES, "recon/algorithms/osem.py")

    def each_iterate(self, operator: Any, counts: Any, scatter: Any, regions: Any) -> Iterator[Any]:
        return recon.osem_iterates(operator, counts, subsets=self.subsets, scatter=scatter)
