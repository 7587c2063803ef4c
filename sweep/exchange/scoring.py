"""From the readings of a user's images to a Dataset like a sweep's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

import observers
from sweep.stages.scores import SUMMARY

from .truth import Truth

# As in a sweep, a setting that does not apply sits at 0.
_UNUSED_AXES = {"iteration": [0], "fwhm": [0.0], "beta": [0.0], "realization": [0]}


class Scores:
    """The readings ``(stack, observer, image)``, and which of them found their lesion."""

    def __init__(
        self,
        stacks: Sequence[str],
        names: Sequence[str],
        readings: NDArray[np.void],
        truth: Truth,
        radius_px: float,
    ) -> None:
        self._stacks, self._names, self._truth = list(stacks), list(names), truth
        self._absent, self._present = (
            np.flatnonzero(~truth.training & (truth.present == side)) for side in (False, True)
        )
        self._readings = readings
        lesions = readings[..., self._present]
        marks = np.stack([lesions["y"], lesions["x"]], axis=-1)
        sites = np.broadcast_to(truth.sites[self._present], marks.shape)
        self._correct = observers.localised(marks, sites, radius_px)

    def dataset(self, attrs: dict[str, Any]) -> xr.Dataset:
        """Score each cell and, for each observer, find the stacks that tie with the best."""
        units, correct = self._truth.units, self._correct
        if units is not None:
            # Unlike a sweep's, these clusters need not consist of matched pairs.
            units = units[[*self._absent, *self._present]]
        ratings = self._readings["rating"][:, :, None]
        absent, present = ratings[..., self._absent], ratings[..., self._present]
        roc = observers.Statistic.area(absent, present, clusters=units)
        a_l = observers.Statistic.area(absent, present, correct[:, :, None], clusters=units)
        ranked = [observers.best_among(a_l[:, observer]) for observer in range(len(self._names))]

        def gathered(field: str) -> NDArray[Any]:
            return np.stack([getattr(each, field) for each in ranked], axis=-1)

        values = [gathered("area"), gathered("se"), roc.value, roc.se]
        dims, shape = ("reconstruction", "observer"), correct.shape[:2]
        variables: dict[str, Any] = {
            name: (dims, value, {"long_name": text, "units": "1"})
            for (name, text), value in zip(
                SUMMARY.items(), [*values, correct.mean(-1)], strict=True
            )
        }
        others = {
            "at_ceiling": gathered("at_ceiling"),
            "status": np.full(shape, "done", object),
            "cause": np.full(shape, "", object),
            "best": np.transpose([np.arange(shape[0]) == each.best for each in ranked]),
            "tied": gathered("indistinguishable"),
        }
        variables |= {name: (dims, value) for name, value in others.items()}
        coords = {"reconstruction": self._stacks, "observer": self._names}
        results = xr.Dataset(variables, coords, attrs).expand_dims(_UNUSED_AXES)
        return results.transpose("reconstruction", ..., "observer").copy(deep=True)

    def table(self) -> pd.DataFrame:
        """List every reading, in the form that `observers.read_ratings` reads."""
        truth, tested = self._truth, np.flatnonzero(~self._truth.training)
        correct = np.zeros(self._readings.shape, int)
        correct[..., self._present] = self._correct
        each = {
            "case": truth.table["image"].to_numpy(),
            **({} if truth.units is None else {"cluster": truth.units}),
            "truth": truth.present.astype(int),
            "rating": self._readings["rating"],
            "correct": correct,
            "mark_x": self._readings["x"],
            "mark_y": self._readings["y"],
            "site_x": truth.sites[:, 1],
            "site_y": truth.sites[:, 0],
        }
        columns = {
            n: np.broadcast_to(v, correct.shape)[..., tested].ravel() for n, v in each.items()
        }
        cells = pd.MultiIndex.from_product(
            [self._stacks, self._names], names=["strategy", "reader"]
        )
        return cells.repeat(len(tested)).to_frame(index=False).assign(**columns)
