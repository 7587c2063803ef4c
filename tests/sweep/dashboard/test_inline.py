"""The dashboard in a notebook: it works for whoever is logged in, and the file opens nothing."""

import json
import os
import secrets
import sys
import time
from urllib.parse import urlsplit

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient
from playwright.sync_api import expect

from tests.sweep.clusters.support import until
from tests.sweep.servers import running

pytestmark = pytest.mark.slow

OFFLINE = [
    "--allow-root",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--LabApp.expose_app_in_browser=True",
]


def notebook_of(*cells):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    return nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)], metadata=kernel)


def token_of(link):
    return urlsplit(link).query.partition("=")[2]


def test_no_output_holds_the_token(held, tmp_path):
    notebook = notebook_of(
        f"import sweep; job = sweep.submit({str(held)!r}, 's', workers=1)",
        "served = job.dashboard(); served",
        "print(served, repr(served)); vars(served), served.url",
        "job",
        "%xmode verbose\nlink = served.url\ndef fail(served, link): 1 / 0\nfail(served, link)",
        "open('links', 'w').write(' '.join([link, job.dashboard().url, sweep.Dashboard('s').url]))",
        "open('go', 'w').close(); job.result()",
    )
    NotebookClient(
        notebook, allow_errors=True, resources={"metadata": {"path": tmp_path}}
    ).execute()
    saved, links = nbformat.writes(notebook), (tmp_path / "links").read_text().split()
    assert [o.ename for c in notebook.cells for o in c.outputs if "ename" in o] == [
        "ZeroDivisionError"
    ]
    assert token_of(links[0]) not in saved
    assert links == [links[0]] * 3


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A real JupyterLab with its proxy, under a base URL. Gives the server's own record."""
    folder = tmp_path_factory.mktemp("lab")
    environment = os.environ | {"JUPYTER_TOKEN": secrets.token_hex()}
    environment |= {f"JUPYTER_{name}_DIR": str(folder) for name in ("RUNTIME", "CONFIG", "DATA")}
    options = ["--ip=127.0.0.1", "--port=0", "--no-browser", "--ServerApp.base_url=/lab/ada/"]
    command = [sys.executable, "-m", "jupyterlab", *options, *OFFLINE]
    with running(command, cwd=folder, env=environment) as server:
        record = folder / f"jpserver-{server.pid}.json"
        while not record.with_name(f"{record.stem}-open.html").exists():
            assert server.poll() is None
            time.sleep(0.1)
        yield json.loads(record.read_bytes()) | {"folder": folder}


def run_all(tab):
    tab.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'"
    )
    tab.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")


def expect_dashboard(frame):
    frame.get_by_role("button", name="Ranking").click()
    expect(frame.locator(".ranks tr")).to_have_count(15)


@pytest.mark.parametrize(
    ("host", "proxy"), [("127.0.0.1", None), ("localhost", False)], ids=["proxied", "cross-site"]
)
def test_it_shows_in_jupyterlab_and_is_not_saved(lab, browser, finished, tmp_path, host, proxy):
    path, go = lab["folder"] / f"{proxy}.ipynb", tmp_path / "go"
    cells = [
        "import os, time, sweep",
        f"served = sweep.Dashboard({str(finished)!r}, proxy={proxy}); served",
        f"while not os.path.exists({str(go)!r}): time.sleep(0.1)",
        f"served.close(); os.remove({str(go)!r})",
    ]
    nbformat.write(notebook_of(*cells), path)
    expect.set_options(timeout=120_000)
    with browser.new_context(viewport={"width": 1280, "height": 1400}) as context:
        context.set_default_timeout(120_000)
        tab = context.new_page()
        base = f"http://{host}:{lab['port']}{lab['base_url']}"
        tab.goto(f"{base}doc/tree/{path.name}?token={lab['token']}")
        run_all(tab)  # the next cell keeps the kernel busy
        expect_dashboard(frame := tab.frame_locator(".jp-OutputArea iframe"))
        frame.get_by_role("button", name="Cases").click()
        expect(frame.locator(".marks")).to_have_count(2)
        left, right = frame.locator(".bk-Figure").all()
        until(lambda: left.bounding_box()["y"] == right.bounding_box()["y"])

        anchor = tab.get_by_role("link", name="Open the dashboard in a new tab")
        link = anchor.get_attribute("href")
        assert link.startswith("/lab/ada/proxy/" if proxy is None else "http://127.0.0.1:")
        with context.expect_page() as opened:
            anchor.click()
        expect_dashboard(opened.value)
        opened.value.close()

        tab.evaluate("jupyterapp.shell.currentWidget.context.save()")
        assert "<iframe" in path.read_text()
        assert token_of(link) not in path.read_text()

        tab.reload()
        expect_dashboard(tab.frame_locator(".jp-OutputArea iframe"))

        go.touch()
        until(lambda: not go.exists())
        tab.reload()
        expect(tab.get_by_text("Run this cell to show the dashboard")).to_be_visible()
        expect(tab.locator(".jp-OutputArea iframe")).to_be_hidden()


