"""Short columns have their own compiled loops and order of entries, but the same model."""

import numpy as np
import pytest

from recon import Collimator, Geometry, Projector

COLLIMATOR = Collimator(fwhm0_mm=3.7, slope=0.06, intrinsic_fwhm_mm=4.1)
SIDE, LONG, START = 20, 128, 37
SHORT = [1, 15, 16, 17, 32, 33, 48]


def projector_of(mu):
    return Projector(Geometry(mu.shape, 4.0, np.arange(7) * 50, 250), mu, COLLIMATOR, threads=1)


@pytest.mark.parametrize("n_z", SHORT)
def test_a_slab_projects_as_it_does_inside_a_long_volume(n_z):
    mu, activity = np.random.default_rng(0).random((2, LONG, SIDE, SIDE))
    slab, alone = slice(START, START + n_z), np.zeros_like(activity)
    alone[slab] = activity[slab]
    expected = projector_of(mu / 4).forward(alone)[:, slab]
    found = projector_of(mu[slab] / 4).forward(activity[slab])
    np.testing.assert_allclose(found, expected, atol=1e-4 * expected.max())


@pytest.mark.parametrize("n_z", SHORT)
def test_the_adjoint_is_exact_at_each_length(n_z):
    rng = np.random.default_rng(1)
    mu, activity = rng.random((2, n_z, SIDE, SIDE))
    counts, projector = rng.random((7, n_z, SIDE)), projector_of(mu / 4)
    forward = np.vdot(projector.forward(activity), counts)
    assert np.vdot(activity, projector.adjoint(counts)) == pytest.approx(forward, rel=1e-6)


def test_more_voxels_than_offsets_can_reach_are_refused():
    with pytest.raises(ValueError, match=r"at most 2\^31 voxels"):
        Projector(Geometry((2**17, 128, 128), 1.0, [0], 250))
