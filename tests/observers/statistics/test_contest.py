"""The sequential rule, on simulated ratings whose true areas are known in closed form."""

import numpy as np
import pytest
from scipy.special import ndtr, ndtri
from scipy.stats import binom, multivariate_normal

from observers import Contest, Statistic, shortfalls
from observers.statistics.critical import effective_rivals, nominal_level
from observers.statistics.limits import AT_FLOOR

STUDIES = 1000
MARGIN = 0.1


class Ratings:
    """Binormal ratings of matched pairs, drawn as they are needed.

    Most of a rating's noise is the case's. With ``smooth``, neighbours share the rest too.
    """

    def __init__(self, rng, areas, *, smooth=False):
        self._rng, self._smooth = rng, smooth
        self._shifts = (np.sqrt(2) * ndtri(areas)).astype(np.float32)[:, None]
        self._drawn = np.empty((2, len(areas), 0), np.float32)

    def first(self, pairs, strategies):
        if (more := pairs - self._drawn.shape[-1]) > 0:
            count = len(self._shifts)
            own = self._rng.standard_normal((2, 4 if self._smooth else count, more), np.float32)
            if self._smooth:
                angles = np.linspace(0, 1.5, count, dtype=np.float32)[:, None] * np.float32([1, 2])
                own = np.hstack([np.cos(angles), np.sin(angles)]) / np.float32(2**0.5) @ own
            noise = 0.8 * self._rng.standard_normal((2, 1, more), np.float32) + 0.6 * own
            noise[1] += self._shifts
            self._drawn = np.concatenate([self._drawn, noise], axis=-1)
        return self._drawn[:, strategies, None, :pairs]

    def area(self, pairs, strategies):
        return Statistic.area(*self.first(pairs, strategies), clusters=np.arange(pairs))

    def forced_choice(self, pairs, strategies):
        """Another estimate of the same area, which needs no sorting."""
        absent, present = self.first(pairs, strategies)
        return Statistic.mean(present > absent, bounds=(0, 1))


def run(measure, strategies, margin=MARGIN, *, pairs=48, growth=1.25, limit=20_000, seed=0):
    contest = Contest(strategies, margin, seed=seed)
    while pairs <= limit:
        contest.look(measure(pairs, contest.contenders))
        if contest.over:
            break
        pairs = int(growth * pairs)
    return contest, pairs


def holds(misses, trials, rate=0.05):
    """Whether so many misses are believable at that rate."""
    return misses <= binom.ppf(0.99, trials, rate)


def true_areas(design, count, margin):
    if design == "ridge":
        return 0.85 - 3 * margin * np.linspace(-0.5, 1, count) ** 2
    return np.append(np.full(count - 1, 0.85 - 1.01 * margin * (design == "one best")), 0.85)


@pytest.mark.slow
@pytest.mark.parametrize("design", ["equal", "one best", "ridge"])
@pytest.mark.parametrize(
    ("count", "estimate", "margin", "pairs"),
    [(2, "area", 0.06, 48), (20, "area", 0.1, 48), (200, "forced_choice", 0.2, 48)],
)
def test_the_named_strategy_is_within_the_margin(design, count, estimate, margin, pairs):
    rng, areas = np.random.default_rng(count), true_areas(design, count, margin)
    lacks = areas.max() - areas
    misses = any_bound_wrong = 0
    for seed in range(STUDIES):
        ratings = Ratings(rng, areas, smooth=design == "ridge")
        contest, _ = run(getattr(ratings, estimate), count, margin, pairs=pairs, seed=seed)
        assert contest.decided
        misses += lacks[contest.leader] > margin
        dropped = areas.argmax() not in contest.contenders
        any_bound_wrong += dropped or (lacks > contest.shortfall).any()
    print(f"{design}, {count}: {misses} misses, {any_bound_wrong} with any wrong bound")
    assert misses <= 0.05 * STUDIES
    assert holds(any_bound_wrong, STUDIES)


@pytest.mark.slow
def test_the_error_is_spent_but_not_overspent_over_many_looks():
    """Normal values and equal strategies, looked at long after any decision: the hardest case."""
    rng, lost = np.random.default_rng(0), 0
    for seed in range(STUDIES):
        values, contest, cases = rng.normal(size=(6, 1, 700)), Contest(6, 0.3, seed=seed), 40
        while cases <= 700:
            contest.look(Statistic.mean(values[contest.contenders, :, :cases]))
            cases = int(1.25 * cases)
        lost += 0 not in contest.contenders
    print("the best was dropped in", lost)
    assert lost > 0.02 * STUDIES
    assert holds(lost, STUDIES)


