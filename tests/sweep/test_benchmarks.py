"""The benchmarks that drive pages still reach their last figure. No time is checked."""

import subprocess
import sys

import pytest


@pytest.mark.slow
@pytest.mark.usefixtures("browser")
@pytest.mark.parametrize(
    ("name", "last"), [("dashboard", "a cell appears"), ("reading_room", "fused")]
)
def test_it_runs_to_its_end(name, last, finished, request):
    command = [sys.executable, "-m", f"benchmarks.{name}", finished]
    done = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1].startswith(last)
