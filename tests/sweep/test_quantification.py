"""The metrics of volumes, against closed forms and against the images that observers read."""

import math

import numpy as np
import pytest
import xarray as xr
from scipy import ndimage, stats

import observers
import sweep
from recon import phantoms
from recon.geometry import FWHM_PER_SIGMA
from sweep.cli.tables import print_results
from sweep.evaluations.activity import Recovery, Rmse, Spread
from sweep.evaluations.likeness import Ssim
from sweep.evaluations.lroc import READING, Lroc
from sweep.stages.reconstruct import ScanVolume
from sweep.store.files import Store
from tests.sweep.support import cases_of, run_here

ALL = ["recovery", "bias", "spread", "rmse", "noise", "nrmse", "ssim"]
MIXED = {"lesions.diameter_mm": None, "lesions.diameters_mm": [20, 36], "lesions.locations": 26}
SHARP, SMOOTH = {"iteration": 3, "fwhm": 0}, {"iteration": 3, "fwhm": 2}


def blurred_sphere(diameter_mm, sigma_mm):
    """The mean within a sphere of concentration 1 in an empty field, after a Gaussian blur."""
    q = 2 * sigma_mm / diameter_mm
    e = math.exp(-2 / q**2)
    return math.erf(2**0.5 / q) - (q * (3 - e) - q**3 * (1 - e)) / math.sqrt(2 * math.pi)


@pytest.mark.parametrize("diameter_mm", [10, 17, 37])
@pytest.mark.parametrize("fwhm_mm", [8, 16])
def test_recovery_is_that_of_a_blurred_sphere(diameter_mm, fwhm_mm):
    grid, sigma_mm = phantoms.Grid((64, 64, 64), 0.8), fwhm_mm / FWHM_PER_SIGMA
    _, shares = phantoms.sphere(grid, (0.1, 0.2, 0.3), diameter_mm)
    image = ndimage.gaussian_filter(7 * shares, sigma_mm / grid.voxel_mm, mode="constant")
    found = observers.recovery(image, shares, 7)
    assert found == pytest.approx(blurred_sphere(diameter_mm, sigma_mm), rel=0.02)


@pytest.mark.parametrize("patients", [8, 50])
@pytest.mark.parametrize("metric", [Spread, Rmse])
def test_errors_of_roots_allow_for_outlying_patients(metric, patients):
    recoveries = np.random.default_rng(0).lognormal(0, 0.7, (4000, 1, patients))
    (found,) = metric.reduce({"recovery": recoveries}, np.arange(patients)).values()
    assert found.value.std() / np.sqrt(np.mean(found.se**2)) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("trait", ["diameter_mm", "contrast"])
def test_what_the_study_mixes_is_no_part_of_a_spread_or_an_error(trait):
    kinds = np.arange(60) % 3
    recoveries = np.random.default_rng(0).normal(0.3 * kinds, 0.01, (2000, 1, 60))
    measures = {"recovery": recoveries, trait: 10.0 + kinds}
    spread = Spread.reduce(measures, np.arange(60))["spread"]
    assert np.mean(spread.value**2) == pytest.approx(0.01**2, rel=0.015)
    for found in (spread, Recovery.reduce(measures, np.arange(60))["recovery"]):
        assert found.value.std() / np.sqrt(np.mean(found.se**2)) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("metric", [Spread, Rmse])
def test_two_errors_of_a_root_cover_the_truth_where_no_patient_is_far_out(metric):
    recoveries = np.random.default_rng(0).normal(1, 0.1, (4000, 1, 49))
    (found,) = metric.reduce({"recovery": recoveries}, np.arange(49)).values()
    assert 0.92 < np.mean(abs(found.value - 0.1) < 2 * found.se) < 0.97


@pytest.mark.parametrize("is_fixed", [True, False])
def test_the_mix_of_sizes_is_part_of_an_areas_error_only_if_chance_set_it(is_fixed):
    """Chance sets it within a group, such as the lesions of one site."""
    rng, found = np.random.default_rng(0), []
    for _ in range(600):
        sizes = np.arange(61) % 3 if is_fixed else rng.integers(3, size=61)
        readings = np.zeros((1, 61, 2), READING)
        readings["rating"] = rng.normal(np.outer(2 * sizes, [0, 1]))
        hits = rng.random(61) < np.array([0.1, 0.7, 1.0])[sizes]
        measures = {"readings": readings, "correct": hits[None], "diameter_mm": sizes[None]}
        areas = Lroc.reduce(measures | {"chance_correct": 0 * hits[None]}, np.arange(61))
        found.append([(each.value, each.se) for each in (areas["a_l"], areas["auc"])])
    values, errors = np.moveaxis(found, -1, 0)
    assert values.std(axis=0) / np.sqrt(np.mean(errors**2, axis=0)) == pytest.approx(1, abs=0.08)


