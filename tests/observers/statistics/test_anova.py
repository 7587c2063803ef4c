import numpy as np
import pandas as pd
import pytest
from scipy import stats

from observers import NotApplicable, factorial_anova, pearson_correlation, tukey_hsd


def frame(values, names):
    levels = np.indices(values.shape).reshape(values.ndim, -1)
    return pd.DataFrame({**dict(zip(names, levels, strict=True)), "area": values.ravel()})


def test_four_way_anova_equals_sums_of_squares_by_hand():
    values = np.random.default_rng(0).normal(size=(5, 2, 2, 4))
    names = ["fwhm (px)", "format", "1 / 0", "reader"]  # no name is read as a formula
    anova = factorial_anova(
        frame(values, names).sample(frac=1, random_state=0), names, fixed_readers=True
    )
    terms, residual = {term.term: term for term in anova.terms}, values
    for axis in range(4):
        residual = residual - residual.mean(axis, keepdims=True)
    assert (len(terms), anova.residual.df) == (14, 12)
    assert anova.residual.sum_sq == pytest.approx((residual**2).sum())
    f = 16 * values.mean(axis=(1, 2, 3)).var(ddof=1) / ((residual**2).sum() / 12)
    assert terms["fwhm (px)"][-2:] == pytest.approx((f, stats.f.sf(f, 4, 12)))
    assert terms["fwhm (px) x format x reader"].df == 12
    assert len(factorial_anova(frame(values, names), names, order=2).terms) == 10


@pytest.mark.parametrize("factors", [["fwhm", "iteration", "Reader"], ["fwhm", "iteration"]])
def test_an_effect_of_two_levels_is_the_paired_t_test_over_readers(factors):
    values = np.random.default_rng(0).normal(size=(2, 4, 5))
    anova = factorial_anova(frame(values, ["fwhm", "iteration", "Reader"]), factors)
    wanted, (found,) = stats.ttest_rel(*values.mean(axis=1)), tukey_hsd(anova, "fwhm")
    assert anova.terms[0][-2:] == pytest.approx((wanted.statistic**2, wanted.pvalue))
    assert (found.p, *found.ci95) == pytest.approx((wanted.pvalue, *wanted.confidence_interval()))
    assert anova.tested_against["fwhm"].term == "fwhm x Reader"


def test_the_readers_column_may_have_any_name():
    values = np.random.default_rng(0).normal(size=(2, 4, 5))
    anova = factorial_anova(frame(values, ["a", "b", "who"]), ["a", "b", "who"], reader="who")
    assert anova.terms[0].p == pytest.approx(stats.ttest_rel(*values.mean(axis=1)).pvalue)


@pytest.mark.slow
@pytest.mark.parametrize("by_reader", [0, 0.01, 0.02])
def test_factorial_tests_hold_their_level_when_readers_differ_in_their_effects(by_reader):
    rng, names, p_values = np.random.default_rng(0), ["a", "b", "reader"], []
    for _ in range(1000):
        values = 0.7 + rng.normal(0, 0.05, 5) + rng.normal(0, 0.02, (3, 4, 5))
        values += rng.normal(0, by_reader, (3, 1, 5)) + rng.normal(0, by_reader, (1, 4, 5))
        anova = factorial_anova(frame(values, names), names)
        p_values.append(
            [term.p for term in anova.terms if "reader" not in term.term]
            + [min(pair.p for pair in tukey_hsd(anova, factor)) for factor in "ab"]
        )
    print("rejection rates", rates := np.mean(np.array(p_values) < 0.05, axis=0))
    assert ((rates >= 0.03) & (rates <= 0.07)).all()


def test_tukey_equals_scipy_in_a_one_way_design():
    values = np.random.default_rng(0).normal([[0], [1], [3]], size=(3, 6))
    found = tukey_hsd(factorial_anova(frame(values, ["g", "repeat"]), ["g"]), "g")
    wanted, pairs = stats.tukey_hsd(*values), np.triu_indices(3, 1)
    assert [d.p for d in found] == pytest.approx(wanted.pvalue[pairs])
    assert [d.ci95[0] for d in found] == pytest.approx(wanted.confidence_interval().low[pairs])


def test_unbalanced_or_exact_tables_are_refused():
    additive = frame(np.add.outer([1.0, 2, 4], [0, 1]), ["a", "b"])
    with pytest.raises(NotApplicable, match="no residual variance"):
        factorial_anova(additive, ["a", "b"])
    with pytest.raises(NotApplicable, match="no residual variance"):
        factorial_anova(additive.assign(area=[1, 5, 2, 0, 3, 3]), ["a", "b"], order=2)
    with pytest.raises(NotApplicable, match="equally often"):
        factorial_anova(additive[1:], ["a", "b"])


def test_correlation_has_fishers_interval():
    found = pearson_correlation([1, 2, 3, 4, 5], [2, 1, 4, 3, 5])
    assert found.r == pytest.approx(0.8)
    assert found.ci95 == pytest.approx(np.tanh(np.arctanh(0.8) + np.array([-1, 1]) * 1.385904))


@pytest.mark.slow
def test_anova_and_tukey_hold_their_level_when_only_readers_vary():
    rng, runs, rejected = np.random.default_rng(0), 400, []
    for _ in range(runs):
        values = rng.normal(size=4) + rng.normal(size=(3, 4))
        anova = factorial_anova(frame(values, ["strategy", "reader"]), ["strategy", "reader"])
        rejected.append([anova.terms[0].p, min(d.p for d in tukey_hsd(anova, "strategy"))])
    print("rejection rates", rates := np.mean(np.array(rejected) < 0.05, axis=0))
    assert rates == pytest.approx([0.05, 0.05], abs=3 * np.sqrt(0.05 * 0.95 / runs))
