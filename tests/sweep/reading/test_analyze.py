"""The `analyze` command, on each kind of source."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sweep
from tests.sweep.reading.support import (
    answer,
    ask,
    catalogue,
    fetch,
    pixels,
    read_all,
    run,
    serving,
)

PELVIS = [{"iteration": i, "fwhm": f} for i in (2, 6) for f in (0, 2)]


def analyses(*arguments):
    return json.loads(run("analyze", *arguments, "--json"))["analyses"]


def areas(analysis):
    return {(row["strategy"], row["reader"]): row["area"] for row in analysis["areas"]}


def wilcoxon(rows):
    absent, present = rows[rows.truth == 0], rows[rows.truth == 1]
    wins = (np.sign(present.rating.to_numpy()[:, None] - absent.rating.to_numpy()) + 1) / 2
    return (wins * present.correct.to_numpy()[:, None]).mean()


@pytest.fixture(scope="module")
def ratings():
    """Two strategies, three readers and twenty cases, rated with decimals."""
    rng = np.random.default_rng(3)
    names = {"strategy": ["Fast", "Slow"], "reader": ["Ann", "Bo", "Cy"], "case": range(20)}
    rows = pd.MultiIndex.from_product(names.values(), names=names).to_frame(index=False)
    rows["truth"] = rows.case % 2
    rows["rating"] = (rows.truth + rng.normal(size=len(rows))).round(2)
    return rows.assign(correct=rows.truth * (rng.random(len(rows)) < 0.8))


@pytest.fixture(scope="module")
def read_study(larger_pelvis, tmp_path_factory):
    """Study A's protocol, finished by three noisy scripted readers and begun by a fourth."""
    folder = tmp_path_factory.mktemp("read")
    small = {"strategies.fwhm": [0, 2], "pairs.training": 0, "pairs.study": 8}
    sweep.prepare_reading(
        "in111-readers", folder, small | {"sweep": str(larger_pelvis), "blocks.training_images": 0}
    )
    known = catalogue(larger_pelvis, PELVIS)
    with serving(folder) as links:
        for reader in (1, 2, 3):

            def respond(trial, reader=reader):
                image = known[pixels(trial["panes"][0]).tobytes()]
                rng = np.random.default_rng([reader, *image[:3], len(trial["panes"])])
                rating = 1 + image.truth + int(rng.integers(3))
                return rating, image.x + int(rng.integers(4)), image.y

            read_all(links.readers[f"R{reader}"], respond)
        (folder / "models.csv").write_bytes(fetch(f"{links.organiser}models.csv")[1])
        run("read", folder, "--export", folder / "readings.csv")
        ask(links.readers["R4"], answer(1))
    return folder


def test_van_dyke_through_the_command(shared):
    file = shared / "statistics" / "vandyke_roc.csv"
    text = run("analyze", file)
    for expected in ("Wilcoxon", "F(1, 15.26) = 4.456, p = 0.0517", "Two-way ANOVA", "Tukey HSD"):
        assert expected in text
    (found,) = analyses(file, "--detect", 0.0438003)
    assert found["obuchowski_rockette"]["p"] == pytest.approx(0.051666, abs=1e-6)
    assert found["anova"]["terms"][0]["p"] == pytest.approx(0.041959, abs=1e-6)
    assert found["sizing"]["12"] < 165 < found["sizing"]["8"]  # 10 readers need about 165


def test_a_model_in_a_file_is_not_pooled_with_the_readers(shared):
    (found,) = analyses(shared / "statistics" / "cad_lroc.csv", "--model", "cad")
    own = areas(found)
    cad = own.pop(("1", "CAD"))
    gap = found["model_against_readers"]["CAD"]["1"]["a_minus_b"]
    assert gap == pytest.approx(np.mean(list(own.values())) - cad)


