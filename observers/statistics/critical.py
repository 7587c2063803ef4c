"""Critical values that hold over all the rivals of a strategy, and over repeated looks."""

import numpy as np
from numpy.typing import NDArray

_DRAWS = 192
_MOST_SIMULATED = 24
_Z = np.linspace(12.0, 0.0, 601)


def effective_rivals(terms: NDArray, alpha: float, seed: int) -> NDArray[np.float64]:
    """Count for each strategy how many independent comparisons its rivals are worth.

    That is the chance that any rival gets a false lead over it, over the chance that a given one
    does. Strategies that resemble each other get their false leads together.

    Parameters
    ----------
    terms : ndarray of shape (strategy, unit)
        What each unit adds to each strategy's error.
    alpha : float
        The chance of any false lead, near which the count is to hold.

    Notes
    -----
    The draws are a paired wild bootstrap. False leads are rare, so each draw is conditioned on
    one of them, and weighted by one over the number that it then has.
    """
    from scipy.special import ndtri

    count, rng = len(terms), np.random.default_rng(seed)
    if count <= 2:
        return np.ones(count)
    terms = (terms / (np.abs(terms).max() or 1.0)).astype(np.float32)
    draws = rng.standard_normal((_DRAWS, terms.shape[1]), np.float32) @ terms.T
    tail = alpha / (count - 1)
    beyond = -ndtri(tail * (1 - rng.random(_DRAWS))).astype(np.float32)
    turn, threshold, rows = rng.permutation(max(count - 1, _DRAWS)), -ndtri(tail), np.arange(_DRAWS)
    chosen = turn[:_DRAWS] % (count - 1)
    towards = terms[np.concatenate([chosen, chosen + 1])] @ terms.T
    # The most typical strategies have the least alike comparisons, and so the highest counts.
    squares = np.einsum("su,su->s", terms, terms)
    simulated = np.argsort(squares, kind="stable")[:_MOST_SIMULATED]
    counts = []
    for strategy, products in zip(simulated, terms[simulated] @ terms.T, strict=True):
        later = chosen >= strategy
        rival = chosen + later
        variance = squares + squares[strategy] - 2 * products
        # A rival that has not differed yet counts in full, as it may still do so.
        scale = np.where(variance > 1e-5 * squares.max(), variance, np.inf) ** -0.5
        scale[strategy] = 0
        along = towards[rows + _DRAWS * later] - products
        lead = (draws[rows, rival] - draws[:, strategy]) * scale[rival]
        along *= ((beyond - lead) * scale[rival])[:, None]
        along += draws
        leads = np.count_nonzero((along - along[:, [strategy]]) * scale > threshold, axis=1)
        counts.append((count - 1) * np.mean(1 / np.where(scale[rival], leads.clip(1), 1)))
    rivals = np.full(count, max(counts))
    rivals[simulated] = counts
    return rivals.clip(1)


def nominal_level(to_spend: float, previous_level: float, correlation: float) -> float:
    """Give the level of a one-sided test that adds only ``to_spend`` to the chance of an error.

    It is above that, as many of its errors were already made at the previous look, whose
    statistic has the given ``correlation`` with this one.
    """
    from scipy.special import ndtr, ndtri

    middles = (_Z[1:] + _Z[:-1]) / 2
    new = ndtr((-ndtri(previous_level) - correlation * middles) / np.sqrt(1 - correlation**2))
    levels = ndtr(-_Z)
    return max(to_spend, float(np.interp(to_spend, np.cumsum(np.diff(levels) * new), levels[1:])))