@pytest.fixture(scope="module")
def study(tiny):
    measure = {"measure.metrics": ALL, "measure.organs": ["marrow"], "axes.observer": ["cnpw"]}
    return tiny(MIXED | measure)


@pytest.fixture(scope="module")
def results(study, client, tmp_path_factory):
    return sweep.submit(study, tmp_path_factory.mktemp("quantified"), client=client).result()


def by_hand(study, folder):
    """Measure each test patient of SMOOTH with SciPy, on the whole volumes and the true voxels."""
    plan, store = sweep.plan(study, folder), Store.existing(folder)
    test, found = cases_of(plan).test, []
    for volumes in zip(*(each.series.volumes for each in test[:3]), strict=True):
        scan, (site,) = volumes[1].scan, volumes[1].scan.lesions.sites.draw(store)
        body, uptakes = scan.setup.body.voxels(), scan.uptakes()
        unit = scan.scale(store) * scan.setup.photopeak_weight
        images = []
        for volume in volumes:
            ((_, iterate),) = volume.iterates([3], range(volume.n_slices), store)
            image = iterate.volume() / volume.level / (unit / scan.level)
            modes = "reflect", "constant", "constant"
            images.append(ndimage.gaussian_filter(image, 2 / FWHM_PER_SIGMA, mode=modes))
        (absent, present, exact), truth = images, body.activity(uptakes)
        corner, shares = scan.lesions.shares(0, site)
        box = tuple(map(slice, corner, corner + shares.shape))
        true = np.average(truth[box], weights=shares) + 1.5 * uptakes["prostate"]
        marrow, inside = body.mask("marrow"), body.labels > 0
        found.append(
            {
                "size": scan.lesions.shapes[0].diameter_mm,
                "recovery": np.average(present[box], weights=shares) / true,
                "bias_marrow": absent[marrow].mean() / uptakes["marrow"] - 1,
                "noise_marrow": (absent - exact)[marrow].std() / exact[marrow].mean(),
                "nrmse": observers.nrmse(absent, truth, inside),
                "ssim": observers.ssim(absent, truth, inside),
            }
        )
    return {name: np.array([each[name] for each in found]) for name in found[0]}


def test_each_metric_is_what_the_whole_volumes_give(study, results):
    each = by_hand(study, sweep.results.dataset.select(results).reader.store.folder)
    cell = results.sel(SMOOTH).squeeze()
    for name in ("bias_marrow", "noise_marrow", "nrmse", "ssim"):
        assert cell[name] == pytest.approx(each[name].mean(), rel=2e-3)
        assert cell[f"{name}_se"] == pytest.approx(stats.sem(each[name]), rel=0.02)
    errors, small = each["recovery"] - 1, each["size"] == 20
    expected = {
        "recovery": 1 + errors.mean(),
        "bias": errors.mean(),
        "rmse": np.sqrt(np.mean(errors**2)),
        "recovery_20mm": 1 + errors[small].mean(),
        "recovery_20mm_se": stats.sem(errors[small]),
        "spread_36mm": errors[~small].std(ddof=1),
    }
    assert {name: cell[name].item() for name in expected} == pytest.approx(expected, rel=5e-3)
    groups = sweep.pool(results, by="diameter").sel(SMOOTH).squeeze()
    assert groups.recovery.sel(diameter=20) == cell.recovery_20mm


def test_whole_volumes_can_be_measured_on_the_first_cases_alone(study, results, tiny, tmp_path):
    fewer = study.with_overrides({"measure.whole_cases": 9})
    found = run_here(fewer, tmp_path)
    each, cell = by_hand(fewer, tmp_path), found.sel(SMOOTH).squeeze()
    for name in ("bias_marrow", "noise_marrow", "nrmse", "ssim"):
        assert cell[name] == pytest.approx(each[name][:9].mean(), rel=2e-3)
        assert cell[f"{name}_n_pairs"] == 9
    assert cell.n_pairs == cell.recovery_n_pairs == len(each["ssim"]) > 9
    xr.testing.assert_allclose(found.recovery, results.recovery)
    assert sweep.pool(found, by="diameter").ssim_n_pairs.sum("diameter").max() == 9
    assert "recovery_20mm_n_pairs" not in found
    assert sweep.compare(found.sel(SHARP), cell, metric="noise_marrow").verdict == "worse"
    assert "first 9 test cases" in sweep.describe(found)
    unmeasured = sweep.plan(tiny(MIXED | {"axes.observer": ["cnpw"]}), tmp_path)
    assert not unmeasured.tasks


