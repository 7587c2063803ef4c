"""Sweeps from a script that has Dask's ordinary, default client."""

import subprocess
import sys

import pandas as pd
import pytest
import xarray as xr

import sweep

SCRIPT = """
import copy, sys
import dask, distributed, sweep

if __name__ == "__main__":
    study, folder, kind = sys.argv[1:]
    shape = {"n_workers": 1, "threads_per_worker": 4} if kind == "threads" else {"n_workers": 2}
    loopback = {
        "protocol": "tcp://",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with distributed.Client(processes=kind == "processes", **shape, **loopback) as client:
        config = copy.deepcopy(dask.config.config)
        sweep.run(study, folder, client=client)
        assert distributed.default_client() is client
        assert dask.config.config == config
        assert client.submit(abs, -3).result() == 3
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tiny", "quick"])
def test_threads_processes_and_no_client_give_equal_results(name, tiny_file, tmp_path):
    study = tiny_file if name == "tiny" else name
    (script := tmp_path / "script.py").write_text(SCRIPT)
    sweep.submit(study, tmp_path / "none").result()
    expected = xr.load_dataset(tmp_path / "none/results.nc")
    assert (expected.status == "done").all()
    for kind in ("threads", "processes"):
        subprocess.run([sys.executable, script, study, tmp_path / kind, kind], check=True)
        xr.testing.assert_equal(xr.load_dataset(tmp_path / kind / "results.nc"), expected)
        readings = (sweep.readings(tmp_path / folder) for folder in (kind, "none"))
        pd.testing.assert_frame_equal(*readings, check_exact=True)
