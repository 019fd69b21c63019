"""A solver may be given a start, or hand its work to another, and the answer stays the same."""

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
from shrinkage.solvers.solve import Solver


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
    found = path(X, y, l1_ratio=l1_ratio, alphas=8, eps=1e-3)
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
