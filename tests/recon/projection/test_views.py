"""Projecting and back-projecting only some views."""

import numpy as np
import pytest

import recon

GEOMETRY = recon.Geometry((5, 12, 12), 4, np.arange(7) * 50, 100)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("views", [[3], [5, 0, 2], [4, 4, 1], slice(1, None, 2), range(7)])
def test_some_views_are_those_rows_of_the_whole_model(views, threads, eager_threads):
    rng = np.random.default_rng(0)
    mu, volume = rng.random((2, *GEOMETRY.shape))
    projector = recon.Projector(GEOMETRY, mu, recon.Collimator(4, 0.06, 4), threads=threads)
    some = projector.forward(volume, views)
    np.testing.assert_array_equal(some, projector.forward(volume)[views])
    data, whole = rng.random(some.shape), np.zeros(GEOMETRY.projection_shape)
    np.add.at(whole, views, data)
    np.testing.assert_allclose(projector.adjoint(data, views), projector.adjoint(whole), 1e-5)


@pytest.mark.parametrize("views", [[7], [-1], [], [0.5], 2, [[1]], [True] * 7])
def test_views_that_do_not_exist_are_refused(views):
    with pytest.raises(ValueError, match="views must list one or more views from 0 to 6"):
        recon.Projector(GEOMETRY).forward(np.ones(GEOMETRY.shape), views)


def test_data_must_hold_exactly_the_listed_views():
    with pytest.raises(ValueError, match=r"counts must have.*\(2, 5, 12\), got \(7, 5, 12\)"):
        recon.Projector(GEOMETRY).adjoint(np.ones(GEOMETRY.projection_shape), [0, 1])
