"""Check that a tidy table of readings is fully crossed, and arrange it by its labels."""

import math
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .components import checked_readings

REQUIRED = ["strategy", "reader", "case", "truth", "rating"]
READING = ["strategy", "reader", "truth", "case"]
MARKS = ["mark_y", "mark_x"]
SITES = ["site_y", "site_x"]


class NotApplicable(ValueError):
    """The data are sound, but this analysis cannot be made of them."""


@dataclass(frozen=True)
class Design:
    """A crossed study. Arrays have axes (strategy, reader, case), then (y, x) for positions."""

    strategies: list[str]
    readers: list[str]
    absent: NDArray
    present: NDArray
    correct: NDArray
    is_lroc: bool
    units: NDArray | None  # the cluster of each absent and then each present case
    marks: NDArray | None  # of absent and then present cases
    sites: NDArray | None
    absent_sites: NDArray | None  # where each absent case's pair has its lesion
    factors: dict[str, list[str]]  # each factor's level in each strategy
    unused_columns: list[str]


def _natural_key(label: str) -> tuple[list[str | float], str]:
    pieces = re.split(r"(\d+(?:\.\d+)?)", label.casefold())
    return [float(piece) if index % 2 else piece for index, piece in enumerate(pieces)], label


def in_natural_order(labels: pd.Series) -> tuple[list[str], NDArray]:
    """Give the distinct labels as text, 2 before 10, and each row's position among them."""
    codes, distinct = pd.factorize(labels, use_na_sentinel=False)
    distinct = [str(label) for label in distinct]
    ordered = sorted(set(distinct), key=_natural_key)
    return ordered, pd.Index(ordered).get_indexer(distinct)[codes]


def _some(items: list[str], total: int) -> str:
    return "; ".join(items[:5]) + (f"; and {total - 5} more" if total > 5 else "")


def _check_columns(ratings: pd.DataFrame) -> None:
    if lacking := [name for name in REQUIRED if name not in ratings]:
        raise ValueError(f"ratings has no column {', '.join(lacking)}; it needs {REQUIRED}.")
    for name in ratings.columns.intersection([*REQUIRED, "cluster"]):
        if ratings[name].isna().any():
            raise ValueError(f"ratings has no {name} in row {ratings[name].isna().idxmax()}.")
    if set(ratings.truth.unique()) != {0, 1}:
        found = ratings.truth.drop_duplicates().tolist()[:5]
        raise ValueError(f"truth must be 0 in some rows and 1 in all others, got {found}.")
    if MARKS[0] in ratings and "correct" not in ratings:
        raise ValueError("ratings has marks but no column correct; add it, from localised().")
    if "cluster" in ratings:
        keys, name, advice = ["case", "truth"], "cluster", ""
    else:
        keys, name, advice = ["case"], "truth", ", or name matched pairs in a column cluster"
    variants = ratings[[*keys, name]].drop_duplicates()
    if len(clashes := variants.case[variants.duplicated(keys)]):
        raise ValueError(f"case {clashes.iloc[0]} has more than one {name}; correct it{advice}.")


def _check_crossed(
    codes: NDArray, strategies: list[str], readers: list[str], cases: list[str]
) -> None:
    """`codes` holds each row's strategy, reader and case as positions in those lists."""

    def reading(strategy: int, reader: int, case: int) -> str:
        return f"strategy {strategies[strategy]}, reader {readers[reader]}, case {cases[case]}"

    rows = pd.DataFrame(codes.T, columns=["strategy", "reader", "case"])
    if (repeated := rows.duplicated()).any():
        raise ValueError(f"duplicate reading: {reading(*rows[repeated].iloc[0])}; remove one.")
    if not (lacking := len(strategies) * len(readers) * len(cases) - len(rows)):
        return
    for outer, inner, outer_labels, inner_labels, wording in (
        ("reader", "strategy", readers, strategies, "reader {} did not read strategy {}"),
        ("strategy", "case", strategies, cases, "strategy {} lacks case {}"),
        ("reader", "case", readers, cases, "reader {} never read case {}"),
    ):
        seen = rows[[outer, inner]].drop_duplicates()
        if total := len(outer_labels) * len(inner_labels) - len(seen):
            gaps = _first_gaps(seen.to_numpy().T, (len(outer_labels), len(inner_labels)))
            named = [wording.format(outer_labels[a], inner_labels[b]) for a, b in gaps]
            raise ValueError(
                f"the design is not crossed: {_some(named, total)}. Every reader must read every "
                "case under every strategy; analyse a part where they did."
            )
    gaps = _first_gaps(codes, (len(strategies), len(readers), len(cases)))
    raise ValueError(
        f"missing reading: {_some([reading(*gap) for gap in gaps], lacking)}. "
        "Add what is missing, or leave such cases out everywhere."
    )


def _first_gaps(codes: NDArray, shape: tuple[int, ...]) -> NDArray:
    """List the first cells of a grid that no row fills, without making the grid."""
    filled = np.ravel_multi_index(tuple(codes), shape)
    gaps = np.setdiff1d(np.arange(min(len(filled) + 5, math.prod(shape))), filled)[:5]
    return np.transpose(np.unravel_index(gaps, shape))


def crossed_design(ratings: pd.DataFrame) -> Design:
    """Arrange a tidy table, or say which readings are repeated or missing."""
    _check_columns(ratings)
    strategies, strategy = in_natural_order(ratings.strategy)
    readers, reader = in_natural_order(ratings.reader)
    names, name = in_natural_order(ratings.case)
    keys, case = np.unique(ratings.truth.to_numpy(int) * len(names) + name, return_inverse=True)
    cases = [f"{names[key % len(names)]} (truth {key // len(names)})" for key in keys]
    _check_crossed(np.array([strategy, reader, case]), strategies, readers, cases)
    table = ratings.iloc[np.lexsort((case, reader, strategy))]
    shape, m = (len(strategies), len(readers), len(cases)), int((keys < len(names)).sum())

    def grid(column: str) -> NDArray:
        return table[column].to_numpy(float, na_value=np.nan).reshape(shape)

    def positions(columns: list[str]) -> NDArray:
        return np.stack([grid(column) for column in columns], axis=-1)

    rating, is_lroc = grid("rating"), "correct" in table
    has_marks = all(column in table for column in MARKS + SITES)
    readings = checked_readings(
        rating[..., :m],
        rating[..., m:],
        grid("correct")[..., m:] if is_lroc else None,
        axes=("(strategy, reader, case)",),
    )
    sites = positions(SITES) if has_marks else None
    factors, unused = {}, []
    for column in table.columns.difference([*REQUIRED, "correct", "cluster", *MARKS, *SITES]):
        levels = table[column].to_numpy(str).reshape(len(strategies), -1)
        if (levels == levels[:, :1]).all() and (levels != levels[0, 0]).any():
            factors[column] = levels[:, 0].tolist()
        else:
            unused.append(column)
    return Design(
        strategies,
        readers,
        *readings,
        is_lroc=is_lroc,
        units=in_natural_order(table.cluster.iloc[: shape[2]])[1] if "cluster" in table else None,
        marks=positions(MARKS) if has_marks else None,
        sites=None if sites is None else sites[:, :, m:],
        absent_sites=None if sites is None or np.isnan(sites).any() else sites[:, :, :m],
        factors=factors,
        unused_columns=unused,
    )
