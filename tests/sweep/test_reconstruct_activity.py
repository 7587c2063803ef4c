"""`reconstruct` with a collimator's name, in Bq/mL."""

import numpy as np
import pytest

import recon
from recon import io, phantoms
from recon import simulation as sim
from tests.recon.io.test_dicom import save
from tests.sweep.test_reconstruct import ANGLES_DEG, in_tmp_path, run, save_scan  # noqa: F401

BQ_PER_ML, SECONDS = 50_000, 20


def test_a_cylinder_has_its_concentration():
    grid = phantoms.Grid((12, 32, 32), 8.0)
    z, y, x = np.meshgrid(*grid.axes_mm(), indexing="ij")
    inside = (np.hypot(x, y) < 80) & (abs(z) < 32)
    tissues = (phantoms.Tissue("outside", "air"), phantoms.Tissue("water", "water"))
    water = phantoms.Phantom(grid, inside.astype(np.uint8), tissues, {})
    geometry = recon.Geometry(grid.shape, 8.0, ANGLES_DEG, 220.0)
    camera = sim.Camera(geometry, sim.COLLIMATORS["ge-legp"], (sim.Window(126, 154),))
    decays = inside * (BQ_PER_ML * 0.8**3 * SECONDS)
    save_scan("a.hs", sim.primaries(camera, sim.ISOTOPES["Tc-99m"], water, decays)[0])
    io.write_volume("mu.hv", io.Volume(water.mu_per_cm(140.5), (8.0,) * 3, unit="1/cm"))
    given = "a.hs", "--mu", "mu.hv", "--collimator", "GE-LEGP"
    image, said = run(*given, "--time-per-view-s", SECONDS, out="image.hv")
    assert image.unit == "Bq/mL"
    assert "Tc-99m" in said
    assert "scatter leaves the values too high" in said
    assert image.values[5:7, 12:20, 12:20].mean() == pytest.approx(BQ_PER_ML, rel=0.03)
    assert image.values.sum() == pytest.approx(BQ_PER_ML * inside.sum(), rel=0.02)
    assert run(*given, out="image.hv")[0].unit == "counts per view and voxel"


def test_a_dicom_file_gives_the_time_and_a_measured_sensitivity_the_scale(tmp_path):
    path = save(tmp_path, np.ones((1, 1, 8, 3, 5)), rotation={"ActualFrameDuration": 25_000})
    counts, _ = run(path)
    activity, _ = run(path, "--sensitivity-cps-per-mbq", 80)
    voxel_ml = np.prod(counts.voxel_mm) / 1000
    assert activity.values.sum() * voxel_ml * 80e-6 * 25 == pytest.approx(counts.values.sum())


@pytest.mark.parametrize(
    ("options", "window", "message"),
    [
        ("--collimator siemens-lehx", "peak", "did you mean 'siemens-leh"),
        ("--collimator siemens-lehr", "lower", "give --isotope"),
        ("--collimator siemens-lehr --isotope in-111", "peak", "can cross the collimator's septa"),
        ("--collimator siemens-me --isotope In-111", "peak", "has no line between 126 and 154"),
        ("--collimator 3,0.05,4 --time-per-view-s 20", "peak", "needs --sensitivity-cps-per-mbq"),
        ("--sensitivity-cps-per-mbq 90", "peak", "states no time"),
        ("--collimator ge-lehr --time-per-view-s 0", "peak", "must be finite and > 0"),
    ],
)
def test_what_gives_no_true_activity_is_refused(options, window, message):
    save_scan("a.hs", np.ones((48, 4, 8)), windows=(window,))
    with pytest.raises(ValueError, match=message):
        run("a.hs", *options.split())
