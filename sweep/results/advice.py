"""What a ranking means for the next step: more patients, or a wider grid."""

from numbers import Real
from typing import Any, NamedTuple

import pandas as pd

from observers import Contest, Statistic
from observers.statistics.limits import AT_CEILING

from .labels import dim_name, label_text
from .narrowing import Narrowing, at_most, rounded_up

USUAL_MARGIN = 0.02
_HEADROOM = 2  # forecasts are rough, and a limit costs nothing until it is reached
_LEAST_GROWTH = 1.25  # one more round
_BEYOND_REACH = 1e6  # `Contest.growth_needed`, where no number of test cases would do
_LOWEST = {"iteration": 1, "subsets": 1}


class Training(NamedTuple):
    """How many pairs trained the observer, and whether the errors cover their choice."""

    pairs: int
    is_in_error: bool


def on_rounds(line: Narrowing, margin: float, training: Training, at_ceiling: bool) -> str:
    """Say what a study with ``[until]`` has come to under one observer and condition."""
    standing = line.standing
    pairs = f"{standing.pairs:,} test pairs"
    if standing.decided:
        ceiling = f" It is {AT_CEILING}, where a harder task may rank them otherwise."
        return (
            f"Decided on {pairs}: it is within {margin:g} of the true best.{ceiling * at_ceiling}"
        )
    if standing.over:
        return f"Ended on {pairs}, as more would not help; make the lesions easier to see."
    state = "Undecided at until.max_locations" if line.is_at_limit else "Not decided yet"
    text = f"{state}, on {pairs}"
    if standing.leader is not None:
        lacks = at_most(standing.shortfall[standing.leader])
        text += f": it may lack up to {lacks} of the true best, and the margin is {margin:g}"
    if not line.is_at_limit:
        return f"{text}."
    if standing.leader is None or standing.pairs_needed is None:
        return f"{text}. Raise it and run again; finished work is kept."
    growth = standing.pairs_needed / standing.pairs
    return f"{text}. {_more_pairs(standing.pairs, growth, training, 'it', 'set until.')}"


def on_ties(areas: Statistic, shortfall: float, pairs: int, trained: int) -> str:
    """Say what would settle the ties of a study of fixed size."""
    lacks = f"It may lack up to {at_most(shortfall)} of the true best."
    if shortfall <= USUAL_MARGIN:
        return lacks
    contest = Contest(len(areas.value), USUAL_MARGIN)
    contest.look(areas)
    setting = f"add [until] with margin = {USUAL_MARGIN} and "
    what, training = f"it to within {USUAL_MARGIN}", Training(trained, areas.covers_training)
    return f"{lacks} {_more_pairs(pairs, contest.growth_needed, training, what, setting)}"


def on_edges(ranked: pd.DataFrame) -> str:
    """Say which way to extend the grid, given the settings of all strategies, the best first."""
    block = ranked[ranked.reconstruction == ranked.reconstruction.iloc[0]]
    ways = []
    for dim in block.columns.drop("reconstruction"):
        labels: list[Any] = block[dim].tolist()
        numbers = {n for n in labels if isinstance(n, Real) and not isinstance(n, bool)}
        if len(numbers) < 2 or (label := labels[0]) not in numbers:
            continue
        if label == max(numbers):
            ways.append(f"{dim_name(dim)} above {label_text(label)}")
        elif label == min(numbers) and label > _LOWEST.get(dim.rpartition(".")[2], 0):
            ways.append(f"{dim_name(dim)} below {label_text(label)}")
    return f"It lies at the edge of the grid: try {' and '.join(ways)}." if ways else ""


def _more_pairs(pairs: int, growth: float, training: Training, what: str, setting: str) -> str:
    from sweep.study.settings import MAX_LOCATIONS  # brings pydantic, which views seldom need

    if training.is_in_error and growth >= _BEYOND_REACH:
        return (
            f"More test pairs would probably not settle {what}, as the error from the observer's "
            "training is too large; raise lesions.training, or choose a wider until.margin."
        )
    needed = pairs * max(growth, _LEAST_GROWTH)
    text = f"About {rounded_up(needed):,.0f} test pairs would settle {what}"
    if training.pairs + needed > MAX_LOCATIONS:
        return f"{text}, more than a study may have; choose a wider until.margin."
    limit = min(rounded_up(training.pairs + _HEADROOM * needed), MAX_LOCATIONS)
    return f"{text}: {setting}max_locations = {limit:.0f}."
