"""From files to results, as a user runs it."""

import json

import numpy as np
import pandas as pd
import pytest

from observers import analyze, best_set, lroc_area, read_ratings

CLUSTERS = np.arange(24) // 2


@pytest.fixture(scope="module")
def readings(simulate):
    strength = np.array([2.5, 0.3, 2.0, 1.5])[:, None, None]
    return simulate(np.random.default_rng(0), (4, 3), CLUSTERS, strength)


@pytest.fixture
def study(readings, tidy):
    table = tidy(*readings, CLUSTERS)
    table["reader"] = np.array(["ann", "bo", "vs"])[table.reader]
    table["fwhm"], table["iteration"] = table.strategy % 2 + 0.5, table.strategy // 2
    table["strategy"] = np.array(["s2", "s10", "s11", "t"])[table.strategy]
    return table


@pytest.fixture
def saved(tmp_path):
    def save_and_read(*tables, radius_px=None, **options):
        paths = [tmp_path / f"{index}.csv" for index in range(len(tables))]
        for table, path in zip(tables, paths, strict=True):
            table.to_csv(path, index=False, **options)
        return read_ratings(paths, radius_px)

    return save_and_read


def test_labels_stay_with_their_values_and_everything_runs(study, readings, saved):
    found = analyze(saved(study.assign(seconds=range(len(study)))), model="vs")
    assert set(found.not_run) == {"concordance", "radius"}
    assert found.design["strategies"] == ["s2", "s10", "s11", "t"]
    assert found.design["factors"] == ["fwhm", "iteration"]
    assert found.design["unused_columns"] == ["seconds"]
    assert found.areas[4][:2] == ("s10", "bo")
    wanted = lroc_area(*(array[1, 1] for array in readings), clusters=CLUSTERS)
    assert found.areas[4][2:4] == pytest.approx(wanted)
    area = np.reshape([row.area for row in found.areas], (4, 3))
    people = area[:, :2].mean(axis=1)
    for first in (found.tukey[0], found.obuchowski_rockette.differences[0]):
        assert first[:3] == ("s2", "s10", pytest.approx(people[0] - people[1]))
    by_fwhm = people[::2].mean() - people[1::2].mean()
    assert found.factorial_tukey["fwhm"][0][:3] == ("0.5", "1.5", pytest.approx(by_fwhm))
    assert found.correlation["vs"].r == pytest.approx(np.corrcoef(people, area[:, 2])[0, 1])
    kept = best_set(*(array[:, 2] for array in readings), clusters=CLUSTERS).indistinguishable
    assert found.best["vs"].indistinguishable == np.array(["s2", "s10", "s11", "t"])[kept].tolist()
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False)) == found.to_dict()
    assert "Wilcoxon" in found.methods["area"]


@pytest.mark.parametrize("dropped", [[], ["correct", "cluster"]])
def test_the_form_of_the_files_does_not_matter(study, saved, dropped):
    study = study.drop(columns=dropped)
    study.loc[3, "rating"] = -np.inf
    clean, shuffled = saved(study), study.sample(frac=1, random_state=0)
    shouting = shuffled.assign(truth=shuffled.truth == 1)
    shouting.loc[shouting.case == 0, "strategy"] = shouting.strategy.str.upper()
    for variant in (
        saved(study[:9].astype({"case": float}), study[9:]),
        saved(shuffled[study.columns[::-1]], sep="\t"),
        saved(shouting.rename(columns=str.upper), sep=";", decimal=","),
        saved(*(rows for _, rows in shuffled.groupby("reader"))),
        saved(clean),
    ):
        pd.testing.assert_frame_equal(variant, clean, check_exact=True)
    assert analyze(shuffled, model="vs").to_dict() == analyze(clean, model="vs").to_dict()


def test_na_is_a_gap_and_not_a_cluster(study, saved):
    """R writes NA where a spreadsheet leaves the cell empty."""
    with pytest.raises(ValueError, match="line 2: cluster is 'NA', but every row needs one"):
        saved(study.assign(cluster=study.cluster.where(study.truth == 1)), na_rep="NA")
    blank = saved(study.assign(cluster=np.nan, mark_x=np.nan), na_rep="NA")
    pd.testing.assert_frame_equal(blank, saved(study.drop(columns="cluster")))


