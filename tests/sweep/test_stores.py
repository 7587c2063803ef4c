"""What a release stored must open in every later one. Never remake a file in stores/."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import sweep

STORES = Path(__file__).with_name("stores")


@pytest.mark.parametrize("version", [1])
def test_a_store_of_each_released_format_opens_whole(version, tmp_path):
    shutil.unpack_archive(STORES / f"format-{version}.zip", tmp_path)
    results = sweep.open(tmp_path / "sweep")
    written = xr.load_dataset(tmp_path / "sweep/results.nc")
    errors = ["a_l_se", "auc_se"]  # format 1 gave them even for these 4 pairs
    xr.testing.assert_equal(results[list(written)].drop_vars(errors), written.drop_vars(errors))
    assert results[errors].to_array().isnull().all()
    assert (results.n_pairs == 4).all()
    assert not sweep.best(results).best.any()
    assert (sweep.pool(results).status == "done").all()
    assert len(sweep.readings(results)) == results.a_l.size * 2 * 4
    shown = sweep.images(results, fwhm=2)
    np.testing.assert_allclose(
        shown.image(0, "present"), np.load(tmp_path / "slice.npy"), atol=1e-5
    )
    assert shown.region(0)[tuple(shown.cases[["y", "x"]][0])]
    assert shown.anatomy(0).max() > 0.1
    answers = sweep.load_ratings([tmp_path / "reading"]).table
    assert sorted(answers.reader.unique()) == ["cnpw", "scripted"]
