import subprocess
import sys

import nbformat
import pytest

import sweep


@pytest.mark.slow
def test_a_displayed_job_updates_while_the_kernel_works(held, tmp_path):
    cells = [
        f"import sweep; job = sweep.submit({str(held)!r}, {str(tmp_path / 's')!r}, workers=1)",
        "job",
        f"print(job.done()); open({str(tmp_path / 'go')!r}, 'w').close()",
        "import threading\nfor t in threading.enumerate(): t.name != 'job-display' or t.join()",
    ]
    path = tmp_path / "job.ipynb"
    nbformat.write(
        nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells))), path
    )
    subprocess.run([sys.executable, "-m", "jupyter", "execute", "--inplace", path], check=True)
    _, (shown,), (done,), _ = (cell.outputs for cell in nbformat.read(path, 4).cells)
    assert done.text == "False\n"
    area = sweep.open(tmp_path / "s").a_l.values.flat[0]
    for text in ("8 of 8", "finished", "Best for", f"{area:.3f} ±"):
        assert text in shown.data["text/html"]
