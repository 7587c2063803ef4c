import nibabel
import numpy as np
import pandas as pd
import pytest
import tifffile
import xarray as xr
from scipy.stats import norm

import observers
import sweep
from sweep.cli import exchange


class Template:
    """Rates the image, less its background, with a fixed template, and marks its peak."""

    def __init__(self, template):
        self.template = template

    def fit(self, training):
        return self

    def read(self, image, region, background, rng):
        peak = np.unravel_index(self.template.argmax(), image.shape)
        return observers.Reading(((image - background.exact) * self.template).sum(), *peak)


class Spy:
    """Records all that an observer is shown."""

    needs_statistics = True

    def fit(self, training):
        self.training, self.seen = training, []
        return self

    def read(self, image, region, background, rng):
        self.seen.append((image, region, background))
        return observers.Reading(image.max(), 0, 0)


def numbers_of(shown, images):
    return [int(np.flatnonzero(images[:, 0, 0].astype("f4") == one[0, 0])[0]) for one in shown]


def test_a_known_site_gives_the_closed_form_area(make_cases):
    cases = make_cases(pairs=900, amplitude=0.5, site=(12, 25))
    lesion = cases.lesions[0]
    cell = sweep.observe(
        cases.images, cases.truth, observer=Template(lesion), backgrounds=cases.background
    ).squeeze()
    expected = norm.cdf(np.linalg.norm(lesion) / np.sqrt(2))
    assert cell.a_l_se < 0.015
    assert cell.a_l == cell.auc == pytest.approx(expected, abs=3 * cell.a_l_se.item())


def test_the_quieter_stack_is_best_and_an_equal_one_ties(make_cases):
    strong, weak = make_cases(amplitude=1.5), make_cases(amplitude=0.6)
    stacks = {"weak": weak.images, "strong": strong.images, "doubled": 2 * strong.images}
    results = sweep.observe(stacks, strong.truth).squeeze(drop=True)
    assert results.observer.values.tolist() == ["ch", "cnpw-bks"]
    assert results.tied.values.T.tolist() == [[False, True, True]] * 2
    assert results.best.values.T.tolist() == [[False, True, False]] * 2


