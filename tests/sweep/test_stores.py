"""What a release stored must open in every later one. Never remake a file in stores/."""

import html
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import observers
import sweep
from sweep.cli.tables import print_results

STORES = Path(__file__).with_name("stores")


@pytest.mark.parametrize("version", [1, 2])
def test_a_store_of_each_released_format_opens_whole(version, tmp_path):
    shutil.unpack_archive(STORES / f"format-{version}.zip", tmp_path)
    results = sweep.open(tmp_path / "sweep")
    written = xr.load_dataset(tmp_path / "sweep/results.nc")
    errors = ["a_l_se", "auc_se"]  # format 1 gave them even for these 4 pairs
    xr.testing.assert_equal(results[list(written)].drop_vars(errors), written.drop_vars(errors))
    assert results[errors].to_array().isnull().all()
    assert (results.n_pairs == 4).all()
    assert not sweep.best(results).best.any()
    assert (sweep.pool(results).status == "done").all()
    assert len(sweep.readings(results)) == results.a_l.size * 2 * 4
    shown = sweep.images(results, fwhm=2)
    np.testing.assert_allclose(
        shown.image(0, "present"), np.load(tmp_path / "slice.npy"), atol=1e-5
    )
    assert shown.region(0)[tuple(shown.cases[["y", "x"]][0])]
    assert shown.anatomy(0).max() > 0.1
    answers = sweep.load_ratings([tmp_path / "reading"]).table
    assert sorted(answers.reader.unique()) == ["cnpw", "scripted"]


CONDITIONAL = "conditional on the biodistributions"


@pytest.fixture
def first(tmp_path):
    """A sweep and a reading study of format 1."""
    shutil.unpack_archive(STORES / "format-1.zip", tmp_path)
    return tmp_path


@pytest.mark.parametrize("metric", ["a_l", "auc", "correct_fraction"])
def test_format_1_is_ranked_by_any_variable_as_it_was_stored(first, metric):
    stored = xr.load_dataset(first / "sweep/results.nc")[metric].mean("realization")
    ranking = sweep.best(first / "sweep", metric=metric)
    assert len(ranking) == stored.size
    for row in ranking.to_dict("records"):
        assert row[metric] == pytest.approx(stored.sel({d: row[d] for d in stored.dims}).item())


def test_format_1_has_a_report_and_a_table_that_say_what_its_errors_cover(first, capsys):
    page = sweep.report(first / "sweep", csv=first / "table.csv").read_text()
    assert CONDITIONAL in html.unescape(page).rpartition("<footer>")[2]
    assert '<p class="notice">' not in page  # which takes the place of a figure that fails
    stored = xr.load_dataset(first / "sweep/results.nc").a_l.mean("realization")
    assert pd.read_csv(first / "table.csv").a_l.tolist() == pytest.approx(stored.values.ravel())
    print_results(sweep.open(first / "sweep"))
    assert CONDITIONAL in capsys.readouterr().out


def test_format_1_has_a_dashboard(first, browser):
    from playwright.sync_api import expect

    with sweep.Dashboard(first / "sweep") as dashboard, browser.new_page() as page:
        page.goto(dashboard.url)
        for text in (CONDITIONAL, "No best is named", "Higher is better"):
            expect(page.get_by_text(text).first).to_be_visible(timeout=60_000)
        page.get_by_role("button", name="Cases", exact=True).click()
        expect(page.get_by_text("search region").first).to_be_visible(timeout=60_000)


def test_a_reading_study_of_format_1_is_analysed(first):
    answers = sweep.load_ratings(first / "reading").table
    (part,) = sweep.analyze(first / "reading").parts
    scores = pd.DataFrame(part.analysis.areas).set_index(["strategy", "reader"]).area
    assert len(scores) == answers.groupby(["strategy", "reader"]).ngroups
    for who, rows in answers.groupby(["strategy", "reader"]):
        absent, present = rows[rows.truth == 0], rows[rows.truth == 1]
        area, _ = observers.lroc_area(absent.rating, present.rating, present.correct)
        assert scores[who] == pytest.approx(area)
