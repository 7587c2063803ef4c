"""One cell's readings file, decoded quickly: a view may need ten thousand of them."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from observers import Statistic, localised
from sweep.stages.scores import SUMMARY, statistics, summary
from sweep.store.files import Store


class Cell(NamedTuple):
    """The readings of one cell's test pairs. The truth is read-only, as cells share it.

    Attributes
    ----------
    cases : structured ndarray
        The truth, with the fields of ``sweep.stages.images.CASE``.
    numbers : ndarray
        Each pair's number among the training and test pairs.
    absent, present : structured ndarray
        With the fields ``rating``, ``y`` and ``x``.
    sites : ndarray of str
        The tissue or zone that holds each lesion.
    """

    cases: NDArray[np.void]
    numbers: NDArray[np.intp]
    absent: NDArray[np.void]
    present: NDArray[np.void]
    correct: NDArray[np.bool_]
    sites: NDArray[np.object_]
    radius_px: float


def statistics_of(
    realizations: Sequence[Cell], chosen: slice | NDArray[np.bool_] = slice(None)
) -> dict[str, Statistic]:
    """Measure each figure of merit on the ``chosen`` pairs, with realizations pooled."""
    cases, radius_px = realizations[0].cases[chosen], realizations[0].radius_px
    absent, present, correct = (
        np.array([getattr(cell, name)[chosen] for cell in realizations])
        for name in ("absent", "present", "correct")
    )
    marks, sites = (np.stack([rows["y"], rows["x"]], axis=-1) for rows in (absent, cases))
    by_chance = localised(marks, np.broadcast_to(sites, marks.shape), radius_px)
    return statistics(absent["rating"], present["rating"], correct, cases["cluster"], by_chance)


def summary_of(
    realizations: Sequence[Cell], chosen: slice | NDArray[np.bool_] = slice(None)
) -> NDArray[np.float64]:
    """Give the values of SUMMARY for those statistics."""
    return summary(statistics_of(realizations, chosen), len(realizations[0].correct[chosen]))


def read_summary(store: Store, name: str) -> NDArray[np.float64]:
    """Give a cell's values of SUMMARY."""
    stored = store.load(name, "summary")["summary"]
    # The first release stored no flags, and errors that may be 0 or rest on two pairs.
    return stored if len(stored) == len(SUMMARY) else summary_of([read_cell(store, name)])


def read_cell(store: Store, name: str) -> Cell:
    """Give a cell's readings with their truth."""
    members = "cases", "readings", "correct", "radius_px", "source"
    truth, readings, correct, radius_px, source = store.load(name, *members).values()
    zones = tuple(map(tuple, json.loads(source.item())["zones"]))
    cases, numbers, sites = _test_pairs(truth.tobytes(), truth.dtype, zones)
    absent, present = readings.T
    return Cell(cases, numbers, absent, present, correct, sites, radius_px.item())


def same_cases(first: NDArray[np.void], second: NDArray[np.void]) -> bool:
    """Whether readings of two case sets can be paired: they may differ in contrast alone."""
    fields = ["anatomy", "z", "y", "x", "cluster", "training"]
    return np.array_equal(first[fields], second[fields])


@lru_cache(maxsize=256)
def _test_pairs(
    truth: bytes, dtype: np.dtype, zones: tuple[tuple[str, ...], ...]
) -> tuple[NDArray, ...]:
    """Give the cases, numbers and sites, once for all the cells that have the same."""
    pairs = np.frombuffer(truth, dtype)
    numbers = np.flatnonzero(~pairs["training"])
    cases = pairs[numbers]
    sites = np.array([zones[a][zone] for a, zone in cases[["anatomy", "zone"]].tolist()], object)
    for array in (cases, numbers, sites):
        array.flags.writeable = False
    return cases, numbers, sites
