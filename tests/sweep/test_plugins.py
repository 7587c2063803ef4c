import shutil
import subprocess
import sys
import textwrap
from functools import cache, partial, singledispatch, update_wrapper

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import recon
import sweep
from sweep.plugins.code import PluginCode
from sweep.plugins.fingerprint import Fingerprint
from sweep.study.grid import strategies
from sweep.study.plugins import Plugin, observer_from

SOURCE = """
import dataclasses
import numpy as np
from scipy import ndimage

GAIN = 1.0

def _sigma(fwhm):
    return fwhm / 2.354820045

def smooth(volume, fwhm, weights):
    volume *= GAIN * np.load(weights)
    return ndimage.gaussian_filter(volume, _sigma(fwhm), mode=["reflect", "constant", "constant"])

@dataclasses.dataclass
class Brightest:
    power: float = 1.0

    def fit(self, training):
        return self

    def read(self, image, region, background, rng):
        excess = np.where(region, image - background.exact, -np.inf)
        return excess.max() * self.power, *np.unravel_index(excess.argmax(), excess.shape)
"""
BLOCK = """
[[reconstruction]]
name = "own"
subsets = 6
postfilter = { use = "mine:smooth", files = { weights = "weights.npy" }, reach_slices = 3 }

[observers.brightest]
use = "mine.py:Brightest"
parameters = { power = 2 }
"""


@pytest.fixture
def project(tiny_file, tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    np.save(tmp_path / "weights.npy", 1.0)
    text = tiny_file.read_text() + 'observer = ["ch", "cnpw", "brightest"]\n' + BLOCK
    (tmp_path / "study.toml").write_text(text)
    return tmp_path


def cells(project, overrides=None):
    """Name each cell's file, by reconstruction and observer."""
    graph = sweep.plan(sweep.Study.load(project / "study.toml", overrides), project / "out").graph
    names = np.array([readings.name for _, readings in sorted(graph.readings.items())])
    return names.reshape(2, -1, 3)[:, -1]


def edit(project, old, new):
    (project / "mine.py").write_text(SOURCE.replace(old, new))


def test_a_change_invalidates_the_plug_ins_cells_and_only_those(project):
    before = cells(project)
    of_filter, of_observer = [[0, 0, 0], [1, 1, 1]], [[0, 0, 1], [0, 0, 1]]
    for old, new, expected in [
        ("GAIN = 1.0", "# a remark\n\nGAIN = 1.0\nUNUSED = 2", np.zeros((2, 3))),
        ("GAIN = 1.0", "GAIN = 1.5", of_filter),
        ("2.354820045", "2.4", of_filter),
        ("image - background.exact", "image", of_observer),
    ]:
        edit(project, old, new)
        np.testing.assert_array_equal(cells(project) != before, expected)
    edit(project, "", "")
    changed = cells(project, {"observers.brightest.parameters.power": 3})
    np.testing.assert_array_equal(changed != before, of_observer)
    np.save(project / "weights.npy", 2.0)
    np.testing.assert_array_equal(cells(project) != before, of_filter)


def test_plug_ins_run_and_opening_the_store_never_runs_them(project, client, finished):
    out = shutil.copytree(finished, project / "out")
    job = sweep.submit(project / "study.toml", out, client=client)
    results = job.result()
    assert job.plan.reconstructions == 0
    ours, theirs = (sweep.readings(results.sel(reconstruction=name)) for name in ("OSEM", "own"))
    np.testing.assert_allclose(theirs.rating, ours.rating, rtol=2e-3, atol=1e-3)
    assert results.a_l.sel(observer="brightest").max() > 0.5
    assert sweep.plan(project / "study.toml", out).tasks == []

    (project / "mine.py").write_text("raise SystemExit(9)")
    script = "import sweep; shown = sweep.images(%r, reconstruction='own', iteration=1, fwhm=2); "
    script += "print(shown.image(0, 'present').max())"
    shown = subprocess.check_output([sys.executable, "-c", script % str(out)], cwd=project)
    expected = sweep.images(out, reconstruction="OSEM", iteration=1, fwhm=2).image(0, "present")
    assert float(shown) == pytest.approx(expected.max(), rel=1e-5)


def test_algorithms_from_a_notebook_equal_ours(tiny, client, finished, tmp_path):
    def yielding(projector, counts, subsets):
        for iterate in recon.osem_iterates(projector, counts, subsets=subsets):
            yield iterate.volume()

    def once(projector, counts, rounds):
        return recon.osem(projector, counts, subsets=6, iterations=rounds)

    blocks = [
        {"name": "yielding", "algorithm": yielding, "subsets": 6},
        {"name": "counting", "algorithm": "recon:osem", "subsets": 6},
        {"name": "once", "algorithm": {"use": once, "parameters": {"rounds": 9}}},
    ]
    axis = "reconstruction.once.algorithm.parameters.rounds"
    study = tiny({"reconstruction": blocks, f"axes.{axis}": [3], "axes.observer": "cnpw"})
    results = sweep.submit(study, tmp_path, client=client).result()
    expected = sweep.open(finished).sel(observer="cnpw")
    for name, own, iteration in (
        ("yielding", 1, 1),
        ("counting", 1, 1),
        ("counting", 3, 3),
        ("once", 1, 3),
    ):
        pd.testing.assert_series_equal(
            sweep.readings(results.sel(reconstruction=name, iteration=own)).rating,
            sweep.readings(expected.sel(iteration=iteration)).rating,
            atol=1e-3,
        )


def test_a_failing_plug_in_fails_its_own_cells_with_the_cause(tiny, client, finished, tmp_path):
    blocks = [
        {"name": "OSEM", "subsets": 6},
        {"name": "bad", "subsets": 6, "postfilter": lambda volume: volume * np.nan},
    ]
    out = shutil.copytree(finished, tmp_path / "out")
    study = tiny({"reconstruction": blocks, "axes.observer": "cnpw", "axes.iteration": 1})
    with pytest.warns(UserWarning, match="1 cells failed.*gave NaN"):
        results = sweep.submit(study, out, client=client).result()
    assert results.status.sel(fwhm=0).values.ravel().tolist() == ["done", "failed"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"reconstruction.postfilter": "nowhere:f"}, "cannot load 'nowhere:f': ModuleNotFound"),
        ({"reconstruction.postfilter": "numpy:pi"}, "is a float; name a function"),
        ({"reconstruction.postfilter": lambda volume, strength: volume}, "argument: 'strength'"),
        ({"reconstruction.postfilter": lambda volume: volume}, "axes.fwhm would have no effect"),
        ({"axes.observer": [dict]}, "it needs a method fit"),
    ],
)
def test_a_plug_in_that_cannot_work_is_refused_at_once(tiny, tmp_path, overrides, message):
    with pytest.raises(ValueError, match=message):
        sweep.plan(tiny(overrides), tmp_path)


