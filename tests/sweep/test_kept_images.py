"""A store keeps the images of a few cases, and which it keeps changes no result."""

import numpy as np
import pandas as pd
import pytest

import observers
import sweep
from sweep.graph import remaking
from sweep.reading.records import ReadingStudy
from sweep.stages.making import results_of

MANY = {"lesions.locations": 90, "lesions.training": 20, "reading.covariance_cases": 140}


def slabs(folder):
    return len(list(folder.glob("data/slab/*.npz")))


@pytest.mark.parametrize(
    "more",
    [
        {"axes.contrast": [1, 2]},
        {"reading.displayed": True, "population.lesions_per_patient": 2, "lesions.sites": "marrow"},
        {"reading.displayed": True, "reading.display_scale": "lesion-peaks"},
    ],
    ids=["plain", "displayed", "peaks"],
)
def test_results_and_images_do_not_depend_on_what_is_kept(tiny, client, tmp_path, more):
    folders = [tmp_path / "few", tmp_path / "all"]
    for folder, keep in zip(folders, (0, 140), strict=True):
        study = tiny(MANY | more | {"store.keep_images": keep, "axes.iteration": 2})
        sweep.submit(study, folder, client=client).result()
    pd.testing.assert_frame_equal(*map(sweep.readings, folders), check_exact=True)
    assert 5 * slabs(folders[0]) < slabs(folders[1])
    few, every = (
        sweep.images(folder, fwhm=2, contrast=study.axes.contrast[0]) for folder in folders
    )
    for case in (3, 50):
        np.testing.assert_array_equal(few.image(case, "present"), every.image(case, "present"))


def test_a_reading_study_remakes_each_image_once_for_all_filters(
    tiny, client, tmp_path, monkeypatch
):
    def frozen(keep):
        study = tiny({"lesions.locations": 60, "store.keep_images": keep, "axes.observer": "cnpw"})
        sweep.submit(study, tmp_path / str(keep), client=client).result()
        (protocol := tmp_path / f"{keep}.toml").write_text("readers = 1\nscale = 4")
        folder = sweep.prepare_reading(protocol, overrides={"sweep": str(tmp_path / str(keep))})
        with ReadingStudy.opened(folder) as reading:
            return [tuple(row) for row in reading.db.execute("SELECT * FROM images")]

    def counted(stages, store):
        remade.extend(stage.name for stage in stages)
        return results_of(stages, store)

    remade = []
    monkeypatch.setattr(remaking, "results_of", counted)
    stored = frozen(60)
    remade.clear()  # whole noise-free volumes, which set the white level, are never kept here
    assert frozen(0) == stored
    assert len(remade) == len(set(remade)) > 2 * remaking._FILES_KEPT


def test_the_images_in_a_store_do_not_grow_with_the_study(tiny, client, tmp_path):
    for locations in (6 + 48, 6 + 160):
        study = tiny({"lesions.locations": locations, "axes.observer": "cnpw"})
        sweep.submit(study, tmp_path / str(locations), client=client).result()
    assert slabs(tmp_path / "54") == slabs(tmp_path / "166") == 2 * 3 * (6 + 16 + 16)


@pytest.mark.parametrize("pairs", [40, 47, 48])
def test_one_more_case_costs_one_case_though_most_images_are_gone(tiny, client, tmp_path, pairs):
    before = sweep.submit(tiny({"lesions.locations": 6 + pairs}), tmp_path, client=client).result()
    job = sweep.submit(tiny({"lesions.locations": 7 + pairs}), tmp_path, client=client)
    after = sweep.readings(job.result())
    assert job.plan.reconstructions == 3
    first = after[after.case < 6 + pairs].reset_index(drop=True)
    pd.testing.assert_frame_equal(first, sweep.readings(before), check_exact=True)


def test_covariances_summed_in_parts_are_those_of_all_samples():
    from observers.models.background import BackgroundMoments

    rng = np.random.default_rng(0)
    images = rng.normal(size=(50, 12, 12)) + 100 * rng.random((50, 1, 1))
    region = rng.random((12, 12)) < 0.3
    parts = [BackgroundMoments(region, observers.DOG) for _ in range(2)]
    for moments, chunk in zip([0, 0, 0, 1, 1], np.split(images, [1, 17, 33, 49]), strict=True):
        parts[moments].add(chunk)
    parts[0].merge(parts[1].count, parts[1].mean, parts[1].products)
    responses = observers.DOG.responses(11)
    outputs = [
        np.tensordot(images, responses[:, 11 - y : 23 - y, 11 - x : 23 - x], ([1, 2], [1, 2]))
        for y, x in np.argwhere(region)
    ]
    found = parts[0].statistics()
    np.testing.assert_allclose(found.mean, images.mean(axis=0))
    np.testing.assert_allclose(found.covariance, [np.cov(each.T) for each in outputs], rtol=1e-6)


def test_a_plug_in_observer_is_trained_once_however_many_blocks_it_reads(tiny, client, tmp_path):
    class Unseeded:
        def fit(self, training):
            self.learnt = np.random.default_rng().random()
            return self

        def read(self, image, region, background, rng):
            return self.learnt, 0, 0

    study = tiny(
        {"lesions.locations": 60, "axes": {"iteration": 1, "contrast": 1, "observer": [Unseeded]}}
    )
    assert (
        sweep.readings(sweep.submit(study, tmp_path, client=client).result()).rating.nunique() == 1
    )