def test_metrics_of_fewer_cases_share_the_groups_of_sizes(study, tmp_path):
    drawn = {"population.vary": ["uptake", "body"], "acquisition.radius_mm": 290}
    found = run_here(study.with_overrides(drawn | {"measure.whole_cases": 9}), tmp_path)
    groups = sweep.pool(found, by="size").sel(SMOOTH).squeeze()
    assert groups.sizes["size"] == 3
    assert groups.ssim_n_pairs.sum() == 9
    mean = (groups.ssim * groups.ssim_n_pairs).sum() / 9
    assert mean == pytest.approx(found.ssim.sel(SMOOTH).item(), rel=1e-2)


def test_a_scan_without_lesions_is_measured_once_for_all_contrasts(tiny, tmp_path, monkeypatch):
    calls, measure = [], Ssim.measure_patient
    monkeypatch.setattr(Ssim, "measure_patient", lambda *a: calls.append(0) or measure(*a))
    settings = {"axes": SHARP | {"contrast": [1, 2], "observer": []}, "lesions.locations": 4}
    run_here(tiny(settings | {"measure.metrics": ["ssim", "bias"]}), tmp_path)
    assert len(calls) == 4


def test_the_metrics_are_ranked_saved_and_printed(results, capsys):
    for metric, loss in (
        ("recovery", lambda v: abs(v - 1)),
        ("bias_36mm", abs),
        ("ssim", np.negative),
    ):
        assert loss(sweep.best(results, metric=metric)[metric]).is_monotonic_increasing
    sharp, smooth = results.sel(SHARP), results.sel(SMOOTH)
    assert sweep.compare(sharp, smooth, metric="recovery_20mm").verdict == "better"
    assert sweep.compare(sharp, smooth, metric="noise_marrow").verdict == "worse"
    saved = xr.load_dataset(results.encoding["source"])
    xr.testing.assert_equal(saved.rmse_marrow_se, results.rmse_marrow_se)
    print_results(results)
    assert "recovery 20 mm 36 mm marrow" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("vary", [["uptake"], ["uptake", "body"]])
def test_measuring_reconstructs_nothing_again(tiny, tmp_path, monkeypatch, vary):
    made, iterates = [], ScanVolume.iterates
    monkeypatch.setattr(ScanVolume, "iterates", lambda *a: made.append(a[0]) or iterates(*a))
    small = {"store.keep_images": 0, "axes.observer": "cnpw", "population.vary": vary}
    small["lesions.locations"] = 12 if "body" in vary else 24
    study = tiny(small | {"measure.metrics": ALL, "measure.organs": "marrow"})
    assert run_here(study, tmp_path).ssim.min() > 0
    assert len(made) == len(set(made)) == sweep.plan(tiny(small), tmp_path / "new").reconstructions


def test_a_lesion_metric_keeps_the_readings_of_an_earlier_run(tiny, tmp_path):
    plans = (sweep.plan(tiny({"measure.metrics": m}), tmp_path) for m in ([], ["recovery"]))
    before, after = (plan.graph.manifest().readings for plan in plans)
    assert before == after


def test_a_study_without_observers_makes_only_what_its_metric_needs(tiny, client, tmp_path):
    settings = {"axes.observer": [], "measure.metrics": ["rmse", "recovery"]}
    study = tiny(settings | {"until.margin": 0.05, "until.max_locations": 64})
    assert sweep.plan(study, tmp_path).reconstructions == 18
    results = sweep.submit(study, tmp_path, client=client).result()
    assert "observer" not in results.dims
    assert "a_l" not in results
    assert results.n_pairs.min() == 18
    ranking = sweep.best(results)
    assert ranking.decided[0]
    assert ranking.rmse[0] == results.rmse.sel(SHARP)
    assert sweep.pool(results).recovery.notnull().all()
    assert sweep.images(results, **SHARP).image(17, "absent").max() > 0
    print_results(results)
    with pytest.raises(ValueError, match="no observer"):
        sweep.readings(results)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"measure.organs": "livre"}, "measure.organs: the phantom has no 'livre'"),
        ({"measure.organs": "liver"}, "measure.organs: no voxel of the study's slices"),
        ({"measure.organs": "bladder", "phantom.uptake.bladder": 0}, "'bladder' has no uptake"),
        ({"axes.contrast": -1, "lesions.reference": "local"}, "contrast -1 holds none"),
        ({"axes.observer": [], "measure.metrics": []}, "name an observer, or set measure.metrics"),
        ({"axes.observer": [], "axes.reading.margin_mm": [5, 20], "reading": None}, "changes no"),
        ({"measure.whole_cases": 8}, "whole_cases has no effect without organs"),
        ({"measure.whole_cases": 8, "axes.observer": []}, "whole_cases needs an observer"),
        ({"lesions.training": 0}, "observers need at least 2"),
    ],
)
def test_what_cannot_be_measured_is_refused(tiny, tmp_path, overrides, message):
    with pytest.raises(ValueError, match=message):
        sweep.plan(tiny({"measure.metrics": "bias"} | overrides), tmp_path)
