"""The loop over subsets that all algorithms of the EM family share.

H is the operator, g the counts, r the scatter and S a subset of the views. With
``s_S = H_S' 1`` and ``e = f * H_S' (g / (H f + r))``, each algorithm makes the next image from f,
e and s_S. All start from a uniform image that projects to the total of the counts, and a voxel that
a subset does not see keeps its value.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, repeat
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from recon._jit import kernel
from recon._layout import Floats
from recon.algorithms.protocol import Iterate, Steps
from recon.algorithms.subsets import Partition, Subset, checked_schedule, split

Schedule = int | Sequence[int]
# Takes (partition, subset, image, back, part). It overwrites back, which holds that part of
# ``H_S' ratio``, with that part of the next image.
VoxelUpdate = Callable[[Partition, Subset, Floats, Floats, slice], None]

ZERO = np.float32(0)
# Values on their way to zero stop here, before they become denormal numbers, which are slow.
NEGLIGIBLE = np.float32(1e-20)


@kernel
def flushed(value: np.float32) -> np.float32:
    return value if value > NEGLIGIBLE else ZERO


def subset_iterates(
    steps: Steps,
    counts: ArrayLike,
    scatter: ArrayLike | None,
    subsets: Schedule,
    update: VoxelUpdate,
) -> Iterator[Iterate]:
    """Check the input at once, and do the work only as iterates are asked for."""
    schedule = checked_schedule(subsets, steps.n_views)
    measured = steps.load("counts", np.asarray(counts))
    step = steps.stepper(measured, steps.load("scatter", scatter))

    def iterate() -> Iterator[Iterate]:
        whole = split(steps, schedule[0])
        total = float(measured.sum(axis=0).sum(dtype=np.float64))
        image = steps.uniform(total / whole.total_sensitivity if whole.total_sensitivity else 0)
        image *= whole.sensitivity > 0
        following = steps.uniform(0)
        for n_subsets in chain(schedule, repeat(schedule[-1])):
            whole = split(steps, n_subsets)
            for subset in whole.subsets:
                step(image, subset.views, partial(update, whole, subset, image), following)
                image, following = following, image
            yield Iterate(steps.layout, image.copy())

    return iterate()


def volume_after(iterations: int, iterates: Iterator[Iterate]) -> Floats:
    if not isinstance(iterations, Integral) or iterations < 1:
        raise ValueError(f"iterations must be a whole number >= 1, got {iterations!r}.")
    return next(islice(iterates, iterations - 1, None)).volume()