def test_a_file_gives_the_same_however_it_is_saved(ratings, tmp_path):
    ratings.to_csv(clean := tmp_path / "clean.csv", index=False)
    typed = ratings.sample(frac=1, random_state=1).rename(columns=str.upper)
    typed.iloc[:3, 1] = typed.READER.iloc[:3].str.lower()
    halves = [tmp_path / "one.csv", tmp_path / "two.txt"]
    typed.iloc[:50].to_csv(halves[0], index=False, sep=";", decimal=",", encoding="utf-8-sig")
    typed.iloc[50:, ::-1].to_csv(halves[1], index=False, sep="\t", lineterminator="\r\n")
    assert analyses(*halves) == analyses(clean)
    assert run("analyze", *halves) == run("analyze", clean)
    expected = ratings.groupby(["strategy", "reader"]).apply(wilcoxon).to_dict()
    assert areas(analyses(clean)[0]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda r: pd.concat([r, r[3:4]]), [], "line 122: duplicate of .*line 5"),
        (lambda r: r.drop(3), [], "missing reading: strategy Fast, reader Ann, case 3"),
        (lambda r: r[20:], [], "not crossed: reader Ann did not read strategy Fast"),
        (None, ["--where", "reader=Di"], "no reading has reader = 'Di'; there are Ann, Bo, Cy"),
        (None, ["--where", "reader"], "--where needs KEY=VALUE"),
        (None, ["--by", "site"], "no column 'site'"),
        (None, ["--by", "reader=1"], "'Ann' is no number"),
        (None, ["--by", "truth"], "truth 0: truth must be 0 in some rows and 1"),
        (None, ["--model", "Di"], "there is no reader 'Di'"),
        (None, ["--estimator", "best"], "estimator must be wilcoxon or swensson"),
        (None, ["--detect", "5"], "detect must be a difference in area"),
    ],
)
def test_a_fault_is_named(ratings, tmp_path, spoil, options, message):
    (spoil(ratings) if spoil else ratings).to_csv(tmp_path / "r.csv", index=False)
    with pytest.raises(ValueError, match=message):
        run("analyze", tmp_path / "r.csv", *options)


def test_one_text_is_one_value_and_not_its_letters(ratings, tmp_path):
    numbered = ratings.replace({"reader": {"Ann": "1", "Bo": "2", "Cy": "12"}})
    numbered.to_csv(file := tmp_path / "r.csv", index=False)
    for options, readers in (({"where": {"reader": "12"}}, ["12"]), ({"model": "12"}, ["1", "2"])):
        assert sweep.analyze(file, **options).parts[0].analysis.design["readers"] == readers


def test_a_sweep_gives_its_own_areas_and_errors_without_random_readers(finished, tmp_path):
    (found,) = analyses(finished)
    results = sweep.open(finished).squeeze()
    assert len(found["areas"]) == 12
    for row in found["areas"]:
        _, iteration, fwhm = (part.split()[-1] for part in row["strategy"].split(", "))
        cell = results.sel(iteration=int(iteration), fwhm=float(fwhm), observer=row["reader"])
        assert (row["area"], row["se"]) == pytest.approx((cell.a_l.item(), cell.a_l_se.item()))
    assert found["obuchowski_rockette"] is None
    assert found["fixed_readers"]["df"] == 3
    assert "Factorial ANOVA" in run("analyze", finished)
    store = shutil.copytree(finished, tmp_path / "unfinished")
    next((store / "data" / "readings").iterdir()).unlink()
    assert "Left out: 3 cells" in run("analyze", store)


