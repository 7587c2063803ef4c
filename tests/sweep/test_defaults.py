"""Defaults describe the world, and not the grid or the phantom's name."""

import json

import numpy as np
import pytest

import observers
import sweep
from tests.sweep.support import cases_of


@pytest.mark.parametrize(("preset", "voxel_mm"), [("quick", 4.16), ("ga67-quick", 3.17)])
def test_at_the_default_grid_the_defaults_are_the_papers_pixels(preset, voxel_mm, tmp_path):
    plain = {"reading.radius_mm": None, "axes.observer": "cnpw"}
    stated = plain | {
        "reading.radius_px": 5,
        "reading.margin_px": 3,
        "reading.channel_constants": {"s0": 0.015},
        "lesions.min_gap_slices": 8,
        "reconstruction.scatter_fwhm_px": 6,
    }
    by_default, in_pixels = (
        sweep.plan(sweep.Study.load(preset, s), tmp_path) for s in (plain, stated)
    )
    assert by_default.graph.readings == in_pixels.graph.readings
    (cell, *_) = by_default.graph.readings.values()
    assert cell.evaluation.observer.signal_radius_px == 10
    assert cases_of(by_default).cohorts[0].populations[0].site_map.end_slices == 4
    assert by_default.resolved["reading.radius_mm"] == pytest.approx(5 * voxel_mm)


def test_another_matrix_keeps_every_default_in_mm(shared, tmp_path):
    plan = sweep.plan(shared / "faults/service/matrix_axis.toml", tmp_path)
    assert plan.resolved["acquisition.voxel_mm"] == [8.32, 4.16]
    assert (plan.resolved["reading.radius_mm"], plan.resolved["reading.margin_mm"]) == (20.8, 12.48)
    assert plan.resolved["reading.channels"] == [
        str(observers.channel_set(s0=cycles_per_px)) for cycles_per_px in (0.03, 0.015)
    ]


@pytest.mark.slow
def test_a_coarser_matrix_no_longer_flatters_an_observer(shared, client, tmp_path):
    crop = {
        "phantom.crop_mm": [125, 375],
        "lesions.locations": 150,
        "lesions.reference": "prostate",
    }
    study = sweep.Study.load(shared / "faults/service/matrix_axis.toml", crop)
    results = sweep.submit(study, tmp_path, client=client).result()
    gap = results.a_l.diff("acquisition.matrix")
    error = np.sqrt((results.a_l_se**2).sum("acquisition.matrix"))
    print(results.a_l.squeeze().values)
    assert (abs(gap) < 2.5 * error).all()


def test_a_crop_and_a_filter_in_mm_are_those_in_voxels(tiny, tmp_path):
    voxel_mm = 128 * 4.16 / 48
    in_px = tiny({"axes.fwhm": 2})
    in_mm = tiny(
        {
            "phantom.slices": None,
            "phantom.crop_mm": [6 * voxel_mm, 30 * voxel_mm],
            "axes.fwhm": None,
            "reconstruction.fwhm_mm": 2 * voxel_mm,
        }
    )
    first, second = (sweep.plan(study, tmp_path).graph.readings for study in (in_px, in_mm))
    assert first == second


def test_contrast_refers_to_the_first_site_in_every_phantom_and_is_shown(
    tiny, cli, client, tmp_path
):
    liver = {"phantom": {"name": "thorax"}, "lesions.sites": "liver", "axes.observer": "cnpw"}
    by_default, stated, soft = (
        sweep.plan(tiny(liver | {"lesions.reference": name}), tmp_path).graph.readings
        for name in (None, "liver", "soft")
    )
    assert by_default == stated != soft
    results = sweep.submit(tiny(liver), tmp_path / "out", client=client).result()
    assert json.loads(results.attrs["resolved"])["lesions.reference"] == "liver"
    shown = cli("plan", "quick", "--set", "lesions.reference=", "--set", "lesions.sites=nodes")
    assert "lesions.reference" in (line := shown.stdout.split("lesions.sites")[1].splitlines()[1])
    assert line.split()[-1] == "nodes"
    assert "lesions.reference" in sweep.report(results).read_text()
