"""The row of numbers that sums up an evaluation of one cell."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observers import Statistic

from .evaluation import Evaluation


def summary_fields(
    evaluation: type[Evaluation], flagged: str | None = None
) -> dict[str, tuple[type, str]]:
    """Give the name, type and meaning of each value of a summary."""
    fields: dict[str, tuple[type, str]] = {}
    for name, meaning in evaluation.variables.items():
        fields[name] = float, meaning
        fields[f"{name}_se"] = float, f"standard error of {name} over the sampling of patients"
    main = flagged or next(iter(evaluation.variables))
    return fields | {
        "n_pairs": (int, "number of test pairs"),
        "at_ceiling": (bool, f"whether {main} is too high to be ranked"),
        "at_floor": (bool, f"whether {main} cannot be told from chance"),
        "too_few": (bool, "whether there are too few patients for an error"),
    }


def summary(
    measured: Mapping[str, Statistic], n_pairs: int, flagged: str | None = None
) -> NDArray[np.float64]:
    """Give those values along a last axis, from what the evaluation's ``reduce`` gave.

    The flags are about the ``flagged`` variable, by default the main one.
    """
    main = measured[flagged or next(iter(measured))]
    values = [value for each in measured.values() for value in (each.value, each.se)]
    flags = main.at_ceiling, main.at_floor, main.too_few
    return np.stack(np.broadcast_arrays(*values, n_pairs, *flags), axis=-1)


def summary_variables(
    evaluation: type[Evaluation],
    dims: Any,
    summaries: NDArray[np.float64],
    flagged: str | None = None,
) -> dict[str, Any]:
    """Give a Dataset's variables. Where a summary is NaN, counts are 0 and flags false."""
    fields = summary_fields(evaluation, flagged)
    columns = zip(fields.items(), np.moveaxis(summaries, -1, 0), strict=True)
    return {
        name: (
            dims,
            column if kind is float else np.nan_to_num(column).astype(kind),
            {"long_name": meaning, "units": evaluation.units.get(name.removesuffix("_se"), "1")},
        )
        for (name, (kind, meaning)), column in columns
    }