def test_rare_failures_that_a_first_round_misses_do_not_pass_for_equality():
    rng, misses = np.random.default_rng(0), 0
    for _ in range(60):
        hits = rng.random((2, 1, 4000)) < [[[0.97]], [[1.0]]]
        contest, _ = run(
            lambda n, kept, hits=hits: Statistic.mean(hits[kept, :, :n], bounds=(0, 1)),
            2,
            0.02,
            pairs=16,
        )
        misses += contest.leader == 0
    assert holds(misses, 60)


def test_losers_are_dropped_and_the_lowest_error_wins():
    errors = np.random.default_rng(0).gamma([[[9]], [[4]], [[4.5]]], size=(3, 1, 5000))
    contest, _ = run(
        lambda n, kept: Statistic.mean(
            errors[kept, :, :n], bounds=(0, np.inf), higher_is_better=False
        ),
        3,
        0.1,
    )
    assert contest.leader == 1
    assert 0 not in contest.contenders
    assert 5 < contest.shortfall[0] < 5 + 6 * np.sqrt((9 + 4) / 48)


def test_strategies_at_ceiling_are_found_to_be_within_the_margin():
    ratings = Ratings(np.random.default_rng(0), np.full(5, 1 - 1e-9))
    contest, pairs = run(ratings.area, 5, 0.02)
    assert contest.decided
    assert 3 / 0.02 < pairs < 600


def test_at_floor_none_is_named_and_the_contest_ends():
    rng = np.random.default_rng(0)
    ends = [run(Ratings(rng, np.full(5, 0.5)).area, 5) for _ in range(10)]
    assert all(c.over and c.leader is None and c.caveat == AT_FLOOR for c, _ in ends)
    assert max(pairs for _, pairs in ends) < 2000


def test_a_weak_reader_is_not_given_up_for_one_at_floor():
    contest, _ = run(Ratings(np.random.default_rng(0), np.full(3, 0.6)).area, 3, 0.3, pairs=16)
    assert contest.decided


def test_too_few_cases_drop_nothing():
    contest = Contest(2, 0.5)
    contest.look(Statistic.mean([[np.arange(5.0)], [np.arange(5.0) + 9]]))
    assert (len(contest.contenders), contest.over, contest.leader) == (2, False, None)


def test_the_forecast_of_the_pairs_is_about_right():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(15):
        ratings = Ratings(rng, true_areas("ridge", 10, 0.02))
        early, _ = run(ratings.area, 10, 0.02, pairs=150, limit=150)
        ratios.append(150 * early.growth_needed / run(ratings.area, 10, 0.02, pairs=150)[1])
    assert 0.6 < np.median(ratios) < 1.7


def test_shortfalls_of_one_sample_hold_together():
    rng, areas = np.random.default_rng(0), true_areas("one best", 8, 0.03)
    bounds = [shortfalls(Ratings(rng, areas).area(200, np.arange(8))) for _ in range(200)]
    assert holds(sum((areas.max() - areas > each).any() for each in bounds), 200)
    assert np.median(bounds) < 0.13


def test_the_shortfall_of_the_worse_of_two_ends_their_interval():
    both = Ratings(np.random.default_rng(0), np.array([0.9, 0.7])).area(200, [0, 1])
    assert shortfalls(both) == pytest.approx([0, both[0].compare(both[1]).high])


def test_independent_strategies_need_dunnetts_critical_value():
    """His one-sided 1% point for 9 treatments and a control is 3.00."""
    rivals = effective_rivals(np.eye(10) - 0.1, 0.01, seed=0)
    assert -ndtri(0.01 / rivals) == pytest.approx(np.full(10, 3.00), abs=0.03)


def test_near_copies_count_as_one_rival():
    terms = np.repeat(np.eye(2, 50), 6, axis=0) + np.random.default_rng(0).normal(0, 1e-2, (12, 50))
    # Five near copies of itself, and the six others as one.
    assert effective_rivals(terms, 0.01, seed=0).mean() == pytest.approx(6, abs=0.7)


def test_two_looks_together_have_the_level_that_was_spent():
    second = nominal_level(0.015, 0.01, 0.9)
    neither = multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]]).cdf(-ndtri([0.01, second]))
    assert 1 - neither == pytest.approx(0.025, rel=0.01)
    assert nominal_level(0.01, 0.0, 0.0) == pytest.approx(ndtr(ndtri(0.01)), rel=0.01)


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="margin must be finite and > 0, got 0"):
        Contest(2, 0)
    contest, values = Contest(2, 0.01), np.random.default_rng(0).normal(size=(3, 1, 20))
    with pytest.raises(ValueError, match="each of the 2 contenders"):
        contest.look(Statistic.mean(values))
    contest.look(Statistic.mean(values[:2]))
    with pytest.raises(ValueError, match="more than the 20 units"):
        contest.look(Statistic.mean(values[:2]))
