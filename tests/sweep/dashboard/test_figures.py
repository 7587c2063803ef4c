import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from bokeh.models import Circle, Div, Image, MultiLine, Plot, Rect, Scatter, Segment

import sweep
from sweep import figures
from sweep.dashboard.case_browser import CaseBrowser
from sweep.dashboard.cells import Cells
from sweep.dashboard.controls import Controls
from sweep.dashboard.wording import dim_title
from sweep.store.files import Store
from sweep.store.manifest import Manifest


def drawn(layout, title, glyph):
    """The data behind each glyph of a kind, in the panel with that title."""
    (plot,) = (plot for plot in layout.select({"type": Plot}) if plot.title.text.strip() == title)
    return [own.data_source.data for own in plot.renderers if isinstance(own.glyph, glyph)]


def text(layout):
    return " ".join(" ".join(div.text.split()) for div in layout.select({"type": Div}))


def test_curves_show_the_pooled_areas_and_errors(ragged, names):
    layout = figures.curves(ragged, "iteration", "fwhm", {"reading.displayed": True})
    pooled = sweep.pool(ragged).sel({"reading.displayed": True})
    pooled = pooled.sel(reconstruction=names[0], observer="vs", beta=0)
    dots, wanted = drawn(layout, "Observer vs", Scatter)[0], pooled.sel(fwhm=[0, 2])
    wanted = wanted.transpose("fwhm", "iteration")
    assert dots["a_l"] == pytest.approx(wanted.a_l.values.ravel())
    assert dots["high"] == pytest.approx((wanted.a_l + wanted.a_l_se).values.ravel())
    assert dots["x"] == pytest.approx([1, 3, 1, 3], abs=0.1)
    assert dots["marker"] == ["circle", "circle", "square", "square"]
    assert "reading.displayed true." in text(layout)
    assert "Pooled over 2 realizations" in text(layout)


def test_a_boolean_axis_keeps_its_cells_apart(ragged):
    plain = sweep.open(ragged).sel(observer="cnpw", realization=0)
    readings = sweep.readings(plain).groupby("reading.displayed").rating
    one = sweep.readings(plain.sel({"reading.displayed": False})).rating
    assert one.tolist() == readings.get_group(False).tolist() != readings.get_group(True).tolist()


def test_reconstructions_with_their_own_labels_share_a_figure_and_say_so(ragged, names):
    layout = figures.curves(ragged, "iteration", "reconstruction")
    other = drawn(layout, "Observer vs", Scatter)[0]
    wanted = sweep.pool(ragged).sel(reconstruction=names[1], observer="vs", iteration=3, fwhm=1)
    assert other["a_l"][2:] == pytest.approx([wanted.sel({"reading.displayed": False}).a_l.item()])
    assert "</b> at FWHM 0." in text(layout)
    assert "</b> at FWHM 1." in text(layout)


def test_the_heat_map_puts_each_area_on_its_tile(finished):
    results = sweep.open(finished)
    (tiles,) = drawn(figures.heat_map(results, "fwhm", "iteration"), "Observer ch", Rect)
    wanted = results.a_l.sel(observer="ch").squeeze().transpose("fwhm", "iteration").values
    assert len(tiles["a_l"]) == 4
    assert tiles["a_l"] == pytest.approx(wanted[tiles["x"], tiles["y"]])


def test_the_area_under_each_lroc_curve_is_the_pooled_area(ragged, names):
    curves, _ = drawn(figures.lroc(ragged, "observer", iteration=3, fwhm=2), "", MultiLine)
    pooled = sweep.pool(ragged).sel({"reading.displayed": False})
    wanted = pooled.a_l.sel(reconstruction=names[0], iteration=3, fwhm=2, beta=0).values
    assert [*map(np.trapezoid, curves["ys"], curves["xs"])] == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("x", "by"), [("site", "site"), ("distance", "distance"), ("lesion_contrast", "contrast")]
)
def test_groups_of_lesions_match_pool(ragged, names, x, by):
    labels = {"reconstruction": names[1], "iteration": 3, "fwhm": 1, "reading.displayed": False}
    (dots,) = drawn(figures.curves(ragged, x, labels=labels), "Observer vs", Scatter)
    wanted = sweep.pool(ragged, by).a_l.sel(labels).sel(observer="vs", beta=0).dropna(x)
    assert dots["a_l"] == pytest.approx(wanted.values)


def test_a_case_has_its_image_site_and_marks_in_one_frame(finished):
    table = sweep.readings(finished).query("iteration == 3 and fwhm == 2 and truth == 1")
    number = int(table.case.iloc[4])
    table, images = table[table.case == number], sweep.images(finished, iteration=3, fwhm=2)
    layout, title = figures.case(finished, number, iteration=3, fwhm=2), "OSEM, iteration 3, FWHM 2"
    (image,), (site,), (marks,), (edges,) = (
        drawn(layout, title, glyph) for glyph in (Image, Circle, Scatter, Segment)
    )
    np.testing.assert_array_equal(image["image"][0], images.image(number, "present"))

    def pixels(data, axis, name=None):
        size = image["dw"][0] / len(image["image"][0])
        return (np.array(data[name or axis]) - image[axis][0]) / size - 0.5

    rows, columns = np.nonzero(images.region(number))
    for axis, inside in (("x", columns), ("y", rows)):
        assert pixels(marks, axis) == pytest.approx(table[f"mark_{axis}"].to_numpy())
        assert pixels(site, axis) == pytest.approx(table[f"site_{axis}"].iloc[0])
        outline = pixels(edges, axis, f"{axis}0")
        assert [outline.min(), outline.max()] == pytest.approx(
            [inside.min() - 0.5, inside.max() + 0.5]
        )
    assert text(layout).count("✓ hit") == table.correct.sum()


