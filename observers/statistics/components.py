"""Wilcoxon areas taken apart case by case."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Components(NamedTuple):
    """Each case's mean score against the other class; the last axis runs over cases."""

    absent: NDArray
    present: NDArray

    @property
    def area(self) -> NDArray:
        return self.present.mean(axis=-1)


def checked_readings(
    absent: ArrayLike, present: ArrayLike, correct: ArrayLike | None, *, axes: tuple[str, ...] = ()
) -> tuple[NDArray, NDArray, NDArray]:
    """Return float ratings and bool `correct`; `axes` may limit the layouts, as "(a, b)"."""
    x, y = np.asarray(absent, dtype=float), np.asarray(present, dtype=float)
    ranks = [layout.count(",") + 1 for layout in axes] or [max(x.ndim, 1)]
    if x.ndim not in ranks or x.ndim != y.ndim or x.shape[:-1] != y.shape[:-1]:
        raise ValueError(
            f"absent and present ratings must both have axes {' or '.join(axes) or '(..., case)'}, "
            f"got shapes {x.shape} and {y.shape}."
        )
    for name, ratings in (("absent", x), ("present", y)):
        if not ratings.size:
            raise ValueError(f"{name} ratings are empty; an area needs cases of both kinds.")
        if np.isnan(ratings).any():
            raise ValueError(f"{name} ratings hold NaN; rate an image with no mark as -inf.")
    hits = np.ones(y.shape, bool) if correct is None else np.asarray(correct)
    if hits.shape != y.shape:
        raise ValueError(
            f"correct must have the shape of the present ratings, {y.shape}, got {hits.shape}."
        )
    if (bad := hits[(hits != 0) & (hits != 1)]).size:
        raise ValueError(f"correct must hold only 0 and 1, or booleans, got {bad[0]}.")
    return x, y, hits.astype(bool)


def _count_below(values: NDArray, others: NDArray) -> NDArray:
    """Count the others below each value; a tie counts half."""
    order, others = values.argsort(), np.sort(others)
    ascending = values[order]  # sorted keys keep the searches in cache
    counts = np.empty(len(values))
    counts[order] = others.searchsorted(ascending, "left") + others.searchsorted(ascending, "right")
    return counts / 2


def structural_components(absent: NDArray, present: NDArray, correct: NDArray) -> Components:
    """Compute DeLong's components from checked readings, for each index of the leading axes."""
    parts = Components(np.empty(absent.shape), np.empty(present.shape))
    for row in np.ndindex(absent.shape[:-1]):
        x, y, hits = absent[row], present[row], correct[row]
        parts.present[row] = hits * _count_below(y, x) / len(x)
        parts.absent[row] = (hits.sum() - _count_below(x, y[hits])) / len(y)
    return parts


def pooled(parts: Components) -> Components:
    """Average over realizations, the last axis but one, case by case."""
    return Components(parts.absent.mean(axis=-2), parts.present.mean(axis=-2))


def resampling_units(clusters: ArrayLike | None, absent: int, present: int) -> NDArray | None:
    """Turn the labels of matched pairs, or of all cases, into `units`.

    Here and below, `units` numbers from 0 the cluster of each absent and then each present case,
    or is None if the cases are independent.
    """
    if clusters is None:
        return None
    labels = np.asarray(clusters)
    if labels.shape == (absent,) == (present,):
        labels = np.tile(labels, 2)
    if labels.shape != (absent + present,):
        raise ValueError(
            f"clusters must label matched pairs, or all cases, got shape {labels.shape} for "
            f"{absent} absent and {present} present cases; leave it out if they are independent."
        )
    return np.unique(labels, return_inverse=True)[1]


def sum_by_unit(values: NDArray, units: NDArray | None) -> NDArray:
    """Sum the last axis, of cases, within each resampling unit."""
    if units is None:
        return values
    rows = values.reshape(-1, len(units))
    return np.array([np.bincount(units, row) for row in rows]).reshape(*values.shape[:-1], -1)


def influences(parts: Components) -> NDArray:
    """Give what each absent and then each present case adds to the area's error, to first order."""
    area = parts.area[..., None]
    return np.concatenate([(part - area) / part.shape[-1] for part in parts], axis=-1)


def leave_one_out(
    absent: NDArray, present: NDArray, correct: NDArray, units: NDArray | None
) -> tuple[float, NDArray]:
    """Give one area, and its value without each unit in turn; NaN where a class would vanish."""
    m, n = len(absent), len(present)
    units = np.arange(m + n) if units is None else units
    parts = structural_components(absent, present, correct)
    # Ranks offset by unit count the comparisons inside each unit, which are removed twice.
    keys = np.unique(np.concatenate([absent, present]), return_inverse=True)[1] + units * (m + n)
    inside = _count_below(keys[m:], keys[:m]) - np.sort(units[:m]).searchsorted(units[m:])
    removed = np.concatenate([n * parts.absent, m * parts.present - correct * inside])
    is_present = np.arange(m + n) >= m
    pairs = (m - np.bincount(units, ~is_present)) * (n - np.bincount(units, is_present))
    wins = m * n * parts.area - np.bincount(units, removed)
    return float(parts.area), wins / np.where(pairs, pairs, np.nan)
