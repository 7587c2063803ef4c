import dataclasses
import importlib
import pkgutil
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import sweep
import sweep.stages
from sweep.clusters import Target
from sweep.graph.plan import Share
from sweep.graph.tasks import volumes_of
from sweep.plugins.fingerprint import CACHED
from sweep.stages.images import CASE
from sweep.store import keys


def names(study, folder):
    return {readings.name for readings in sweep.plan(study, folder).graph.readings.values()}


def test_study_a_makes_each_volume_once(tmp_path):
    # 225 lesions at 4 contrasts, 225 absent, 225 for covariances, 5 noise-free.
    plan = sweep.plan("in111-pelvis", tmp_path)
    assert (plan.cells, plan.reconstructions) == (4 * 5 * 4 * 3, 900 + 225 + 225 + 5)


def test_priors_that_give_a_case_the_same_regions_share_its_volume(tmp_path):
    plan = sweep.plan("ga67-priors", tmp_path)
    sets = {name: groups[0].pairs for name, groups in plan.graph.blocks.items()}
    for o, lesion, paired in zip(sets["O"], sets["O+L"], sets["O+P"], strict=True):
        assert lesion.absent == o.absent != paired.absent
        assert lesion.present == paired.present != o.present
        assert o.background == lesion.background == paired.background
    shares = plan.shares()
    volumes = shares["O"].volumes
    assert shares["O+L"] == shares["O+P"] == Share(volumes, volumes // 2 + 1)
    assert plan.reconstructions == sum(share.volumes - share.shared for share in shares.values())
    assert Counter(task.kind for task in plan.tasks)["background"] == 1


def test_lesions_of_one_volume_lie_apart_and_sets_share_no_volume(tmp_path):
    pairs = sweep.plan("ga67-priors", tmp_path).graph.blocks["RBI"][0].pairs
    cases = np.array([pair.row for pair in pairs], CASE)
    for cluster in np.unique(cases["cluster"]):
        own = cases[cases["cluster"] == cluster]
        assert len(own) <= 6
        assert len(set(own["training"])) == 1
        assert (np.diff(np.sort(own["z"])) >= 8).all()
    assert sorted(Counter(cases["contrast"]).values()) == [50, 50, 50]


def test_every_mixed_contrast_meets_every_biodistribution(tiny, tmp_path):
    study = tiny({"axes.contrast": None, "lesions.contrasts": [1, 2]})
    pairs = sweep.plan(study, tmp_path).graph.blocks["OSEM"][0].pairs[6:]
    met = Counter((np.array(pair.row, CASE)["contrast"].item(), pair.background) for pair in pairs)
    assert list(met.values()) == [3, 3, 3, 3]


def test_no_two_scans_share_noise_but_all_strategies_share_scans(tiny, tmp_path):
    blocks = [{"name": "A", "subsets": 6}, {"name": "B", "algorithm": "rbi", "subsets": 3}]
    plan = sweep.plan(tiny({"reconstruction": blocks, "axes.realization": [0, 1]}), tmp_path)
    scans = {
        name: {v.scan for group in groups for v in volumes_of(group)}
        for name, groups in plan.graph.blocks.items()
    }
    assert scans["A"] == scans["B"]
    seeds = [scan.noise for scan in scans["A"] if scan.noise is not None]
    assert len(set(seeds)) == len(seeds) == 2 * (2 * 18 + 12)


@pytest.mark.parametrize(
    "overrides",
    [
        {"seed": 2},
        {"phantom.biodistributions": 3},
        {"phantom.uptake.liver": 3},
        {"phantom.slices": [6, 31]},
        {"acquisition.isotope": "Tc-99m"},
        {"acquisition.counts": 2e6},
        {"acquisition.count_levels": 4},
        {"acquisition.count_range": [0.5, 1.0]},
        {"acquisition.simulator": "monte-carlo"},
        {"acquisition.oversampling": 2},
        {"acquisition.views": 30},
        {"acquisition.start_deg": 3},
        {"acquisition.arc_deg": 180},
        {"acquisition.radius_mm": 260},
        {"acquisition.collimator.slope": 0.04},
        {"acquisition.photopeaks_kev": 171},
        {"acquisition.window_percent": 20},
        {"acquisition.energy_resolution": 0.08},
        {"acquisition.crystal_mm": 16},
        {"lesions.training": 7},
        {"lesions.diameter_mm": 20},
        {"lesions.reference": "soft"},
        {"lesions.per_volume": 2, "lesions.min_gap_slices": 2},
        {"lesions.training_contrast": 3},
        {"reading.radius_px": 3},
        {"reading.margin_px": 1},
        {"reading.channels": "sparse-dog"},
        {"reading.rating_noise": 1},
        {"reading.displayed": True},
        {"reconstruction.algorithm": "rbi"},
        {"reconstruction.subsets": 4},
        {"reconstruction.attenuation_correction": False},
        {"reconstruction.attenuation_kev": 200},
        {"reconstruction.attenuation_scale": 0.9},
        {"reconstruction.resolution_modelling": False},
        {"reconstruction.resolution_scale": 0.9},
        {"reconstruction.postfilter": "butterworth", "axes.fwhm": None},
        {"axes.realization": [1]},
    ],
    ids=lambda overrides: next(iter(overrides)),
)
def test_a_changed_setting_meets_no_old_result(tiny, tmp_path, overrides):
    assert not names(tiny(), tmp_path) & names(tiny(overrides), tmp_path)


def test_a_name_or_the_rest_of_the_grid_changes_no_key(tiny, tmp_path):
    larger = {"reconstruction.name": "B", "axes.contrast": [3, 1.5], "axes.fwhm": [9, 2, 0]}
    assert names(tiny(), tmp_path) < names(tiny(larger), tmp_path)


def test_keys_cover_all_code_that_computes():
    for module in pkgutil.iter_modules(sweep.stages.__path__, "sweep.stages."):
        importlib.import_module(module.name)
    patterns = {pattern for recipe in keys.Recipe.__subclasses__() for pattern in recipe.sources}
    assert all(keys.source_files(pattern) for pattern in patterns)
    computing = keys.source_files("recon", "observers/models", "sweep/stages")
    left_out = {path.name for path in set(computing) - set(keys.source_files(*patterns))}
    assert left_out <= {"__init__.py", "cases.py"}  # cases.py only declares recipes


def recipes_in(value, found):
    """Collect the recipes in a value, and all that their keys cover."""
    if isinstance(value, keys.Recipe) and value not in found:
        found.add(value)
        recipes_in([getattr(value, field.name) for field in dataclasses.fields(value)], found)
    elif isinstance(value, list | tuple):
        for item in value:
            recipes_in(item, found)
    return found


def keyed_files(*recipes):
    kinds = set(map(type, recipes_in(recipes, set())))
    return set(keys.source_files(*(pattern for kind in kinds for pattern in kind.sources)))


def files_run_by(work, *arguments):
    """Name the files of ours whose functions some work calls, once it has imported and compiled."""
    work(*arguments)
    for name, module in list(sys.modules.items()):
        if name.startswith("sweep.stages."):
            for cached in (value for value in vars(module).values() if isinstance(value, CACHED)):
                cached.cache_clear()
    called = set()
    sys.setprofile(lambda frame, *_: called.add(frame.f_code.co_filename))
    try:
        work(*arguments)
    finally:
        sys.setprofile(None)
    return set(map(Path, called)) & set(keys.source_files(*keys.PACKAGES))


@pytest.mark.slow
def test_each_result_is_keyed_by_all_code_that_its_task_runs(tiny, tmp_path):
    block = {"name": "MAP", "algorithm": "depierro", "prior": "O+L", "subsets": 6, "beta": 0.1}
    photons = {"acquisition.photons": 20_000, "acquisition.lesion_photons": 1000}
    more = {"acquisition.simulator": "monte-carlo", "reading.displayed": True, "axes.iteration": 1}
    plan = sweep.plan(tiny({"reconstruction": [block]} | photons | more), tmp_path)
    by_key = {recipe.key: recipe for recipe in recipes_in([*plan.graph.readings.values()], set())}
    store, plumbing = plan.store, set(keys.source_files("sweep/store", "sweep/store/keys.py"))
    plan.graph.groundwork.save()
    for layout in plan.graph.groundwork.placements:
        assert files_run_by(layout.place) - plumbing <= keyed_files(layout)
    last_of_each_kind = {task.kind: task for task in plan.tasks if task.work}.values()
    for task in (task for task in plan.tasks if task.work):
        before = store.names()
        if task not in last_of_each_kind:
            task.work(store)
            continue
        ran = files_run_by(task.work, store) - plumbing
        made = [by_key[name.partition("/")[2].partition("-")[0]] for name in store.names() - before]
        assert ran and made
        assert not ran - keyed_files(*made)


def test_a_release_that_changes_no_computation_keeps_every_key(tmp_path):
    cells = sweep.plan("ga67-quick", tmp_path).graph.readings.values()
    shown = keys.source_files("sweep/cli", "sweep/dashboard", "sweep/reading", "sweep/clusters")
    assert not keyed_files(*cells) & set(shown)
    assert keys.code_version(()) == keys.digest()  # a recipe without sources covers no code


def test_whole_cells_finish_one_after_another(tiny, tmp_path):
    tasks = sweep.plan(tiny({"axes.contrast": [1, 2, 3]}), tmp_path).tasks
    position = {task: index for index, task in enumerate(tasks)}
    assert all(position[needed] < position[task] for task in tasks for needed in task.after)
    kinds = [task.kind for task in tasks]
    assert kinds[kinds.index("read") :].count("reconstruct") == 2 * 18


def test_too_little_disk_is_refused_before_any_work(tmp_path):
    plan = sweep.plan("quick", tmp_path / "out")
    plan.disk_gb = shutil.disk_usage(tmp_path).free / 1e9
    with pytest.raises(ValueError, match="GB free; choose another folder"):
        sweep.Job(plan, Target())
    assert not (tmp_path / "out").exists()


def test_too_little_memory_is_refused_before_any_work(tmp_path):
    with pytest.raises(ValueError, match=r"workers=100000 needs .* GB of memory"):
        sweep.submit("quick", tmp_path / "out", workers=100_000)
    assert not (tmp_path / "out").exists()
