"""The registry of methods, and the settings that methods bring to a study."""

import inspect
import json
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pytest

import observers
import recon
import sweep
from sweep.methods import registry
from sweep.methods.postfilter import Postfilter
from sweep.store.keys import PACKAGES, source_files

MAP = {"reconstruction.algorithm": "depierro", "axes.beta": [0.1]}
BUTTERWORTH = {"reconstruction.postfilter": "butterworth", "axes.fwhm": None}

BACK_PROJECTION = """
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from sweep.methods.algorithm import Algorithm


@dataclass(frozen=True)
class BackProjection(Algorithm):
    axes = ()

    gain: Annotated[float, Field(gt=0)] = 1.0
    rectify: bool = False
"""


@dataclass(frozen=True)
class Steeper:
    factor: float = 1.0

    def value(self, voxel, neighbour):
        return self.factor * (voxel - neighbour) ** 2

    def curvature(self, difference):
        return self.factor


@dataclass(frozen=True)
class Ratio:
    def value(self, voxel, neighbour):
        return (voxel - neighbour) ** 2 / (voxel + neighbour)


def block_of(tiny, overrides=None):
    return tiny(overrides).reconstruction[0]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (MAP | {"axes.beta": [0.1, 1e7]}, "'OSEM': beta must be from 0 to 1e6, got 1e"),
        (MAP | {"axes.beta": None, "reconstruction.beta": 1e7}, "beta must be from 0 to 1e6"),
        (MAP | {"reconstruction.potential": "quadratc"}, "did you mean 'quadratic'"),
        ({"phantom.name": "pelvs"}, "phantom.name: .*did you mean 'pelvis'"),
        ({"reconstruction.order": 3}, 'order needs postfilter = "butterworth"'),
        ({"reconstruction.ordr": 3}, "reconstruction.ordr is not a setting; did you mean 'order'"),
        (BUTTERWORTH | {"reconstruction.order": True}, "reconstruction.order: must be a number"),
        (BUTTERWORTH | {"reconstruction.cutoff_cycles_per_px": 0.6}, "per_px: must be less"),
        (
            BUTTERWORTH
            | {
                "reconstruction.cutoff_cycles_per_px": 0.25,
                "reconstruction.cutoff_cycles_per_mm": 0.02,
            },
            "both set",
        ),
        ({"reconstruction.scatter_fwhm_px": 6, "reconstruction.scatter_fwhm_mm": 20}, "both set"),
    ],
)
def test_what_a_method_would_refuse_is_refused_on_loading(tiny, overrides, message):
    with pytest.raises(ValueError, match=message):
        tiny(overrides)


def test_a_cutoff_in_mm_is_the_same_filter_on_any_grid(tiny, tmp_path):
    in_mm = BUTTERWORTH | {"reconstruction.cutoff_cycles_per_mm": 0.025}
    for voxel_mm in 4, 8:
        wave = np.cos(2 * np.pi * 0.025 * voxel_mm * np.arange(100), dtype=np.float32)
        filtered = block_of(tiny, in_mm).postfilter_at(0, voxel_mm)(np.tile(wave, (1, 100, 1)))
        assert filtered[0, 50, 50] == pytest.approx(0.5**0.5, abs=0.01)
    with pytest.raises(ValueError, match=r"cutoff_cycles_per_mm = 0.5 does not suit voxels of 11"):
        sweep.plan(tiny(in_mm | {"reconstruction.cutoff_cycles_per_mm": 0.5}), tmp_path)


@pytest.mark.parametrize("phantom", registry.names("phantom"))
def test_scatter_is_smoothed_over_the_same_mm_on_any_grid(tiny, phantom):
    default = registry.build("phantom", phantom).voxel_mm
    assert block_of(tiny).scatter_fwhm_in_px(default, default) == 6
    assert block_of(tiny).scatter_fwhm_in_px(2 * default, default) == 3
    assert block_of(tiny, {"reconstruction.scatter_fwhm_mm": 20}).scatter_fwhm_in_px(8, 4) == 2.5
    assert block_of(tiny, {"reconstruction.scatter_fwhm_px": 0}).scatter_fwhm_in_px(8, 4) == 0


