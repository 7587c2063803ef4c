"""Training sets, against the statistics of thinning and against `recon` run on their own arrays."""

import shutil
import signal
import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
import xarray as xr
from scipy.ndimage import center_of_mass

import recon
import sweep
from sweep.graph.surveys import Surveys
from sweep.graph.training_set import TrainingSetRecipe
from sweep.stages.examples import Example
from sweep.store.files import Store
from tests.sweep.clusters.support import on_slurm, slurm_jobs, until, write_profile
from tests.sweep.support import cases_of
from tests.sweep.test_own_files import OWN, project  # noqa: F401

DOSES = [1, 0.5, 0.1]
TECHNETIUM = {
    "acquisition.isotope": "Tc-99m",
    "acquisition.collimator": "siemens-lehr",
    "acquisition.counts": None,
    "acquisition.activity_mbq": 600,
    "acquisition.time_per_view_s": 30,
}


@pytest.fixture(scope="module")
def write(tiny, client):
    def write(folder, settings=TECHNETIUM, **options):
        options = {"patients": 3, "doses": DOSES, "client": client} | options
        return sweep.dataset(tiny(settings), folder, **options)

    return write


@pytest.fixture(scope="module")
def folder(write, tmp_path_factory):
    write(folder := tmp_path_factory.mktemp("set"))
    return folder


@pytest.fixture
def found(folder):
    return xr.open_zarr(folder / "patients.zarr", chunks=None)


def projector_of(one):
    geometry = recon.Geometry(one.mu.shape, one.voxel_mm, one.angle_deg, one.radius_mm)
    return recon.Projector(geometry, one.mu, recon.Collimator(**one.collimator), one.support)


