import json
import shutil
import time
from concurrent.futures import CancelledError

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sweep
from sweep.clusters import Target
from sweep.store.files import Store
from tests.sweep.clusters.support import until


def assert_same_readings(first, second):
    pd.testing.assert_frame_equal(sweep.readings(first), sweep.readings(second), check_exact=True)


def stamps(folder, kind="*"):
    return {p: (p.stat().st_ino, p.stat().st_mtime_ns) for p in folder.glob(f"data/{kind}/*.npz")}


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_results_are_labelled_and_stored(finished):
    results = sweep.open(finished)
    dims = ("reconstruction", "iteration", "fwhm", "beta", "contrast", "realization", "observer")
    assert results.a_l.dims == dims
    assert (results.status == "done").all()
    assert (results.a_l <= np.minimum(results.auc, results.correct_fraction) + 1e-12).all()
    assert results.a_l.sel(reconstruction="OSEM", observer="cnpw", contrast=1.5).min() > 0.6
    assert results.fwhm.attrs["units"] == "voxels"
    assert json.loads(results.attrs["study"])["acquisition"]["counts"] == 1e6
    assert "numba" in json.loads(results.attrs["versions"])
    xr.testing.assert_identical(xr.load_dataset(finished / "results.nc"), results)


def test_extending_a_grid_gives_the_same_readings(tiny, client, finished, tmp_path):
    jobs = []
    for smaller in ({"axes.iteration": 1, "axes.fwhm": 2, "axes.observer": "vs"}, {}):
        before = stamps(tmp_path)
        jobs.append(sweep.submit(tiny(smaller), tmp_path, client=client))
        jobs[-1].result()
        assert before.items() <= stamps(tmp_path).items()
    assert_same_readings(tmp_path, finished)
    assert sweep.open(tmp_path, revision=1).a_l.size == jobs[0].partial().a_l.size == 1


def test_a_new_observer_or_width_reconstructs_nothing(tiny, client, copy):
    study = tiny({"axes.fwhm": [0, 1, 2, 4], "axes.observer": ["cnpw-bks", "vs-intensity", "ch"]})
    before = stamps(copy, "slab")
    job = sweep.submit(study, copy, client=client)
    assert (job.result().status == "done").all()
    assert job.plan.reconstructions == 0
    assert stamps(copy, "slab") == before


def test_a_wider_filter_gets_wider_slabs_from_the_same_reconstructions(
    tiny, client, finished, tmp_path
):
    job = sweep.submit(tiny({"axes.fwhm": [0, 2, 6]}), tmp_path / "wide", client=client)
    assert_same_readings(job.result().sel(fwhm=[0, 2]), finished)
    assert job.plan.reconstructions == sweep.plan(tiny(), tmp_path / "new").reconstructions


def test_a_finished_study_needs_no_task(tiny, copy):
    job = sweep.submit(tiny(), copy)
    assert (job.result().status == "done").all()
    assert (job.plan.tasks, job.progress.state) == ([], "finished")


def test_a_rerun_keeps_the_results_file_unless_it_is_damaged(tiny, copy):
    path = copy / "results.nc"
    before = path.stat().st_ino
    results = sweep.submit(tiny(), copy).result()
    assert path.stat().st_ino == before
    path.write_bytes(path.read_bytes()[:1000])
    sweep.submit(tiny(), copy).result()
    xr.testing.assert_identical(xr.load_dataset(path), results)


def test_a_store_gives_back_arrays_of_every_form(tmp_path):
    arrays = {
        "fortran": np.asfortranarray(np.arange(24, dtype=">f4").reshape(2, 3, 4)),
        "records": np.array([(1.5, True)], [("rating", "f8"), ("seen", "?")]),
        "text": np.array("β"),
        "none": np.zeros((0, 3)),
    }
    store = Store(tmp_path)
    store.create()
    store.save("kind/key", arrays)
    loaded = store.load("kind/key")
    assert loaded.keys() == arrays.keys()
    for name, array in loaded.items():
        np.testing.assert_array_equal(array, arrays[name], strict=True)
        assert array.flags.writeable


def test_cancelling_keeps_the_work_and_frees_the_folder(tiny, client, finished, tmp_path):
    folder, cancelled = tmp_path / "store", tmp_path / "cancelled"

    def hold_up_every_cell(store):
        while not cancelled.exists():
            time.sleep(0.01)

    plan = sweep.plan(tiny(), folder)
    [task for task in plan.tasks if task.kind == "reconstruct"][5].work = hold_up_every_cell
    job = sweep.Job(plan, Target(client=client))
    try:
        before = until(lambda: stamps(folder, "slab"))
        assert (job.partial().status == "pending").all()
        job.cancel()
    finally:
        cancelled.touch()
    with pytest.raises(CancelledError):
        job.result()
    until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.active_keys)).values()))
    sweep.submit(tiny(), folder, client=client).result()
    assert before.items() <= stamps(folder).items()
    assert_same_readings(folder, finished)


def test_a_foreign_folder_is_left_alone(tiny, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    for folder in (tmp_path, tmp_path / "thesis.tex"):
        with pytest.raises(ValueError, match="holds something other than a sweep"):
            sweep.submit(tiny(), folder)
    with pytest.raises(ValueError, match="holds no sweep"):
        sweep.open(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_store_of_a_later_format_is_refused(copy):
    (copy / "spect-sweep.json").write_text('{"format": 3}')
    with pytest.raises(ValueError, match="upgrade spect-sweep"):
        sweep.open(copy)


def test_a_store_holds_no_pickle(finished):
    store = Store.existing(finished)
    arrays = [array for name in store.names() for array in store.load(name).values()]
    assert len(arrays) > 100
    assert not any(array.dtype.hasobject for array in arrays)


def test_any_setting_is_an_axis_and_blocks_keep_their_own_grid(tiny, client, copy, finished):
    blocks = [
        {"name": "OSEM", "subsets": 6},
        {"name": "MAP", "algorithm": "depierro", "subsets": 6, "iteration": 2, "beta": 0.1},
    ]
    axis = "reconstruction.attenuation_correction"
    study = tiny({"reconstruction": blocks, f"axes.{axis}": [True, False], "axes.observer": "cnpw"})
    results = sweep.submit(study, copy, client=client).result()
    assert (results.status == "done").sum() == (4 + 2) * 2
    assert (results.status.sel(reconstruction="MAP", beta=0) == "not requested").all()
    labels = {"reconstruction": "OSEM", "iteration": 3, "fwhm": 0}
    corrected, plain = (sweep.images(results, labels | {axis: on}) for on in (True, False))
    assert corrected.image(0, "background").sum() > 2 * plain.image(0, "background").sum()
    np.testing.assert_array_equal(
        corrected.image(0, "present"), sweep.images(finished, labels).image(0, "present")
    )
    xr.testing.assert_equal(xr.load_dataset(copy / "results.nc"), results)
