"""Each task in its own terms: doses and a known place, and metrics with or without observers."""

import numpy as np
import pandas as pd
import pytest
from bokeh.models import Image, MultiLine, Plot, Scatter, Segment
from hypothesis import given
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import integers

import sweep
from sweep import figures
from sweep.dashboard.contents.trade_off import unbeaten
from tests.sweep.dashboard.test_figures import drawn, text

TIME = "acquisition.time_per_view_s"


@pytest.mark.slow
def test_areas_against_the_dose_with_the_saving(perfusion):
    results = sweep.open(perfusion).sel(fwhm=2)
    layout = figures.curves(perfusion, x="dose", fwhm=2, iteration=2)  # FBP has no iteration
    dots = drawn(layout, "Observer cho", Scatter)[0]
    lines = [
        results.sel(reconstruction=name).sortby(TIME).dropna("iteration", subset=["auc"])
        for name in results.reconstruction.values
    ]
    assert dots["auc"] == pytest.approx(np.concatenate([own.auc.values.ravel() for own in lines]))
    assert dots["x"] == pytest.approx([1 / 8, 1] * 2, rel=0.05)
    assert (
        "a share of 6,600 MBq s in myocardium" in layout.select_one({"type": Plot}).xaxis.axis_label
    )
    worse, better = sorted(lines, key=lambda own: own.auc.values.ravel()[-1])
    saving = str(sweep.dose_saving(better, worse)).replace("The first", "the first")
    for which, own in (("the first", better), ("the second", worse)):
        saving = saving.replace(which, own.reconstruction.item())
    assert saving.replace("'", "&#39;") in text(layout)


@pytest.mark.slow
def test_each_reconstruction_meets_the_dose_at_its_own_best_settings(perfusion):
    values = sweep.figure(perfusion, x="dose").values
    best = sweep.best(sweep.open(perfusion).sel({TIME: 25})).drop_duplicates("reconstruction")
    chosen = values[values[TIME] == 25].sort_values("auc", ascending=False)
    assert chosen.auc.tolist() == pytest.approx(best.auc.tolist())
    assert len(values) == 4 and (values.groupby("reconstruction").fwhm.nunique() == 1).all()


@pytest.mark.slow
def test_fbp_is_not_drawn_at_an_iteration(perfusion):
    labels = {"fwhm": 2, TIME: 25}
    areas = sweep.open(perfusion).auc.sel(labels).max("iteration").values.ravel()
    layout = figures.curves(perfusion, "iteration", "reconstruction", labels)
    ticks = layout.select_one({"type": Plot}).xaxis.major_label_overrides
    dots = drawn(layout, "Observer cho", Scatter)[0]
    assert list(ticks.values()) == ["2", "n/a"]
    assert dots["x"] == pytest.approx([*reversed(ticks)], abs=0.1)
    assert dots["auc"] == pytest.approx(areas)
    assert "without that setting is at n/a" in text(layout)
    tiles = sweep.figure(perfusion, kind="heat-map", x="iteration", y="reconstruction").values
    assert tiles.iteration.tolist() == ["n/a", 2]
    assert sweep.figure(perfusion, x="iteration", by="fwhm").caption.startswith("OSEM")


@pytest.mark.slow
@pytest.mark.parametrize("by", ["wall", "sex", "size"])
def test_groups_of_walls_and_patients_match_pool(perfusion, by):
    labels = {"reconstruction": "OSEM", "iteration": 2, "fwhm": 2, TIME: 25}
    (dots,) = drawn(figures.curves(perfusion, by, labels=labels), "Observer cho", Scatter)
    wanted = sweep.pool(perfusion, by).auc.sel(labels).values.ravel()
    assert len(wanted) > 1 and dots["auc"] == pytest.approx(wanted)


