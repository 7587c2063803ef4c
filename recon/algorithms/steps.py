"""The steps of an algorithm on any operator, made of its `forward` and `adjoint`."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recon._layout import SMALLEST_MEAN, Floats, Step, Update, Views
from recon.algorithms.protocol import Operator, Steps
from recon.projection.columns import ColumnLayout, checked


def steps_of(operator: Operator, counts: ArrayLike) -> Steps:
    """Take an operator's fused steps if it offers them, and else compose them."""
    # Looked up on the class: a wrapper that passes attributes on may have changed the model.
    fused = getattr(type(operator), "fused", None)
    return (fused and fused(operator)) or ComposedSteps(operator, np.shape(counts))


class ComposedSteps:
    """Implements `Steps`. Its support is the columns that some view sees."""

    def __init__(self, operator: Operator, data_shape: tuple[int, ...]) -> None:
        if not (hasattr(operator, "forward") and hasattr(operator, "adjoint")):
            raise ValueError(
                "projector must have the methods forward(image, views) and adjoint(data, views), "
                f"got a {type(operator).__name__}."
            )
        if not data_shape or 0 in data_shape:
            raise ValueError(f"counts must have one entry for each view, got shape {data_shape}.")
        self.n_views, self._operator, self._data_shape = data_shape[0], operator, data_shape
        views = np.arange(self.n_views)
        seen = np.asarray(operator.adjoint(self._ones(views), views)) != 0
        if not 1 <= seen.ndim <= 3 or not seen.any():
            raise ValueError(
                "adjoint must give an image of one to three axes in which some view sees a voxel, "
                f"got shape {seen.shape} with {seen.sum()} seen."
            )
        columns = seen.any(axis=0) if seen.ndim == 3 else seen
        self.layout = ColumnLayout(seen.shape, np.flatnonzero(columns))

    @cached_property
    def seen_by_all(self) -> NDArray[np.bool_]:
        seen = self.uniform(1) > 0
        for view in range(self.n_views):
            seen &= self.sensitivity(np.array([view])) > 0
        return seen

    def load(self, name: str, projections: ArrayLike | None) -> Floats:
        given = np.zeros(self._data_shape) if projections is None else projections
        return checked(name, given, self._data_shape, "(view, ...)")

    def uniform(self, value: float) -> Floats:
        return self.layout.uniform(value)

    def sensitivity(self, views: Views) -> Floats:
        return self._adjoint(self._ones(views), views)

    def stepper(self, counts: Floats, scatter: Floats) -> Step:
        def step(image: Floats, views: Views, update: Update, out: Floats) -> None:
            measured = counts[views]
            given = self._operator.forward(self.layout.volume(image), views.copy())
            mean = checked("forward's result", given, measured.shape, "(view, ...)", signed=True)
            mean = mean + scatter[views]
            ratio = np.divide(measured, mean, out=np.zeros_like(mean), where=mean > SMALLEST_MEAN)
            out[:] = self._adjoint(ratio, views)
            update(out, slice(None))

        return step

    def _ones(self, views: Views) -> Floats:
        return np.ones((views.size, *self._data_shape[1:]), np.float32)

    def _adjoint(self, data: Floats, views: Views) -> Floats:
        volume = np.asarray(self._operator.adjoint(data, views.copy()))
        if volume.shape != self.layout.shape or not np.isfinite(volume).all():
            raise ValueError(
                f"adjoint must always give finite values of shape {self.layout.shape}, got shape "
                f"{volume.shape} with {np.count_nonzero(~np.isfinite(volume))} that are not."
            )
        return self.layout.image(volume)
