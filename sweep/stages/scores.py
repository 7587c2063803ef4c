"""The figures that sum up a cell's readings."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observers import Statistic

# The name, type and meaning of each value of a summary.
SUMMARY = {
    "a_l": (float, "area under the LROC curve (Wilcoxon)"),
    "a_l_se": (float, "standard error of a_l over the sampling of pairs or volumes"),
    "auc": (float, "area under the ROC curve (Wilcoxon)"),
    "auc_se": (float, "standard error of auc over the sampling of pairs or volumes"),
    "correct_fraction": (float, "fraction of lesions that were localised"),
    "n_pairs": (int, "number of test pairs"),
    "at_ceiling": (bool, "whether a_l is too high to be ranked"),
    "at_floor": (bool, "whether a_l cannot be told from chance"),
    "too_few": (bool, "whether there are too few pairs or volumes for an error"),
}


def statistics(
    absent: NDArray,
    present: NDArray,
    correct: NDArray,
    clusters: NDArray | None,
    chance_correct: NDArray | None,
) -> dict[str, Statistic]:
    """Measure each figure of merit. The arguments are those of `Statistic.area`."""
    by_lesion = None if clusters is None else clusters[-correct.shape[-1] :]
    return {
        "a_l": Statistic.area(
            absent, present, correct, clusters=clusters, chance_correct=chance_correct
        ),
        "auc": Statistic.area(absent, present, clusters=clusters),
        "correct_fraction": Statistic.mean(correct, clusters=by_lesion, bounds=(0, 1)),
    }


def summary(measured: Mapping[str, Statistic], n_pairs: int) -> NDArray[np.float64]:
    """Give the values of SUMMARY along a last axis."""
    a_l, auc = measured["a_l"], measured["auc"]
    values = a_l.value, a_l.se, auc.value, auc.se, measured["correct_fraction"].value
    flags = a_l.at_ceiling, a_l.at_floor, a_l.too_few
    return np.stack(np.broadcast_arrays(*values, n_pairs, *flags), axis=-1)


def summary_variables(dims: Any, summaries: NDArray[np.float64]) -> dict[str, Any]:
    """Give a Dataset's variables. Where a summary is NaN, counts are 0 and flags false."""
    return {
        name: (
            dims,
            column if kind is float else np.nan_to_num(column).astype(kind),
            {"long_name": meaning, "units": "1"},
        )
        for (name, (kind, meaning)), column in zip(
            SUMMARY.items(), np.moveaxis(summaries, -1, 0), strict=True
        )
    }