def write_aimless_marks(path):
    """Write ratings whose marks lie anywhere, so that no radius takes in the aimed ones."""
    rng, truth = np.random.default_rng(0), np.arange(400) % 2
    mark_x, mark_y = rng.uniform(0, 60, (2, len(truth)))
    ratings = {"case": range(len(truth)), "truth": truth, "rating": rng.normal(truth)}
    marks = {"mark_x": mark_x, "mark_y": mark_y, "site_x": 30, "site_y": 30}
    pd.DataFrame({"strategy": "A", "reader": "R"} | ratings | marks).to_csv(path, index=False)


def test_a_reopened_notebook_keeps_its_figures_states_and_messages(
    lab, browser, finished, ragged, held, tmp_path
):
    write_aimless_marks(marks := tmp_path / "marks.csv")
    submit = f"sweep.submit({str(held)!r}, {str(tmp_path / 's')!r}, workers=1)"
    shown = [
        f"%xmode minimal\nimport sys, numpy, sweep; r = sweep.open({str(finished)!r})",
        f"sweep.figures.curves({str(ragged)!r}, x='displayed', fwhm=numpy.array([0, 2]))",
        "from types import SimpleNamespace\n"
        "from sweep.dashboard import notebook as n\n"
        "job = SimpleNamespace(progress=n.Progress('finished'), wait=lambda timeout: True)\n"
        f"n.display_live(job, n.Cells({str(ragged)!r}).reader)",
        "vs = r.sel(observer='vs', fwhm=2); vs.a_l.plot();",
        f"job = {submit}; job",
    ]
    says = {
        "sweep.compare(vs.sel(iteration=3), vs.sel(iteration=1))": "(iteration 3) minus (iter",
        "sweep.best(sweep.pool(r))": "source is pooled; pass the results themselves",
        "sweep.figures.curves(r.a_l)": "the results themselves, with metric='a_l'",
        "sweep.compare(vs.a_l, vs.a_l)": "the results themselves, with metric='a_l'",
        submit: "a job of this very session",
        "job.cancel(); job.result()": "the job was cancelled; use partial()",
        f"!{{sys.executable}} -m sweep analyze {marks} --radius-px 3": "it shows no plateau",
        f"job = {submit}; job": "If that is old, rerun this cell",
    }
    notebook, path = notebook_of(*shown, *says), lab["folder"] / "figures.ipynb"
    for cell in notebook.cells:
        cell.metadata.tags = ["raises-exception"]  # so that the next cell runs
    nbformat.write(notebook, path)
    expect.set_options(timeout=120_000)
    with browser.new_context(viewport={"width": 1100, "height": 5000}) as context:
        context.set_default_timeout(120_000)
        tab = context.new_page()
        tab.goto(f"{lab['url']}doc/tree/{path.name}?token={lab['token']}")
        run_all(tab)
        outputs = tab.locator(".jp-Cell-outputArea")
        expect(outputs.nth(len(notebook.cells) - 1)).to_contain_text("As of")
        tab.evaluate("jupyterapp.shell.currentWidget.context.save()")
        (tmp_path / "go").touch()
        tab.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        tab.reload()
        figure = tab.frame_locator(".jp-OutputArea iframe")
        expect(figure.locator(".bk-Figure")).to_have_count(2)
        expect(figure.get_by_text("Higher is better")).to_be_visible()
        expect(outputs.nth(2).locator(".card")).to_have_count(4)  # two observers, two conditions
        expect(tab.locator(".jp-RenderedImage img")).to_have_count(1)
        for at, state in ((2, "finished"), (4, "stopped")):
            expect(outputs.nth(at).locator(".pill")).to_have_text(state)
            expect(outputs.nth(at)).not_to_contain_text("As of")
        for at, words in enumerate(says.values(), len(shown)):
            expect(outputs.nth(at)).to_contain_text(words)

        tab.evaluate(
            "jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})"
        )
        expect(tab.locator("body")).to_have_attribute("data-jp-theme-light", "false")
        for row in outputs.nth(2).locator(".areas tr").all():
            expect(row).to_have_css("background-color", "rgba(0, 0, 0, 0)")
            expect(row.locator("td, th").first).to_have_css("color", "rgb(28, 39, 51)")
