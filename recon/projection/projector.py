"""The system model as users call it: kept for many uses, or streamed for one."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recon._layout import Floats
from recon.geometry import Collimator, Geometry
from recon.projection.attenuation import Attenuation
from recon.projection.columns import checked, to_columns
from recon.projection.operator import ColumnOperator
from recon.projection.orbit import check_inside_orbit
from recon.projection.threads import count_threads

# `project` plans so many together, which saves time while their tables still fit in cache.
_VOXEL_VIEWS_AT_ONCE = 4_000_000


class Projector:
    """Parallel-hole projection with attenuation and depth-dependent blur, and its exact adjoint.

    Without attenuation each view sums to the volume's sum, less what misses the detector. A
    projector never changes, and any number of threads may use it at once.

    Parameters
    ----------
    geometry : Geometry
    mu_per_cm : array_like of shape (n_z, n_y, n_x), optional
        Linear attenuation coefficients. They cost two bytes per view and voxel of the support.
    collimator : Collimator, optional
    support : array_like of bool, of shape (n_y, n_x), optional
        The columns that can hold activity; by default all. Time and memory go with their number.
    threads : int, optional
        By default the usable cores, up to eight. Results repeat bit for bit at a given number of
        threads, and differ between numbers by rounding.

    Attributes
    ----------
    geometry : Geometry
    support : ndarray of bool, of shape (n_y, n_x)
    attenuates : bool
        Whether it has an attenuation map.

    Examples
    --------
    >>> import numpy as np, recon
    >>> projector = recon.Projector(recon.Geometry((2, 8, 8), 4.0, [0, 90, 180, 270], 100))
    >>> counts = projector.forward(np.ones((2, 8, 8)), views=[0, 2])
    >>> counts.shape, round(counts[0].sum())
    ((2, 2, 8), 128)
    >>> projector.adjoint(counts, views=[0, 2]).shape
    (2, 8, 8)
    """

    def __init__(
        self,
        geometry: Geometry,
        mu_per_cm: ArrayLike | None = None,
        collimator: Collimator | None = None,
        support: ArrayLike | None = None,
        threads: int | None = None,
    ) -> None:
        n_threads = count_threads(threads)
        self.geometry, self.attenuates = geometry, mu_per_cm is not None
        self.support = _checked_support(geometry, support)
        picks = np.flatnonzero(self.support)
        attenuation = None if mu_per_cm is None else Attenuation(geometry, mu_per_cm, picks)
        views = range(geometry.angles_deg.size)
        self._columns = ColumnOperator(geometry, picks, views, attenuation, collimator, n_threads)

    def forward(self, activity: ArrayLike, views: ArrayLike | slice | None = None) -> Floats:
        """Project a volume to mean counts.

        Parameters
        ----------
        activity : array_like of shape (n_z, n_y, n_x)
            Zero outside the support.
        views : array_like of int, or slice, optional
            The views wanted, counted from 0; by default all.

        Returns
        -------
        ndarray of shape (len(views), n_z, n_u)
        """
        volume = checked("activity", activity, self.geometry.shape, "(z, y, x)", signed=True)
        if (outside := np.argwhere(volume.any(axis=0) & ~self.support)).size:
            raise ValueError(
                f"activity lies outside the support in {len(outside)} columns, first at (y, x) = "
                f"{tuple(outside[0].tolist())}. Widen the support or set that activity to zero."
            )
        return self._columns.forward(
            self._columns.layout.image(volume), self._columns.listed(views)
        )

    def adjoint(self, counts: ArrayLike, views: ArrayLike | slice | None = None) -> Floats:
        """Back-project counts to a volume.

        Parameters
        ----------
        counts : array_like of shape (len(views), n_z, n_u)
        views : array_like of int, or slice, optional
            The views that `counts` holds, counted from 0; by default all.

        Returns
        -------
        ndarray of shape (n_z, n_y, n_x)
            Zero outside the support.
        """
        listed = self._columns.listed(views)
        shape = listed.size, *self.geometry.projection_shape[1:]
        data = to_columns(checked("counts", counts, shape, "(view, z, u)", signed=True))
        return self._columns.layout.volume(self._columns.adjoint(data, listed))

    def transmission(self, shares: ArrayLike) -> Floats:
        """Give the share of each voxel's photons that leave the body, averaged over the views.

        Parameters
        ----------
        shares : array_like of shape (n_views,)
            The views' weights, which sum to 1.

        Returns
        -------
        ndarray of shape (n_z, n_y, n_x)
            1 outside the support.
        """
        weights = checked("shares", shares, self.geometry.angles_deg.shape, "(view,)")
        return self._columns.transmission(weights.astype(float))

    def fused(self) -> ColumnOperator | None:
        """Give the algorithms their fast path, unless a subclass has changed the model."""
        unchanged = all(
            getattr(self, name) == getattr(Projector, name).__get__(self)
            for name in ("forward", "adjoint")
        )
        return self._columns if unchanged else None


def project(
    geometry: Geometry,
    activity: ArrayLike,
    mu_per_cm: ArrayLike | None = None,
    collimator: Collimator | None = None,
) -> Floats:
    """Project once with `Projector`'s model, on one thread, keeping few views' tables at a time.

    Parameters
    ----------
    geometry : Geometry
    activity : array_like of shape (n_z, n_y, n_x) or (n, n_z, n_y, n_x)
        Non-negative, and inside the orbit. Only the columns that hold any cost time. The volumes
        of a stack share the work on attenuation.
    mu_per_cm : array_like of shape (n_z, n_y, n_x), optional
    collimator : Collimator, optional

    Returns
    -------
    ndarray of shape (n_views, n_z, n_u) or (n, n_views, n_z, n_u)

    Examples
    --------
    >>> import numpy as np, recon
    >>> activity = np.zeros((2, 8, 8))
    >>> activity[0, 3, 4] = 10
    >>> views = recon.project(recon.Geometry((2, 8, 8), 4.0, [0, 90], 100), activity)
    >>> views.sum(axis=(1, 2)).round(3).tolist()
    [10.0, 10.0]
    """
    given = np.asarray(activity)
    leading = given.shape[:1] if given.ndim == 4 else ()
    n_views, n_z, n_u = geometry.projection_shape
    volumes = checked("activity", given, leading + geometry.shape, "(z, y, x)")
    stack = volumes.reshape(-1, n_z, geometry.shape[1] * n_u)
    picks = np.flatnonzero(stack.max(axis=(0, 1)))
    attenuation = None if mu_per_cm is None else Attenuation(geometry, mu_per_cm, picks)
    counts = np.zeros((len(stack), n_views, n_z, n_u), np.float32)
    if picks.size:
        check_inside_orbit("activity", geometry, picks)
        images = to_columns(stack, picks)
        at_once = max(_VOXEL_VIEWS_AT_ONCE // images[0].size, 1)
        for first in range(0, n_views, at_once):
            views = range(n_views)[first : first + at_once]
            some = ColumnOperator(geometry, picks, views, attenuation, collimator, 1)
            for image, out in zip(images, counts, strict=True):
                out[views] = some.forward(image, np.arange(len(views)))
    return counts.reshape(leading + geometry.projection_shape)


def _checked_support(geometry: Geometry, support: ArrayLike | None) -> NDArray[np.bool_]:
    shape = geometry.shape[1:]
    mask = np.ones(shape, bool) if support is None else np.array(support)
    if mask.shape != shape or mask.dtype != bool:
        raise ValueError(
            f"support must be a boolean mask of shape (y, x) = {shape}, got {mask.dtype} of shape "
            f"{mask.shape}. For a volume, use (volume > 0).any(axis=0)."
        )
    if not mask.any():
        raise ValueError("support is False everywhere. Mark the body, or leave the support out.")
    if support is not None:
        check_inside_orbit("support", geometry, np.flatnonzero(mask))
    mask.flags.writeable = False
    return mask
