"""A figure of merit with what each resampling unit adds to it: the root of errors and tests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .components import (
    Components,
    checked_readings,
    influences,
    pooled,
    resampling_units,
    structural_components,
    sum_by_unit,
)
from .limits import (
    CEILING,
    MIN_UNITS,
    NO_SPREAD,
    TOO_FEW,
    checked_margin,
    enough_units,
    near_chance,
    why_no_claim,
)
from .verdicts import Comparison, most_nearer, verdict_of

Bounds = tuple[float, float]
_ROUNDING = 1e-13  # relative to the value
_FEWEST_IN_A_SHARE = 5  # units; with fewer, the spread within each share is too poorly known


@dataclass(frozen=True, eq=False)
class Statistic:
    """A figure of merit that was measured on a sample of cases. Leading axes index several.

    Build one with `area` or `mean`. Indexing picks along the leading axes, and ``a - b`` is the
    paired difference of two that were measured on the same cases.

    Attributes
    ----------
    value : ndarray
    influences : ndarray of shape (..., unit)
        What each case, pair or patient adds to the error of the value, to first order.
    weights : ndarray of shape (unit,)
        Each unit's share of the cases.
    strata : tuple of int
        The sizes of the runs of units that were sampled apart, such as the two classes.
    too_few : bool
        Whether there are too few units for an error, a test or a best.
    bounds : (float, float)
        The range that the value can take.
    higher_is_better : bool
    ceiling : float
        Above it, values are too compressed to be ranked.
    over_chance : Statistic or None
        How far the readings are above those of a reader who cannot see the lesions.
    target : float or None
        If given, the nearer the value is to it the better, whatever `higher_is_better` says.
    covers_training : bool
        Whether the last stratum holds groups of training cases; see `with_training`.

    Examples
    --------
    >>> error = Statistic.mean(np.arange(10.0), bounds=(0, np.inf), higher_is_better=False)
    >>> print(f"{error.value:.2f} ± {error.se:.2f}")
    4.50 ± 0.96
    """

    value: NDArray[np.float64]
    influences: NDArray[np.float64]
    weights: NDArray[np.float64]
    strata: tuple[int, ...]
    too_few: bool
    bounds: Bounds = (-np.inf, np.inf)
    higher_is_better: bool = True
    ceiling: float = np.inf
    over_chance: "Statistic | None" = None
    target: float | None = None
    covers_training: bool = False

    @classmethod
    def area(
        cls,
        absent: ArrayLike,
        present: ArrayLike,
        correct: ArrayLike | None = None,
        *,
        clusters: ArrayLike | None = None,
        chance_correct: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "Statistic":
        """Measure the Wilcoxon area under the LROC curve, or without `correct` the ROC curve.

        Parameters
        ----------
        absent, present, correct : array_like of shape (case,) or (..., realization, case)
            As for `lroc_area`. Realizations are averaged; axes before them are kept.
        clusters : array_like, optional
            The unit of resampling of each matched pair, or of each absent and then each present
            case. Without it, the cases are independent.
        chance_correct : bool array_like, shaped as `absent`, optional
            Whether each lesion-absent image was marked where its pair has the lesion. These
            marks give the A_L of chance. Without them, the ROC area is held against 0.5.
        groups : array_like, optional
            The kind of each lesion, such as its size. If the kinds come in equal shares, to within
            one case, the differences between them are no part of the error.
        """
        x, y, hits = map(np.atleast_2d, checked_readings(absent, present, correct))
        units = resampling_units(clusters, x.shape[-1], y.shape[-1])
        parts = pooled(structural_components(x, y, hits))
        area = cls.of_components(parts, units, groups)
        if chance_correct is None:
            if correct is not None:
                parts = pooled(structural_components(x, y, np.ones_like(hits)))
            roc = cls.of_components(parts, units, groups)
            return replace(area, over_chance=replace(roc, value=roc.value - 0.5))
        # Score the absent images as if they held lesions, so that each plays both roles.
        blind = checked_readings(x, x, np.atleast_2d(np.asarray(chance_correct)))
        parts = pooled(structural_components(*blind))
        as_absent, as_present = np.split(influences(parts), 2, axis=-1)
        terms = np.concatenate([as_absent + as_present, np.zeros_like(y[..., 0, :])], axis=-1)
        chance = replace(area, value=parts.area, influences=sum_by_unit(terms, units))
        return replace(area, over_chance=area - chance)

    @classmethod
    def of_components(
        cls, parts: Components, units: NDArray | None, groups: ArrayLike | None = None
    ) -> "Statistic":
        """Give the area of DeLong's components, with no measure of chance."""
        m, n = parts.absent.shape[-1], parts.present.shape[-1]
        weights = sum_by_unit(np.full(m + n, 1 / (m + n)), units)
        terms = influences(parts)
        if groups is not None:
            of_lesions = np.arange(n) if units is None else units[m:]
            terms[..., m:] = _within_equal_shares(terms[..., m:], groups, of_lesions)
        return cls(
            parts.area,
            _without_rounding(sum_by_unit(terms, units), 1.0),
            weights,
            strata=(m, n) if units is None else (len(weights),),
            too_few=not enough_units(m, n, units),
            bounds=(0.0, 1.0),
            ceiling=CEILING,
        )

    @classmethod
    def mean(
        cls,
        values: ArrayLike,
        *,
        clusters: ArrayLike | None = None,
        bounds: Bounds = (-np.inf, np.inf),
        higher_is_better: bool = True,
        target: float | None = None,
        groups: ArrayLike | None = None,
    ) -> "Statistic":
        """Measure the mean of a number that each case has, such as a hit or an image's error.

        Parameters
        ----------
        values : array_like of shape (case,) or (..., realization, case)
            Realizations are averaged; axes before them are kept.
        clusters : array_like of shape (case,), optional
            Each case's unit of resampling. Without it, the cases are independent.
        bounds : (float, float)
            The range that the values can take.
        higher_is_better : bool
        target : float, optional
            The best value, such as 0 for a bias.
        groups : array_like of shape (case,), optional
            Kinds of case that the design fixes, such as lesion sizes. Each kind then counts
            equally, and the differences between kinds are no part of the error.
        """
        each = np.atleast_2d(np.asarray(values, dtype=float))
        if not each.size:
            raise ValueError("values is empty; a mean needs at least one case.")
        if (bad := each[~np.isfinite(each) | (each < bounds[0]) | (each > bounds[1])]).size:
            raise ValueError(f"values must be finite and within {bounds}, got {bad[0]:g}.")
        count = each.shape[-1]
        units = np.arange(count) if clusters is None else _numbered("clusters", clusters, count)
        by_case, weights = each.mean(axis=-2), np.bincount(units) / count
        too_few = len(weights) < MIN_UNITS
        if groups is None:
            value = by_case.mean(axis=-1)
            terms = (by_case - value[..., None]) / count
        else:
            kinds = _numbered("groups", groups, count)
            value, terms, fewest = _mean_of_groups(by_case, kinds, units)
            too_few |= fewest < 2
        terms = _without_rounding(sum_by_unit(terms, units), np.abs(by_case).max(axis=-1))
        strata = (len(weights),)
        return cls(value, terms, weights, strata, too_few, bounds, higher_is_better, target=target)

    @classmethod
    def stack(cls, statistics: Sequence["Statistic"]) -> "Statistic":
        """Join measurements of one figure of merit on the same cases, along a new first axis."""
        for other in statistics[1:]:
            statistics[0]._require_same_units(other)
        chances = [each.over_chance for each in statistics if each.over_chance is not None]
        return replace(
            statistics[0],
            value=np.stack([each.value for each in statistics]),
            influences=np.stack([each.influences for each in statistics]),
            over_chance=cls.stack(chances) if len(chances) == len(statistics) else None,
        )

    def with_training(self, retrained: "Statistic") -> "Statistic":
        """Let the error cover the choice of training cases too, by a grouped jackknife.

        Parameters
        ----------
        retrained : Statistic
            The same on the same test cases, after training without each group of training cases
            in turn. The groups are its last leading axis.

        Notes
        -----
        Part of the retrained values' spread is chance in the test cases, which the error covers
        already, so it is taken out. Half of the rest is added: a fitted observer lies near its
        optimum, where its value depends on the training to second order, and the jackknife counts
        such terms twice (Efron and Stein, Ann Stat 9:586, 1981).
        """
        groups = retrained.value.shape[-1]
        changes = retrained.averaged()[..., None] - retrained
        spread, by_chance = (changes.value**2).sum(axis=-1), (changes.influences**2).sum((-2, -1))
        share = (spread - by_chance).clip(0) / np.where(spread > 0, spread, 1)
        terms = changes.value * (1 - 1 / groups) * np.sqrt(share / 2)[..., None]
        return self._with_training_terms(_without_rounding(terms, self.value))

    def _with_training_terms(self, terms: NDArray[np.float64]) -> "Statistic":
        return replace(
            self,
            influences=np.concatenate([self.influences, terms], axis=-1),
            weights=np.append(self.weights, np.zeros(terms.shape[-1])),
            strata=(*self.strata, terms.shape[-1]),
            over_chance=self.over_chance and self.over_chance._with_training_terms(terms),
            covers_training=True,
        )

    def __getitem__(self, index: Any) -> "Statistic":
        leading = index if isinstance(index, tuple) else (index,)
        return replace(
            self,
            value=self.value[index],
            influences=self.influences[(*leading, slice(None))],
            over_chance=self.over_chance and self.over_chance[index],
        )

    def averaged(self) -> "Statistic":
        """Give the mean over the last leading axis, such as that of fixed readers."""
        return replace(
            self,
            value=self.value.mean(axis=-1),
            influences=_without_rounding(self.influences.mean(axis=-2), self.value.max(axis=-1)),
            over_chance=self.over_chance and self.over_chance.averaged(),
        )

    def root(self) -> "Statistic":
        """Give the square root, such as an RMS from a mean square.

        Its error is the jackknife's. The root's tangent would halve the part of a unit that holds
        most of the square, as one outlying patient may.
        """
        value, whole = np.sqrt(self.value), np.asarray(self.value)[..., None]
        without = whole - self.influences * self.units / max(self.units - 1, 1)
        roots = np.sqrt(whole) + np.sqrt(without.clip(0))
        influences = self.influences / np.where(roots > 0, roots, np.inf)
        influences -= self.weights * influences.sum(axis=-1, keepdims=True)
        low, high = np.sqrt(np.maximum(self.bounds, 0)).tolist()
        return replace(self, value=value, influences=influences, bounds=(low, high))

    def merit(self) -> "Statistic":
        """Give a form in which higher is better: the value, or minus it or its distance."""
        if self.target is None and self.higher_is_better:
            return self
        offset, (low, high) = self.value - (self.target or 0.0), self.bounds
        sign = np.where(offset < 0 if self.target is not None else False, 1.0, -1.0)
        bounds = (-high, -low) if self.target is None else (low - high, 0.0)
        return replace(
            self,
            value=sign * offset,
            influences=sign[..., None] * self.influences,
            bounds=bounds,
            higher_is_better=True,
            target=None,
        )

    def unknown(self) -> "Statistic":
        """Give the same figure of merit where no case measures it."""
        return replace(self, value=self.value * np.nan, too_few=True)

    def __sub__(self, other: "Statistic") -> "Statistic":
        self._require_same_units(other)
        scale = np.abs(self.value) + np.abs(other.value)
        return replace(
            self,
            value=self.value - other.value,
            influences=_without_rounding(self.influences - other.influences, scale),
            bounds=(self.bounds[0] - other.bounds[1], self.bounds[1] - other.bounds[0]),
            ceiling=np.inf,
            over_chance=None,
            target=None,
        )

    @property
    def se(self) -> NDArray[np.float64]:
        """The standard error. It is never 0: it is NaN with too few units, or if none differs."""
        if self.too_few:
            return np.full(np.shape(self.value), np.nan)[()]
        variance = sum(
            (stratum**2).sum(axis=-1) * count / (count - 1)
            for count, stratum in zip(
                self.strata,
                np.split(self.influences, np.cumsum(self.strata[:-1], dtype=int), -1),
                strict=True,
            )
        )
        return np.where(variance > 0, np.sqrt(variance), np.nan)[()]

    @property
    def training_se(self) -> NDArray[np.float64]:
        """The part of the error that comes from the training, which more test cases leave."""
        groups = self.strata[-1] * self.covers_training
        terms = self.influences[..., sum(self._test_strata) :]
        return np.sqrt((terms**2).sum(axis=-1) * groups / max(groups - 1, 1))

    @property
    def df(self) -> int:
        """The degrees of freedom of the error."""
        return sum(self._test_strata) - len(self._test_strata)

    @property
    def units(self) -> int:
        """The number of units of resampling; of the smaller class, if they were sampled apart."""
        return min(self._test_strata)

    @property
    def _test_strata(self) -> tuple[int, ...]:
        return self.strata[: len(self.strata) - self.covers_training]

    def unseen(self, level: Any) -> Any:
        """Give how far the value may be moved by a kind of case that no unit has shown yet.

        This is the rule of three, at any one-sided level. It is 0 for a value without bounds.
        """
        span = self.bounds[1] - self.bounds[0]
        return -np.log(level) * (span if span < np.inf else 0.0) / self.units

    @property
    def at_ceiling(self) -> NDArray[np.bool_]:
        """Whether the value is too high to be ranked."""
        return self.value > self.ceiling

    @property
    def at_floor(self) -> NDArray[np.bool_]:
        """Whether the readings cannot be told from chance."""
        return self.at_floor_among(1)

    def at_floor_among(self, strategies: int) -> NDArray[np.bool_]:
        """Give `at_floor` for a value that was picked as the highest of several."""
        if self.over_chance is None or self.too_few:
            return np.zeros(np.shape(self.value), bool)[()]
        return near_chance(self.over_chance.value, self.over_chance.se, strategies)

    def interval(self, level: float = 0.95) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Give Student's interval, cut at the bounds. Without an error, it is the whole range."""
        from scipy.special import stdtrit

        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, got {level}.")
        half = self.se * stdtrit(self.df, (1 + level) / 2)
        low, high = self.bounds
        return np.fmax(self.value - half, low), np.fmin(self.value + half, high)

    def compare(
        self, other: "Statistic", *, level: float = 0.95, margin: float | None = None
    ) -> Comparison:
        """Test this value minus another that was measured on the same cases.

        ``margin`` is the largest difference that does not matter. Without one, the verdict is
        "better", "worse" or "undecided".
        """
        from scipy.special import stdtr

        within = 0.0 if margin is None else checked_margin(margin)
        gap = self - other
        value, se, (low, high) = float(gap.value), float(gap.se), gap.interval(level)
        # Without spread, every unit shows the same gap, and the sign test is exact.
        same_sign = 1.0 if abs(value) <= _ROUNDING * abs(self.value) else 0.5**gap.df
        p = float(2 * stdtr(gap.df, -abs(value) / se)) if se > 0 else same_sign
        ceilings = int(self.at_ceiling) + int(other.at_ceiling)
        floors = int(self.at_floor) + int(other.at_floor)
        if caveat := TOO_FEW if gap.too_few else why_no_claim(ceilings, floors, p < 1 - level):
            return Comparison(value, np.nan, *gap.bounds, 1.0, caveat)
        if self.target is None:
            ahead, half = value if self.higher_is_better else -value, gap._half_width(level)
            # Where few cases differ, the error alone would show two strategies alike too soon.
            half = max(half, self.unseen(0.5 - level / 2))
            least, most, significant = ahead - half, ahead + half, p < 1 - level
        else:
            least, most = self._lead_in_nearness(other, level)
            significant = p < 1 - level and least * most > 0
        verdict = verdict_of(least, most, within, significant=significant)
        caveat = "" if se > 0 else NO_SPREAD
        return Comparison(value, se, float(low), float(high), p, caveat, verdict)

    def _half_width(self, level: float) -> float:
        low, high = self.interval(level)
        return float(max(high - self.value, self.value - low)) if self.se > 0 else 0.0

    def _lead_in_nearness(self, other: "Statistic", level: float) -> tuple[float, float]:
        """Give the limits to how much nearer the target this value is than the other."""
        ours, theirs = (replace(each.merit(), bounds=(-np.inf, np.inf)) for each in (self, other))
        mirrored = replace(theirs, value=-theirs.value, influences=-theirs.influences)
        gap, total = ours - theirs, mirrored - ours
        both = total.value, gap._half_width(level), total._half_width(level)
        return -float(most_nearer(-gap.value, *both)), float(most_nearer(gap.value, *both))

    def _require_same_units(self, other: "Statistic") -> None:
        if self.strata != other.strata or np.abs(self.weights - other.weights).max() > _ROUNDING:
            raise ValueError("only statistics of the same cases and clusters can be paired.")


