import subprocess
import sys
from types import SimpleNamespace

import nbformat
import pytest

import sweep
from sweep.dashboard.notebook import JobView
from sweep.results.reader import StoreReader
from sweep.store.files import Store
from sweep.store.progress import Progress


@pytest.mark.slow
def test_a_displayed_job_updates_while_the_kernel_works(held, page, tmp_path):
    cells = [
        f"import sweep; job = sweep.submit({str(held)!r}, {str(tmp_path / 's')!r}, workers=1)",
        "job",
        f"print(job.done()); open({str(tmp_path / 'go')!r}, 'w').close()",
        "job.result()",
    ]
    path = tmp_path / "job.ipynb"
    nbformat.write(
        nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells))), path
    )
    subprocess.run([sys.executable, "-m", "jupyter", "execute", "--inplace", path], check=True)
    _, (shown,), (done,), _ = (cell.outputs for cell in nbformat.read(path, 4).cells)
    assert done.text == "False\n"
    area = sweep.open(tmp_path / "s").a_l.values.flat[0]
    page.set_content(shown.data["text/html"])
    for text in ("8 of 8", "finished", "Best for", f"{area:.3f} ±"):
        assert text in page.inner_text("body")
    assert "As of" not in page.inner_text("body")


def test_a_job_without_observers_answers_by_its_first_metric(measured):
    job = SimpleNamespace(progress=Progress("finished"))
    page = JobView(job, StoreReader(Store(measured))).bundle(with_answers=True)["text/html"]
    assert "Best by recovery" in page and f"{sweep.open(measured).recovery.max():.3f} ±" in page


def test_a_comparison_shows_its_cells_and_few_digits(finished):
    results = sweep.open(finished).sel(observer="vs", fwhm=2)
    found = sweep.compare(results.sel(iteration=3), results.sel(iteration=1))
    assert repr(found).startswith(f"Comparison(difference={found.difference:.3g}, se=")
    assert repr(found).endswith("of (iteration 3) minus (iteration 1)")
