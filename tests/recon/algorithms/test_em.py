"""The algorithms against their formulas in float64, and against a general optimiser."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import minimize

import recon

COLLIMATOR = recon.Collimator(fwhm0_mm=3.70, slope=0.0597, intrinsic_fwhm_mm=4.1)
ALGORITHMS = [recon.osem, recon.rbi, partial(recon.depierro, beta=0.04)]


class Problem:
    """A small acquisition, with its projector also as a matrix ``(view, bin, voxel)``."""

    def __init__(self, shape=(3, 6, 5), collimator=COLLIMATOR, threads=1):
        rng = np.random.default_rng(0)
        geometry = recon.Geometry(shape, 8, np.arange(7) * 360 / 7, 100)
        support = np.ones(shape[1:], bool)
        support[0, :2] = support[3, 2] = False
        self.inside = np.broadcast_to(support, shape)
        mu = 0.3 * rng.random(shape)
        self.projector = recon.Projector(geometry, mu, collimator, support, threads)
        units = np.eye(self.inside.size)[self.inside.ravel()].reshape(-1, *shape)
        responses = np.array([self.projector.forward(unit) for unit in units], float)
        self.matrix = responses.reshape(len(units), 7, -1).transpose(1, 2, 0)
        self.regions = rng.integers(0, 3, shape)
        self.scatter = 1 + rng.random(geometry.projection_shape)
        activity = (2 + 5 * self.regions) * self.inside
        self.counts = rng.poisson(self.projector.forward(activity) + self.scatter)
        places, labels = np.argwhere(self.inside), self.regions[self.inside]
        offsets = places[:, None] - places
        near = (np.abs(offsets).max(axis=2) == 1) & (labels[:, None] == labels)
        self.closeness = near / np.maximum(np.linalg.norm(offsets, axis=2), 1)

    def objective(self, f, beta):
        """Give the penalised log-likelihood and its gradient."""
        mean, counts = (self.matrix @ f).ravel() + self.scatter.ravel(), self.counts.ravel()
        differences = f[:, None] - f
        value = counts @ np.log(mean) - mean.sum()
        value -= beta / 2 * (self.closeness * differences**2).sum()
        gradient = (counts / mean - 1) @ self.matrix.reshape(-1, f.size)
        return value, gradient - 2 * beta * (self.closeness * differences).sum(axis=1)

    def by_formula(self, algorithm, schedule, seen_by_all, beta=0.04):
        whole = self.matrix.sum(axis=(0, 1))
        f = np.full(whole.size, self.counts.sum() / whole.sum())
        for n in schedule:
            for first in range(n):
                h = self.matrix[first::n].reshape(-1, f.size)
                ratio = self.counts[first::n].ravel() / (h @ f + self.scatter[first::n].ravel())
                seen = h.sum(axis=0) > 0
                e, s = f * (ratio @ h), np.where(seen, h.sum(axis=0), 1)
                if algorithm == "osem":
                    new = e / s
                elif algorithm == "rbi":
                    share = (s / whole)[seen_by_all].max()
                    new = f + (e - f * s) / np.maximum(share * whole, s)
                else:
                    beta_s = beta * len(self.matrix[first::n]) / 7
                    w, total = self.closeness.sum(axis=1), self.closeness @ f
                    a, b = 4 * beta_s * w, s - 2 * beta_s * (w * f + total)
                    new = [np.roots(p).real.max() for p in zip(a, b, -e, strict=True)]
                f = np.where(seen, new, f)
        return f


class Dense:
    """An operator with nothing but `forward` and `adjoint`, over a problem's matrix."""

    def __init__(self, problem):
        self._matrix, self._inside = problem.matrix, problem.inside

    def forward(self, image, views):
        n_z, _, n_u = self._inside.shape
        return (self._matrix[views] @ image[self._inside]).reshape(-1, n_z, n_u)

    def adjoint(self, data, views):
        image = np.zeros(self._inside.shape)
        image[self._inside] = np.tensordot(data.reshape(len(views), -1), self._matrix[views])
        return image


@dataclass(frozen=True)
class Hyperbola:
    """A potential that keeps edges: quadratic below `delta`, and linear above."""

    delta: float = 0.5

    def value(self, voxel, neighbour):
        return 2 * self.delta * (np.hypot(voxel - neighbour, self.delta) - self.delta)

    def curvature(self, difference):
        return self.delta / np.hypot(difference, self.delta)


@pytest.fixture(scope="module")
def problem():
    return Problem()


@pytest.fixture(
    scope="module",
    params=[{}, {"shape": (16, 4, 4), "threads": 2}, {"shape": (1, 12, 5), "collimator": None}],
    ids=["blurred", "whole vectors on two threads", "partly seen"],
)
def any_problem(request):
    return Problem(**request.param)


