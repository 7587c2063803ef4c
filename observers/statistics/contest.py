"""Adding cases in rounds, until one strategy is known to be within a margin of the best."""

import math
from collections.abc import Iterator
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from .best import checked_count
from .critical import effective_rivals, nominal_level
from .limits import AT_CEILING, AT_FLOOR, FLOOR_MARGIN, TOO_FEW, checked_margin
from .statistic import Statistic
from .verdicts import most_nearer

_ROWS_AT_ONCE = 256
_BEYOND_REACH = 1e6  # the growth where no number of test cases would do
_TYPICAL_SHARE = 0.2  # of the error: about the nominal level of a look near the decision


class Contest:
    """Strategies that compete on a growing sample of cases.

    Call `look` after each round of cases, until the contest is `over`. With probability `level`,
    over all strategies and looks together, the true best is never dropped and no strategy lacks
    more of it than its `shortfall`.

    Parameters
    ----------
    strategies : int
    margin : float
        How much the named strategy may lack of the true best, in the statistic's unit.
    level : float
    seed : int
        Seeds the bootstrap.

    Attributes
    ----------
    contenders : int ndarray
        The strategies that may still be the best. The next look needs only these.
    shortfall : ndarray
        For each strategy, the most that it may lack of the true best.
    leader : int or None
        The contender with the best value; None if `caveat` says why none is named.
    decided : bool
        Whether the leader is surely within the margin of the true best.
    over : bool
        Whether it is decided, or all contenders are surely too near chance to be ranked.
    growth_needed : float
        By about what factor the sample must still grow; NaN if that cannot be told yet. It is a
        million where the training's error alone is too large, which more test cases leave as it is.

    Examples
    --------
    >>> hits = np.random.default_rng(0).random((3, 1, 4000)) < [[[0.6]], [[0.8]], [[0.79]]]
    >>> contest, cases = Contest(3, margin=0.05), 100
    >>> while not contest.over:
    ...     contest.look(Statistic.mean(hits[contest.contenders, :, :cases], bounds=(0, 1)))
    ...     cases += cases // 4
    >>> contest.decided, contest.leader in (1, 2), 0 in contest.contenders
    (True, True, False)
    """

    def __init__(
        self, strategies: int, margin: float, *, level: float = 0.95, seed: int = 0
    ) -> None:
        self.margin = checked_margin(margin)
        self.contenders = np.arange(checked_count(strategies, level))
        self.shortfall = np.full(strategies, np.inf)
        self.leader: int | None = None
        self.decided = self.over = False
        self.caveat, self.growth_needed = TOO_FEW, math.nan
        self._alpha, self._seed = 1 - level, seed
        self._looks = self.units = 0
        self._spent = self._level = 0.0

    def look(self, statistic: Statistic) -> None:
        """Judge the contenders, along the statistic's one axis, on all the cases so far."""
        if np.shape(statistic.value) != self.contenders.shape:
            raise ValueError(
                f"statistic must have a value for each of the {len(self.contenders)} contenders, "
                f"got shape {np.shape(statistic.value)}."
            )
        if statistic.units <= self.units:
            raise ValueError(f"a look needs more than the {self.units} units of the last one.")
        if statistic.too_few:
            return
        gaps = _Gaps(statistic)
        if not self._looks:
            self._prepare(gaps)
        levels = self._spend(statistic.units) / self._rivals[self.contenders]
        kept, lacks = gaps.bounds(levels)
        self.shortfall[self.contenders] = np.minimum(self.shortfall[self.contenders], lacks)
        self._conclude(statistic, gaps, kept)
        self.contenders = self.contenders[kept]

    def _prepare(self, gaps: "_Gaps") -> None:
        """Count the rivals, and judge at about how many units the decision will fall.

        Rivals that are dropped still count later: those that remain are the lucky ones.
        """
        self._rivals = effective_rivals(gaps.terms, _TYPICAL_SHARE * self._alpha, self._seed)
        tail = self._alpha / self._rivals.max()
        typical_se = float(np.quantile(gaps.errors([gaps.leader]), 0.6))
        by_errors = gaps.units * (NormalDist().inv_cdf(tail) * typical_se / self.margin) ** 2
        by_unseen = gaps.statistic.unseen(tail) * gaps.units / self.margin
        self._midpoint = max(by_errors, by_unseen, gaps.units)

    def _spend(self, units: int) -> float:
        """Give this look's nominal level. Half of the error is spent by the midpoint."""
        spent, most = self._alpha / (1 + (self._midpoint / units) ** 2), self._rivals.max()
        correlation = math.sqrt(self.units / units)
        self._level = nominal_level((spent - self._spent) / most, self._level, correlation)
        self._spent, self.units, self._looks = spent, units, self._looks + 1
        return self._level * most

    def _conclude(self, statistic: Statistic, gaps: "_Gaps", kept: NDArray[np.bool_]) -> None:
        first = gaps.leader
        within = bool(self.shortfall[self.contenders[first]] <= self.margin)
        growth = gaps.growth(self.margin, _TYPICAL_SHARE * self._alpha / self._rivals.max(), kept)
        if statistic[first].at_floor_among(len(self.shortfall) * self._looks):
            assert statistic.over_chance
            highest = statistic.over_chance.value + 2 * np.nan_to_num(statistic.over_chance.se)
            hopeless = 2 * FLOOR_MARGIN - statistic.unseen(self._alpha)
            self.caveat, self.decided, self.over = AT_FLOOR, False, highest[kept].max() < hopeless
        else:
            self.caveat = AT_CEILING if statistic.at_ceiling[first] and not within else ""
            self.decided = self.over = within
        self.over = bool(self.over)
        self.leader = None if self.caveat else int(self.contenders[first])
        self.growth_needed = 1.0 if self.over else max(growth, 1.0)


