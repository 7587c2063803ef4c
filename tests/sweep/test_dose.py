"""The counts of a study's scans, against the maker's figures, the formulas and Beer's law."""

import numpy as np
import pytest
import xraylib

import sweep
from recon.geometry import FWHM_PER_SIGMA
from tests.recon.simulation.test_collimators import formulas
from tests.sweep.support import cases_of, make_here
from tests.sweep.test_patients import SEEDS

SECONDS = 100
SOURCE = """
    lesions = { locations = 8, sites = "source", diameter_mm = 1 }
    reconstruction = [{ name = "OSEM", subsets = 1 }]
    axes = { iteration = 1, contrast = 1, observer = "cnpw" }

    [acquisition]
    isotope = "Tc-99m"
    activity_mbq = 1
    time_per_view_s = 100
    window_percent = 20
    matrix = 41
    views = 2
"""
# The simulators leave out Rayleigh scatter, which hardly turns a photon.
WATER_MU_PER_MM = (xraylib.CS_Total_CP("H2O", 140.5) - xraylib.CS_Rayl_CP("H2O", 140.5)) / 10


@pytest.fixture
def scans(tmp_path):
    """Give the mean photopeak of a study of a small source on the axis of some cylinders."""

    def scan(material, radii_px, voxel_mm, **acquisition):
        _, y, x = np.indices((41, 41, 41)) - 20
        phantoms = []
        for radius in radii_px:
            labels = (np.hypot(y, x) < radius).astype(np.uint8)
            labels[20, 20, 20] = 2
            np.save(file := tmp_path / f"{radius}.npy", labels)
            tissues = {
                "around": {"label": 1, "uptake": 0, "material": material},
                "source": {"label": 2, "material": material},
            }
            phantoms.append({"labels": {"path": file, "voxel_mm": voxel_mm}, "tissues": tissues})
        (tmp_path / "study.toml").write_text(SOURCE)
        settings = {f"acquisition.{name}": value for name, value in acquisition.items()}
        settings |= {"phantom": phantoms, "acquisition.voxel_mm": voxel_mm}
        plan = sweep.plan(sweep.Study.load(tmp_path / "study.toml", settings), tmp_path / "out")
        plan.store.create()
        found = []
        for volume in cases_of(plan).test.background.series.volumes[: len(phantoms)]:
            for stage in volume.scan.inputs():
                make_here(stage, plan.store)
            found.append(volume.scan.windows(plan.store, with_flanks=False)[0].astype(float))
        return found, plan.resolved

    return scan


@pytest.fixture
def in_air(scans):
    """Give the count rate and the FWHM of a view from 100 mm, and what the plan says of them."""

    def measure(**acquisition):
        (views,), resolved = scans("air", [4], 1.5, radius_mm=100, **acquisition)
        variance = np.average((1.5 * np.arange(-20, 21)) ** 2, weights=views[0].sum(axis=0))
        # The source and the pixel are each a box of one voxel.
        fwhm_mm = FWHM_PER_SIGMA * np.sqrt(variance - 1.5**2 / 6)
        return views[0].sum() / SECONDS, fwhm_mm, resolved

    return measure


def test_a_source_in_air_gives_siemens_s_figures_with_the_usual_collimator(in_air):
    *found, resolved = in_air()
    assert resolved["acquisition.collimator"] == "siemens-lehr"
    assert found == pytest.approx([91, 7.5], rel=0.08)


@pytest.mark.parametrize("name", ["siemens-leap", "siemens-lehs", "ge-lehr", "philips-megp"])
def test_a_source_in_air_gives_the_formulas_figures_and_the_plan_s(in_air, name):
    counts, fwhm_mm, resolved = in_air(collimator=name, crystal_escape=False)
    efficiency, expected_mm = formulas(name, 140.5, 100)
    stopped = -np.expm1(-xraylib.CS_Total_CP("NaI", 140.5) * 3.667 * 0.95)
    assert counts == pytest.approx(1e6 * 0.885 * efficiency * stopped * 0.9815, rel=0.02)
    assert fwhm_mm == pytest.approx(expected_mm, rel=0.04)
    assert resolved["acquisition.sensitivity_cps_per_mbq"] == pytest.approx(counts, rel=0.005)
    assert resolved["acquisition.fwhm_at_100_mm"] == pytest.approx(expected_mm, abs=0.01)
    assert resolved["acquisition.counts"] == pytest.approx(2 * SECONDS * counts, rel=0.01)


def test_counts_are_proportional_to_the_activity_and_the_time(in_air):
    assert in_air(activity_mbq=30, time_per_view_s=7 * SECONDS)[0] == pytest.approx(
        210 * in_air()[0]
    )


