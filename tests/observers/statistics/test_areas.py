import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from observers import lroc_area, lroc_curve, roc_area

RATING = st.sampled_from([-np.inf, 0, 1, 2, 2.5, np.inf])


def test_hand_computed_example():
    area, se = lroc_area([1, 2, 3, 3], [2, 3, 4, 5], [1, 1, 0, 1])
    assert (area, se**2) == pytest.approx((0.53125, 0.056641), abs=1e-6)
    assert roc_area([1, 2, 3, 3], [2, 3, 4, 5]).area == 0.78125


@pytest.mark.parametrize("name", ["vandyke", "cad"])
def test_published_data(shared, expected, name):
    table = pd.read_csv(shared / "statistics" / expected[name]["file"], dtype={"reader": str})
    for (strategy, reader), rows in table.groupby(["strategy", "reader"]):
        present = rows[rows.truth == 1]
        found = lroc_area(rows.rating[rows.truth == 0], present.rating, present.get("correct"))
        wanted = [expected[name][key][str(strategy)][reader] for key in ("area", "se_delong")]
        assert found == pytest.approx(wanted, rel=1e-6)


@given(st.lists(st.tuples(RATING, RATING, st.booleans()), min_size=8, max_size=14))
def test_ranks_equal_all_pairs_and_the_curve(cases):
    x, y, correct = (np.array(column) for column in zip(*cases, strict=True))
    psi = correct[:, None] * ((y[:, None] > x) + 0.5 * (y[:, None] == x))
    v, w, n = psi.mean(axis=1), psi.mean(axis=0), len(x)
    variances = np.array([v.var(ddof=1) + w.var(ddof=1), (v + w).var(ddof=1)]) / n
    for clusters, variance in zip((None, np.arange(n)), variances, strict=True):
        wanted = psi.mean(), np.sqrt(variance) if variance > 1e-20 else np.nan
        assert lroc_area(x, y, correct, clusters=clusters) == pytest.approx(wanted, nan_ok=True)
    fpf, tpf = lroc_curve(x, y, correct)
    assert np.trapezoid(tpf, fpf) == pytest.approx(psi.mean())
    assert (fpf[0], tpf[0], fpf[-1], tpf[-1]) == (0, 0, 1, correct.mean())


@pytest.mark.parametrize(
    ("realizations", "clusters"),
    [(1, np.arange(60)), (1, np.arange(90) // 6), (4, np.arange(60)), (4, np.arange(80) // 6)],
)
def test_reported_error_is_the_spread_over_fresh_cases(simulate, realizations, clusters):
    rng = np.random.default_rng(0)
    area, se = np.transpose(
        [
            lroc_area(*simulate(rng, (realizations,), clusters), clusters=clusters)
            for _ in range(600)
        ]
    )
    assert se.mean() == pytest.approx(area.std(), rel=0.1)


def test_reported_error_for_independent_cases(simulate):
    rng = np.random.default_rng(0)
    studies = (simulate(rng, (), np.arange(120)) for _ in range(600))
    area, se = np.transpose([lroc_area(x[:70], y[70:], hit[70:]) for x, y, hit in studies])
    assert se.mean() == pytest.approx(area.std(), rel=0.1)


def test_repeating_a_realization_does_not_shrink_the_error(simulate):
    once = simulate(np.random.default_rng(0), (), np.arange(40))
    assert lroc_area(*(np.tile(a, (5, 1)) for a in once)) == pytest.approx(lroc_area(*once))


def test_a_single_cluster_has_no_error():
    assert np.isnan(lroc_area([0, 2], [1, 3], [1, 1], clusters=["a", "a"]).se)


@pytest.mark.parametrize(
    ("arguments", "clusters", "message"),
    [
        (([], [1], [1]), None, "absent ratings are empty"),
        (([0], [np.nan], [1]), None, "present ratings hold NaN"),
        (([0], [1, 2], [1]), None, "correct must have the shape"),
        (([0], [1], [0.5]), None, "only 0 and 1"),
        (([[0]], [1], [1]), None, "must both have axes"),
        (([0, 1, 2], [1, 2], [1, 1]), [0, 1], "matched pairs"),
    ],
)
def test_bad_readings_are_refused(arguments, clusters, message):
    with pytest.raises(ValueError, match=message):
        lroc_area(*arguments, clusters=clusters)


def test_scoring_imports_numpy_alone():
    code = "from observers import lroc_area, best_set; import sys; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"scipy", "pandas", "skimage"}
