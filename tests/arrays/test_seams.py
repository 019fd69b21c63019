"""A penalty and a warm start are each all that the code around them relies on."""

from dataclasses import dataclass

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from reference import planted, relative_gap
from shrinkage import ElasticNet, Lasso, costs, path
from shrinkage.data.dataset import Dataset
from shrinkage.data.rows import Batch
from shrinkage.data.storage import widened
from shrinkage.solvers import engine
from shrinkage.solvers.grid import default_grid
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.solve import Solver
from shrinkage.solvers.working_set import null_point, solve_path


@dataclass
class Pairs(Penalty):
    """The sum of the lengths of consecutive pairs of coefficients."""

    l2: np.ndarray
    bounds = None

    def _lengths(self, values):
        return np.hypot(values[..., ::2], values[..., 1::2]).repeat(2, -1)

    def norm(self, coefs):
        return self._lengths(coefs).sum(-1) / 2

    @property
    def in_norm(self):
        return np.ones(len(self.l2), bool)

    def thresholded(self, point, step):
        return point * np.maximum(1 - step / np.maximum(self._lengths(point), 1e-300), 0)

    def dual_norms(self, pull, allowance=None):
        return self._lengths(pull) - (0 if allowance is None else allowance)

    def violation(self, coefs, pull, alphas):
        direction = coefs / np.maximum(self._lengths(coefs), 1e-300)
        return np.where(coefs == 0, self.thresholded(pull, alphas), pull - alphas * direction)

    def take(self, index):
        return Pairs(self.l2[index])


def test_a_new_penalty_is_solved_and_certified_without_a_change_elsewhere():
    X, y = planted(80, 12)
    Z, problem, penalty = (
        (X - X.mean(0)) / X.std(0),
        Dataset(Batch(X, y[:, None])).problem(),
        Pairs(np.zeros(12)),
    )
    start = null_point(problem, penalty, 0)
    alpha = 0.3 * start.alpha
    solver = engine.Engine(problem, penalty, 0, 1e-13, 10_000, many_alphas=False)
    solution = solve_path(solver, np.array([alpha]), start)
    coef = np.zeros(12)
    coef[solution.index] = solution.coefs.ravel()
    pulls, pairs = (Z.T @ (y - Z @ coef) / 80).reshape(6, 2), coef.reshape(6, 2)
    used = pairs.any(1)
    assert solution.gaps.item() < 1e-11 and 0 < used.sum() < 6
    assert_allclose(
        pulls[used], alpha * pairs[used] / np.linalg.norm(pairs[used], axis=1)[:, None], atol=1e-7
    )
    assert (np.linalg.norm(pulls[~used], axis=1) <= alpha).all()


@pytest.mark.parametrize("model", [Lasso, ElasticNet])
@pytest.mark.parametrize("shape", [(1000, 300), (150, 2500)])
def test_a_warm_start_saves_work_and_changes_no_answer(model, shape):
    X, y = planted(*shape, informative=60)
    weight = np.random.default_rng(0).uniform(0.9, 1.1, len(y))
    cold = model(0.2).fit(X, y, weight)
    warm = model(0.2, warm_start=True).fit(X, y).fit(X, y, weight)
    assert_allclose(warm.coef_, cold.coef_, atol=1e-9)
    assert warm.n_iter_ < (cold.n_iter_ / 3 if model is Lasso else cold.n_iter_ + 1)
    warm.set_params(alpha=1e3).fit(X, y)
    assert not warm.coef_.any()


@pytest.mark.parametrize("l1_ratio", [1, 0.999])
def test_fista_hands_an_ill_conditioned_path_over_to_pivoting(l1_ratio, monkeypatch):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((1500, 700), density=0.004, rng=0, format="csc")
    X = scipy.sparse.hstack([X, X + 0.02 * X[:, ::-1]], format="csc")  # nearly equal pairs
    y, outcomes, iterate = X @ rng.standard_normal(1400), [], engine.Engine._iterate

    def spy(*arguments):
        outcomes.append(iterate(*arguments))
        return outcomes[-1]

    monkeypatch.setattr(costs, "SPARSE_TABLEAU", 100)
    monkeypatch.setattr(engine.Engine, "_iterate", spy)
    found = path(X, y, l1_ratio=l1_ratio, alphas=20, eps=1e-3)
    assert outcomes[-1] is None and None not in outcomes[:-1]
    assert relative_gap(X, y, found.coefs[-1], found.alphas[-1], l1_ratio) < 1e-10


@pytest.mark.parametrize("shape", [(200, 30), (60, 700)])
def test_a_lasso_path_goes_on_from_its_last_fit(shape):
    X, y = planted(*shape, noise=3)
    solver = Solver(Dataset(Batch(X, y[:, None])).problem(), Objective())
    alphas = default_grid(solver, 20, 0.01)
    whole, first = solver.solve(alphas), solver.solve(alphas[:17])
    start = widened(first.coefs[:, -1], first.index, shape[1])
    rest = solver.solve(alphas[17:], start, above=alphas[16])
    found, expected = (solver.in_callers_units(each).full_coefs() for each in (rest, whole))
    assert_allclose(found, expected[:, 17:], atol=1e-9)
    assert rest.exact.all() and rest.steps.sum() < whole.steps.sum() / 2