def test_a_new_algorithm_brings_its_own_settings_and_axes(tiny, tmp_path, monkeypatch):
    (tmp_path / "back_projection.py").write_text(BACK_PROJECTION)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(registry.METHODS["algorithm"], "back", "back_projection:BackProjection")
    new = {"reconstruction": [{"name": "B", "algorithm": "back"}], "axes.iteration": None}
    block = block_of(tiny, new | {"reconstruction.gain": 2})
    assert asdict(block.algorithm_at(0)) == {"gain": 2.0, "rectify": False}
    assert not block.takes("iteration")
    for wrong, message in [
        (new | {"reconstruction.gain": 0}, "reconstruction.gain: must be greater than 0"),
        (new | {"reconstruction.rectify": "False"}, "rectify: must be a valid boolean"),
        (new | {"reconstruction.subsets": 3}, "back takes no subsets"),
        ({"reconstruction.gain": 2}, 'gain needs algorithm = "back"'),
    ]:
        with pytest.raises(ValueError, match=message):
            tiny(wrong)


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (["Gaussian", {"fwhm_px": 2.0}], recon.Gaussian(2)),
        (["Butterworth", {"cutoff_cycles_per_px": 0.2, "order": 4}], recon.Butterworth(0.2, 4)),
    ],
)
def test_postfilters_come_back_from_json_of_any_format(stored, expected):
    postfilter = Postfilter.from_json(stored)
    assert Postfilter.from_json(json.loads(json.dumps(postfilter.to_json()))) == postfilter
    volume = np.random.default_rng(0).random((9, 8, 8), np.float32)
    np.testing.assert_array_equal(postfilter(volume), expected(volume))
    assert postfilter.reach_slices == expected.reach_slices


@pytest.mark.parametrize("name", observers.MODEL_OBSERVERS)
def test_observers_are_the_library_s_of_the_same_name(name):
    noise = {"rating_noise": 0.1, "channel_noise": 0.2, "search_noise": 0.3}
    built, expected = (
        registry.build("observer", name, **noise),
        observers.model_observer(name, **noise),
    )
    assert isinstance(built, type(expected)) and vars(built) == vars(expected)


def test_a_new_potential_reaches_the_algorithm_with_its_settings(tiny, monkeypatch):
    monkeypatch.setitem(registry.METHODS["prior"], "steeper", f"{__name__}:Steeper")
    monkeypatch.setitem(registry.METHODS["prior"], "ratio", f"{__name__}:Ratio")
    new = MAP | {"reconstruction.potential": "steeper", "reconstruction.factor": 4}
    projector = recon.Projector(recon.Geometry((3, 8, 8), 4, np.arange(12) * 30, 100))
    counts = np.random.default_rng(0).poisson(9, (12, 3, 8))
    [(_, iterate)] = block_of(tiny, new).algorithm_at(0.1).iterates(projector, counts, [2])
    expected = recon.depierro(projector, counts, beta=0.4, subsets=6, iterations=2)
    np.testing.assert_allclose(iterate.volume(), expected, rtol=1e-5)
    with pytest.raises(ValueError, match="depierro cannot take the potential Ratio"):
        tiny(MAP | {"reconstruction.potential": "ratio"})
    with pytest.raises(ValueError, match="osem takes no potential"):
        tiny({"reconstruction.potential": "steeper"})


@pytest.mark.parametrize("name", registry.names("algorithm"))
def test_an_algorithm_lists_the_files_that_it_runs_and_no_other_algorithm_s(name):
    potential = registry.build("prior", "quadratic")
    algorithm = registry.build("algorithm", name, subsets=(2,), beta=0.1, potential=potential)
    projector = recon.Projector(recon.Geometry((3, 8, 8), 4, np.arange(4) * 90, 100), threads=1)
    called = set()
    for profiler in None, lambda frame, *_: called.add(Path(frame.f_code.co_filename)):
        sys.setprofile(profiler)  # not the first time, which imports and compiles
        try:
            list(algorithm.iterates(projector, np.ones((4, 3, 8)), [1]))
        finally:
            sys.setprofile(None)
    listed = set(source_files(*algorithm.sources))
    defining = {Path(inspect.getfile(type(method))) for method in (algorithm, potential)}
    model = set(source_files("recon/projection", "recon/geometry.py"))
    assert called & set(source_files(*PACKAGES)) <= listed | defining | model
    assert {path.stem for path in listed} & set(registry.names("algorithm")) == {name}


def test_every_source_that_a_method_lists_exists():
    for kind, methods in registry.METHODS.items():
        for name in methods:
            assert all(map(source_files, getattr(registry.load(kind, name), "sources", ()))), name


def test_loading_a_study_imports_no_numba():
    script = "import sys, sweep; sweep.Study.load('ga67-priors'); sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
