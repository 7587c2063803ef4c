"""Figures for a journal, read back from their files."""

import re
import shutil
import subprocess
import zlib
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import sweep
from sweep.dashboard.contents.parts import Axis
from sweep.dashboard.looks import ticks_across, ticks_down
from tests.sweep.reading.support import run

NUMBER = rb"(-?[\d.]+)"


@pytest.fixture(scope="module")
def words(require):
    """Give the page's size, and each word of a PDF with its box, in points from the top left."""
    require(shutil.which("pdftotext"), "Poppler's pdftotext is not on PATH")

    def read(path):
        page = ElementTree.fromstring(subprocess.check_output(["pdftotext", "-bbox", path, "-"]))
        (page,) = page.findall(".//{*}page")
        sides = ("xMin", "yMin", "xMax", "yMax")
        boxes = [(word.text, *(float(word.get(side)) for side in sides)) for word in page]
        return (float(page.get("width")), float(page.get("height"))), boxes

    return read


def strokes(path):
    """Give the straight lines on a PDF's page, as x0, y0, x1 and y1 from the bottom left."""
    page = zlib.decompress(re.search(rb"stream\n(.*?)\nendstream", path.read_bytes(), re.S)[1])
    line = rb"%s %s m\s+%s %s l\s+[SB]" % ((NUMBER,) * 4)
    return np.array(re.findall(line, page), float)


def test_a_pdf_has_real_text_and_plots_the_values_of_the_csv(finished, words, tmp_path):
    pdf, cells, plotted = (tmp_path / name for name in ("f.pdf", "cells.csv", "plotted.csv"))
    options = "--x", "iteration", "--by", "fwhm", "--at", "observer=vs", "--csv", plotted
    printed = run("figure", finished, *options, "--out", pdf)
    assert "Caption: OSEM. Higher is better. Bars are ± 1 standard error." in printed
    sweep.report(finished, tmp_path / "report.html", csv=cells)
    wanted = pd.read_csv(cells).query("observer == 'vs'").sort_values(["iteration", "fwhm"])
    columns = ["iteration", "fwhm", "a_l", "a_l_se"]
    assert pd.read_csv(plotted)[columns].values.tolist() == sorted(
        wanted[columns].values.tolist(), key=lambda row: row[1]
    )

    (width, height), boxes = words(pdf)
    assert width == pytest.approx(85 / 25.4 * 72, abs=0.01)
    assert {"Iteration", "FWHM", "LROC"} <= {text for text, *_ in boxes}
    assert b"/FontFile2" in pdf.read_bytes() and b"/Type3" not in pdf.read_bytes()
    x0, y0, x1, y1 = strokes(pdf).T
    grid = y0[(y0 == y1) & (abs(x1 - x0) > 100)]
    ticks = {
        grid[abs(grid - (height - (top + bottom) / 2)).argmin()]: float(text)
        for text, _, top, _, bottom in boxes
        if re.fullmatch(r"[01]\.\d+", text)
    }
    to_area = np.poly1d(np.polyfit(list(ticks), list(ticks.values()), 1))
    upright = (x0 == x1) & (y1 - y0 > 4) & (x0 > x0[x0 == x1].min())  # no tick, and not the axis
    bars = to_area(np.column_stack([y0, y1])[upright][x0[upright].argsort()])
    ends = np.column_stack([wanted.a_l - wanted.a_l_se, wanted.a_l + wanted.a_l_se]).clip(0, 1)
    np.testing.assert_allclose(bars, ends, atol=1e-5)


def test_a_narrow_axis_drops_crowded_ticks_but_never_that_of_an_unused_setting():
    ticks = {1: "1", 2: "2", 5: "5", 10: "10", 15: "15", 19: "n/a"}
    axis = Axis("x", "Iteration", (0, 20), ticks)
    assert ticks_across(axis, 40) == ({at: ticks[at] for at in (1, 5, 10, 15, 19)}, False)
    assert list(ticks_across(axis, 16)[0].values()) == ["1", "10", "n/a"]
    assert "n/a" in ticks_down(axis, 7).values()


def test_svg_keeps_names_as_text_and_png_has_the_width(ragged, names, tmp_path):
    drawn = sweep.figure(ragged, tmp_path / "f.svg", x="iteration", by="reconstruction")
    texts = "".join(ElementTree.parse(tmp_path / "f.svg").getroot().itertext())
    assert all("".join(name.split()) in "".join(texts.split()) for name in names)
    assert f"{names[1]} at FWHM 1." in drawn.caption
    assert drawn.drawing.get_figwidth() == pytest.approx(175 / 25.4)
    sweep.figure(ragged, tmp_path / "f.png", kind="lroc", observer="vs", width=63.5)
    with Image.open(tmp_path / "f.png") as image:
        assert (image.width, round(image.info["dpi"][0])) == (1500, 600)


@pytest.mark.slow
@pytest.mark.parametrize("width", ["single", "double"])
@pytest.mark.parametrize(
    ("store", "options"),
    [
        ("ragged", {"x": "iteration", "by": "reconstruction"}),
        ("ragged", {"kind": "heat-map", "x": "iteration", "y": "reconstruction"}),
        ("finished", {"kind": "lroc"}),
        ("finished", {"kind": "case"}),
        ("decided", {"kind": "trade-off"}),
        ("measured", {"x": "diameter"}),
        ("perfusion", {"x": "dose"}),
        ("perfusion", {"kind": "case"}),
    ],
)
def test_no_word_is_cut_off_or_covered(request, words, tmp_path, store, options, width):
    drawn = sweep.figure(request.getfixturevalue(store), tmp_path / "f.pdf", width=width, **options)
    size, boxes = words(tmp_path / "f.pdf")
    inked = drawn.drawing.get_tightbbox().extents * 72
    assert len(boxes) > 10 and min(inked) >= 0 and (inked[2:] <= size).all()
    for (one, *a), (other, *b) in combinations(boxes, 2):
        shared = np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])
        assert shared.min() < 2, (one, other)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"file": "study.toml"}, "must name a .pdf or .svg or .png file"),
        ({"kind": "pie"}, "kind must be one of curves, heat-map"),
        ({"kind": "roc", "x": "fwhm"}, "x does not apply to roc, which takes by"),
        ({"width": "wide"}, "width must be single, double, or 60 to 400 mm"),
        ({"width": 3.5}, "width must be single"),
        ({"x": "dose"}, "these results have one dose"),
        ({"x": "sex"}, "do not know each case's sex"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(finished, tmp_path, options, message):
    options["file"] = tmp_path / options.get("file", "f.pdf")
    with pytest.raises(ValueError, match=message):
        sweep.figure(finished, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["curves", "heat-map", "roc", "trade-off"])
def test_a_sweep_without_a_finished_cell_has_no_figure(unfinished, kind):
    with pytest.raises(ValueError, match="none of these cells is finished"):
        sweep.figure(unfinished, kind=kind)
