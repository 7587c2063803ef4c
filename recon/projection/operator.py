"""The system model on images ``(column, z)`` and data ``(view, u, z)``, for the algorithms."""

import math
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
import psutil
from numpy.typing import ArrayLike, NDArray

from recon._layout import Floats, Step, Update, aligned_empty, round_up
from recon.geometry import Collimator, Geometry
from recon.projection import kernels
from recon.projection.attenuation import CLEAR, Attenuation, add_losses
from recon.projection.columns import ColumnLayout, checked, from_columns, to_columns
from recon.projection.kernels import Views
from recon.projection.orbit import Places
from recon.projection.plan import make_plan
from recon.projection.threads import equal_part, spread_over

# The plan's share, at its peak while it is made.
_PLAN_BYTES_PER_COLUMN_AND_VIEW = 70
# Back-projecting each view at once finds its transmission still in cache. But a large image and
# its back projection push each other out, and do better to take turns of several views.
_LARGE_IMAGE_BYTES, _VIEWS_PER_BATCH = 6_000_000, 8
# Waking a thread for less than this, a third of a millisecond's work, costs more than it saves.
_LEAST_VOXEL_VIEWS_PER_THREAD = 500_000


@cache
def _memory_bytes() -> int:
    return psutil.virtual_memory().total