def off_by(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def test_thinned_doses_have_the_poisson_variance_and_the_correlation_of_thinning(found):
    mean = found.mean_projections.values
    counted = mean > 10
    error = 1 / np.sqrt(counted.sum())
    assert error < 0.01
    residuals = {}
    for dose in DOSES:
        counts = found.projections.sel(dose=dose).values[counted]
        residuals[dose] = (counts - dose * mean[counted]) / np.sqrt(dose * mean[counted])
        assert residuals[dose].mean() == pytest.approx(0, abs=4 * error)
        assert residuals[dose].var() == pytest.approx(1, abs=4 * np.sqrt(3) * error)
    for high, low in combinations(DOSES, 2):
        correlation = np.corrcoef(residuals[high], residuals[low])[0, 1]
        assert correlation == pytest.approx(np.sqrt(low / high), abs=4 * error)
    assert (found.projections.diff("dose") <= 0).all()


def test_the_noise_of_two_patients_is_independent(found):
    mean = found.mean_projections * found.dose[-1]
    counted = (mean > 1).all("patient").values
    residuals = ((found.projections[:, -1] - mean) / np.sqrt(mean.clip(1))).values[:, counted]
    assert abs(np.corrcoef(residuals) - np.eye(3)).max() < 4 / np.sqrt(counted.sum())


def test_its_images_are_those_of_its_projections(found):
    one = found.isel(patient=2)
    assert found.selected["iteration"] == 3

    def reconstructed(counts, dose):
        image = recon.osem(projector_of(one), counts[0], subsets=6, iterations=3)
        return image / (dose * one.count_level.item())

    assert off_by(one.noise_free, reconstructed(one.mean_projections, 1)) < 1e-5
    for dose, at in one.groupby("dose"):
        assert off_by(at.image[0], reconstructed(at.projections[0], dose)) < 1e-5


@pytest.mark.parametrize("contrast", [6, -0.9])
def test_the_true_activity_projects_to_the_mean_and_has_its_lesion(write, contrast, tmp_path):
    settings = TECHNETIUM | {"axes.contrast": [0, contrast], "lesions.training_contrast": contrast}
    settings |= {
        "phantom.slices": None,
        "acquisition.count_levels": 1,
        "lesions.reference": "local",
    }
    with_lesion, without = (
        write(tmp_path / str(each), settings, patients=1, doses=1, select={"contrast": each})
        for each in (contrast, 0)
    )
    one, plain = with_lesion.isel(patient=0), without.isel(patient=0)
    forward = projector_of(one).forward
    assert off_by(forward(one.activity), one.mean_projections[0]) < 0.01
    added = (one.activity - plain.activity).values * np.sign(contrast)
    counts = (one.mean_projections - plain.mean_projections)[0].values * np.sign(contrast)
    # Lesions have a simulator of their own, whose rays and blur differ in voxels so coarse.
    projected = forward(added.clip(0))
    assert projected.sum() == pytest.approx(counts.sum(), rel=0.01)
    for ours, theirs in zip(projected, counts, strict=True):
        assert center_of_mass(ours) == pytest.approx(center_of_mass(theirs), abs=0.05)
    assert added[one.lesions == 1].max() == added.max() > 0
    assert one.lesions.sum() * one.voxel_mm**3 == pytest.approx(np.pi / 6 * 24**3, rel=0.5)
    assert not plain.lesions.any()
    assert (one.contrast.item(), one.diameter_mm.item()) == (pytest.approx(contrast), 24)
    held_mbq = plain.activity.sum() * plain.bq_per_ml * (plain.voxel_mm / 10) ** 3 / 1e6
    assert held_mbq == pytest.approx(600, rel=1e-3)


def test_it_is_read_only_when_used_and_damage_is_an_error(folder, write, tmp_path):
    shutil.copytree(folder, tmp_path / "set")
    chunk = tmp_path / "set/patients.zarr/noise_free/c/1/0/0/0"
    chunk.write_bytes(chunk.read_bytes()[:-9])
    found = write(tmp_path / "set")
    assert found.noise_free[0].sum() > 0
    with pytest.raises(ValueError, match="checksum"):
        found.noise_free[1].load()


def test_it_resumes_and_grows_without_touching_finished_patients(found, folder, write, tmp_path):
    write(tmp_path, patients=2)
    kept = tmp_path / "patients.zarr/image/c/0/0/0/0/0"
    before = kept.stat().st_mtime_ns
    for name in ("written/c/1", "image/c/1/0/0/0/0"):  # as if it had been killed there
        (tmp_path / "patients.zarr" / name).unlink()
    next(tmp_path.glob("work/data/tissues/*")).write_bytes(b"damaged")
    xr.testing.assert_equal(write(tmp_path), found)
    shutil.rmtree(tmp_path / "work")
    xr.testing.assert_equal(write(tmp_path, patients=1), found.isel(patient=[0]))
    assert kept.stat().st_mtime_ns == before
    assert xr.open_zarr(tmp_path / "patients.zarr").written.values.tolist() == [True] * 3


def test_its_patients_are_never_a_study_s(tiny, tmp_path):
    for settings in {"phantom.biodistributions": 2}, {"population.vary": ["body", "uptake"]}:
        study = tiny(settings | {"phantom.slices": None, "lesions.locations": 10})
        examples = TrainingSetRecipe(study, 1, {}, Surveys(Store(tmp_path))).examples
        cases = cases_of(sweep.plan(study, tmp_path))
        ours = [Example(examples, number).volume.scan for number in range(20)]
        theirs = [v.scan for s in (*cases.test[:2], *cases.training[:2]) for v in s.series.volumes]
        drawn = [lambda scan: scan.uptakes()["liver"], lambda scan: scan.noise]
        drawn += [lambda scan: scan.lesions and scan.lesions.sites.seed]
        drawn += [lambda scan: scan.setup.body] * study.draws_bodies
        for draw in drawn:
            assert len(set(map(draw, ours)) - set(map(draw, theirs))) == len(ours)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"patients": 0}, "from 1 to 100,000"),
        ({"patients": 2.5}, "whole number"),
        ({"doses": [2]}, "shares of the study's counts"),
        ({"doses": [float("nan")]}, "shares of the study's counts"),
        ({"doses": []}, "1 to 16 values"),
        ({"doses": [0.5, 0.5]}, "twice"),
        ({"select": {"iteration": 2}}, "no iteration 2; select one of 1, 3"),
        ({"select": {"reconstruction": "MAP"}}, "select one of OSEM"),
        ({"select": {"fwhm": 2}}, "no postfilter"),
        ({"settings": {"axes.contrast": [-0.5, 2]}}, "hot and cold"),
    ],
)
def test_bad_requests_are_refused_before_anything_is_written(write, options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        write(tmp_path / "set", **options)
    assert not (tmp_path / "set").exists()


def test_other_folders_and_the_study_s_own_patients_are_refused(write, folder, project):  # noqa: F811
    with pytest.raises(ValueError, match="other settings or doses"):
        write(folder, doses=1)
    with pytest.raises(ValueError, match="other than a training set"):
        write(project)
    with pytest.raises(ValueError, match="needs new patients"):
        sweep.dataset(sweep.Study.load(project / "study.toml", OWN), project / "set", patients=1)


def test_a_phantom_s_own_spheres_are_refused_and_the_remedy_gives_new_lesions(tmp_path):
    coarse = {"acquisition.matrix": 48, "acquisition.oversampling": 1, "acquisition.views": 30}
    study = sweep.Study.load("lu177-nema", coarse)
    with pytest.raises(ValueError, match=r'set lesions\.sites = "water"'):
        sweep.dataset(study, tmp_path / "set", patients=2)
    assert not (tmp_path / "set").exists()
    study, surveys = study.with_overrides({"lesions.sites": "water"}), Surveys(Store(tmp_path))
    examples = TrainingSetRecipe(study, 1, {}, surveys).examples
    assert Example(examples, 0).patient.lesions.sites != Example(examples, 1).patient.lesions.sites


def test_a_patient_who_fails_is_named_and_the_others_are_kept(write, found, tmp_path):
    unlucky = found.projections[1, 0].sum().item()

    def fussy(projector, counts):
        if counts.sum() == unlucky:
            raise ArithmeticError("not this one")
        return projector.adjoint(counts)

    block = {"reconstruction": [{"name": "mine", "algorithm": fussy}]}
    with pytest.raises(RuntimeError, match=r"1 of 3 patients .* patient 1 failed .* not this one"):
        write(tmp_path, TECHNETIUM | block | {"axes.iteration": None}, doses=1)
    partial = xr.open_zarr(tmp_path / "patients.zarr", chunks=None)
    assert partial.written.values.tolist() == [True, False, True]
    assert partial.image[1].isnull().all()


@pytest.mark.slow
def test_drawn_bodies_with_scatter_are_corrected_at_each_dose(write, tmp_path):
    settings = TECHNETIUM | {"phantom": {"name": "thorax"}, "population.vary": ["body", "uptake"]}
    settings |= {"acquisition.simulator": "monte-carlo", "acquisition.photons": 50_000}
    settings["axes.iteration"] = 10
    settings |= {"acquisition.lesion_photons": 500, "acquisition.oversampling": 2}
    settings |= {"acquisition.orbit": "contour", "population.lesions_per_patient": 2}
    block = {"name": "RDP", "algorithm": "bsrem", "subsets": 6, "beta": 0.1}
    block |= {"potential": "relative-difference", "weights": "bowsher"}
    for correction, limit in (True, 0.15), ("ideal", 0.03):
        settings["reconstruction"] = [block | {"scatter_correction": correction}]
        found = write(tmp_path / str(correction), settings, patients=2, doses=[1, 0.25])
        inner = found.isel(z=slice(4, -4))
        totals = inner.image.sum(["z", "y", "x"]) / inner.activity.sum(["z", "y", "x"])
        assert abs(totals - 1).max() < limit
    assert found.window.values.tolist() == ["photopeak", "lower 1", "upper 1"]
    assert off_by(*found.mu.values) > 0.1 and off_by(*found.radius_mm.values) > 0.01
    assert set(found.sex.values) <= {"male", "female"}
    assert {path.name for path in tmp_path.glob("ideal/work/data/*")} <= {
        *("example", "sites", "survey")
    }


@pytest.mark.slow
def test_the_command_resumes_after_an_interrupt(cli, tiny_file, write, tmp_path):
    arguments = ["dataset", tiny_file, "--patients=40", "--doses=0.25,1", "--workers=1"]
    arguments += ["--select=iteration=1", f"--out={tmp_path / 'set'}"]
    written = tmp_path / "set/patients.zarr/written/c"
    command = [sys.executable, "-m", "sweep", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        until(written.exists, 300)
        first.send_signal(signal.SIGINT)
        assert "the same command resumes" in first.communicate()[1]
    assert first.returncode == 130 and len(list(written.iterdir())) < 40
    second = cli(*arguments)
    assert second.returncode == 0, second.stderr
    assert "40 patients of 24 x 48 x 48 voxels, at doses [1.0, 0.25]" in second.stdout
    straight = write(tmp_path / "other", {}, patients=40, doses=[1, 0.25], select={"iteration": 1})
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "set/patients.zarr", chunks=None), straight)


@pytest.mark.slow
@on_slurm
def test_a_set_written_on_slurm_equals_the_local_one(request, tmp_path):
    study = request.getfixturevalue("tiny")(TECHNETIUM)
    profile = write_profile(tmp_path, cores=2, max_jobs=1)
    queued = sweep.dataset(study, tmp_path / "queued", patients=3, doses=DOSES, cluster=profile)
    assert list(tmp_path.rglob("job-?.log"))
    until(lambda: not slurm_jobs())
    xr.testing.assert_equal(queued, request.getfixturevalue("found"))
