import numpy as np
import pytest
from scipy import stats

from observers import Statistic, best_among, best_set, lroc_area, lroc_difference


def searches(rng, strength, pairs, places, leading=(1,)):
    """Measure A_L of a reader who marks the brightest place; the lesion is in the first."""
    absent, present = rng.normal(size=(2, *leading, pairs, places))
    present[..., 0] += strength
    return Statistic.area(
        absent.max(-1),
        present.max(-1),
        present.argmax(-1) == 0,
        clusters=np.arange(pairs),
        chance_correct=absent.argmax(-1) == 0,
    )


def test_a_mean_has_students_error_interval_and_paired_test():
    a, b = np.random.default_rng(0).normal([[0], [0.5]], size=(2, 30))
    first, second = Statistic.mean(a), Statistic.mean(b)
    assert (first.value, first.se) == pytest.approx((a.mean(), stats.sem(a)))
    assert first.interval(0.9) == pytest.approx(stats.ttest_1samp(a, 0).confidence_interval(0.9))
    found, wanted = first.compare(second), stats.ttest_rel(a, b)
    assert found[2:5] == pytest.approx((*wanted.confidence_interval(), wanted.pvalue))
    assert not found.caveat


def test_a_mean_is_resampled_by_cluster_with_realizations_averaged():
    values = np.random.default_rng(0).normal(size=(2, 3, 40))
    found = Statistic.mean(values, clusters=np.arange(40) // 4)
    by_cluster = values.reshape(2, 3, 10, 4).mean(axis=(1, 3))
    assert found.se == pytest.approx(stats.sem(by_cluster, axis=1))
    assert Statistic.stack([found[1], found[0]]).se == pytest.approx(found.se[::-1])


@pytest.mark.parametrize("unit", [1e-12, 1, 1e9])
def test_lower_may_be_better_in_any_unit(unit):
    errors = np.random.default_rng(0).normal([[9], [5], [5.01], [7]], size=(4, 50)) * unit
    found = best_among(Statistic.mean(errors[:, None], higher_is_better=False))
    assert found.best == errors.mean(axis=1).argmin()
    assert found.indistinguishable.tolist() == [False, True, True, False]


def test_only_the_same_cases_can_be_paired():
    with pytest.raises(ValueError, match="same cases"):
        Statistic.mean(np.arange(9)) - Statistic.mean(np.arange(10))


def test_an_interval_stays_within_the_range():
    low, high = Statistic.mean([0] + [1] * 9, bounds=(0, 1)).interval()
    assert 0.6 < low < 0.9
    assert high == 1


@pytest.mark.parametrize("clusters", [None, np.arange(20)])
def test_an_error_is_never_zero(clusters):
    absent, hits = np.arange(20) / 7, np.ones(20)
    assert np.isnan(lroc_area(absent, absent + 9, hits, clusters=clusters).se)
    twice = [absent, absent], [absent + 1] * 2, [hits] * 2
    assert np.isnan(lroc_difference(*twice, clusters=clusters).se)


def test_too_few_cases_give_no_error_and_no_best():
    absent, present, pairs = [[0, 2, 1]] * 2, [[1, 3, 0], [0, 1, 0]], np.arange(3)
    found = best_set(absent, present, None, clusters=pairs)
    assert found.best is None
    assert np.isnan(found.se).all()
    assert found.indistinguishable.all()
    assert "too few cases" in found.caveat


@pytest.mark.parametrize(("strength", "limit"), [(0, "floor"), (20, "ceiling")])
def test_no_claim_and_no_best_at_a_limit(strength, limit):
    areas = searches(np.random.default_rng(0), strength, 200, 16, leading=(2, 1))
    found = areas[0].compare(areas[1])
    assert (found.low, found.high, found.p) == (-1, 1, 1)
    assert np.isnan(found.se)
    assert limit in found.caveat
    assert best_among(areas).best is None
    assert limit in best_among(areas).caveat


def test_a_fall_to_chance_is_still_a_loss():
    rng = np.random.default_rng(0)
    found = searches(rng, 2, 200, 16).compare(searches(rng, 0, 200, 16))
    assert found.low > 0.3
    assert found.p < 1e-6


@pytest.mark.parametrize("places", [2, 16, 100])  # chance is 1 / (2 places)
@pytest.mark.parametrize("pairs", [12, 50, 150])
def test_the_floor_is_chance_in_any_search_region(pairs, places):
    rng, studies = np.random.default_rng(0), (300, 1)
    blind = searches(rng, 0, pairs, places, studies).at_floor.mean()
    strength = {2: 1.2, 16: 2.0, 100: 2.7}[places] + (pairs == 12)
    seeing = searches(rng, strength, pairs, places, studies)
    print(
        f"flagged: {blind:.3f} at chance, {seeing.at_floor.mean():.3f} at {seeing.value.mean():.2f}"
    )
    assert blind > 0.94
    assert seeing.at_floor.mean() < 0.06


def test_the_luckiest_of_many_blind_strategies_is_not_named_best():
    rng = np.random.default_rng(0)
    named = [best_among(searches(rng, 0, 100, 2, (20, 1))).best is not None for _ in range(100)]
    assert np.mean(named) <= 0.06