def test_marks_are_scored_at_the_radius_given(study, saved):
    miss = np.where(study.correct, np.where(study.reader == "bo", 2, 0), 30)
    marked = study.assign(site_x=np.where(study.truth, 40, np.nan), site_y=60)
    marked = marked.assign(mark_x=40 + miss, mark_y=60).drop(columns="correct")
    ratings = saved(marked, radius_px=2)
    assert ratings.correct.equals(saved(study).correct)
    assert not saved(marked, radius_px=1.9).query("reader == 'bo'").correct.any()
    found = analyze(ratings)
    ann, bo = (study.query(f"truth == 1 and reader == '{r}'").correct.array for r in ("ann", "bo"))
    assert found.concordance[0] == ("ann", "bo", (1.0, 96), (np.mean(ann == bo), 96))
    assert found.radius.suggested_radius_px == 2
    with pytest.raises(ValueError, match=r"give the radius.*levels off at 2 pixels"):
        saved(marked)


def test_one_reader_gets_areas_and_a_fixed_reader_test(study):
    found = analyze(study[study.reader == "vs"])
    assert found.not_run["obuchowski_rockette"] == "it needs 2 or more readers, got 1."
    assert found.fixed_readers.p < 0.01
    assert [term.term for term in found.factorial_anova.terms] == ["fwhm", "iteration"]


@pytest.mark.parametrize("rating", [1.0, "truth"])
@pytest.mark.parametrize("estimator", ["wilcoxon", "swensson"])
def test_studies_without_variation_give_reasons_not_numbers(study, rating, estimator):
    flat = study.assign(rating=study.get(rating, rating), correct=study.truth)
    found = analyze(flat, model="vs", estimator=estimator)
    assert {"obuchowski_rockette", "fixed_readers", "anova", "correlation (vs)"} <= set(
        found.not_run
    )


def test_models_alone_and_single_cases_are_reported(study):
    found = analyze(study, model=["ann", "bo", "vs"])
    assert len(found.best) == 3
    assert found.anova is found.obuchowski_rockette is found.best_for_readers is None
    assert "too few cases" in analyze(study[study.cluster == 0]).not_run["fixed_readers"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: pd.concat([t, t[1:2]]), r"line 578: duplicate of .*0.csv, line 3 .*case 1\)"),
        (lambda t: t.drop(index=25), "missing reading: strategy s2, reader bo, case 1 "),
        (lambda t: t.query("reader != 'bo' or strategy != 't'"), "bo did not read strategy t"),
        (
            lambda t: t.query("case != 30 or strategy != 't'"),
            "not crossed: strategy t lacks case 30",
        ),
        (lambda t: t.query("case > 7 or reader != 'bo'"), "bo never read case 0.*and 3 more"),
        (lambda t: t.assign(truth=t.truth + 1), "line 290: truth is '2'"),
        (lambda t: t[t.truth == 1], "truth must be 0 in some rows"),
        (lambda t: t.assign(correct=1), "line 2: correct is '1', but truth is 0"),
        (lambda t: t.assign(correct=t.correct.drop(index=300)), "line 302: correct is ''"),
        (lambda t: t.assign(rating=t.rating.drop(index=7)), "line 9: rating is ''"),
        (lambda t: t.assign(reader=t.reader.drop(index=7)), "line 9: reader is ''"),
        (lambda t: t.assign(cluster=t.reader), "case 0 has more than one cluster"),
        (lambda t: t.assign(case=t.case % 24).drop(columns="cluster"), "more than one truth"),
        (lambda t: t.assign(mark_x=1, mark_y=2), "no values of site_y, site_x"),
    ],
)
def test_faults_in_a_study_are_named(study, saved, spoil, message):
    with pytest.raises(ValueError, match=message):
        analyze(saved(spoil(study)))


def test_unusable_options_and_mixed_files_are_refused(study, saved):
    roc = study.drop(columns="correct")
    for message, call in {
        "only one of .* has correct": lambda: saved(study[:9], roc[9:]),
        "there are no mark_y": lambda: saved(study, radius_px=5),
        "no reader 'ch'; use ann, bo, vs": lambda: analyze(study, model="ch"),
        "needs localisation data": lambda: analyze(roc, estimator="swensson"),
        "wilcoxon or swensson": lambda: analyze(study, estimator="binormal"),
        "duplicate reading: strategy s2": lambda: analyze(pd.concat([study, study[:1]])),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