@pytest.mark.slow
def test_a_known_place_has_roc_curves_and_short_axis_slices(perfusion):
    labels = {"reconstruction": "OSEM", "iteration": 2, TIME: 25}
    curves, _ = drawn(figures.roc(perfusion, "fwhm", labels), "Observer cho", MultiLine)
    wanted = [0.5, *sweep.open(perfusion).auc.sel(labels).values.ravel()]
    assert [*map(np.trapezoid, curves["ys"], curves["xs"])] == pytest.approx(wanted)
    with pytest.raises(ValueError, match="no LROC curve; draw the roc"):
        figures.lroc(perfusion)

    labels["fwhm"] = 2
    images, table = (
        sweep.images(perfusion, labels),
        sweep.readings(sweep.open(perfusion).sel(labels)),
    )
    present = table[table.truth == 1].sort_values("rating").iloc[-1]
    layout = figures.case(perfusion, present.case, labels=labels, offset=1)
    (image,), (cross,) = (
        drawn(layout, "OSEM, iteration 2, FWHM 2", glyph) for glyph in (Image, Segment)
    )
    np.testing.assert_array_equal(image["image"][0], images.image(present.case, "present")[2])
    for axis, place in (("x", present.known_x), ("y", present.known_y)):
        centre = (cross[f"{axis}0"].mean() - image[axis][0]) / images.source.voxel_mm - 0.5
        assert centre == pytest.approx(place)
    assert "✓ found" in text(layout)
    faintest = table[table.truth == 1].sort_values("rating").case.iloc[0]
    assert "✗ missed" in text(figures.case(perfusion, faintest, labels=labels))
    assert "short axis, +1 from the central slice" in text(layout)
    assert "known place" in text(layout) and "search region" not in text(layout)


@given(arrays(int, (12, 2), elements=integers(0, 4)))
def test_the_unbeaten_are_those_that_a_sweep_from_the_right_keeps(merits):
    kept, highest = set(), -1
    for x, y in sorted(merits.tolist(), reverse=True):
        if y > highest:
            kept.add((x, y))
            highest = y
    assert unbeaten(merits).tolist() == [tuple(row) in kept for row in merits.tolist()]


def test_a_trade_off_knows_which_way_each_variable_is_better(measured):
    table = sweep.open(measured)[["noise", "bias", "bias_se"]].to_dataframe().reset_index()
    table = table.sort_values("noise")
    table["unbeaten"] = table.bias.abs() == table.bias.abs().cummin()
    assert 1 < table.unbeaten.sum() < len(table)
    layout = figures.trade_off(measured, "noise", "bias")
    dots = drawn(layout, "", Scatter)[0]
    assert dots["noise"] == pytest.approx(table.noise.tolist())
    assert dots["high"] == pytest.approx((table.bias + table.bias_se).tolist())
    assert dots["fill"] == table.unbeaten.tolist()
    for row in table.itertuples():
        assert (f"iteration {row.iteration}, FWHM {row.fwhm:g}:" in text(layout)) == row.unbeaten
    assert "Bias: nearer 0 is better" in text(layout)


def test_an_area_is_traded_against_an_image_metric_for_each_observer(decided):
    values = sweep.figure(decided, kind="trade-off").values
    results = sweep.open(decided)[["a_l", "region_noise"]].to_dataframe().reset_index()
    both = values.merge(results, on=["iteration", "fwhm", "observer"], validate="1:1")
    assert len(both) == len(results) == 12
    for name in ("a_l", "region_noise"):
        assert both[f"{name}_x"].tolist() == both[f"{name}_y"].tolist()
    assert "Small points were dropped early" in text(figures.trade_off(decided))


def test_a_study_without_observers_has_recovery_against_size_and_a_report(measured, tmp_path):
    dots = drawn(figures.curves(measured, "diameter", "fwhm", iteration=3), "", Scatter)[0]
    results = sweep.open(measured).sel(iteration=3)
    wanted = np.column_stack([results[f"recovery_{size}mm"].values.ravel() for size in (20, 36)])
    assert dots["recovery"] == pytest.approx(wanted.ravel())
    assert dots["x"] == pytest.approx([20, 36] * len(wanted), abs=0.6)

    page = sweep.report(measured, tmp_path / "r.html", metric="bias", csv=tmp_path / "t.csv")
    page = page.read_text(encoding="utf-8")
    for heading in ("Recovery against size", "Bias against noise", "By lesion diameter"):
        assert f"<h3>{heading}</h3>" in page
    assert "LROC curves" not in page and 'class=\\"notice' not in page
    table = pd.read_csv(tmp_path / "t.csv")
    assert table.bias[table.best].abs().tolist() == [table.bias.abs().min()]
    with pytest.raises(ValueError, match="the study has no observer"):
        figures.roc(measured)