@pytest.mark.parametrize("unit", [None, "pair", "cluster"])
def test_errors_resample_the_stated_unit(cases, tmp_path, unit):
    truth = cases.truth.assign(training=cases.truth.image < 40, cluster=cases.truth.pair // 5)
    truth = truth.drop(columns={None: ["pair", "cluster"], "pair": "cluster", "cluster": []}[unit])
    path = tmp_path / "readings.csv"
    cell = sweep.observe(cases.images, truth, observer="ch", readings=path).squeeze()
    table = pd.read_csv(path)
    absent, present = table[table.truth == 0], table[table.truth == 1]
    clusters = {None: None, "pair": np.arange(40), "cluster": np.arange(40) // 5}[unit]
    expected = observers.lroc_area(
        absent.rating, present.rating, present.correct, clusters=clusters
    )
    assert (cell.a_l.item(), cell.a_l_se.item()) == pytest.approx(expected)
    assert len(observers.read_ratings(path)) == 80


def test_the_split_keeps_clusters_whole_and_test_images_teach_nothing(cases):
    truth, spy = cases.truth.assign(cluster=cases.truth.pair // 4), Spy()
    sweep.observe(cases.images, truth, observer=spy)
    absent, present = (
        numbers_of(s, cases.images) for s in (spy.training.absent, spy.training.present)
    )
    tested = numbers_of([image for image, *_ in spy.seen], cases.images)
    assert sorted(absent + present + tested) == list(range(120))
    assert len(present) == 20
    assert np.array_equal(absent, np.subtract(present, 1))
    assert not set(truth.cluster[present]) & set(truth.cluster[tested])
    assert np.array_equal(spy.training.sites, truth.loc[present, ["site_y", "site_x"]])
    mean = cases.images[absent].mean(axis=0)
    assert np.allclose(spy.training.backgrounds, mean)
    for image, region, background in spy.seen:
        assert np.allclose(background.statistics.mean, mean)
        assert background.exact is None
        assert region.all()
        assert not np.shares_memory(image, cases.images)

    sweep.observe(cases.images, truth.sample(frac=1, random_state=0), observer=spy)
    assert numbers_of(spy.training.present, cases.images) == present
    sweep.observe(cases.images, truth, observer=spy, seed=2)
    assert numbers_of(spy.training.present, cases.images) != present


def test_each_slice_and_region_gets_its_own_statistics(cases):
    truth, spy = cases.truth.assign(slice=cases.truth.pair % 2), Spy()
    images = cases.images + 100 * truth.slice.to_numpy()[:, None, None]
    regions = np.ones(images.shape, bool)
    regions[truth.pair % 3 == 0, :4] = False
    sweep.observe(images, truth, observer=spy, regions=regions)
    for image, region, background in spy.seen[::9]:
        own = [one for one in spy.training.absent if abs(one.mean() - image.mean()) < 50]
        expected = observers.background_statistics(own, region, observers.DOG)
        assert np.allclose(background.statistics.mean, expected.mean)
        assert np.allclose(background.statistics.covariance, expected.covariance, rtol=1e-3)


def test_by_default_only_pixels_that_hold_something_are_searched(cases):
    body, spy = np.pad(np.ones((30, 30), bool), 5), Spy()
    sweep.observe({"a": cases.images, "b": cases.images * body}, cases.truth, observer=spy)
    assert np.array_equal(spy.seen[0][1], body)


def test_unmatched_images_in_unequal_numbers(cases):
    kept = (cases.truth.truth == 0) | (cases.truth.pair < 30)
    truth = cases.truth[kept].drop(columns="pair").assign(image=range(90))
    results = sweep.observe(cases.images[kept], truth, backgrounds=cases.background)
    assert "Test: 20 images with a lesion and 40 without; errors resample images" in results.notes
    assert (results.a_l > 0.5).all()


def test_numbering_from_one_is_never_guessed(cases):
    expected = sweep.observe(cases.images, cases.truth).a_l
    imagej = cases.truth.assign(image=cases.truth.image + 1)
    matlab = imagej.assign(site_x=imagej.site_x + 1, site_y=imagej.site_y + 1)
    with pytest.raises(ValueError, match="counts images from 1"):
        sweep.observe(cases.images, matlab)
    assert sweep.observe(cases.images, imagej, first_pixel=0).a_l.equals(expected)
    assert sweep.observe(cases.images, matlab, first_pixel=1).a_l.equals(expected)


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("amplitude", [1.5, -1.5])
@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ("site_y", "site_x", "x and y swapped;"),
        ("site_x", "39 - site_y", "with y reversed;"),
        ("site_x + 1", "site_y + 1", "-1 pixels in x and -1 in y"),
        ("site_x * 4", "site_y * 4", "line 2: site_y is .* outside"),
    ],
)
def test_misplaced_sites_are_refused_by_cause(make_cases, paired, amplitude, x, y, message):
    cases = make_cases(amplitude=amplitude)
    truth = cases.truth if paired else cases.truth.drop(columns="pair")
    with pytest.raises(ValueError, match=message):
        sweep.observe(cases.images, truth.assign(site_x=truth.eval(x), site_y=truth.eval(y)))


@pytest.mark.parametrize(("amplitude", "sigma_px"), [(0.4, 1.5), (-1, 1.5), (20, 0.5), (3, 6)])
def test_faint_cold_sharp_and_wide_lesions_pass(make_cases, amplitude, sigma_px):
    for seed in range(3):
        cases = make_cases(amplitude=amplitude, sigma_px=sigma_px, seed=seed)
        assert sweep.observe(cases.images, cases.truth, observer="cnpw-bks").status == "done"


def test_a_stack_in_another_order_is_refused_unless_overruled(cases):
    stacks = {"a": cases.images, "b": np.roll(cases.images, 2, axis=0)}
    with pytest.raises(ValueError, match="'b' shows no lesion at the sites"):
        sweep.observe(stacks, cases.truth)
    assert (sweep.observe(stacks, cases.truth, check=False).a_l[1] < 0.2).all()


BAD_INPUT = {
    "needs each case's image without lesion or noise": lambda c: {"observer": "vs"},
    "did you mean 'cnpw'": lambda c: {"observer": "cnwp"},
    "If it uses background.exact": lambda c: {"observer": Template(c.lesions[0])},
    "must give a rating and a pixel": lambda c: {
        "observer": Template(c.lesions[0] * np.nan),
        "backgrounds": c.background,
    },
    "at least 8 lesion-absent training images of slice": lambda c: {
        "truth": c.truth.assign(slice=c.truth.pair % 5),
        "observer": "ch",
    },
    "search region is empty": lambda c: {
        "regions": c.images * c.truth.truth.values[:, None, None] > 1
    },
    "region is not its pair's": lambda c: {"regions": c.images > 12},
    "regions holds fractions": lambda c: {"regions": c.background},
    "pixels from the search region": lambda c: {"regions": c.background < 12},
    "itself among the backgrounds": lambda c: {"backgrounds": c.images[::2].repeat(2, axis=0)},
    "background in 'images' is not its pair's": lambda c: {"backgrounds": c.images / 2},
    "worse than their mean": lambda c: {"backgrounds": c.background.T},
    "give each its own": lambda c: {
        "images": {"a": c.images, "b": c.images},
        "backgrounds": c.background,
    },
    "also a training image": lambda c: {"images": np.concatenate([c.images[:60]] * 2)},
    "one grid": lambda c: {"images": {"a": c.images, "b": c.images[:, 1:]}},
    "truth has 120 rows": lambda c: {"images": c.images.T},
    "NaN or infinite": lambda c: {"images": c.images * np.nan},
    "name them": lambda c: {"images": [c.images, c.images]},
    "as on an earlier line": lambda c: {"truth": c.truth.assign(image=c.truth.pair)},
    "must number the images 0 to 118": lambda c: {"truth": c.truth.drop(index=7)},
    "keep it on one side": lambda c: {"truth": c.truth.assign(training=c.truth.image < 41)},
    "the test set has 0 images": lambda c: {"truth": c.truth.assign(training=1)},
    "an error needs at least two": lambda c: {"truth": c.truth.assign(cluster=c.truth.pair // 30)},
    "cluster is 'NA', but every row needs one": lambda c: {
        "truth": c.truth.assign(cluster=c.truth.pair.astype(str).where(c.truth.pair > 9, "NA"))
    },
    "a pair is one image with": lambda c: {"truth": c.truth.assign(pair=c.truth.image // 4)},
    "differ in slice or group": lambda c: {"truth": c.truth.assign(slice=c.truth.truth)},
    "site_x is '', but must be a number": lambda c: {"truth": c.truth.assign(site_x=None)},
    "radius_px must be": lambda c: {"radius_px": 0},
}


@pytest.mark.parametrize("message", BAD_INPUT)
def test_bad_input_is_refused(cases, message):
    with pytest.raises(ValueError, match=message):
        sweep.observe(**{"images": cases.images, "truth": cases.truth} | BAD_INPUT[message](cases))


def test_the_command_reads_each_format_alike_and_overwrites_nothing(cases, tmp_path, capsys):
    images, truth, out = cases.images.astype("f4"), tmp_path / "truth.csv", tmp_path / "a.nc"
    files = [str(tmp_path / name) for name in ("fwhm=2.npy", "nifti.nii.gz", "pages.tif")]
    np.save(files[0], images)
    nibabel.Nifti1Image(images.T, np.diag([-1, -1, 1, 1])).to_filename(files[1])
    tifffile.imwrite(files[2], images)
    table = cases.truth.rename(columns={"site_x": "Site X"}).to_csv(
        sep=";", decimal=",", index=False
    )
    truth.write_text(f"My study\n\n{table}", encoding="utf-8-sig", newline="\r\n")

    exchange.observe(files, truth, observer=["CH"], out=out)
    saved, expected = xr.load_dataset(out), sweep.observe(images, cases.truth, observer="ch")
    assert saved.a_l.values.ravel().tolist() == [expected.a_l.item()] * 3
    printed = capsys.readouterr().out
    assert f"pages           {expected.a_l.item():.3f} ± {expected.a_l_se.item():.3f}" in printed
    assert "ch: best is fwhm=2 (" in printed
    assert "Cannot be told from it: nifti; pages." in printed
    for option in ({"out": truth}, {"readings": truth}):
        with pytest.raises(ValueError, match="exists already"):
            exchange.observe(files, truth, **option)


def test_an_observer_from_a_file(cases, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import observers\nplain = observers.CNPW(mean_background=True)"
    )
    results = sweep.observe(
        cases.images, cases.truth, observer=[f"{tmp_path}/mine.py:plain", "cnpw-bks"]
    )
    mine, built_in = results.a_l.values.ravel()
    assert mine == built_in