@pytest.mark.parametrize("algorithm", ["osem", "rbi", "depierro"])
def test_updates_follow_their_formulas_on_any_operator(any_problem, algorithm, eager_threads):
    p = any_problem
    prior = {"beta": 0.04, "regions": p.regions} if algorithm == "depierro" else {}
    run = partial(getattr(recon, algorithm), subsets=[7, 3, 2], iterations=4, **prior)
    _, n_y, n_x = p.inside.shape
    _, y, x = np.nonzero(p.inside)
    t = np.radians(p.projector.geometry.angles_deg)[:, None]
    off_centre = (y - (n_y - 1) / 2) * np.sin(t) - (x - (n_x - 1) / 2) * np.cos(t)
    expected = p.by_formula(algorithm, [7, 3, 2, 2], (np.abs(off_centre) <= n_x / 2).all(axis=0))
    volume = run(p.projector, p.counts, scatter=p.scatter)
    np.testing.assert_allclose(volume[p.inside], expected, rtol=1e-4, atol=1e-6)
    assert not volume[~p.inside].any()

    expected = p.by_formula(algorithm, [7, 3, 2, 2], (p.matrix.sum(axis=1) > 0).all(axis=0))
    volume = run(Dense(p), p.counts, scatter=p.scatter)
    np.testing.assert_allclose(volume[p.inside], expected, rtol=1e-4, atol=1e-6)
    assert not volume[~p.inside].any()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_fused_step_is_only_a_faster_way_to_the_same_image(algorithm):
    geometry = recon.Geometry((19, 20, 20), 4, np.arange(9) * 40, 100)
    support = np.hypot(*(np.mgrid[:20, :20] - 9.5)) < 8
    rng = np.random.default_rng(0)
    projector = recon.Projector(geometry, rng.random(geometry.shape), COLLIMATOR, support)
    counts = rng.poisson(projector.forward(9 * rng.random(geometry.shape) * support))
    plain = SimpleNamespace(forward=projector.forward, adjoint=projector.adjoint)
    fused, composed = (
        algorithm(h, counts, subsets=[4, 1], iterations=3) for h in (projector, plain)
    )
    np.testing.assert_allclose(composed, fused, rtol=1e-4)


def test_a_changed_projector_is_not_bypassed_by_the_fused_step(problem):
    class Subclass(recon.Projector):
        def forward(self, image, views):
            return 2 * super().forward(image, views)

        def adjoint(self, data, views):
            return 2 * super().adjoint(data, views)

    class Wrapper:
        def __getattr__(self, name):
            return getattr(plain, name)

        def forward(self, image, views):
            return 2 * plain.forward(image, views)

        def adjoint(self, data, views):
            return 2 * plain.adjoint(data, views)

    geometry = problem.projector.geometry
    plain = recon.Projector(geometry)
    run = partial(recon.osem, counts=problem.counts, subsets=2, iterations=2)
    for twice_as_sensitive in Subclass(geometry), Wrapper():
        np.testing.assert_allclose(run(twice_as_sensitive), run(plain) / 2, rtol=1e-4)


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        ({"forward": lambda image, views: np.ones((7, 3, 5))}, r"forward's result.*\(4, 3, 5\)"),
        ({"forward": lambda image, views: np.full((4, 3, 5), np.nan)}, "forward's result.*nan"),
        ({"adjoint": lambda data, views: np.full((3, 6, 5), np.nan)}, "adjoint must always"),
        ({"adjoint": lambda data, views: np.ones((len(views), 6, 5))}, "adjoint must always"),
        ({"adjoint": lambda data, views: np.zeros((3, 6, 5))}, "with 0 seen"),
    ],
)
def test_a_broken_operator_is_refused(problem, broken, message):
    methods = {"forward": Dense(problem).forward, "adjoint": Dense(problem).adjoint} | broken
    with pytest.raises(ValueError, match=message):
        recon.osem(SimpleNamespace(**methods), problem.counts, subsets=2, iterations=1)


def test_a_prior_s_penalty_is_its_formula(any_problem):
    p = any_problem
    volume = np.random.default_rng(1).random(p.inside.shape)
    f = volume[p.inside]
    penalty = recon.Prior(regions=p.regions).penalty(volume, p.projector.support)
    assert penalty == pytest.approx((p.closeness * (f[:, None] - f) ** 2).sum() / 2, rel=1e-5)


