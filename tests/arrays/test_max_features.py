"""`max_features` cuts a path short, and spares the work beyond."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from family_reference import drawn
from reference import planted
from shrinkage import path
from shrinkage.solvers.solve import Solver


@pytest.mark.parametrize("shape", [(120, 30), (50, 600)])
@pytest.mark.parametrize("kind", ["lasso", "net", "groups", "targets", "tasks", "binomial"])
def test_the_path_ends_before_the_first_fit_with_more(shape, kind):
    X, y = planted(*shape)
    both = np.column_stack([y, 3 * X[:, 0]])
    y, options = {
        "lasso": (y, {}),
        "net": (y, {"l1_ratio": 0.5}),
        "groups": (y, {"feature_groups": np.arange(shape[1]) // 2}),
        "targets": (both, {}),
        "tasks": (both, {"multi_task": True}),
        "binomial": (drawn("binomial", y), {"family": "binomial"}),
    }[kind]
    whole, cut = (path(X, y, alphas=25, eps=0.01, max_features=n, **options) for n in (None, 8))
    counts = whole.coefs.reshape(25, -1, shape[1]).any(1).sum(1)
    length = np.argmax(counts > 8)
    assert length > 1
    assert_array_equal(cut.alphas, whole.alphas[:length])
    assert_allclose(cut.coefs, whole.coefs[:length], atol=1e-6)
    assert_allclose(cut.predict(X), whole.predict(X)[:, :length], atol=1e-6)
    assert cut.gaps.shape == cut.intercepts.shape


def test_weaker_penalties_are_not_solved(monkeypatch):
    solved, solve = [], Solver.solve

    def spy(self, alphas, *rest):
        solved.extend(alphas)
        return solve(self, alphas, *rest)

    monkeypatch.setattr(Solver, "solve", spy)
    found = path(*planted(100, 40), max_features=3)
    assert found.alphas[-1] > min(solved) > found.alphas[-1] / 2.2


def test_the_ends_of_its_range():
    X, y = planted(50, 6)
    assert len(path(X, y, max_features=0).alphas) == 1
    assert len(path(X, y, max_features=6).alphas) == 100
    with pytest.raises(ValueError, match="already has 6 features"):
        path(X, y, l1_ratio=0, max_features=5)
    with pytest.raises(ValueError, match="whole number"):
        path(X, y, max_features=2.5)
