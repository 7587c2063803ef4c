"""Too few cases, the ceiling and the floor, wherever results are shown."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import observers
import sweep

ZERO_ERROR = re.compile(r"± (0\.0+\b|nan)")


@pytest.fixture(scope="module")
def extremes(tiny, client, tmp_path_factory):
    """Two doses, with lesions that no observer sees and with lesions that none can miss."""
    axes = {"iteration": [3], "fwhm": [0, 2], "contrast": [0, 30], "observer": ["cnpw"]}
    study = tiny(
        {
            "axes": axes | {"acquisition.counts": [1e6, 2e6]},
            "lesions.training_contrast": 1.5,
            "lesions.locations": 30,
        }
    )
    return sweep.submit(study, tmp_path_factory.mktemp("extremes"), client=client).result()


@pytest.mark.parametrize(("contrast", "limit"), [(0, "floor"), (30, "ceiling")])
def test_no_best_and_no_claim_at_a_limit(extremes, contrast, limit):
    results = extremes.sel(contrast=contrast)
    found = sweep.compare(*(results.sel({"acquisition.counts": n, "fwhm": 2}) for n in (1e6, 2e6)))
    assert (found.low, found.high, found.p) == (-1, 1, 1)
    assert np.isnan(found.se)
    assert limit in found.caveat
    assert results[f"at_{limit}"].all()
    assert (results.at_floor != results.at_ceiling).all()
    assert (results.n_pairs == 24).all()
    ranking = sweep.best(results)
    assert not ranking.best.any()
    assert ranking.caveat.str.contains(limit).all()


def test_no_table_has_an_error_of_zero_and_each_says_why(extremes, tmp_path, cli):
    folder = extremes.encoding["source"].removesuffix("results.nc")
    for scores in (extremes, sweep.pool(extremes), sweep.pool(extremes, by="site")):
        assert not (scores[["a_l_se", "auc_se"]].to_array() < 1e-9).any()
    page = sweep.report(extremes, tmp_path / "r.html", csv=tmp_path / "r.csv").read_text()
    assert pd.read_csv(tmp_path / "r.csv").at_floor.sum() == 4
    for text in (page, cli("analyze", folder).stdout):
        assert not ZERO_ERROR.search(text)
        assert "cannot be told from chance" in text
        assert "no error can be estimated" in text


def test_two_pairs_give_no_error_and_no_best(tiny_file, tmp_path, cli):
    options = "--workers=1", "--no-dashboard", "--set", "lesions.locations=8"
    printed = cli("run", tiny_file, "--out", tmp_path, *options).stdout
    assert not re.search(r"± \d", printed)
    assert re.search(r"too few cases .* so no best is named", printed)
    results = sweep.open(tmp_path).sel(observer="cnpw", iteration=3)
    assert results.a_l_se.isnull().all()
    assert "too few" in sweep.compare(results.sel(fwhm=0), results.sel(fwhm=2)).caveat


def test_a_small_group_of_lesions_has_no_error(finished):
    distances = np.sort(sweep.readings(finished).drop_duplicates("case").distance_mm)
    groups = sweep.pool(finished, by="distance", edges_mm=[distances[-1] - 1e-6])
    small = groups.where((groups.pairs > 0) & (groups.pairs < 8))
    assert small.a_l.notnull().any()
    assert small.a_l_se.isnull().all()


def test_analyze_gives_six_pairs_no_error_and_no_test(shared, cli):
    printed = cli("analyze", shared / "faults/service/ratings_se0.csv").stdout
    assert "0.722" in printed
    assert not re.search(r"± \d|p = |95% interval", printed)
    assert re.search(r"too few cases .* so no best is named", printed)


@pytest.mark.parametrize("strength", [0, 1.5, 3, 30])
def test_a_reader_study_keeps_within_the_possible_range(strength):
    rng = np.random.default_rng(0)
    strategy, reader, truth, pair = np.indices((3, 3, 2, 10)).reshape(4, -1)
    rating = rng.normal(size=len(pair)) + strength * truth * np.array([1, 0.1, 1])[reader] ** 0.5
    columns = {"strategy": strategy, "reader": reader, "truth": truth, "rating": rating}
    ratings = pd.DataFrame(columns).assign(case=2 * pair + truth, cluster=pair)
    found = observers.analyze(ratings, model="2")
    assert not re.search(r'"se": 0\.0[,}]', json.dumps(found.to_dict()))
    for mean in found.strategy_means.values():
        assert 0 <= mean.ci95[0] < mean.ci95[1] <= 1
    differences = [*found.model_against_readers["2"].values(), *(found.tukey or [])]
    for test in filter(None, (found.obuchowski_rockette, found.fixed_readers)):
        differences += test.differences
    for gap in differences:
        assert -1 <= gap.ci95[0] < gap.ci95[1] <= 1
        assert 0 <= gap.p <= 1
    if limit := {0: "floor", 30: "ceiling"}.get(strength):
        assert all(limit in gap.caveat for gap in differences)
        assert found.best_for_readers.best is None
