import json
import shlex
import shutil
from dataclasses import replace

import nibabel
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

import recon
import sweep
from recon import io, simulation
from sweep.cli import app, exchange
from sweep.cli.reconstruct import reconstruct
from sweep.store.files import Store
from sweep.store.manifest import Manifest

CELL = {"iteration": 3, "fwhm": 0}
SCORES = ["a_l", "a_l_se", "auc", "auc_se", "correct_fraction", "at_floor", "n_pairs"]


def observed(folder, **options):
    stacks = {name: folder / f"{name}.npy" for name in ("images", "backgrounds", "regions")}
    return sweep.observe(truth=folder / "truth.csv", **stacks, **options)


def assert_same_scores(found, expected):
    for name in found.observer.values:
        ours, theirs = (results.sel(observer=name) for results in (found, expected))
        assert ours.a_l.item() == theirs.a_l.item()
        assert [ours[s].item() for s in SCORES] == pytest.approx(
            [theirs[s].item() for s in SCORES], nan_ok=True
        )


def assert_projections_give_the_slices(folder, images, iterations):
    truth, slices = pd.read_csv(folder / "truth.csv"), np.load(folder / "images.npy")
    blur = json.loads((folder / "export.json").read_text())["projections"]["collimator"]
    for row in truth.iloc[images].itertuples():
        scan = io.read_projections(folder / row.projections)
        projector = recon.Projector(
            scan.geometry,
            mu_per_cm=io.read_volume(folder / row.mu).values,
            collimator=recon.Collimator(**blur),
            support=np.load(folder / f"projections/support-{row.group}.npy"),
        )
        (counts, *flanks), scatter = scan.counts, None
        if flanks:
            peak, lower, upper = (window.width_kev for window in scan.windows)
            estimate = recon.tew(*flanks, peak_kev=peak, lower_kev=lower, upper_kev=upper)
            scatter = simulation.smooth_scatter(estimate, 6.0)
        volume = recon.osem(projector, counts, subsets=6, iterations=iterations, scatter=scatter)
        assert volume[row.slice] / row.count_level == pytest.approx(slices[row.image], rel=1e-3)


@pytest.fixture(scope="module")
def exported(finished, tmp_path_factory):
    return sweep.export(finished, tmp_path_factory.mktemp("export"), projections=True, **CELL)


def test_observing_an_export_reproduces_the_sweep(finished, exported):
    found, expected = observed(exported), sweep.open(finished)
    assert found.observer.values.tolist() == ["cnpw", "vs"]
    assert "Left out: observer ch needs at least 8" in found.notes
    assert_same_scores(found, expected.sel(CELL))
    assert found.a_l.dims == expected.squeeze("contrast").a_l.dims
    assert set(found) == {*expected, "best", "tied", "caveat", "decided", "shortfall"}


def test_exported_projections_reconstruct_to_the_sweeps_slices(exported):
    assert_projections_give_the_slices(exported, [0, 35], iterations=3)


def test_the_reconstruct_command_reads_exported_projections(exported, tmp_path):
    row, out = pd.read_csv(exported / "truth.csv").iloc[35], tmp_path / "image.nii"
    options = {"collimator": "3.7,0.0597,4.1", "subsets": "6", "iterations": 3}
    reconstruct(exported / row.projections, out, mu=exported / row.mu, **options)
    found = nibabel.load(out).get_fdata().T[row.slice] / row.count_level
    expected = np.load(exported / "images.npy")[35]
    # The command does not know the body's outline, so it only comes close.
    assert np.linalg.norm(found - expected) < 0.1 * np.linalg.norm(expected)


def test_axes_realizations_clusters_and_display_are_followed(tiny, client, tmp_path):
    changes = {
        "lesions.locations": 20,
        "lesions.training": 4,
        "population.lesions_per_patient": 2,
        "lesions.min_gap_slices": 1,
        "axes.iteration": 1,
        "axes.fwhm": 0,
        "axes.contrast": [0.5, 1],
        "axes.realization": [0, 1],
        "axes.observer": "vs",
        "axes.acquisition.counts": [5e5, 2e6],
        "axes.reading.displayed": [False, True],
    }
    results = sweep.submit(tiny(changes), tmp_path / "run", client=client).result()
    cell = results.sel({"contrast": 1, "realization": 1, "acquisition.counts": 2e6})
    plain, shown = (cell.sel({"reading.displayed": flag}) for flag in (False, True))
    folder = sweep.export(plain, tmp_path / "plain", projections=True)
    assert_projections_give_the_slices(folder, [15], iterations=1)
    assert_same_scores(observed(folder, observer="vs"), plain)
    sweep.export(shown, tmp_path / "shown")
    observed(tmp_path / "shown", observer="vs", readings=tmp_path / "readings.csv")
    ratings = sorted(pd.read_csv(tmp_path / "readings.csv").rating)
    assert ratings == pytest.approx(sorted(sweep.readings(shown).rating))


