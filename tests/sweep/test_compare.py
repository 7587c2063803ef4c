import json

import numpy as np
import pytest

import observers
import sweep


def test_the_error_of_a_difference_matches_the_reference_value(shared):
    expected = json.loads((shared / "statistics/expected.json").read_text())["vandyke"]
    ratings = observers.read_ratings([shared / "statistics/vandyke_roc.csv"]).query("reader == '0'")
    absent, present = (
        ratings[ratings.truth == truth].pivot(index="strategy", columns="case", values="rating")
        for truth in (0, 1)
    )
    gap, se = observers.lroc_difference(absent, present, None)
    assert gap == pytest.approx(expected["area"]["0"]["0"] - expected["area"]["1"]["0"])
    assert se == pytest.approx(expected["first_reader"]["se_difference_delong"])


def test_a_comparison_is_paired(finished):
    results = sweep.open(finished).sel(observer="cnpw", iteration=3)
    a, b = results.sel(fwhm=2), results.sel(fwhm=0)
    found = sweep.compare(a, b)
    assert found.difference == pytest.approx(a.a_l.item() - b.a_l.item())
    assert 0 < found.se < np.hypot(a.a_l_se.item(), b.a_l_se.item())
    assert found.high - found.difference == pytest.approx(2.201 * found.se, rel=1e-3)  # t, 11 df
    same = sweep.compare(a, a)
    assert (same.difference, same.p) == (0, 1)
    assert np.isnan(same.se)
    with pytest.raises(ValueError, match="choose one fwhm"):
        sweep.compare(results, b)
