"""Whole sweeps against closed forms, known activities and the spread over seeds."""

import math
from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy import ndimage

import sweep
from recon.geometry import FWHM_PER_SIGMA
from sweep.stages.model import projector
from sweep.stages.reconstruct import Slab
from sweep.stages.series import WHOLE_REACH
from sweep.stages.truth import TrueActivity
from tests.sweep.support import cases_of, make_here, run_here
from tests.sweep.test_patients import SEEDS, spread_over_error
from tests.sweep.test_quantification import ALL, blurred_sphere

NEMA_MM = [10, 13, 17, 22, 28, 37]
SHARP_CAMERA = {
    "isotope": "Lu-177",
    "photopeaks_kev": [208.4],
    "collimator": {"fwhm0_mm": 0.1, "slope": 0.0},
    "counts": 1e8,
    "matrix": 96,
    "voxel_mm": 3.3,
    "views": 60,
}


def nema(overrides=None):
    """Give the spheres in all but empty water, before a camera without blur."""
    settings = {
        "acquisition": SHARP_CAMERA,
        "phantom.crop_mm": [76, 176],
        "lesions.locations": 12,
        "measure": {"metrics": ["recovery"]},
        "reconstruction": [{"name": "OSEM", "subsets": 10, "fwhm_mm": 16}],
        "axes.acquisition.time_per_view_s": None,
        "axes.iteration": 10,
        "axes.contrast": 10_000,
    }
    return sweep.Study.load("lu177-nema", settings | (overrides or {}))


@pytest.mark.slow
def test_the_phantoms_spheres_recover_what_the_closed_form_says(tmp_path):
    results = run_here(nema(), tmp_path).squeeze()
    # The image's voxels and the region's each average over a cube, of variance 1/12 of a side.
    sigma_mm = math.sqrt((16 / FWHM_PER_SIGMA) ** 2 + 2 * 3.3**2 / 12)
    found = [results[f"recovery_{size}mm"].item() for size in NEMA_MM]
    expected = [blurred_sphere(size, sigma_mm) for size in NEMA_MM]
    assert found == pytest.approx(expected, rel=0.02)
    cases = sweep.images(results).cases
    assert cases["diameter_mm"].tolist() == 2 * NEMA_MM
    assert cases["patient"].tolist() == [0] * 6 + [1] * 6
    radii_mm = 3.3 * np.hypot(cases["y"] - 47.5, cases["x"] - 47.5)
    assert radii_mm == pytest.approx(57.2, abs=3.3 / math.sqrt(2))


