"""Rescaled block-iterative EM, in the notation of `em`."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from recon._jit import kernel
from recon._layout import Floats
from recon.algorithms.em import NEGLIGIBLE, ZERO, Schedule, flushed, subset_iterates, volume_after
from recon.algorithms.protocol import Iterate, Operator
from recon.algorithms.steps import steps_of
from recon.algorithms.subsets import Partition, Subset


def rbi(
    projector: Operator,
    counts: ArrayLike,
    *,
    subsets: Schedule,
    iterations: int,
    scatter: ArrayLike | None = None,
) -> Floats:
    """Reconstruct by rescaled block-iterative EM, ``f <- f + (e - f s_S) / (m_S s)``.

    e and s_S are those of `osem`, s is the sensitivity of all views, and m_S the largest
    ``s_S / s`` among the voxels that all views see.

    Parameters
    ----------
    projector, counts, subsets, iterations, scatter
        As for `osem`.

    Returns
    -------
    ndarray of shape (n_z, n_y, n_x)
        Counts per view and voxel, before attenuation.

    References
    ----------
    .. [1] C. L. Byrne, "Block-iterative methods for image reconstruction from projections",
           IEEE Trans Image Process 5(5):792-794, 1996.

    Examples
    --------
    >>> import numpy as np, recon
    >>> projector = recon.Projector(recon.Geometry((2, 8, 8), 4.0, np.arange(12) * 30, 100))
    >>> counts = projector.forward(np.full((2, 8, 8), 5.0))
    >>> volume = recon.rbi(projector, counts, subsets=3, iterations=4)
    >>> print(volume[0, 4, 4].round(2))
    5.0
    """
    iterates = rbi_iterates(projector, counts, subsets=subsets, scatter=scatter)
    return volume_after(iterations, iterates)


def rbi_iterates(
    projector: Operator,
    counts: ArrayLike,
    *,
    subsets: Schedule,
    scatter: ArrayLike | None = None,
) -> Iterator[Iterate]:
    """Yield the image after each iteration of `rbi`, without end.

    Parameters
    ----------
    projector, counts, subsets, scatter
        As for `rbi`, which also has the references.

    Returns
    -------
    iterator of Iterate

    Examples
    --------
    >>> import numpy as np, recon
    >>> projector = recon.Projector(recon.Geometry((2, 8, 8), 4.0, np.arange(12) * 30, 100))
    >>> counts = projector.forward(np.full((2, 8, 8), 5.0))
    >>> next(recon.rbi_iterates(projector, counts, subsets=3)).volume().shape
    (2, 8, 8)
    """

    def update(whole: Partition, subset: Subset, image: Floats, back: Floats, part: slice) -> None:
        share = whole.largest_shares[subset]
        _update(back, image[part], subset.sensitivity[part], whole.sensitivity[part], share)

    return subset_iterates(steps_of(projector, counts), counts, scatter, subsets, update)


@kernel
def _update(
    back: Floats, image: Floats, sensitivity: Floats, whole: Floats, largest_share: np.float32
) -> None:
    for i in range(back.size):
        f, s = image.flat[i], sensitivity.flat[i]
        # Where some views miss the voxel its share can be larger: cap the step at OSEM's.
        slack = max(largest_share * whole.flat[i] - s, ZERO)
        back.flat[i] = flushed(f * (slack + back.flat[i]) / (slack + s)) if s > NEGLIGIBLE else f
