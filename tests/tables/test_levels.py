"""Categories of many levels, against the optimality conditions on their one-hot columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkage
from reference import assert_same_model, many_levels, violation


def nested(seed):
    """Districts and latitudes that follow from the level, so that the columns are dependent."""
    rng = np.random.default_rng(seed)
    table = many_levels(2400, 200, seed=seed, even=True)
    level = table.level.str[1:].astype(int)
    return table.assign(
        district=(level % 7).map("d{}".format),
        latitude=rng.uniform(30, 31, 200)[level],
        street=pd.Series(rng.permutation(2400) % 160).map("s{}".format),
        w=rng.integers(1, 4, 2400),
        y=table.y + level % 7,
    )


@pytest.mark.parametrize("method", ["eliminated", "as sparse", "written out"])
@pytest.mark.parametrize("alpha", [3e-2, 1e-4])
@pytest.mark.parametrize(
    ("model", "l1_ratio", "scale", "positive"),
    [
        ("lasso", 1, "standard", False),
        ("lasso", 1, "minmax", True),
        ("elastic-net", 0.5, "robust", False),
        ("ridge", 0, "none", False),
    ],
)
def test_the_fit_is_optimal(model, l1_ratio, scale, positive, alpha, method, monkeypatch):
    table = nested(0)
    monkeypatch.setattr("shrinkage.costs.keeps_levels_apart", lambda *_: method != "written out")
    if method == "eliminated":  # so that nothing can cover for it
        monkeypatch.setattr("shrinkage.workflow.preparation.suspicions", lambda *_: [])
        monkeypatch.setattr("shrinkage.solvers.solve.solve_path", None)
        monkeypatch.setattr("shrinkage.solvers.ridge.RidgeSolver.solve", None)
    else:
        monkeypatch.setattr("shrinkage.costs.MOST_BESIDE_LEVELS", 0)
    options = {"scale": scale, "positive": positive, "weights": "w", "test_size": 0.2}
    summed = table.w.sum() if model == "ridge" else 1
    found = shrinkage.fit(table, "y", model=model, alpha=alpha * summed, **options)
    X = pd.get_dummies(table, prefix_sep="=")[list(found.coefficients)].to_numpy(float)
    worst = violation(
        X,
        table.y.to_numpy(),
        np.array(list(found.coefficients.values())),
        found.intercept,
        alpha,
        l1_ratio,
        weight=table.w.to_numpy(),
        scale=None if scale == "none" else scale,
        bounds=(0 if positive else -np.inf, np.inf),
    )
    assert worst < 1e-9


@pytest.mark.parametrize(
    "options",
    [
        {"model": "elastic-net"},
        {"model": "elastic-net", "log_target": True, "clip": True},
        {"model": "ridge", "alpha": 0},
        {"model": "elastic-net", "select": "bic"},
    ],
    ids=str,
)
def test_codes_give_the_model_of_one_hot_columns(options, monkeypatch):
    table = many_levels(1500, 40, even=True).assign(y=lambda t: t.y + 20)
    new = table[:5].assign(level=["z1", "unseen", None, "z2", "z3"])
    expected = shrinkage.fit(table, "y", folds=3, **options)
    predictions = expected.predict(new)
    monkeypatch.setattr("shrinkage.costs.MANY_LEVELS", 10)
    found = shrinkage.fit(table, "y", folds=3, **options)
    assert_same_model(found, expected, 1e-7, 1e-7)
    assert_allclose(found.predict(new), predictions)


def test_a_second_large_category_is_pointed_out(monkeypatch, caplog):
    table = nested(0)[["level", "street", "y"]]
    monkeypatch.setattr("shrinkage.costs.MOST_BESIDE_LEVELS", 100)
    shrinkage.fit(table, "y", model="ridge", test_size=0.2)
    assert not caplog.text
    shrinkage.fit(table, "y", test_size=0.2)
    assert "'level' and 'street' have many levels" in caplog.text