def test_all_scans_share_the_spheres_projections(tmp_path):
    plan = sweep.plan(nema({"lesions.locations": 60, "axes.seed": [1, 2]}), tmp_path)
    assert sum(len(task.stages) for task in plan.tasks if task.kind == "lesions") == 1
    assert "repeated scans" in plan.resolved["errors"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"lesions.diameter_mm": 20}, "diameter_mm has no effect on the phantom's own spheres"),
        ({"axes.observer": "cnpw", "lesions.training": 4}, "spheres share a slice"),
        ({"lesions.locations": 6}, "an error needs two scans"),
        ({"phantom.crop_mm": [76, 136]}, "cuts the phantom's spheres"),
    ],
)
def test_what_does_not_suit_the_spheres_is_refused(overrides, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        sweep.plan(nema(overrides), tmp_path)


def test_lesions_in_the_water_are_drawn_as_in_any_phantom():
    assert nema().mixed_diameters_mm == NEMA_MM
    drawn = nema({"lesions.sites": "water", "lesions.diameters_mm": [8, 9]})
    assert drawn.mixed_diameters_mm == [8, 9]


def noise_free_abdomen(folder, collimator):
    """Give a plan, its scan with a matched model and ideal scatter, and the 20th iterate."""
    settings = {
        "population": {"vary": []},
        "acquisition.collimator": collimator,
        "acquisition.views": 60,
        "acquisition.photons": 200_000,
        "acquisition.lesion_photons": 100,
        "acquisition.time_per_view_s": 30,
        "axes.acquisition.time_per_view_s": None,
        "lesions.locations": 4,
        "measure": {"metrics": "bias"},
        "reconstruction": [{"name": "OSEM", "subsets": 10, "scatter_correction": "ideal"}],
        "axes.iteration": 20,
        "axes.observer": [],
    }
    plan = sweep.plan(sweep.Study.load("lu177-abdomen", settings), folder)
    plan.store.create()
    volume = cases_of(plan).test.background.series.volumes[0]
    make_here(slab := Slab(volume, 20, WHOLE_REACH), plan.store)
    return plan, volume, plan.store.load(slab.name)


def depths_mm(voxels, organ):
    """Give the distance from each voxel to the nearest one outside an organ."""
    padded = np.pad(voxels.mask(organ), 1)
    return ndimage.distance_transform_edt(padded, voxels.grid.voxel_mm)[1:-1, 1:-1, 1:-1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("collimator", "organs"),
    [
        ("siemens-me", ["liver", "soft"]),
        ({"hole_mm": 1, "septa_mm": 1, "length_mm": 60}, ["liver", "soft", "spleen", "kidneys"]),
    ],
)
def test_the_interiors_of_large_organs_come_out_in_bq_per_ml(tmp_path, collimator, organs):
    """The truth comes from the activity alone, and the calibration from the stated sensitivity.

    Under a wide blur the spleen and kidneys are not large: the next test shows why.
    """
    plan, volume, stored = noise_free_abdomen(tmp_path, collimator)
    body, uptakes = volume.scan.setup.body, volume.scan.uptakes()
    voxels, voxel_ml = body.voxels(), (body.grid.voxel_mm / 10) ** 3
    bq_per_uptake = 500e6 / (body.voxels(2).activity(uptakes).sum(dtype=float) * voxel_ml / 8)
    counts_per_bq = 30 * plan.resolved["acquisition.sensitivity_cps_per_mbq"] / 1e6
    assert stored["unit"] / counts_per_bq / voxel_ml == pytest.approx(bq_per_uptake, rel=1e-3)

    image = np.zeros(body.grid.shape)
    image[:, plan.store.load(volume.reconstructor.model.maps.name)["support"]] = stored["values"]
    ratios = {}
    for organ in organs:
        found = image[depths_mm(voxels, organ) > 20].mean() / counts_per_bq / voxel_ml
        ratios[organ] = found / (bq_per_uptake * uptakes[organ])
    assert ratios == pytest.approx(dict.fromkeys(ratios, 1), rel=0.02)


@pytest.mark.slow
def test_what_the_middle_of_a_smaller_organ_lacks_is_the_ringing_of_its_edge(tmp_path):
    plan, volume, stored = noise_free_abdomen(tmp_path, "siemens-me")
    model, uptakes = volume.reconstructor.model, volume.scan.uptakes()
    body, rows = volume.scan.setup.body, range(volume.n_slices)
    iterates = volume.iterates([5, 20, 80, 320], rows, plan.store)
    images = {n: iterate.volume() / stored["unit"] for n, iterate in iterates}
    voxels = body.voxels()
    depths = {organ: depths_mm(voxels, organ) for organ in ("liver", "soft", "spleen", "kidneys")}

    def ratio(image, organ, least_mm, most_mm=np.inf):
        shell = (depths[organ] > least_mm) & (depths[organ] <= most_mm)
        return image[shell].mean() / uptakes[organ]

    # Two FWHMs from any edge, the concentration is right at any iteration.
    fwhm_mm = model.collimator.fwhm_mm(np.mean(model.orbit.geometry(body, rows).radius_mm))
    assert max(depths["spleen"].max(), depths["kidneys"].max()) < 2 * fwhm_mm
    for image, organ in product(images.values(), ["liver", "soft"]):
        assert ratio(image, organ, 2 * fwhm_mm) == pytest.approx(1, abs=0.02)
    # Nearer, the ripples move with the iteration, and so the error changes its sign.
    assert ratio(images[20], "kidneys", 20) < 0.98
    assert ratio(images[320], "kidneys", 20) > 1.02

    # A model that is exact by construction gives the same.
    true, truth = TrueActivity(volume.scan, uptakes), np.zeros(body.grid.shape, np.float32)
    truth[true.box] = true.activity
    counts = projector(plan.store, model).forward(truth)
    scatter = volume.scan.true_scatter(plan.store, rows, with_lesions=False) / stored["unit"]
    scatter = scatter.astype(np.float32)
    [(_, exact)] = volume.reconstructor.algorithm.iterates(
        projector(plan.store, model), counts + scatter, [20], scatter=scatter
    )
    for organ in depths:
        expected = ratio(exact.volume(), organ, 20)
        assert ratio(images[20], organ, 20) == pytest.approx(expected, rel=0.02)

    # And Richardson and Lucy's deconvolution rings alike, with no tomography and none of our code.
    blur = partial(ndimage.gaussian_filter, sigma=fwhm_mm / FWHM_PER_SIGMA / body.grid.voxel_mm)
    blurred, restored = blur(true.activity), np.ones_like(truth)
    for _ in range(30):
        restored[true.box] *= blur(blurred / np.maximum(blur(restored[true.box]), 1e-6))
    for image in (images[20], restored):
        assert ratio(image, "kidneys", 9, 13.5) > 1.1
        assert ratio(image, "kidneys", 20) < 0.9


@pytest.mark.slow
def test_each_metrics_error_matches_the_spread_over_seeds(tiny, client, tmp_path):
    settings = {
        "phantom.slices": [4, 16],
        "acquisition.matrix": 32,
        "acquisition.views": 12,
        "lesions": {"locations": 49, "diameters_mm": [24, 40], "sites": "marrow"},
        "measure": {"metrics": [*ALL, "region_noise"], "organs": "bladder"},
        "axes": {"iteration": 2, "contrast": 2, "observer": [], "seed": SEEDS},
        "reconstruction.subsets": 4,
        "store.keep_images": 0,  # and the last block, which is always kept, has one patient
    }
    results = sweep.submit(tiny(settings), tmp_path, client=client).result().squeeze()
    ratios = {
        name: round(float(spread_over_error(results[name], results[f"{name}_se"])), 2)
        for name in results
        if f"{name}_se" in results
    }
    assert len(ratios) == 21
    assert {name: ratio for name, ratio in ratios.items() if not 0.8 < ratio < 1.25} == {}
