"""What the interval of a paired difference lets one claim."""

from typing import Any, NamedTuple

import numpy as np


class Comparison(NamedTuple):
    """A paired difference, with its interval and two-sided p-value.

    Where the cases support no claim, `caveat` says why, `se` is NaN, and the interval is the whole
    possible range. `verdict` is what the interval shows of the first against the second:

    - "equivalent": it lies within the margin on both sides;
    - "better" or "worse": it is not that, and excludes 0;
    - "non-inferior": it includes 0, and the first is at most the margin worse;
    - "undecided": none of these.

    For a statistic with a target, the verdict is about the two distances from it.
    """

    difference: float
    se: float
    low: float
    high: float
    p: float
    caveat: str = ""
    verdict: str = "undecided"


def most_nearer(lead: Any, total: Any, lead_width: Any, total_width: Any) -> Any:
    """Give the upper limit to how much nearer a target one value is than another.

    ``lead`` is the difference of their distances and ``total`` the sum, each with the half-width
    of its interval. The lead alone would not do: two values that err together have a precise
    difference, but may both lie on the other side of the target, which reverses their order.
    """
    as_seen = np.minimum(lead + lead_width, total + total_width)
    return np.maximum(as_seen, np.minimum(lead_width - lead, total_width - total))


def verdict_of(least: float, most: float, margin: float, *, significant: bool) -> str:
    """Give a `Comparison`'s verdict, from the limits to how much better the first is."""
    if max(-least, most) < margin:
        return "equivalent"
    if significant:
        return "better" if least + most > 0 else "worse"
    return "non-inferior" if margin and least > -margin else "undecided"
