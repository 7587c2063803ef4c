import logging
import re
import shutil
import threading
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import sweep
from sweep.dashboard.cells import Cells
from sweep.store.files import Store
from sweep.store.manifest import Manifest
from sweep.store.progress import Progress
from tests.sweep.support import run_here

PLOTTED = """wanted => [...window.Bokeh?.documents[0]?.all_models ?? []].some(
    model => [...(model.data?.a_l ?? [])].some(area => Math.abs(area - wanted) < 1e-12))"""


@pytest.fixture(autouse=True)
def quiet_server(caplog):
    """Bokeh logs what goes wrong in a callback, and carries on."""
    yield
    assert not [r.getMessage() for r in caplog.get_records("call") if r.levelno >= logging.WARNING]


def open_tab(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, title, label):
    page.get_by_label(title, exact=True).select_option(label=label)


def sees(page, text, selector=".sweep"):
    expect(page.locator(selector).filter(has_text=text).first).to_be_visible()


def finish_cell(store, finished, number):
    """Rename a cell's file into place, as a worker does, and give its area."""
    manifest = Manifest.read(store)
    area = sweep.open(finished).a_l.values.flat[manifest.positions[number]]
    path = store.path(manifest.readings[number])
    (store.folder.parent / "withheld" / path.name).rename(path)
    return area


@pytest.mark.slow
@pytest.mark.alone
def test_a_cell_appears_within_two_seconds(page, unfinished, finished):
    with sweep.Dashboard(unfinished) as dashboard:
        page.goto(dashboard.url)
        page.wait_for_function("() => window.Bokeh?.documents[0]?.is_idle")
        for number in (0, 5, 11):
            area = finish_cell(Store(unfinished), finished, number)
            page.wait_for_function(PLOTTED, arg=area, timeout=2000)


def test_the_page_follows_a_run(page, unfinished, finished):
    store = Store(unfinished)
    manifest = Manifest.read(store)
    worker = {"name": "w<b>1", "host": "node7", "memory_gb": 1.25, "cpu_percent": 99.0}
    running = Progress("running", 5, 50, 0.1, 0.5, 600, updated=1e12, workers=[worker])
    running.write(store)
    sockets = []
    page.on("websocket", lambda socket: sockets.append(socket))
    with sweep.Dashboard(unfinished) as dashboard:
        page.goto(dashboard.url)
        assert "token" not in page.url
        for text in ("0 of 12", "30tasks a minute", "10 mintime left", "12 of these 12 cells"):
            sees(page, text)
        page.wait_for_function(PLOTTED, arg=finish_cell(store, finished, 0))
        sees(page, "so far, among 1 of 4")
        sees(page, "OSEM, iteration 1, FWHM 0", ".answer")

        replace(running, failures={manifest.readings[1]: "<i>out of memory"}).write(store)
        sees(page, "1 cell failed: <i>out of memory")
        open_tab(page, "Cases")
        sees(page, "not finished")
        open_tab(page, "Workers")
        sees(page, "w<b>1node71.2599")

        halved = {name: getattr(manifest, name)[:6] for name in ("positions", "readings")}
        replace(manifest, **halved).publish(store)
        sees(page, "revision 2 1 of 6")
        replace(running, state="stopped").write(store)
    sees(page, "The run has stopped")
    (socket,) = sockets
    assert socket.is_closed() or socket.wait_for_event("close")


def test_a_caption_counts_the_realizations_that_are_done(page, ragged, tmp_path):
    store = Store(shutil.copytree(ragged, tmp_path / "sweep"))
    for name in filter(None, Cells(store.folder).reader.files().sel(realization=1).values.flat):
        store.discard(name)
    with sweep.Dashboard(store.folder) as dashboard:
        page.goto(dashboard.url)
        sees(page, "From 1 of 2 realizations so far", ".caption")
        expect(page.get_by_text("Pooled over")).to_have_count(0)


@pytest.mark.slow
def test_lists_move_to_a_best_that_is_named_late(page, finished, monkeypatch):
    go, ranking = threading.Event(), Cells.ranking
    monkeypatch.setattr(Cells, "ranking", lambda *given: go.wait(120) and ranking(*given))
    means = sweep.open(finished).a_l.mean("observer").squeeze().to_series()
    iteration, fwhm = means.idxmax()
    assert (iteration, fwhm) != (1, 0)
    with sweep.Dashboard(finished) as dashboard:
        page.goto(dashboard.url)
        open_tab(page, "Cases")
        choose(page, "Strategy on the right", own := "OSEM, iteration 3, FWHM 0")
        page.wait_for_url("**right=OSEM%2C+iteration+3%2C+FWHM+0*")
        go.set()
        best = f"OSEM, iteration {iteration}, FWHM {fwhm:g}"
        for side, name in (("left", best), ("right", own)):
            chosen = page.get_by_label(f"Strategy on the {side}").locator(":checked")
            expect(chosen).to_have_text(name)
        open_tab(page, "LROC")
        choose(page, "A curve for each", "Observer")
        sees(page, f"{best}.", ".caption")


