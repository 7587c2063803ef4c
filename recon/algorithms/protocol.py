"""What an algorithm needs of a system model H, and what it yields."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recon._layout import Floats, Step, Views
from recon.projection.columns import ColumnLayout


class Operator(Protocol):
    """A linear, non-negative system model. `Projector` is one, and every algorithm runs on any.

    An image has up to three axes, ``(z, y, x)``. The first axis of data counts the views.

    As a fast path, an operator's class may have a method ``fused()`` that gives
    `recon.algorithms.protocol.Steps` of the same model, or None.

    Examples
    --------
    >>> import numpy as np, recon
    >>> class Dense:
    ...     matrix = np.array([[[1.0, 0.0]], [[1.0, 1.0]]])  # (view, bin, voxel)
    ...     def forward(self, image, views):
    ...         return self.matrix[views] @ image
    ...     def adjoint(self, data, views):
    ...         return np.tensordot(data, self.matrix[views])
    >>> recon.osem(Dense(), [[2], [5]], subsets=1, iterations=100).round(2)
    array([2., 3.], dtype=float32)
    """

    def forward(self, image: Floats, views: Views, /) -> NDArray:
        """Give the mean counts of the listed views, in that order."""

    def adjoint(self, data: Floats, views: Views, /) -> NDArray:
        """Back-project data that hold one entry for each listed view."""


class Steps(Protocol):
    """An operator as the loop over subsets runs it: images stay in columns throughout."""

    n_views: int
    layout: ColumnLayout

    @property
    def seen_by_all(self) -> NDArray[np.bool_]:
        """The voxels that every view sees; broadcasts against an image."""

    def load(self, name: str, projections: ArrayLike | None, /) -> Floats:
        """Check a user's projections and convert them to data. None stands for zeros."""

    def uniform(self, value: float, /) -> Floats:
        """Give a new image with one value wherever activity can be."""

    def sensitivity(self, views: Views, /) -> Floats:
        """Give ``H' 1`` over some views."""

    def stepper(self, counts: Floats, scatter: Floats, /) -> Step:
        """Prepare the steps of one reconstruction."""


@dataclass(frozen=True, eq=False)
class Iterate:
    """The image after one iteration. It stays valid, and is converted only on demand."""

    _layout: ColumnLayout
    _image: Floats

    @classmethod
    def of(cls, volume: ArrayLike, support: ArrayLike | None = None) -> Self:
        """Keep a copy of a volume ``(z, y, x)``: of all its columns, or of a ``(y, x)`` mask's."""
        layout = ColumnLayout.of(np.shape(volume), support)
        return cls(layout, layout.image(volume))

    def volume(self) -> Floats:
        """Give the volume ``(z, y, x)``, in counts per view and voxel."""
        return self._layout.volume(self._image)

    def slices(self, z_indices: ArrayLike) -> Floats:
        """Give ``volume()[z_indices][:, support]`` without converting the other slices."""
        return self._layout.slices(self._image, z_indices)
