"""Pages in small windows and on paper, after a reload, and once their server has gone."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import TimeoutError, expect

import sweep
from tests.sweep.dashboard.test_page import choose, open_tab, quiet_server, sees  # noqa: F401
from tests.sweep.servers import running
from tests.sweep.support import run_here

pytestmark = pytest.mark.slow

LEGIBLE = Path(__file__).with_name("legible.js")
# For each tab, words that show once it is drawn, and the choices that give it the longest texts.
VIEWS = {
    "ragged": {
        "Curves": ("</script>$$x$$ at", {"A line for each": "Reconstruction"}),
        "Heat map": ("White tiles", {"Rows": "Reconstruction"}),
        "LROC": ("Each curve", {"A curve for each": "Reconstruction"}),
        "Groups": ("Each group", {"Group by": "Distance to the nearest organ boundary"}),
        "Cases": ("search region", {}),
        "Ranking": ("May lack", {}),
        "Settings": ("covariance_cases", {}),
    },
    "crowded": {
        "Curves": (
            "Bars are",
            {"Horizontal axis": "Reconstruction", "A line for each": "Iteration"},
        ),
        "Heat map": ("Brighter is better", {"Columns": "Iteration", "Rows": "Reconstruction"}),
        "Trade-off": ("other beats these on both", {}),
    },
    "perfusion": {
        "ROC": ("The diagonal is chance", {}),
        "Groups": ("A body's size", {"Group by": "Body size"}),
        "Dose": ("Savings are at these settings", {}),
        "Cases": ("+1 from the central slice", {"Slice": "+1"}),
    },
    "measured": {
        "Groups": ("Nearer 1 is better", {}),
        "Trade-off": ("Noise: lower is better", {"Against": "Noise"}),
    },
}
# Whether there are so many plots, each whole on the page, with a fair frame and all its legend.
FITS = """count => {
  const views = [...Bokeh.index.query((view) => view.model.type == "Figure")];
  const box = (view) => view.el.getBoundingClientRect();
  return views.length == (count ?? views.length) && views.every((view) =>
    box(view).right <= document.documentElement.clientWidth
    && view.frame.bbox.width >= 170
    && Math.abs(view.bbox.width - box(view).width) < 2
    && view.model.below.filter((model) => model.type == "Legend").every(
      (legend) => box(Bokeh.index.find_one(legend)).right <= box(view).right));
}"""
CHOSEN_IS_SEEN = """list => {
  const [outer, inner] = [list, list.selectedOptions[0]].map((el) => el.getBoundingClientRect());
  return list.scrollTop > 0 && inner.top >= outer.top && inner.bottom <= outer.bottom;
}"""


@pytest.fixture(scope="module")
def crowded(tiny, tmp_path_factory):
    """A store with long names, seven iterations and a setting as an axis."""
    names = "OSEM with attenuation and resolution recovery", "OSEM_without_any_resolution_recovery"
    blocks = [{"name": name, "subsets": 2 + n} for n, name in enumerate(names)]
    axes = {"iteration": [*range(1, 8)], "fwhm": 2, "contrast": 1.5, "observer": ["cnpw", "vs"]}
    axes["reconstruction.attenuation_correction"] = [True, False]
    run_here(tiny({"reconstruction": blocks, "axes": axes}), folder := tmp_path_factory.mktemp("x"))
    return folder


def check_legible(page):
    """Look once the page has stopped moving, for up to half a minute."""
    with suppress(TimeoutError):
        page.wait_for_function(
            f"() => ({FITS})(null) && !illegible().length", polling=300, timeout=30_000
        )
    assert page.evaluate("illegible()") == []
    assert page.evaluate(FITS, None)


def test_the_check_sees_texts_that_overlap_or_are_cut_off(page):
    page.set_content('<p style="margin-left: 1390px; white-space: pre">far right</p><canvas>')
    page.add_script_tag(path=LEGIBLE)
    page.evaluate(
        """() => ["under", "over"].map((text, at) =>
            document.querySelector("canvas").getContext("2d").fillText(text, 20 + at, 20))"""
    )
    assert page.evaluate("illegible()") == ["cut off: far right", "overlap: over | under"]


@pytest.mark.parametrize("store", VIEWS)
def test_every_view_is_legible_from_a_tablet_to_a_wide_screen(request, page, store):
    page.add_init_script(path=LEGIBLE)
    with sweep.Dashboard(request.getfixturevalue(store)) as dashboard:
        page.goto(dashboard.url)
        for tab, (words, chosen) in VIEWS[store].items():
            open_tab(page, tab)
            for title, label in chosen.items():
                choose(page, title, label)
            sees(page, words)
            for width in (768, 1024, 1280, 1920):
                page.set_viewport_size({"width": width, "height": 625})
                check_legible(page)


def test_the_report_fits_a4_as_it_was_drawn_on_the_screen(page, finished, tmp_path):
    page.add_init_script(path=LEGIBLE)
    page.goto(sweep.report(finished, tmp_path / "report.html").as_uri())
    page.wait_for_function("() => window.Bokeh?.documents[0]?.is_idle")
    plots = page.locator(".bk-Figure")
    widths = "plots => plots.map((plot) => plot.offsetWidth)"
    for width in (768, 1024, 1920):
        page.set_viewport_size({"width": width, "height": 625})
        check_legible(page)
    on_screen = plots.evaluate_all(widths)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 725, "height": 1000})  # A4, less its margins
    assert len(on_screen) > 10 and plots.evaluate_all(widths) == on_screen
    check_legible(page)


def test_a_printed_table_keeps_its_numbers_whole(page, perfusion, tmp_path):
    page.add_init_script(path=LEGIBLE)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 725, "height": 1000})
    results = sweep.open(perfusion).sel({"acquisition.time_per_view_s": [25]})
    page.goto(sweep.report(results, tmp_path / "report.html").as_uri())
    page.wait_for_function("() => window.Bokeh?.documents[0]?.is_idle")
    check_legible(page)
    lines = "numbers => numbers.map((number) => number.getClientRects().length)"
    assert page.locator(".areas .number").evaluate_all(lines) == [1] * 4


def test_cases_stand_side_by_side_and_the_list_follows_next(page, decided):
    page.set_viewport_size({"width": 1280, "height": 720})
    with sweep.Dashboard(decided) as dashboard:
        page.goto(dashboard.url)
        page.goto(f"{page.url.partition('?')[0]}?tab=Cases&Case=40")
        sees(page, "Case 40,", ".marks")
        open_tab(page, "Next")
        sees(page, "Case 41,", ".marks")
        page.wait_for_function(
            CHOSEN_IS_SEEN, arg=page.locator("select[multiple]").element_handle()
        )
        for width in (1280, 768):
            page.set_viewport_size({"width": width, "height": 720})
            page.wait_for_function(FITS, arg=2)
            left, right = (plot.bounding_box() for plot in page.locator(".bk-Figure").all())
            table = page.locator(".marks").last.bounding_box()
            assert left["y"] == right["y"] > table["y"] + table["height"] - 720


def test_the_address_holds_the_view_and_the_table_follows_the_variable(page, ragged):
    with sweep.Dashboard(ragged) as dashboard:
        page.goto(dashboard.url)
        open_tab(page, "Heat map")
        chosen = {"Variable": "Area under the ROC curve", "displayed": "true", "Rows": "Observer"}
        for title, label in chosen.items():
            choose(page, title, label)
        page.wait_for_url("**Rows=Observer*")
        page.reload()
        sees(page, "Brighter is better", ".caption")
        for title, label in chosen.items():
            expect(page.get_by_label(title, exact=True).locator(":checked")).to_have_text(label)
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").click()
        sweep.report(
            ragged,
            metric="auc",
            csv=download.value.path().with_suffix(".csv"),
            file=download.value.path().with_suffix(".html"),
        )
        table = download.value.path().read_text()
        assert table == download.value.path().with_suffix(".csv").read_text()
    sees(page, f"run spect-sweep dashboard {ragged}")
    expect(page.get_by_label("Rows")).to_be_disabled()
    expect(page.get_by_text("connection was lost")).to_have_count(0)


def test_a_saved_panel_has_its_axis_titles(page, finished):
    with sweep.Dashboard(finished) as dashboard:
        page.goto(dashboard.url)
        sees(page, "The grey band is the ceiling", ".caption")
        page.on("dialog", lambda dialog: dialog.accept("panel"))
        (last := page.locator(".bk-Figure").last).hover()
        with page.expect_download() as download:
            last.locator(".bk-tool-icon-save").click()
    with Image.open(download.value.path()) as image:
        grey = np.array(image.convert("L"))
    # The title's letters stand left of the ticks' numbers, half way up the frame.
    assert (grey[130:230, 2:16] < 100).any(axis=1).mean() > 0.5


def test_a_page_turns_into_the_report_when_its_run_ends(page, held, tmp_path):
    command = [sys.executable, "-m", "sweep", "run", held, "--out", tmp_path / "s", "--workers=1"]
    with running(command, stdout=subprocess.PIPE, text=True) as run:
        page.goto(next(line for line in run.stdout if "Dashboard:" in line).split()[-1])
        sees(page, "Bars are", ".caption")
        (tmp_path / "go").touch()
        assert f"To look at them: spect-sweep dashboard {tmp_path / 's'}" in run.stdout.read()
    sees(page, "The run has ended, and this is its report")
    page.wait_for_function("() => window.Bokeh?.documents[0]?.is_idle")
    assert page.locator(".bk-Figure").count() >= 10
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert pd.read_csv(download.value.path()).status.tolist() == ["done"] * 8