@pytest.mark.slow
def test_scatter_windows_are_exported_for_tew(tiny, client, tmp_path):
    changes = {
        "acquisition.isotope": "Tc-99m",
        "acquisition.simulator": "monte-carlo",
        "acquisition.photons": 50_000,
        "acquisition.lesion_photons": 2000,
        "reconstruction.scatter_fwhm_px": 6,
        "lesions.locations": 4,
        "lesions.training": 2,
        "axes.observer": "cnpw",
    }
    results = sweep.submit(tiny(changes), tmp_path / "run", client=client).result()
    folder = sweep.export(results, tmp_path / "out", CELL, projections=True)
    assert_projections_give_the_slices(folder, [0, 7], iterations=3)


@pytest.mark.slow
def test_own_anatomies_postfilter_and_projections(tiny, client, tmp_path):
    z, y, x = np.indices((16, 32, 32))
    phantoms = []
    for radius in (9, 11):
        organ = (np.hypot(y - 13, x - 18) < 4.5) & (z > 3) & (z < 13)
        np.save(tmp_path / f"{radius}.npy", 1 * (np.hypot(y - 15, x - 16) < radius) + organ)
        labels = {"path": tmp_path / f"{radius}.npy", "voxel_mm": 10}
        tissues = {"soft": {"label": 1}, "organ": {"label": 2, "uptake": 3}}
        phantoms.append({"labels": labels, "tissues": tissues})
    (tmp_path / "mine.py").write_text("def same(volume):\n    return volume")
    changes = {
        "phantom": phantoms,
        "acquisition.counts": 1e8,
        "acquisition.matrix": 32,
        "acquisition.voxel_mm": 10,
        "lesions.sites": "organ",
        "reconstruction.postfilter": f"{tmp_path}/mine.py:same",
        "axes.iteration": 2,
        "axes.fwhm": None,
        "axes.observer": ["cnpw", "vs"],
    }
    results = sweep.submit(tiny(changes), tmp_path / "run", client=client).result()
    (tmp_path / "mine.py").unlink()
    folder = sweep.export(tmp_path / "run", tmp_path / "out", projections=True)
    assert_same_scores(observed(folder), results)
    assert_projections_give_the_slices(folder, [1, 3], iterations=2)

    # With so little noise, a scan can be the background of another study, which exports in turn.
    changes = {
        "phantom": phantoms[0] | {"projections": folder / "projections/00000-absent.hs"},
        "acquisition": {"isotope": "In-111", "counts": 1e6, "simulator": "analytic"},
        "lesions.sites": "organ",
        "axes.observer": "cnpw",
    }
    results = sweep.submit(tiny(changes), tmp_path / "again", client=client).result()
    folder = sweep.export(results, tmp_path / "second", CELL, projections=True)
    assert_projections_give_the_slices(folder, [1], iterations=3)


def test_plug_ins_in_a_manifest_are_never_run(finished, tmp_path):
    store = shutil.copytree(finished, tmp_path / "store")
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\nf = print")
    path, plugin = store / "manifests/1.json", f"{tmp_path}/mine.py:f"
    manifest = json.loads(path.read_text())
    manifest["study"]["reconstruction"][0] |= {"algorithm": plugin, "postfilter": plugin}
    manifest["study"]["axes"]["observer"] = [plugin]
    path.write_text(json.dumps(manifest))
    folder = sweep.export(store, tmp_path / "out", CELL, projections=True)
    assert len(list(folder.glob("projections/*.hs"))) == 36
    assert not (tmp_path / "ran").exists()


def test_simulations_under_other_keys_ask_for_a_new_run(finished, tmp_path):
    store = shutil.copytree(finished, tmp_path / "store")
    manifest = Manifest.read(Store(store))
    replace(manifest, as_given=manifest.as_given | {"seed": 2}).publish(Store(store))
    with pytest.raises(ValueError, match="Run the study again"):
        sweep.export(store, tmp_path / "out", CELL, projections=True)
    assert (sweep.export(store, tmp_path / "out", CELL) / "images.npy").exists()


@pytest.mark.parametrize(
    ("select", "message"),
    [
        (["fwhm=2"], "choose one iteration"),
        (["fwhm=1"], "fwhm must be one of 0, 2"),
        (["fhwm=2"], "no axis 'fhwm'"),
        (["fwhm"], "KEY=VALUE"),
        (["fwhm=0", "fwhm=2"], "twice"),
    ],
)
def test_a_bad_selection_writes_nothing(finished, tmp_path, select, message):
    with pytest.raises(ValueError, match=message):
        exchange.export(finished, tmp_path / "out", select)
    assert not (tmp_path / "out").exists()


def test_nothing_is_overwritten(finished, tmp_path):
    (tmp_path / "truth.csv").write_text("mine")
    for out in (tmp_path, tmp_path / "truth.csv"):
        with pytest.raises(ValueError, match="new or empty folder"):
            sweep.export(finished, out, CELL)
    assert (tmp_path / "truth.csv").read_text() == "mine"


def test_the_command_that_export_prints_gives_the_sweeps_areas(finished, tmp_path, capsys):
    exchange.export(finished, tmp_path / "my slices", ["iteration=1", "fwhm=2.0"])
    _, *arguments = shlex.split(capsys.readouterr().out.splitlines()[-1])
    run = CliRunner().invoke(app, [*arguments, "--out", str(tmp_path / "results.nc")])
    assert run.exit_code == 0, run.exception
    expected = sweep.open(finished).sel(iteration=1, fwhm=2)
    assert_same_scores(xr.load_dataset(tmp_path / "results.nc"), expected)
