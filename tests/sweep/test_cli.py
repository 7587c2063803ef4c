import re
import shutil
import subprocess
import sys

import pytest

import sweep
from sweep.cli.shared import parse_override
from sweep.cli.tables import print_results


def test_run_prints_every_area_and_each_observers_best(cli, tiny_file, finished, tmp_path):
    out = shutil.copytree(finished, tmp_path / "out")
    run = cli("run", tiny_file, "--out", out)
    assert run.returncode == 0, run.stderr
    results = sweep.open(finished)
    for a_l, se in zip(results.a_l.values.flat, results.a_l_se.values.flat, strict=True):
        assert f"{a_l:.3f} ± {se:.3f}" in run.stdout
    top = results.a_l.sel(observer="cnpw").squeeze().stack(cell=[...]).idxmax().item()
    assert f"cnpw, contrast 1.5: best is OSEM, iteration {top[0]}, FWHM {top[1]:g} (" in run.stdout
    assert "12 of 12 done" in cli("status", out).stdout


def test_each_area_stands_in_its_own_row_and_column(tiny, client, finished, tmp_path, capsys):
    out = shutil.copytree(finished, tmp_path / "out")
    results = sweep.submit(tiny({"axes.reading.radius_px": [1, 2]}), out, client=client).result()
    print_results(results)
    header, *rows = (re.split(r"  +", row) for row in capsys.readouterr().out.splitlines()[3:12])
    assert header == [
        "reconstruction",
        "iteration",
        "FWHM",
        "reading.radius_px",
        "ch",
        "cnpw",
        "vs",
    ]
    for _, iteration, fwhm, radius, *areas in rows:
        labels = {
            "iteration": int(iteration),
            "fwhm": float(fwhm),
            "reading.radius_px": int(radius),
        }
        assert [area[:5] for area in areas] == [
            f"{a:.3f}" for a in results.a_l.sel(labels).values.flat
        ]


def test_init_writes_a_preset_that_plan_reads_and_never_overwrites(cli, tmp_path):
    assert cli("init", "ga67-quick", cwd=tmp_path).returncode == 0
    plan = cli("plan", "ga67-quick.toml", "--set", "axes.observer=[vs]", cwd=tmp_path)
    assert re.search(r"^reconstructions  \d+ to do$", plan.stdout, re.MULTILINE)
    for word in ("cells            5,", "shared with those above", "GB a worker", "disk", "time"):
        assert word in plan.stdout
    (tmp_path / "ga67-quick.toml").write_text("edited")
    assert "exists already" in cli("init", "ga67-quick", cwd=tmp_path).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["edited"]


def test_bad_input_is_one_line_without_a_traceback(cli, tmp_path):
    run = cli("run", "quick", "--set", "axes.fwhm=-1", cwd=tmp_path)
    assert run.returncode == 2
    assert run.stderr == "error: axes.fwhm: must be greater than or equal to 0, got -1.\n"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("axes.fwhm=[0, 2.5]", ("axes.fwhm", [0, 2.5])),
        ("axes.flag=[False, TRUE]", ("axes.flag", [False, True])),
        ("axes.beta=None", ("axes.beta", None)),
        ("axes.observer=[ch,vs]", ("axes.observer", ["ch", "vs"])),
        ("acquisition.isotope = Tc-99m", ("acquisition.isotope", "Tc-99m")),
        ('axes."acquisition.counts"=[1e6]', ("axes.acquisition.counts", [1e6])),
        ("axes.beta=", ("axes.beta", None)),
    ],
)
def test_set_reads_values_as_a_shell_leaves_them(text, expected):
    assert parse_override(text) == expected


def test_the_command_line_starts_without_the_numerical_libraries():
    script = "import sys, sweep.cli; print({'numpy', 'pydantic', 'dask'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