def test_a_narrow_window_loses_the_tails_of_the_photopeak(in_air):
    # The resolution's sigma is 4.25%, so these hold 0.353 and 2.355 sigmas on each side.
    assert in_air(window_percent=3)[0] / in_air()[0] == pytest.approx(0.2761 / 0.9815, rel=1e-3)


def test_counts_fall_with_girth_as_water_attenuates(scans):
    radii_px = np.array([6.5, 12.5, 18.5])
    found, resolved = scans("water", radii_px, 10)
    in_air = 2 * SECONDS * resolved["acquisition.sensitivity_cps_per_mbq"]
    expected = in_air * np.exp(-WATER_MU_PER_MM * 10 * radii_px)
    assert [views.sum() for views in found] == pytest.approx(expected, rel=0.02)


def test_counts_stand_for_one_activity_in_all_of_a_study_s_phantoms(scans):
    dose = {"activity_mbq": None, "time_per_view_s": None, "counts": 1e5}
    thin, wide = (views.sum() for views in scans("water", [6.5, 18.5], 10, **dose)[0])
    assert wide / thin == pytest.approx(np.exp(-WATER_MU_PER_MM * 120), rel=0.02)
    assert (thin + wide) / 2 == pytest.approx(1e5)


def test_phantoms_of_unlike_size_on_an_axis_differ_in_counts_or_are_refused(tiny):
    phantoms = {"axes.phantom.name": ["pelvis", "thorax"], "lesions.sites": "liver"}
    phantoms |= {"phantom.slices": None, "acquisition.collimator": None}
    with pytest.raises(
        ValueError, match=r"phantom.name changes .* set activity_mbq .*equal_counts"
    ):
        sweep.plan(tiny(phantoms))
    assert sweep.plan(tiny(phantoms | {"acquisition.equal_counts": True})).cells == 24

    activity = {"counts": None, "activity_mbq": 100, "time_per_view_s": 20}
    girths = {"population.vary": "body", "axes.population.girth_scale": [1, 1.3]}
    girths |= {"acquisition.collimator": None, "acquisition.orbit": "contour"}
    girths |= {"acquisition.voxel_mm": 24, "phantom.slices": None}
    with pytest.raises(ValueError, match=r"population.girth_scale changes"):
        sweep.plan(tiny(girths))
    plan = sweep.plan(tiny(girths | {f"acquisition.{k}": v for k, v in activity.items()}))
    slim, stout = plan.resolved["acquisition.counts"]
    assert stout < 0.9 * slim


def test_an_activity_is_refused_if_its_counts_would_be(tiny):
    changes = {"counts": None, "collimator": None, "activity_mbq": 0.001, "time_per_view_s": 1}
    with pytest.raises(ValueError, match=r"give about [\d.]+ counts, but a scan must have 100 to"):
        sweep.plan(tiny({f"acquisition.{name}": value for name, value in changes.items()}))


TWICE_AS_SENSITIVE = """
    phantom = { name = "pelvis", slices = [2, 14] }
    population = { vary = [] }
    lesions = { locations = 32, training = 4, diameter_mm = 40, sites = "marrow" }
    reconstruction = [{ name = "OSEM", subsets = 2 }]
    acquisition = [
        { name = "usual", absorption = [[140.5, 0.4]], time_per_view_s = 10 },
        { name = "twice", absorption = [[140.5, 0.8]] },
    ]

    [axes]
    iteration = 1
    contrast = 1
    observer = "cnpw"
    "acquisition.twice.time_per_view_s" = [3, 9]
"""
SMALL_CAMERA = {
    "isotope": "Tc-99m",
    "activity_mbq": 50,
    "matrix": 20,
    "views": 4,
    "oversampling": 1,
}


@pytest.mark.slow
def test_twice_the_sensitivity_saves_half_the_dose(client, tmp_path):
    (tmp_path / "study.toml").write_text(TWICE_AS_SENSITIVE)
    settings = {f"acquisition.{name}": value for name, value in SMALL_CAMERA.items()}
    study = sweep.Study.load(tmp_path / "study.toml", settings | {"axes.seed": SEEDS})
    results = sweep.submit(study, tmp_path / "out", client=client).result()
    # No dose is exactly half, where the two scans would be the same count for count.
    found = [
        sweep.dose_saving(*(results.sel(seed=seed, acquisition=n) for n in ("twice", "usual")))
        for seed in SEEDS
    ]
    assert sum(each.low <= 0.5 <= each.high for each in found) >= 90
    assert sum(each.high < 1 for each in found) >= 50  # so the intervals say something
    assert np.nanmedian([each.share for each in found]) == pytest.approx(0.5, rel=0.1)
