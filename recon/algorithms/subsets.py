"""Interleaved subsets of the views, with what each algorithm needs to know of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, singledispatch
from threading import Lock
from weakref import WeakKeyDictionary, proxy

import numpy as np
from numpy.typing import NDArray

from recon._layout import Floats
from recon.algorithms.protocol import Steps


@dataclass(frozen=True, eq=False)
class Subset:
    views: NDArray[np.intp]
    sensitivity: Floats


class Partition:
    """All views in some number of subsets, and the sensitivity of them all."""

    def __init__(self, steps: Steps, n_subsets: int) -> None:
        groups = (np.arange(first, steps.n_views, n_subsets) for first in range(n_subsets))
        self.subsets = [Subset(views, steps.sensitivity(views)) for views in groups]
        self.sensitivity = self.subsets[0].sensitivity.copy()
        for subset in self.subsets[1:]:
            self.sensitivity += subset.sensitivity
        self.total_sensitivity = float(self.sensitivity.sum(dtype=np.float64))
        self._steps = proxy(steps)  # which keeps this partition, and not the reverse

    @cached_property
    def largest_shares(self) -> dict[Subset, np.float32]:
        """Each subset's largest share of the sensitivity of a voxel that all views see."""
        counted = self._steps.seen_by_all & (self.sensitivity > 0)
        whole = np.where(counted, self.sensitivity, np.inf)
        return {one: np.float32((one.sensitivity / whole).max() or 1) for one in self.subsets}


_known: "WeakKeyDictionary[Steps, tuple[Lock, dict[int, Partition]]]" = WeakKeyDictionary()
_lock = Lock()


def checked_schedule(subsets: int | Sequence[int], n_views: int) -> list[int]:
    """Give the number of subsets in each iteration; the last repeats."""
    schedule = np.atleast_1d(subsets)
    whole = schedule.ndim == 1 and schedule.size and schedule.dtype.kind in "iu"
    if not whole or schedule.min() < 1 or schedule.max() > n_views:
        raise ValueError(
            f"subsets must be a whole number from 1 to the {n_views} views, or a list of such "
            f"numbers, got {subsets!r}."
        )
    return schedule.tolist()


@singledispatch
def split(steps: Steps, n_subsets: int) -> Partition:
    """Give the subsets, which are worked out once and live as long as their projector."""
    with _lock:
        computing, known = _known.setdefault(steps, (Lock(), {}))
    with computing:
        if n_subsets not in known:
            known[n_subsets] = Partition(steps, n_subsets)
        return known[n_subsets]
