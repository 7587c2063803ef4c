"""Some slices of a volume, on which the EM family takes the steps that it takes on the whole.

Two things in those algorithms depend on every slice: the value of the uniform start, and RBI's
step sizes.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from recon.algorithms.protocol import Steps
from recon.algorithms.subsets import Partition, split


class VolumeTotals(NamedTuple):
    """What a slab needs of the whole volume's `Partition`, which is far larger."""

    total_sensitivity: float
    largest_shares: tuple[np.float32, ...]

    @classmethod
    def of(cls, projector: Any, n_subsets: int) -> Self:
        whole = split(projector.fused(), n_subsets)
        return cls(whole.total_sensitivity, tuple(whole.largest_shares.values()))


@dataclass(frozen=True, eq=False)
class SlabProjector:
    """The projector of a slab, for one scan.

    Attributes
    ----------
    projector : Projector
        Of the slab's slices and rows alone.
    totals : callable
        Gives the whole volume's totals for a number of subsets.
    count_share : float
        The share of the scan's counts that lie in the slab's rows.
    """

    projector: Any
    totals: Callable[[int], VolumeTotals]
    count_share: float

    def __getattr__(self, name: str) -> Any:
        return getattr(self.projector, name)

    def fused(self) -> Any:
        return _SlabSteps(self.projector.fused(), self)


@dataclass(frozen=True, eq=False)
class _SlabSteps:
    steps: Steps
    slab: SlabProjector

    def __getattr__(self, name: str) -> Any:
        return getattr(self.steps, name)


@split.register
def _split_slab(steps: _SlabSteps, n_subsets: int) -> Partition:
    partition, totals = copy.copy(split(steps.steps, n_subsets)), steps.slab.totals(n_subsets)
    partition.largest_shares = dict(zip(partition.subsets, totals.largest_shares, strict=True))
    # The start is the slab's counts over this, and so the scan's over the volume's sensitivity.
    partition.total_sensitivity = totals.total_sensitivity * steps.slab.count_share
    return partition