def test_a_case_states_the_labels_that_were_not_chosen(ragged):
    assert "; reading.displayed false, realization 0." in text(figures.case(ragged))
    chosen = figures.case(ragged, labels={"reading.displayed": True}, realization=1)
    assert "; reading.displayed true, realization 1." in text(chosen)


def test_the_browser_remakes_a_case_or_says_why_it_cannot(finished, tmp_path):
    store = Store(shutil.copytree(finished, tmp_path / "sweep"))
    for name in sweep.images(finished, iteration=1, fwhm=0).source.slabs.ravel():
        store.discard(name.decode())
    browser = CaseBrowser(Cells(store.folder), Controls(lambda: None, {}))
    browser.show({})
    assert "Case 6, slice" in text(browser.layout)
    manifest = Manifest.read(store)
    replace(manifest, as_given=None).publish(store)  # as the first release stored it
    browser = CaseBrowser(Cells(store.folder), Controls(lambda: None, {}))
    browser.show({})
    assert "Run the study again" in text(browser.layout)


def test_a_cell_at_ceiling_says_so(finished, tmp_path):
    store = Store(shutil.copytree(finished, tmp_path / "sweep"))
    for number, name in enumerate(Manifest.read(store).readings):
        summary = [0.5 if number else 0.99, 0.01, 0.99, 0.01, 1, 0.01, 12, not number, 0, 0]
        store.save(name, store.load(name) | {"summary": summary})
    layout = figures.heat_map(store.folder)
    assert drawn(layout, "Observer ch", Rect)[0]["text"] == ["0.990*", "0.500", "0.500", "0.500"]
    assert "at ceiling" in text(layout)


@pytest.mark.parametrize("draw", [figures.curves, figures.heat_map, figures.lroc])
def test_figures_wait_for_cells(unfinished, draw):
    assert "cells are pending" in text(draw(unfinished))


@pytest.mark.parametrize("draw", [figures.curves, figures.heat_map, figures.lroc, figures.case])
def test_a_single_cell_can_be_drawn(finished, draw):
    assert list(
        draw(sweep.open(finished).sel(iteration=1, fwhm=2, observer="vs")).select({"type": Plot})
    )


@pytest.mark.parametrize(
    ("draw", "arguments", "message"),
    [
        (figures.curves, {"x": "width"}, "x must be one of reconstruction, iteration"),
        (figures.curves, {"fwhm": 7}, r"fwhm must be one of \[0.0, 2.0\], got 7"),
        (figures.curves, {"colour": 1}, "no axis 'colour'"),
        (figures.heat_map, {"x": "fwhm", "y": "fwhm"}, "x and y must differ"),
        (figures.case, {"number": 999}, "case must be a test case"),
        (figures.case, {"image": "ct"}, "image must be one of"),
    ],
)
def test_bad_arguments_are_named(finished, draw, arguments, message):
    with pytest.raises(ValueError, match=message):
        draw(finished, **arguments)


def test_a_noise_free_image_has_no_lesion_and_no_readings(ragged):
    noise_free = text(figures.case(ragged, image="background"))
    assert "no lesion" in noise_free
    assert not any(word in noise_free for word in ("contrast", "hit", "miss", "true site"))


def test_a_group_has_only_a_largest_size_if_some_strategies_were_dropped(decided):
    plot = next(iter(figures.curves(decided, "site", "fwhm").select({"type": Plot})))
    assert all("n≤" in tick for tick in plot.xaxis.major_label_overrides.values())


def test_an_early_best_is_named_by_all_its_settings(finished, tmp_path):
    store = Store(shutil.copytree(finished, tmp_path / "sweep"))
    for name in Cells(store.folder).reader.files().sel(iteration=3).values.flat:
        store.discard(name)
    assert sweep.best(store.folder).strategy.str.contains("iteration 1").all()


def test_a_setting_goes_by_its_last_part_and_labels_may_be_an_array(ragged):
    layout = figures.curves(ragged, x="displayed", by="fwhm", fwhm=np.array([0, 2]))
    assert {plot.xaxis.axis_label for plot in layout.select({"type": Plot})} == {"displayed"}
    assert "reading.displayed true" in text(figures.curves(ragged, displayed=True))


def test_a_frequency_is_not_titled_as_a_length(finished):
    title = partial(dim_title, Cells(finished))
    assert title("reconstruction.cutoff_cycles_per_mm").endswith("(cycles per mm)")
    assert title("lesions.diameter_mm").endswith("(mm)")


def test_a_variable_or_pooled_results_are_refused_with_the_remedy(finished):
    results = sweep.open(finished)
    one = results.sel(iteration=1, fwhm=0, observer="vs").auc
    for call in (lambda: figures.curves(results.auc), lambda: sweep.compare(one, one)):
        with pytest.raises(ValueError, match="the results themselves, with metric='auc'"):
            call()
    with pytest.raises(ValueError, match="source is pooled; pass the results themselves"):
        sweep.best(sweep.pool(results))
