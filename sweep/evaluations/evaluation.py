"""An evaluation: from the images of some patients to named variables with their errors."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

import observers

Which = Literal["absent", "present", "background", "expected"]
Measures = Mapping[str, NDArray[Any]]


class Pairs(NamedTuple):
    """The matched pairs of slices of a block of patients. All arrays are read-only.

    Attributes
    ----------
    images : dict
        Each kind that the evaluation asked for, as ``(pair, [slice,] y, x)``: without the lesion,
        with it, or the noise-free ``"background"``.
    regions : sequence of boolean ndarray
        Where each pair's lesion might have been.
    sites : integer ndarray of shape (pair, 2)
        Where it is, as ``(y, x)``.
    numbers : sequence of int
        Each pair's number in the study, by which to address any randomness.
    patients : integer ndarray
        Whose pair each is.
    kinds : ndarray of str
        Equal for lesions of one site, size and sign.
    diameters_mm : ndarray
        Each lesion's.
    statistics : sequence of BackgroundStatistics
        Of each pair's slice; empty unless the evaluation states ``covariance_channels``.
    """

    images: Mapping[Which, NDArray[np.float32]]
    regions: Sequence[NDArray[np.bool_]]
    sites: NDArray[np.integer]
    numbers: Sequence[int]
    patients: NDArray[np.integer]
    kinds: NDArray[np.str_]
    diameters_mm: NDArray[np.floating]
    statistics: Sequence[observers.BackgroundStatistics] = ()


class Evaluation:
    """Subclasses are frozen dataclasses that write `measure` and `reduce`.

    Attributes
    ----------
    variables : dict
        The name and meaning of each variable that `reduce` gives, the main one first.
    units : dict
        Those of any variable that is not a pure number.
    images : tuple of str
        The kinds of image that it needs.
    trains : bool
        Whether `train` needs the training patients.
    marks : bool
        Whether an observer marks a pixel.
    """

    sources: ClassVar[tuple[str, ...]] = ("sweep/evaluations/evaluation.py", "observers/statistics")
    variables: ClassVar[dict[str, str]]
    units: ClassVar[Mapping[str, str]] = {}
    images: ClassVar[tuple[Which, ...]] = ("absent", "present", "background")
    trains: ClassVar[bool] = False
    marks: ClassVar[bool] = False

    @property
    def covariance_channels(self) -> observers.Channels | None:
        """The channels of the background statistics that it needs, if it needs any."""
        return None

    @property
    def runs_plugin(self) -> bool:
        """Whether it runs the user's code, and so must not share a task with others."""
        return False

    def train(self, pairs: Pairs) -> Any:
        """Learn from the training pairs whatever `measure` needs."""
        return None

    def measure(self, trained: Any, pairs: Pairs) -> Measures:
        """Give named arrays whose first axis runs over the pairs. They are stored."""
        raise NotImplementedError

    def constants(self) -> Measures:
        """Give any settings that are to be stored beside the measures."""
        return {}

    @staticmethod
    def reduce(measures: Measures, patients: NDArray[np.integer]) -> dict[str, observers.Statistic]:
        """Give the variables, from measures with the axes ``(..., realization, pair)``.

        It sees no settings, as it also runs on what an earlier release stored.
        """
        raise NotImplementedError