class ColumnOperator:
    """Implements `recon.algorithms.protocol.Steps` on the CPU. Each call has its own scratch."""

    def __init__(
        self,
        geometry: Geometry,
        picks: NDArray[np.intp],
        views: range,
        attenuation: Attenuation | None,
        collimator: Collimator | None,
        threads: int,
    ) -> None:
        self.n_views = len(views)
        self._geometry, self._picks, self._threads = geometry, picks, min(threads, len(views))
        self._places = Places(geometry, picks)
        n_z, _, n_u = geometry.shape
        self.layout = ColumnLayout(geometry.shape, picks)
        self._image_shape = self.layout.image_shape
        self._view_shape = n_u, round_up(n_z)
        self._check_memory(n_slots=0)
        shaded = attenuation.shaded if attenuation else lambda view: np.zeros(picks.size, bool)
        self._plan = plan = make_plan(self._places, collimator, views, shaded, threads)
        self._check_memory(n_slots := int(plan.first_slot[-1]))
        self._transmission = aligned_empty((n_slots, round_up(n_z)), np.uint16)

        def fill(index: int) -> None:
            table = self._transmission[plan.first_slot[index] : plan.first_slot[index + 1]]
            table[0] = CLEAR
            if attenuation:
                attenuation.fill(views[index], plan.slots[index], table)
            table[:, n_z:] = 0

        spread_over(threads, fill, self.n_views)

    def _check_memory(self, n_slots: int) -> None:
        n_columns, length = self._image_shape
        needed = 2 * n_slots * length + _PLAN_BYTES_PER_COLUMN_AND_VIEW * n_columns * self.n_views
        if needed > (total := _memory_bytes()):
            raise ValueError(
                f"A projector of shape {self._geometry.shape} with {self.n_views} views needs at "
                f"least {needed / 1e9:.0f} GB, and this machine has {total / 1e9:.0f}. "
                "Give a support, or use fewer slices or larger voxels."
            )

    def load(self, name: str, projections: ArrayLike | None) -> Floats:
        if projections is None:
            return to_columns(np.zeros((1, *self._geometry.projection_shape[1:]), np.float32))
        shape = self._geometry.projection_shape
        return to_columns(checked(name, projections, shape, "(view, z, u)"))

    def uniform(self, value: float) -> Floats:
        return self.layout.uniform(value)

    @cached_property
    def seen_by_all(self) -> NDArray[np.bool_]:
        middle = (self._geometry.shape[2] - 1) / 2
        seen = np.ones(self._picks.size, bool)
        for view in range(self.n_views):
            seen &= np.abs(self._places.bins(view) - middle) <= middle + 0.5
        return seen[:, np.newaxis]

    def listed(self, views: ArrayLike | slice | None) -> Views:
        """Check a user's choice of views. None stands for all."""
        every = np.arange(self.n_views)
        given = every if views is None else every[views] if isinstance(views, slice) else views
        found = np.asarray(given)
        whole = found.ndim == 1 and found.size and found.dtype.kind in "iu"
        if not whole or found.min() < 0 or found.max() >= self.n_views:
            raise ValueError(
                f"views must list one or more views from 0 to {self.n_views - 1}, got {found}."
            )
        return found.astype(np.intp)

    def forward(self, image: Floats, views: Views) -> Floats:
        """Project an image to the user's layout, ``(view, z, u)``."""
        data, groups = aligned_empty((views.size, *self._view_shape)), self._share_out(views)

        def project(n: int) -> None:
            self._run(kernels.forward, views[groups[n]], self._planes(), image, data[groups[n]])

        spread_over(self._threads, project, len(groups))
        return from_columns(data, *self._geometry.projection_shape[1:])

    def adjoint(self, data: Floats, views: Views) -> Floats:
        """Back-project data that hold each of the views, or one view that stands for all."""
        images = [aligned_empty(self._image_shape), *self._spares()]

        def add(n: int, group: slice) -> None:
            some = data[group] if len(data) > 1 else data
            self._run(kernels.adjoint, views[group], self._planes(), some, images[n])

        self._sum_over(views, add, images)
        return images[0]

    def sensitivity(self, views: Views) -> Floats:
        ones = np.ones((1, *self._geometry.projection_shape[1:]), np.float32)
        return self.adjoint(to_columns(ones), views)

    def transmission(self, shares: NDArray[np.float64]) -> Floats:
        """Give the volume of `Projector.transmission`, for checked shares."""
        lost, plan = self.uniform(0), self._plan
        for view, share in enumerate(shares):
            add_losses(self._transmission[plan.first_slot[view] :], plan.slots[view], share, lost)
        return 1 - self.layout.volume(lost)

    def stepper(self, counts: Floats, scatter: Floats) -> Step:
        # Kept from step to step: the system would take fresh images back, and fault them in again.
        spares = self._spares()
        batch = _VIEWS_PER_BATCH if 4 * math.prod(self._image_shape) > _LARGE_IMAGE_BYTES else 1
        planes = [self._planes() for _ in range(self._threads)]
        ratios = [aligned_empty((batch, *self._view_shape)) for _ in range(self._threads)]

        def step(image: Floats, views: Views, update: Update, out: Floats) -> None:
            images = [out, *spares]

            def add(n: int, group: slice) -> None:
                arrays = planes[n], image, counts, scatter, ratios[n], images[n]
                self._run(kernels.adjoint_of_ratio, views[group], *arrays)

            self._sum_over(views, add, images, update)

        return step

    def _run(self, kernel: Callable[..., None], views: Views, *arrays: Floats) -> None:
        kernel(self._plan, self._transmission, views, *arrays)

    def _planes(self) -> Floats:
        return aligned_empty((2, self._plan.n_rows, self._plan.open_cells.size))

    def _spares(self) -> list[Floats]:
        """Give an image for each thread but the first."""
        return [aligned_empty(self._image_shape) for _ in range(1, self._threads)]

    def _share_out(self, views: Views) -> list[slice]:
        """Split into arcs, which are alike in cost as a body is much the same from behind."""
        worthwhile = views.size * math.prod(self._image_shape) // _LEAST_VOXEL_VIEWS_PER_THREAD
        n_groups = min(self._threads, views.size, max(worthwhile, 1))
        return [equal_part(n, n_groups, views.size) for n in range(n_groups)]

    def _sum_over(
        self,
        views: Views,
        add: Callable[[int, slice], None],
        images: list[Floats],
        finish: Update | None = None,
    ) -> None:
        """Back-project groups of views side by side, then total and finish parts of the first."""
        groups = self._share_out(views)

        def back_project(n: int) -> None:
            images[n].view(np.uint8).fill(0)  # several times as fast as with floats
            add(n, groups[n])

        def total(n: int) -> None:
            part = equal_part(n, len(groups), self._picks.size)
            for image in images[1 : len(groups)]:
                images[0][part] += image[part]
            if finish:
                finish(images[0][part], part)

        spread_over(self._threads, back_project, len(groups))
        spread_over(self._threads, total, len(groups))