def test_a_fingerprint_covers_captured_values_of_every_kind():
    def scaler(factor):
        return lambda volume: volume * factor

    class Model:
        def __init__(self, weights):
            self.weights = weights

    makers = [
        scaler,
        lambda x: scaler(np.full(3, x)),
        lambda x: scaler({"deep": [{x}]}),
        lambda x: partial(ndimage.gaussian_filter, sigma=x),
        lambda x: Model(np.arange(x)),
        lambda x: update_wrapper(partial(scaler, x), scaler),
        lambda x: update_wrapper(Model(x), scaler),
        lambda x: singledispatch(scaler(x)),
        lambda x: cache(scaler(x)),
        lambda x: scaler(np.random.default_rng(x)),
        lambda x: lambda volume, factor=x: volume,
    ]
    for make in makers:
        one, same, other = (Fingerprint(make(x)).value for x in (1, 1, 2))
        assert one == same != other


def test_a_fingerprint_is_the_same_in_another_process_and_follows_imports(tmp_path):
    (tmp_path / "main.py").write_text(
        textwrap.dedent("""
        import numba, helper
        from sweep.plugins.fingerprint import Fingerprint
        NAMES = {"a", "b", "c", "d"}
        fast = numba.njit(lambda x: x + 1)
        print(Fingerprint(lambda volume: fast(helper.scale(volume)) * len(NAMES)).value)
        """)
    )
    found = []
    for factor in (2, 2, 30):
        (tmp_path / "helper.py").write_text(f"def scale(volume):\n    return {factor} * volume\n")
        found.append(subprocess.check_output([sys.executable, "-B", "main.py"], cwd=tmp_path))
    assert found[0] == found[1] != found[2]


def frozen(folder, use, **more):
    return PluginCode.of(Plugin.model_validate({"use": use, **more}, context={"folder": folder}))


@pytest.mark.parametrize("use", ["entry:run", "entry.py:run"])
def test_a_module_beside_the_plug_in_is_never_stale_or_another_studys(use, tmp_path):
    found = []
    for folder, factor in (("a", 2), ("a", 3), ("b", 5)):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "entry.py").write_text("import aide\nrun = lambda x: aide.times(x)\n")
        (tmp_path / folder / "aide.py").write_text(f"def times(x):\n    return {factor} * x\n")
        found.append(frozen(tmp_path / folder, use))
    assert [code(1) for code in found] == [2, 3, 5]
    assert len({code.key for code in found}) == 3


def test_a_worker_forgets_cached_weights_once_their_file_changes(tmp_path, client):
    (tmp_path / "net.py").write_text(
        "import functools, numpy\n"
        "@functools.cache\n"
        "def load(path):\n    return float(numpy.load(path))\n"
        "def run(x, weights):\n    return x * load(weights)\n"
    )
    worker = next(iter(client.nthreads()))
    for weight in (1.0, 9.0):
        np.save(tmp_path / "w.npy", weight)
        code = frozen(tmp_path, "net:run", files={"weights": "w.npy"})
        assert client.submit(code, 2, workers=[worker], pure=False).result() == 2 * weight


def test_observers_of_concurrent_tasks_share_no_state(project):
    code = frozen(project, "mine:Brightest", parameters={"power": [1]})
    first, second = (observer_from(*code.load()) for _ in range(2))
    first.power.append(2)
    assert second.power == [1]


def test_parameters_reach_a_plug_in_as_they_are_and_an_axis_may_supply_one(tiny):
    def denoise(volume, strength, axes):
        return volume

    own = {"use": denoise, "parameters": {"axes": (1, 2)}}
    axis = "axes.reconstruction.postfilter.parameters.strength"
    study = tiny({"reconstruction.postfilter": own, axis: [0.5, 1.0], "axes.fwhm": None})
    given = [strategy.block.postfilter.keywords for strategy in strategies(study)]
    assert given == [{"axes": (1, 2), "strength": 0.5}, {"axes": (1, 2), "strength": 1.0}]