@pytest.mark.slow
def test_acquisitions_are_ranked_on_the_page_and_in_the_report(page, tiny, tmp_path):
    coarse = {"isotope": "Tc-99m", "matrix": 48, "oversampling": 1, "simulator": "analytic"}
    blocks = [
        coarse | {"name": "LEHR", "views": 12, "counts": 3e5},
        coarse | {"name": "LEHS", "views": 12, "counts": 1.5e6, "collimator": "siemens-lehs"},
    ]
    axes = {"iteration": 3, "fwhm": [0, 2], "contrast": 1.5, "observer": "cnpw"}
    study = tiny({"acquisition": blocks, "axes": axes | {"acquisition.LEHR.views": [12, 24]}})
    run_here(study, folder := tmp_path / "sweep")
    wanted = sweep.best(folder, among="acquisition").strategy.tolist()
    assert len(wanted) == 6
    with sweep.Dashboard(folder) as dashboard:
        page.goto(dashboard.url)
        open_tab(page, "Ranking")
        expect(page.locator(".ranks td:first-child")).to_have_count(2)
        choose(page, "Rank", "Among all acquisitions")
        expect(page.locator(".ranks td:first-child")).to_have_text(wanted)
        card = page.locator(".card").inner_text()
        assert wanted[0] in card and "so far" not in card
    page.goto(sweep.report(folder).as_uri())
    expect(page.locator("h2:has-text('among the acquisitions') + div")).to_contain_text(wanted[0])


def test_every_control(page, ragged, names):
    markup, formula = names
    pooled = sweep.pool(ragged).sel({"reading.displayed": True}).sel(beta=0)
    with sweep.Dashboard(ragged) as dashboard:
        page.goto(dashboard.url)
        choose(page, "displayed", "true")
        sees(page, "Best for vs, reading.displayed true")
        choose(page, "Horizontal axis", "FWHM (voxels)")
        choose(page, "A line for each", "None")
        choose(page, "Reconstruction", markup)
        choose(page, "Iteration", "1")
        sees(page, f"{markup}, iteration 1, reading.displayed true.", ".caption")
        cell = pooled.sel(reconstruction=markup, iteration=1, fwhm=2, observer="vs")
        page.wait_for_function(PLOTTED, arg=cell.a_l.item())

        open_tab(page, "Heat map")
        choose(page, "Columns", "Observer")
        choose(page, "Rows", "Iteration")
        sees(page, "Brighter is better", ".caption")
        choose(page, "FWHM (voxels)", "2")
        sees(page, f"{markup}, FWHM 2, reading.displayed true.", ".caption")

        open_tab(page, "LROC")
        choose(page, "A curve for each", "Reconstruction")
        sees(page, f"{formula} at iteration 3, FWHM 1.", ".caption")

        open_tab(page, "Groups")
        choose(page, "Group by", "Lesion contrast")
        choose(page, "A marker for each", "Observer")
        groups = sweep.pool(ragged, "contrast").sel({"reading.displayed": True})
        cell = groups.sel(reconstruction=markup, iteration=1, fwhm=2, observer="vs")
        page.wait_for_function(PLOTTED, arg=cell.a_l.values.flat[0])

        open_tab(page, "Ranking")
        expect(page.locator(".ranks tr")).to_have_count(12)
        expect(page.locator(".ranks .tied td").first).to_have_css("color", "rgb(0, 90, 140)")
        open_tab(page, "Settings")
        sees(page, "covariance_cases")
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").click()
        table = download.value.path().read_text()
        assert "'=HYPERLINK" in table
        sees(page, f"as {len(table.splitlines()) - 1} × 2 realizations", ".status")
        assert page.locator("img").count() == 0


@pytest.mark.slow
def test_the_case_browser_lists_the_misses(page, ragged, names):
    readings = sweep.readings(ragged)
    readings = readings[~readings["reading.displayed"]].query("truth == 1 and realization == 1")
    misses = readings.query("observer == 'vs' and iteration == 1 and fwhm == 0 and correct == 0")
    first, second, *_ = numbers = misses.case.tolist()
    with sweep.Dashboard(ragged) as dashboard:
        page.goto(dashboard.url)
        open_tab(page, "Cases")
        choose(page, "Strategy on the left", f"{names[0]}, iteration 1, FWHM 0")
        choose(page, "Strategy on the right", f"{names[1]}, iteration 3, FWHM 1")
        choose(page, "Realization", "1")
        choose(page, "Missed by", "vs")
        choose(page, "List", "Missed on the left")
        listed = page.locator("select[multiple]")
        wanted = [rf"✗ .\s{number}\s" for number in numbers]
        expect(listed.locator("option")).to_have_text([re.compile(text) for text in wanted])
        listed.select_option(str(second))
        sees(page, f"Case {second},", ".marks")
        open_tab(page, "Previous")
        sees(page, f"Case {first},", ".marks")
        open_tab(page, "Next")
        sees(page, f"Case {second},", ".marks")
        choose(page, "Image", "Without lesion")
        expect(page.locator(".marks").first).not_to_contain_text("true site")
        choose(page, "Image", "Without lesion or noise")
        expect(page.locator(".marks table")).to_have_count(0)
        expect(page.locator(".marks").first).to_contain_text("no lesion")
        expect(page.locator(".marks").first).not_to_contain_text("contrast")
        page.get_by_role("checkbox").uncheck()
        page.wait_for_function(
            """() => [...Bokeh.documents[0].all_models].filter(
                model => model.type == "GlyphRenderer" && model.visible).length == 4"""
        )
