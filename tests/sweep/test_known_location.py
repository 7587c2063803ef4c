"""The known-location task, from a study file to every table, and through export and observe."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import observers
import sweep
from sweep.cli.tables import print_results
from sweep.results.labels import errors_text
from tests.sweep.support import direct_ratings
from tests.sweep.test_patients import SEEDS, spread_over_error

KNOWN = {
    "reading.task": "known-location",
    "reading.radius_px": None,
    "reading.margin_px": None,
    "reading.covariance_cases": None,
    "lesions.locations": 80,
    "lesions.training": 32,
    "lesions.training_contrast": 1.0,
    "axes.contrast": [0, 0.6],
    "axes.iteration": [3],
    "axes.fwhm": [0, 6],
}
CELL = {"contrast": 0.6, "fwhm": 0}


@pytest.fixture(scope="module")
def results(tiny, client, tmp_path_factory):
    return sweep.submit(tiny(KNOWN), tmp_path_factory.mktemp("known"), client=client).result()


def test_the_area_is_that_of_a_direct_evaluation(results):
    shown = sweep.images(results, **CELL)
    absent, present = direct_ratings(shown).T
    table = sweep.readings(results.sel(CELL))
    np.testing.assert_allclose(table.rating, [*absent, *present], rtol=1e-4, atol=1e-4)
    wins = stats.mannwhitneyu(present, absent).statistic
    assert results.auc.sel(CELL).item() == pytest.approx(wins / len(absent) ** 2)
    assert not {"correct", "mark_x"} & set(table)
    np.testing.assert_array_equal(table.known_x[:48], shown.cases["x"][32:])


def test_a_plan_counts_only_the_volumes_that_are_read(tiny, tmp_path):
    plan = sweep.plan(tiny(KNOWN), tmp_path)
    assert plan.shares()["OSEM"].volumes == plan.reconstructions


def test_without_contrast_it_is_at_chance(results):
    blank = results.sel(contrast=0)
    assert (abs(blank.auc - 0.5) < 3 * blank.auc_se).all()
    assert blank.at_floor.all()
    assert not results.at_floor.sel(CELL).item()


def test_the_roc_area_is_the_main_variable(results, capsys):
    assert results.observer.values.tolist() == ["cho"]
    assert not {"a_l", "correct_fraction"} & set(results)
    seen = results.sel(contrast=0.6)
    assert sweep.best(seen).auc.tolist() == sorted(seen.auc.values.ravel(), reverse=True)
    first, second = seen.sel(fwhm=0), seen.sel(fwhm=6)
    gap = sweep.compare(first, second)
    assert gap.difference == pytest.approx(first.auc.item() - second.auc.item())
    assert 0 < gap.se < np.hypot(first.auc_se.item(), second.auc_se.item())
    assert sweep.cases_needed(first, second, margin=0.06) > 48
    with pytest.raises(ValueError, match="training alone"):
        sweep.cases_needed(first, second, margin=0.02)
    by_site = sweep.pool(first, by="site")
    assert by_site.pairs.sum() == 48
    assert (by_site.auc_se > first.auc_se.item() / 2).all()
    print_results(results)
    assert "AUC ± SE" in (text := capsys.readouterr().out)
    assert "cover the observer's training" in text
    with pytest.raises(ValueError, match="metric must be one of auc"):
        sweep.best(results, metric="a_l")


@pytest.mark.slow
@pytest.mark.parametrize("until", [{}, {"until": {"margin": 0.02, "max_locations": 80}}])
def test_a_tie_that_the_training_causes_asks_for_more_training(tiny, client, tmp_path, until):
    alike = KNOWN | {"axes.contrast": [0.6], "axes.fwhm": [0], "axes.iteration": [1, 3]}
    results = sweep.submit(tiny(alike | until), tmp_path, client=client).result()
    note = sweep.best(results).note.iloc[0]
    assert "would probably not settle" in note and "raise lesions.training" in note


def test_without_an_observer_the_errors_claim_no_training(tiny):
    measuring = KNOWN | {"axes.observer": [], "axes.contrast": [0.6], "measure.metrics": ["nrmse"]}
    assert "train" not in errors_text(sweep.plan(tiny(measuring)).resolved)


def test_analyze_gives_the_roc_areas(results, cli):
    folder = results.encoding["source"].rpartition("/")[0]
    done = cli("analyze", folder, "--where", "contrast=0.6")
    assert "ROC area" in done.stdout, done.stderr
    assert f"{results.auc.sel(CELL).item():.3f}" in done.stdout
    with pytest.raises(ValueError, match="marked nothing"):
        sweep.analyze(folder, radius_px=3)


def test_observing_an_export_gives_the_sweeps_area_and_error(results, tmp_path):
    folder = sweep.export(results, tmp_path / "out", **CELL)
    cho = observers.model_observer("cho", channels=observers.channel_set("square", lowest=1 / 32))
    stacks = dict.fromkeys("ab", folder / "images.npy")
    options = {"task": "known-location", "check": False, "readings": tmp_path / "r.csv"}
    for observer in (None, cho):
        seen = sweep.observe(stacks, folder / "truth.csv", observer=observer, **options)
        for name in ("auc", "auc_se"):
            assert seen[name].values.ravel() == pytest.approx(results[name].sel(CELL).item())
        options.pop("readings", None)
    assert sweep.compare(*(seen.sel(reconstruction=name) for name in "ab")).difference == 0
    assert len(observers.read_ratings(tmp_path / "r.csv")) == 4 * 48


def test_observe_reads_unmatched_images_of_several_slices():
    rng, count = np.random.default_rng(0), 300
    images, present = rng.normal(size=(count, 3, 20, 20)), np.arange(count) % 2
    images[present == 1, :, 7:12, 10:15] -= 0.5
    truth = pd.DataFrame({"image": range(count), "truth": present, "site_x": 12, "site_y": 9})
    three, one = (sweep.observe(x, truth, task="known-location") for x in (images, images[:, 1]))
    assert three.auc.item() > one.auc.item() > 0.8
    searched = sweep.observe(images, truth, backgrounds=np.zeros((3, 20, 20)), radius_px=3)
    assert (searched.a_l > 0.6).all()
    for message, arguments in {
        "needs its known place": {"truth": truth.assign(site_x=truth.site_x.where(present == 1))},
        'ch is for the task "search"': {"observer": "ch"},
        'cho is for the task "known-location"': {"observer": "cho", "task": "search"},
        "belong to a search": {"radius_px": 3},
        "task must be": {"task": "known"},
        "at least 48 training images": {"images": images[:90], "truth": truth[:90]},
        "2 slices an image": {"images": images[:, :2]},
    }.items():
        with pytest.raises(ValueError, match=message):
            sweep.observe(
                **{"images": images, "truth": truth, "task": "known-location"} | arguments
            )


def test_rounds_decide_by_the_roc_area(tiny, client, tmp_path):
    rounds = {"axes.contrast": [0.6], "until.margin": 0.1, "until.max_locations": 400}
    decided = sweep.submit(tiny(KNOWN | rounds), tmp_path, client=client).result()
    top = sweep.best(decided).iloc[0]
    assert top.decided
    assert top.shortfall <= 0.1
    assert top.auc == decided.auc.sel(fwhm=top.fwhm).item()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (KNOWN | {"axes.observer": ["cnpw"]}, 'cnpw is for the task "search"'),
        ({"axes.observer": ["cho"]}, 'cho is for the task "known-location"'),
        ({"axes.reading.task": ["search", "known-location"]}, "cannot be an axis"),
        (KNOWN | {"lesions.training": 31}, "lesions.training is 31, but cho needs at least 32"),
    ],
)
def test_what_does_not_suit_the_task_is_refused(tiny, tmp_path, overrides, message):
    with pytest.raises(ValueError, match=message):
        sweep.plan(tiny(overrides), tmp_path)


@pytest.mark.slow
def test_errors_match_the_spread_over_seeds_that_change_the_training_too(client, tmp_path):
    (tmp_path / "study.toml").write_text("""
        phantom = { name = "pelvis", slices = [6, 22] }
        acquisition = { isotope = "In-111", counts = 1e6, matrix = 32, views = 16 }
        lesions = { locations = 56, training = 24, diameter_mm = 30, sites = "prostate" }
        reading = { task = "known-location" }
        reconstruction = [{ name = "OSEM", subsets = 4 }]
        axes = { iteration = [1, 3], contrast = 0.5 }
    """)
    more = {"axes.seed": SEEDS, "acquisition.oversampling": 1}
    study = sweep.Study.load(tmp_path / "study.toml", more)
    results = sweep.submit(study, tmp_path / "out", client=client).result()
    for iteration in (1, 3):
        cells = results.sel(iteration=iteration)
        ratio = spread_over_error(cells.auc, cells.auc_se)
        print(f"AUC {cells.auc.mean():.3f}, SD over error {ratio:.3f}")
        assert 0.6 < cells.auc.mean() < 0.9
        assert 0.8 < ratio < 1.25
