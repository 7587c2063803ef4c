import numpy as np
import pytest
from scipy import stats

from recon.simulation import poisson

DRAWS = 400_000


@pytest.mark.parametrize("mean", [0.01, 0.7, 8, 30, 99.9, 100, 3000, 1e6])
def test_counts_follow_the_poisson_distribution(mean):
    counts = poisson(np.full(DRAWS, mean), seed=int(100 * mean))
    law = stats.poisson(mean)
    edges = np.unique(law.ppf([1e-4, 1e-3, *np.linspace(0.01, 0.99, 50), 0.999, 0.9999]))
    edges = edges[law.sf(edges) * DRAWS > 5]
    observed = np.bincount(np.searchsorted(edges, counts), minlength=len(edges) + 1)
    expected = DRAWS * np.diff(law.cdf(edges), prepend=0, append=1)
    assert stats.chisquare(observed, expected).pvalue > 1e-3
    assert counts.dtype == np.float32
    assert np.array_equal(counts, counts.round())


@pytest.mark.parametrize("mean", [5, 500])
def test_bins_and_seeds_are_independent(mean):
    seeds = [0, 1, 2, 2**32, 2**64, 2**64 + 1, 2**127]
    draws = [poisson(np.full(DRAWS, mean), seed) for seed in seeds]
    draws += [np.roll(draws[i], lag) for i in (0, 1) for lag in (1, 2, 32, 128, 128**2)]
    for values in (np.array(draws), (np.array(draws) - mean) ** 2):
        assert np.abs(np.corrcoef(values) - np.eye(len(draws))).max() < 4.5 / np.sqrt(DRAWS)


def test_a_bin_does_not_depend_on_the_others():
    rng = np.random.default_rng(0)
    means = rng.choice([0, 0.5, 20, 90, 400], (7, 11, 13))
    changed = rng.random(means.shape) < 0.5
    counts = poisson(means, 3)
    for other in (0, 95, 1e4):
        assert np.array_equal(
            poisson(np.where(changed, other, means), 3)[~changed], counts[~changed]
        )
    assert np.array_equal(poisson(means[:2], 3), counts[:2])
    assert np.array_equal(poisson(np.asfortranarray(means), 3), counts)
    assert not counts[means == 0].any()


@pytest.mark.parametrize(
    ("mean", "seed", "name"),
    [(-1, 0, "mean"), (np.nan, 0, "mean"), (1e20, 0, "mean"), (1, -1, "seed"), (1, 0.5, "seed")],
)
def test_bad_input_is_named(mean, seed, name):
    with pytest.raises(ValueError, match=f"{name} must"):
        poisson([1, mean], seed)


def test_some_rows_get_the_counts_that_the_whole_detector_has_there():
    mean = np.random.default_rng(0).uniform(0, 200, (2, 3, 20, 7))
    some = poisson(mean[:, :, 5:16], 4, first_row=5, n_rows=20)
    np.testing.assert_array_equal(some, poisson(mean, 4)[:, :, 5:16])
    with pytest.raises(ValueError, match="fit into n_rows = 20 from first_row = 10"):
        poisson(mean[:, :, 5:16], 4, first_row=10, n_rows=20)
