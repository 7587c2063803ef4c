"""Ordered-subsets expectation maximisation, in the notation of `em`."""

from collections.abc import Iterator

from numpy.typing import ArrayLike

from recon._jit import kernel
from recon._layout import Floats
from recon.algorithms.em import NEGLIGIBLE, Schedule, flushed, subset_iterates, volume_after
from recon.algorithms.protocol import Iterate, Operator
from recon.algorithms.steps import steps_of
from recon.algorithms.subsets import Partition, Subset


def osem(
    projector: Operator,
    counts: ArrayLike,
    *,
    subsets: Schedule,
    iterations: int,
    scatter: ArrayLike | None = None,
) -> Floats:
    """Reconstruct by ordered-subsets expectation maximisation, ``f <- e / s_S``.

    Over a subset S of the views, ``s_S = H_S' 1`` and ``e = f * H_S' (counts / (H f + scatter))``.
    With one subset this is MLEM; with more it is faster, and need not converge.

    Parameters
    ----------
    projector : Projector or Operator
        The system model H.
    counts : array_like of shape (n_views, n_z, n_u)
    subsets : int or sequence of int
        Subset k holds views ``k, k + subsets, ...``. A sequence gives the number in each
        iteration, and its last entry repeats.
    iterations : int
        Passes through all views.
    scatter : array_like of shape (n_views, n_z, n_u), optional
        Mean counts that the model adds to its projections.

    Returns
    -------
    ndarray of shape (n_z, n_y, n_x)
        Counts per view and voxel, before attenuation.

    References
    ----------
    .. [1] H. M. Hudson and R. S. Larkin, "Accelerated image reconstruction using ordered subsets
           of projection data", IEEE Trans Med Imaging 13(4):601-609, 1994.

    Examples
    --------
    >>> import numpy as np, recon
    >>> projector = recon.Projector(recon.Geometry((2, 8, 8), 4.0, np.arange(12) * 30, 100))
    >>> counts = projector.forward(np.full((2, 8, 8), 5.0))
    >>> volume = recon.osem(projector, counts, subsets=3, iterations=4)
    >>> print(volume[0, 4, 4].round(2))
    5.0
    """
    iterates = osem_iterates(projector, counts, subsets=subsets, scatter=scatter)
    return volume_after(iterations, iterates)


def osem_iterates(
    projector: Operator,
    counts: ArrayLike,
    *,
    subsets: Schedule,
    scatter: ArrayLike | None = None,
) -> Iterator[Iterate]:
    """Yield the image after each iteration of `osem`, without end.

    Parameters
    ----------
    projector, counts, subsets, scatter
        As for `osem`, which also has the references.

    Returns
    -------
    iterator of Iterate

    Examples
    --------
    >>> import numpy as np, recon
    >>> projector = recon.Projector(recon.Geometry((2, 8, 8), 4.0, np.arange(12) * 30, 100))
    >>> counts = projector.forward(np.full((2, 8, 8), 5.0))
    >>> next(recon.osem_iterates(projector, counts, subsets=3)).volume().shape
    (2, 8, 8)
    """

    def update(whole: Partition, subset: Subset, image: Floats, back: Floats, part: slice) -> None:
        _update(back, image[part], subset.sensitivity[part])

    return subset_iterates(steps_of(projector, counts), counts, scatter, subsets, update)


@kernel
def _update(back: Floats, image: Floats, sensitivity: Floats) -> None:
    for i in range(back.size):
        f, s = image.flat[i], sensitivity.flat[i]
        back.flat[i] = flushed(f * back.flat[i] / s) if s > NEGLIGIBLE else f