def shortfalls(statistic: Statistic, *, level: float = 0.95, seed: int = 0) -> NDArray[np.float64]:
    """Give the most that each strategy may lack of the true best, from one sample of fixed size.

    The bounds hold together. Like the set of `best_among`, they are those of a two-sided test if
    there are two strategies.

    Parameters
    ----------
    statistic : Statistic
        With one leading axis, of strategies.
    level : float
        The probability that all bounds hold.
    seed : int
        Seeds the bootstrap.

    Returns
    -------
    ndarray of shape (strategy,)
        In the statistic's unit.

    Examples
    --------
    >>> import numpy as np, observers
    >>> values = np.random.default_rng(0).normal([[[3]], [[0]]], size=(2, 1, 400))
    >>> observers.shortfalls(observers.Statistic.mean(values)).round().tolist()
    [0.0, 3.0]
    """
    count = checked_count(len(statistic.value), level)
    if statistic.too_few:
        return np.full(count, statistic.bounds[1] - statistic.bounds[0])
    gaps, alpha = _Gaps(statistic), (1 - level) / 2
    return gaps.bounds(alpha / effective_rivals(gaps.terms, alpha, seed))[1]


class _Gaps:
    """The paired differences among strategies, signed so that higher is better."""

    def __init__(self, statistic: Statistic) -> None:
        self.statistic, self.units = statistic, statistic.units
        merit = statistic.merit()
        self.values = merit.value
        self.leader = int(self.values.argmax())
        sizes = np.repeat(statistic.strata, statistic.strata)
        # Only differences matter, and centring keeps their digits.
        self._uncentred = merit.influences * np.sqrt(sizes / (sizes - 1))
        self.terms = self._uncentred - self._uncentred.mean(axis=0)
        self._squares = np.einsum("su,su->s", self.terms, self.terms)

    def errors(self, rows: slice | list[int]) -> NDArray[np.float64]:
        """Give the standard error of the difference between some strategies and each of all."""
        variance = self._squares[rows, None] + self._squares - 2 * self.terms[rows] @ self.terms.T
        return np.sqrt(variance.clip(0))

    def bounds(self, levels: NDArray) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
        """Say which strategies may be the best, and the most that each lacks of any of those."""
        kept, lacks = [], np.zeros(len(self.values))
        for most_ahead in self._most_ahead(levels):
            kept.append(most_ahead.min(axis=1) >= 0)
            lacks = np.maximum(lacks, most_ahead[kept[-1]].max(axis=0, initial=0))
        low, high = self.statistic.bounds
        return np.concatenate(kept), lacks.clip(max=high - low)

    def growth(self, margin: float, level: float, rivals: NDArray[np.bool_]) -> float:
        """Give the growth that brings the leader within the margin. Part of its lead is luck."""
        errors = self.errors([self.leader])[0]
        room = margin + (self.values[self.leader] - self.values - errors / 2).clip(0)
        merit = self.statistic.merit()
        of_training = (merit - merit[self.leader]).training_se ** 2  # more test cases leave this
        allowed = (room / NormalDist().inv_cdf(level)) ** 2
        left = np.maximum(allowed - of_training, allowed / _BEYOND_REACH)
        by_errors = np.where(allowed > of_training, (errors**2 - of_training) / left, _BEYOND_REACH)
        needed = np.maximum(by_errors, self.statistic.unseen(level) / room)
        needed[self.leader] = 0
        return float(needed[rivals].max())

    def _errors_of_sums(self, rows: slice) -> NDArray[np.float64]:
        terms = self._uncentred
        squares = np.einsum("su,su->s", terms, terms)
        return np.sqrt((squares[rows, None] + squares + 2 * terms[rows] @ terms.T).clip(0))

    def _most_ahead(self, levels: NDArray) -> Iterator[NDArray[np.float64]]:
        """Yield rows of upper limits to one strategy's true lead over each other."""
        from scipy.special import stdtrit

        distinct, which = np.unique(levels, return_inverse=True)
        critical = -stdtrit(self.statistic.df, distinct)[which]
        least = np.maximum(self.statistic.unseen(levels), 1e-12 * np.abs(self.values).max())
        for start in range(0, len(levels), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            limits = np.maximum(critical[rows, None] * self.errors(rows), least[rows, None])
            leads = self.values[rows, None] - self.values
            if self.statistic.target is None:
                limits += leads
            else:
                totals = -(self.values[rows, None] + self.values)
                widths = critical[rows, None] * self._errors_of_sums(rows)
                limits = most_nearer(leads, totals, limits, np.maximum(widths, least[rows, None]))
            np.fill_diagonal(limits[:, start:], 0)
            yield limits