@pytest.mark.parametrize("threads", [1, 2])
def test_map_with_a_new_potential_climbs_to_its_optimum(threads, eager_threads):
    p, beta, potential = Problem(shape=(2, 5, 4), threads=threads), 0.3, Hyperbola()

    def loss(f):
        value, gradient = p.objective(f, 0)
        t = f[:, None] - f
        root = np.hypot(t, potential.delta)
        value -= beta * potential.delta * (p.closeness * root).sum()
        gradient -= 2 * beta * potential.delta * (p.closeness * t / root).sum(axis=1)
        return -value, -gradient

    prior = recon.Prior(potential, regions=p.regions)
    iterates = recon.depierro_iterates(
        p.projector, p.counts, beta=beta, prior=prior, subsets=1, scatter=p.scatter
    )
    history = [it.volume()[p.inside].astype(float) for it in islice(iterates, 1500)]
    assert np.diff([loss(f)[0] for f in history[:100]]).max() < 1e-8
    options = {"ftol": 1e-15, "gtol": 1e-9}
    bounds = [(0, None)] * len(history[0])
    best = minimize(loss, history[0], jac=True, bounds=bounds, options=options)
    np.testing.assert_allclose(history[-1], best.x, atol=0.01)


def test_a_constant_curvature_scales_beta(problem):
    run = partial(recon.depierro, problem.projector, problem.counts, subsets=2, iterations=3)
    for curvature in (lambda t: 3), (lambda t: np.full_like(t, 3)):
        thrice = recon.Prior(SimpleNamespace(value=None, curvature=curvature))
        np.testing.assert_allclose(run(beta=0.1, prior=thrice), run(beta=0.3), rtol=1e-5)


@pytest.mark.parametrize(
    ("potential", "message"),
    [
        ("cubic", "potential must be one of quadratic"),
        (Hyperbola, "or an instance"),
        (SimpleNamespace(value=max), "depierro cannot take the potential"),
        (SimpleNamespace(value=max, curvature=lambda t: t), "curvature must be finite and >= 0"),
    ],
)
def test_a_potential_that_depierro_cannot_take_is_refused(problem, potential, message):
    run = partial(recon.depierro, problem.projector, problem.counts, subsets=2, iterations=1)
    with pytest.raises(ValueError, match=message):
        run(beta=0.1, prior=recon.Prior(potential))


def test_threads_that_share_a_projector_get_what_each_would_alone(eager_threads):
    def reconstruct(projector, n):
        counts = np.random.default_rng(n).poisson(9, projector.geometry.projection_shape)
        volume = ALGORITHMS[n % 3](projector, counts, subsets=[1 + n % 4, 2], iterations=3)
        return projector.adjoint(projector.forward(volume, [n % 9]), [n % 9]) + volume

    geometry = recon.Geometry((19, 24, 24), 4, np.arange(9) * 40, 100)
    make = partial(recon.Projector, geometry, np.full(geometry.shape, 0.1), COLLIMATOR, threads=2)
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(partial(reconstruct, make()), range(24)))
    np.testing.assert_array_equal(together, [reconstruct(make(), n) for n in range(24)])


def test_large_images_take_views_in_batches_to_the_same_result(problem, monkeypatch):
    given = {"subsets": [2, 1], "iterations": 2, "scatter": problem.scatter}
    expected = recon.osem(problem.projector, problem.counts, **given)
    monkeypatch.setattr("recon.projection.operator._LARGE_IMAGE_BYTES", 0)
    monkeypatch.setattr("recon.projection.operator._VIEWS_PER_BATCH", 3)
    np.testing.assert_allclose(
        recon.osem(problem.projector, problem.counts, **given), expected, 1e-5
    )


def test_mlem_keeps_the_total_counts(problem):
    for iterate in islice(recon.osem_iterates(problem.projector, problem.counts, subsets=1), 5):
        total = problem.projector.forward(iterate.volume()).sum()
        assert total == pytest.approx(problem.counts.sum(), rel=1e-5)


def test_rbi_with_one_subset_is_mlem_and_map_without_a_prior_is_osem(problem):
    given = {"counts": problem.counts, "scatter": problem.scatter, "iterations": 5}
    osem = partial(recon.osem, problem.projector, **given)
    rbi = recon.rbi(problem.projector, subsets=1, **given)
    flat = recon.depierro(problem.projector, beta=0, regions=problem.regions, subsets=3, **given)
    np.testing.assert_allclose(rbi, osem(subsets=1), rtol=1e-5)
    np.testing.assert_allclose(flat, osem(subsets=3), rtol=1e-5)


@pytest.mark.parametrize("beta", [0.02, 0.5])
def test_map_climbs_to_what_a_general_optimiser_finds(problem, beta):
    p = problem
    iterates = recon.depierro_iterates(
        p.projector, p.counts, beta=beta, regions=p.regions, subsets=1, scatter=p.scatter
    )
    history = list(islice(iterates, 3000))
    values = [p.objective(it.volume()[p.inside].astype(float), beta)[0] for it in history[:150]]
    assert np.diff(values).min() > -1e-8
    best = minimize(
        lambda f: tuple(-part for part in p.objective(f, beta)),
        np.full(p.inside.sum(), 5.0),
        jac=True,
        bounds=[(0, None)] * p.inside.sum(),
        options={"ftol": 1e-15, "gtol": 1e-9},
    )
    np.testing.assert_allclose(history[-1].volume()[p.inside], best.x, atol=0.005)