def _numbered(name: str, labels: ArrayLike, count: int) -> NDArray[np.intp]:
    if np.shape(labels) != (count,):
        raise ValueError(f"{name} must label {count} cases, got shape {np.shape(labels)}.")
    return np.unique(labels, return_inverse=True)[1]


def _mean_of_groups(values: NDArray, groups: NDArray, units: NDArray) -> tuple[Any, NDArray, int]:
    """Give the mean of the groups' means, each case's term, and the fewest units in a group."""
    sizes, count = np.bincount(groups), units.max() + 1
    means = sum_by_unit(values, groups) / sizes
    in_group = np.bincount(np.unique(groups * count + units) // count)
    # Each group's own mean takes one of its degrees of freedom; `se` allows for one in all.
    bessel = np.sqrt(in_group / np.maximum(in_group - 1, 1) * (count - 1) / count)
    terms = (values - means[..., groups]) * (bessel / sizes / len(sizes))[groups]
    return means.mean(axis=-1), terms, int(in_group.min())


def _within_equal_shares(terms: NDArray, groups: ArrayLike, units: NDArray) -> NDArray:
    """Take the differences between groups out of a mean's terms, unless chance set their shares."""
    kinds = _numbered("groups", groups, len(units))
    if kinds.max() == 0 or np.ptp(np.bincount(kinds)) > 1:
        return terms
    _, within, fewest = _mean_of_groups(terms * len(units), kinds, units)
    return within if fewest >= _FEWEST_IN_A_SHARE else terms


def _without_rounding(terms: NDArray, scale: ArrayLike) -> NDArray:
    """Zero what is left of terms that cancel, so that it cannot pass for a tiny error."""
    return np.where(np.abs(terms) > _ROUNDING * np.asarray(scale)[..., None], terms, 0.0)
