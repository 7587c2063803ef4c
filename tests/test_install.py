"""The package works away from the checkout, on the oldest and the newest of what it allows."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import xarray as xr

ROOT = Path(__file__).parents[1]
OLDEST_PYTHON = "3.11"
NEWEST_PYTHON = (ROOT / ".ci/newest-python").read_text().strip()

pytestmark = pytest.mark.slow


def uv(*arguments):
    subprocess.run([ROOT / "uvw", *map(str, arguments)], cwd=ROOT, check=True)


def installed(folder, python, *requirements):
    """Install as a user without a compiler would. Give a function that runs its programs."""
    uv("venv", "--python", python, folder / "env")
    uv("pip", "install", "--python", folder / "env", "--only-binary=:all:", *requirements)
    # A cache of its own, as kernels that were compiled for this copy serve no other.
    outside = os.environ | {"PYTHONPATH": "", "NUMBA_CACHE_DIR": str(folder / "kernels")}

    def run(program, *arguments, cwd):
        command = [folder / "env/bin" / program, *arguments]
        done = subprocess.run(command, cwd=cwd, env=outside, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "Warning" not in done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="module")
def oldest(tmp_path_factory):
    """The wheel, with each direct dependency at its lower bound."""
    folder = tmp_path_factory.mktemp("oldest")
    uv("build", "--wheel", "--out-dir", folder)
    (wheel,) = folder.glob("*.whl")
    # uv lowers only what it is asked for by name, which a wheel's dependencies are not.
    direct = ["--resolution=lowest-direct", "-r", ROOT / "pyproject.toml", "--extra=jupyter"]
    return installed(folder, OLDEST_PYTHON, wheel, *direct)


@pytest.fixture(scope="module")
def newest(tmp_path_factory, require):
    """The last commit, with the newest of everything."""
    require((ROOT / ".git").exists(), "this is not a git checkout")
    requirement = f"spect-sweep[jupyter] @ git+{ROOT.as_uri()}"
    folder = tmp_path_factory.mktemp("newest")
    return installed(folder, NEWEST_PYTHON, requirement, "--no-binary=spect-sweep")


@pytest.fixture(params=["oldest", "newest"])
def run(request):
    return request.getfixturevalue(request.param)


def test_a_sweep_runs_and_resumes(run, tmp_path):
    def sweep(*options):
        tiny = ROOT / "tests/sweep/tiny.toml"
        printed = run("spect-sweep", "run", tiny, "--out=s", *options, cwd=tmp_path)
        to_do = int(re.search(r"(\d+) reconstructions to do", printed)[1])
        return to_do, xr.load_dataset(tmp_path / "s/results.nc")

    assert "reconstruct" in run("spect-sweep", "--help", cwd=tmp_path)
    assert "--workers" in run("spect-sweep", "run", "--help", cwd=tmp_path)
    to_do, first = sweep("--set", "axes.observer=[cnpw]")
    assert to_do > 0
    to_do, resumed = sweep("--set", "axes.observer=[cnpw,vs]")
    assert to_do == 0
    assert (resumed.status == "done").all()
    xr.testing.assert_equal(resumed.a_l.sel(observer=["cnpw"]), first.a_l)
    assert (sweep()[1].a_l > 0).all()
    run("python", ROOT / "tests/use_each_dependency.py", "s", cwd=tmp_path)


def test_a_lost_peer_breaks_no_other_connection(run, tmp_path):
    run("python", ROOT / "tests/lose_a_peer.py", cwd=tmp_path)


@pytest.mark.parametrize(
    ("preset", "area", "cells"), [("quick", "a_l", 18), ("cardiac-quick", "auc", 12)]
)
def test_the_quick_studies_run_at_their_full_size(run, tmp_path, preset, area, cells):
    run("spect-sweep", "run", preset, cwd=tmp_path)
    results = xr.load_dataset(tmp_path / "runs" / preset / "results.nc")
    assert (results[area] > 0.4).sum() == cells