def test_the_limit_on_a_sweep_counts_only_the_cells_that_are_kept(finished, monkeypatch):
    whole = sweep.load_ratings(finished).table
    monkeypatch.setattr("sweep.analysis.ratings.MAX_READINGS", len(whole) // 2)
    with pytest.raises(ValueError, match="over the limit of 144; keep some with --where"):
        sweep.analyze(finished)
    part = sweep.load_ratings(finished, where={"FWHM": 2.0, "truth": 1}).table
    assert part.values.tolist() == whole.query("fwhm == '2' and truth == 1").values.tolist()


def test_conditions_of_a_sweep_are_analysed_apart(tiny, finished, client, tmp_path):
    store = shutil.copytree(finished, tmp_path / "store")
    study = tiny(
        {"reading.radius_px": None, "axes.reading.radius_px": [0.5, 2], "axes.observer": "vs"}
    )
    results = sweep.submit(study, store, client=client).result()
    for found, radius in zip(analyses(store), [0.5, 2], strict=True):
        assert found["group"] == {"reading.radius_px": str(radius)}
        expected = results.a_l.sel({"reading.radius_px": radius}).values.ravel()
        assert list(areas(found).values()) == pytest.approx(expected)
    (tmp_path / "p.toml").write_text("sweep = 'store'\nreaders = 1\nscale = 4")
    with pytest.raises(ValueError, match=r"reading\.radius_px does not change the images"):
        run("read", tmp_path / "p.toml")


def test_a_reading_study_and_its_export_give_the_same(read_study):
    (found,) = analyses(read_study)
    files = [read_study / "readings.csv", read_study / "models.csv"]
    assert analyses(*files, "--radius-px", 2) == [found]
    rows = pd.concat(map(pd.read_csv, files))
    rows["correct"] = np.hypot(rows.mark_x - rows.site_x, rows.mark_y - rows.site_y) <= 2
    rows["rating"] = rows.rating.clip(-1e300)
    expected = rows.groupby(["strategy", "reader"]).apply(wilcoxon)
    assert areas(found) == pytest.approx(expected.to_dict())
    assert (found["design"]["readers"], found["design"]["models"]) == (
        ["R1", "R2", "R3"],
        ["cnpw", "vs"],
    )
    assert found["design"]["factors"] == ["format", "fwhm", "iteration"]
    assert found["factorial_anova"]["residual"]["df"] == 2
    beside = expected.unstack().filter(like="beside", axis=0)
    r = stats.pearsonr(beside.vs, beside[["R1", "R2", "R3"]].mean(axis=1)).statistic
    assert found["correlation"]["vs, beside"]["r"] == pytest.approx(r)
    assert found["correlation"]["vs, beside"]["n"] == 4


def test_a_reading_study_is_printed_in_full(read_study):
    text = run("analyze", read_study)
    for expected in (
        "Left out until they finish: R4 has read 1 of 128 images.",
        "Hillis degrees of freedom",
        "Tukey HSD of format",
        "format x reader\n",
        "Fixed-reader ANOVA",
        "Readers' mean minus vs",
        "Correlation with the readers' mean",
        "Localisation concordance",
        "Fraction correct against radius",
    ):
        assert expected in text
    assert "Degenerate fits" in run(
        "analyze", read_study, "--estimator", "Swensson", "--where", "fwhm=2"
    )


def test_groups_of_lesions_keep_their_matched_images_and_a_radius_rescores(read_study):
    low, high = analyses(
        read_study, "--by", "lesion_contrast=9", "--where", "Format=Alone", "--radius-px", 3
    )
    assert [low["group"], high["group"]] == [
        {"lesion_contrast": "under 9"},
        {"lesion_contrast": "9 or more"},
    ]
    sizes = [
        [part["design"][f"{kind}_cases"] for kind in ("absent", "present")] for part in (low, high)
    ]
    contrasts = pd.read_csv(read_study / "readings.csv").query("truth == 1").drop_duplicates("case")
    faint = int((contrasts.lesion_contrast < 9).sum())
    assert sizes == [[faint] * 2, [8 - faint] * 2]
    assert len(low["design"]["strategies"]) == 4
    assert {row["fraction_correct"] for row in low["areas"] if row["reader"] == "R1"} == {1}


def test_a_study_that_nobody_finished_says_how_far_they_are(one_block):
    with pytest.raises(ValueError, match="has finished yet: R1 has read 0 of 5 images"):
        run("analyze", one_block())
