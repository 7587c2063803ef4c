"""The abdomen and the NEMA IEC phantom."""

import numpy as np
import pytest
from scipy import ndimage

from recon.phantoms import SEXES, Abdomen, Grid, NemaIec, draw_physique, sphere


def test_the_abdomens_organs_have_adult_volumes():
    phantom = Abdomen().voxelize(Grid((80, 128, 128), 4.42))
    for name, least, most in [("liver", 1400, 2200), ("spleen", 120, 300), ("kidneys", 250, 400)]:
        assert least < phantom.mask(name).sum() * 4.42**3 / 1000 < most
    assert ndimage.label(phantom.mask("kidneys"))[1] == 2


@pytest.mark.parametrize("count", [2, pytest.param(100, marks=pytest.mark.slow)])
def test_a_lesion_of_40_mm_anywhere_in_the_livers_interior_stays_in_the_liver(count):
    rng, grid = np.random.default_rng(0), Grid((60, 80, 80), 4.42, z_centre_mm=30)
    _, ball = sphere(grid, [axis[30] for axis in grid.axes_mm()], 40)
    for n in range(count):
        phantom = Abdomen(draw_physique(rng, SEXES[n % 2])).voxelize(grid)
        sites = np.argwhere(phantom.mask("liver-interior"))
        assert len(sites) > 40
        around = np.lib.stride_tricks.sliding_window_view(phantom.mask("liver"), ball.shape)
        in_liver = np.tensordot(around[tuple((sites - len(ball) // 2).T)], ball, 3) / ball.sum()
        assert in_liver.min() > 0.95
        assert in_liver.mean() > 0.999


def test_the_tank_has_the_standards_size():
    phantom = NemaIec().voxelize(Grid((100, 120, 160), 2.0))
    inside = phantom.labels > 0
    assert ((np.ptp(np.argwhere(inside), axis=0) + 1) * 2).tolist() == pytest.approx(
        [180, 224, 294], abs=2
    )
    assert inside.sum() * 8e-6 == pytest.approx(9.7, abs=0.05)
    assert phantom.mask("lung").sum() * 8 == pytest.approx(np.pi * 25**2 * 180, rel=0.02)
    assert set(np.unique(phantom.activity({"water": 1, "lung": 0}))) == {0, 1}


def test_the_six_spheres_lie_in_water_on_a_ring_about_the_insert():
    centres, diameters = map(np.array, zip(*NemaIec.spheres, strict=True))
    assert diameters.tolist() == [10, 13, 17, 22, 28, 37]
    assert np.ptp(centres[:, 0]) == 0
    np.testing.assert_allclose(np.hypot(*centres[:, 1:].T), 57.2)
    np.testing.assert_allclose(np.linalg.norm(centres - np.roll(centres, 1, 0), axis=1), 57.2)
    phantom = NemaIec().voxelize(Grid((40, 160, 160), 1.0, z_centre_mm=20))
    assert phantom.mask("spheres").sum() == pytest.approx(np.pi / 6 * sum(diameters**3), rel=0.01)
