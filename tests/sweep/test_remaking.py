"""Images that were deleted or damaged are made again when they are asked for."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import sweep

CELL = {"iteration": 3, "fwhm": 2}


def exported(folder, out, **more):
    written = sweep.export(folder, out, CELL | more, projections=True)
    files = (path for path in written.rglob("*") if path.is_file())
    return {path.relative_to(out): path.read_bytes() for path in files}


def truncate(folder):
    for path in folder.glob("*.npz"):
        os.truncate(path, 100)


def all_but_the_readings(folder):
    for kind in folder.parent.iterdir():
        if kind.name != "readings":
            shutil.rmtree(kind)


@pytest.mark.parametrize("lose", [shutil.rmtree, truncate, all_but_the_readings])
def test_lost_images_come_back_the_same_and_nothing_is_written(finished, tmp_path, lose):
    folder = shutil.copytree(finished, tmp_path / "store")
    lose(folder / "data/slab")
    before = sorted(folder.rglob("*"))
    assert exported(folder, tmp_path / "remade") == exported(finished, tmp_path / "kept")
    assert sweep.figures.case(folder, **CELL)
    assert sorted(folder.rglob("*")) == before


def test_a_cell_is_remade_with_its_own_block_and_settings(tiny, client, tmp_path):
    blocks = [
        {"name": "OSEM", "subsets": 6},
        {"name": "MAP", "algorithm": "depierro", "prior": "O+L", "subsets": 6, "beta": [0.1, 0.3]},
    ]
    axes = {"axes.reconstruction.MAP.subsets": [6, 3], "axes.seed": [1, 2], "axes.observer": "cnpw"}
    sweep.submit(tiny({"reconstruction": blocks} | axes), tmp_path, client=client).result()
    own = {"reconstruction": "MAP", "beta": 0.3, "reconstruction.MAP.subsets": 3}
    cells = [CELL | {"seed": 2} | labels for labels in (own, {"reconstruction": "OSEM"})]
    kept = [sweep.images(tmp_path, labels).image(7, "present") for labels in cells]
    shutil.rmtree(tmp_path / "data/slab")
    for labels, image in zip(cells, kept, strict=True):
        np.testing.assert_array_equal(sweep.images(tmp_path, labels).image(7, "present"), image)


def test_the_white_level_is_the_same_whether_or_not_whole_volumes_were_kept(
    tiny, client, finished, tmp_path
):
    study = tiny({"reading.displayed": True, "axes.observer": "cnpw"})
    sweep.submit(study, tmp_path, client=client).result()
    kept, remade = (sweep.images(folder, CELL) for folder in (tmp_path, finished))
    assert kept.white_level(7) == remade.white_level(7) >= remade.image(7, "background").max()


def test_a_plug_ins_images_come_back_with_the_next_run_and_never_by_opening(tiny, client, tmp_path):
    study = tiny({"reconstruction.algorithm": "recon:osem", "axes.observer": "cnpw"})
    sweep.submit(study, tmp_path, client=client).result()
    image = sweep.images(tmp_path, CELL).image(7, "present")
    shutil.rmtree(tmp_path / "data/slab")
    with pytest.raises(ValueError, match=r"a plug-in made them.*run the study again"):
        sweep.images(tmp_path, CELL).image(7, "present")
    sweep.submit(study, tmp_path, client=client).result()
    np.testing.assert_array_equal(sweep.images(tmp_path, CELL).image(7, "present"), image)


def test_another_releases_images_are_not_passed_off_with_ours(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("stores") / "format-1.zip", tmp_path)
    shutil.rmtree(tmp_path / "sweep/data/slab")
    with pytest.raises(ValueError, match="Run the study again, which computes it anew"):
        sweep.images(tmp_path / "sweep", fwhm=2).image(0, "present")