def test_only_the_equality_of_labels_matters(problem):
    run = partial(
        recon.depierro, problem.projector, problem.counts, beta=1, subsets=2, iterations=3
    )
    for labels in problem.regions - 2, problem.regions + 2**40, problem.regions.astype(np.uint8):
        np.testing.assert_array_equal(run(regions=labels), run(regions=problem.regions))
    np.testing.assert_array_equal(run(regions=problem.regions >= 0), run())


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_empty_and_sparse_data_give_finite_images(algorithm):
    projector = recon.Projector(recon.Geometry((2, 30, 8), 4, [80, 90, 100], 200))
    counts = np.zeros((3, 2, 8))
    assert not algorithm(projector, counts, subsets=3, iterations=2).any()
    counts[:, 0, 3], counts[1, 1, 0] = 5, 1e9
    volume = algorithm(projector, counts, subsets=3, iterations=50)
    assert np.isfinite(volume).all() and volume.min() == 0 and volume[0].max() > 0
    assert not volume[:, :5].any(), "no view sees these rows"


def test_iterates_stay_valid_and_give_slices(problem):
    iterates = list(islice(recon.osem_iterates(problem.projector, problem.counts, subsets=2), 3))
    for number, iterate in enumerate(iterates, 1):
        volume = recon.osem(problem.projector, problem.counts, subsets=2, iterations=number)
        np.testing.assert_array_equal(iterate.volume(), volume, strict=True)
        wanted = volume[[2, 0]][:, problem.projector.support]
        np.testing.assert_array_equal(iterate.slices([2, 0]), wanted, strict=True)
    for bad in [3], [-1], [0.5], 1:
        with pytest.raises(ValueError, match="z_indices must list slices from 0 to 2"):
            iterates[0].slices(bad)


REPEATABLE = """
import numpy as np, recon, recon.projection.operator
recon.projection.operator._LEAST_VOXEL_VIEWS_PER_THREAD = 1
rng = np.random.default_rng(0)
geometry = recon.Geometry((19, 17, 17), 4, np.arange(9) * 40, 100)
projector = recon.Projector(geometry, rng.random(geometry.shape), recon.Collimator(4, 0.06, 4))
counts = rng.poisson(9, geometry.projection_shape)
def run(_):
    return recon.depierro(projector, counts, beta=0.1, subsets=[3, 1], iterations=4).tobytes().hex()
"""


def test_results_repeat_bit_for_bit_across_threads_and_processes(eager_threads):
    exec(REPEATABLE, here := {})
    with ThreadPoolExecutor(3) as pool:
        results = set(pool.map(here["run"], range(9)))
    other = subprocess.check_output([sys.executable, "-c", REPEATABLE + "print(run(0))"], text=True)
    assert results == {other.strip()}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"counts": np.full((7, 3, 5), np.nan)}, "counts must be finite.*nan"),
        ({"counts": np.full((7, 3, 5), -1)}, "counts must be finite.*-1"),
        ({"counts": np.ones((7, 5, 3))}, r"counts must have.*\(7, 3, 5\), got \(7, 5, 3\)"),
        ({"counts": None}, "counts must have"),
        ({"scatter": np.full((7, 3, 5), -0.5)}, "scatter must be finite"),
        ({"scatter": np.ones((1, 3, 5))}, "scatter must have"),
        *(({"subsets": bad}, "subsets must be.* 7 views") for bad in (0, 8, 2.5, [], [3, 0])),
        *(({"iterations": bad}, "iterations must be") for bad in (0, 1.5)),
        *(({"beta": bad}, "beta must be") for bad in (-1, np.nan)),
        ({"regions": np.ones((3, 6, 5))}, "regions must be integer"),
        ({"regions": np.ones((6, 5), int)}, "regions must have"),
        ({"prior": "quadratic"}, "prior must be a recon.Prior"),
        ({"regions": 0, "prior": recon.Prior(regions=0)}, "keep one"),
    ],
)
def test_bad_input_is_refused(problem, change, message):
    good = {"counts": problem.counts, "beta": 0.1, "subsets": 1, "iterations": 1}
    with pytest.raises(ValueError, match=message):
        recon.depierro(problem.projector, **good | change)


def test_generators_refuse_before_the_first_iterate(problem):
    with pytest.raises(ValueError, match="subsets must be"):
        recon.rbi_iterates(problem.projector, problem.counts, subsets=99)
