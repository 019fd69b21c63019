"""`--model group-lasso`: a column's levels, or its bends, enter or leave together."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkage
from family_reference import drawn
from group_reference import group_violation, used_groups
from reference import many_levels

OPTIONS = {"model": "group-lasso", "folds": 3}


def table_of(family="gaussian", rows=400):
    """Only one level of `town` matters, and only one end of `size`."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame({name: rng.uniform(-2, 2, rows).round(3) for name in ("size", "noise")})
    table["town"], table["colour"] = rng.choice(list("abcdef"), rows), rng.choice(list("xyz"), rows)
    signal = (2 * (table.town == "a") + 2 * np.maximum(table["size"], 0)).to_numpy()
    if family == "gaussian":
        return table.assign(y=signal + 0.5 * rng.standard_normal(rows))
    y = drawn(family, signal)
    return table.assign(y=y if family == "poisson" else np.array(list("pqr"))[y.astype(int)])


def inputs_of(model):
    return [" ".join(group) for group in model.saved.schema.groups()]


def encoded(table, model):
    columns = pd.get_dummies(table.drop(columns="y"), prefix_sep="=")
    return columns[model.saved.schema.labels()].to_numpy(float)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial", "poisson"])
def test_categories_enter_whole_and_the_saved_fit_is_optimal(family, cli, tmp_path):
    table, file, saved = table_of(family), tmp_path / "table.csv", tmp_path / "model.json"
    table.to_csv(file, index=False)
    alpha = 0.05 if family == "binomial" else 0.12
    flags = "--model", "group-lasso", "--alpha", alpha, "--folds", 3, "--family", family
    outputs = "--output", saved, "--report", tmp_path / "report.html", "--json"
    status, out, _ = cli("fit", file, "--target", "y", *flags, *outputs)
    assert status == 0 and json.loads(out)["model"] == "group-lasso"
    model = shrinkage.load(saved)
    outputs, y = [model.saved, *model.saved.further_classes], table.y
    coefs = [each.coefficients for each in outputs]
    y = (y if family in ("gaussian", "poisson") else y.map(model.classes.index)).to_numpy(float)
    fit = coefs, [each.intercept for each in outputs], model.alpha, inputs_of(model)
    assert group_violation(encoded(table, model), y, *fit, family=family, scale="standard") < 1e-6
    assert used_groups(coefs, inputs_of(model)) == ["size", "town"]


@pytest.mark.parametrize("searched", [2**24, 2**17], ids=["all rows", "a sample"])
def test_a_curve_enters_whole(searched, monkeypatch):
    monkeypatch.setattr("shrinkage.workflow.richer.sample.SEARCHED_ENTRIES", searched)
    model = shrinkage.fit(table_of(), "y", terms="curves", alpha=0.12, **OPTIONS)
    assert used_groups(model.saved.coefficients, inputs_of(model)) == ["size", "town"]
    assert inputs_of(model).count("size") > 8 and model.rmse < 0.8


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("levels", [200, 700])
def test_a_category_of_many_levels(family, levels):
    table = many_levels(6 * levels, levels, even=True)
    table = table if family == "gaussian" else table.assign(y=drawn(family, table.y) > 0)
    model = shrinkage.fit(table, "y", alpha=0.004, **OPTIONS)
    fit = model.saved.coefficients, model.saved.intercept, 0.004, inputs_of(model)
    y = table.y.to_numpy(float)
    assert group_violation(encoded(table, model), y, *fit, family=family, scale="standard") < 1e-6
    assert np.count_nonzero(model.saved.coefficients) > 0.9 * levels


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_file_in_batches_gives_the_same_model(family, in_batches, tmp_path):
    file = tmp_path / "table.csv"
    table_of(family).to_csv(file, index=False)
    whole = shrinkage.fit(file, "y", **OPTIONS)
    in_batches(file.stat().st_size // 2)
    batched = shrinkage.fit(file, "y", **OPTIONS)
    assert batched.alpha == pytest.approx(whole.alpha, rel=1e-9)
    assert_allclose(batched.saved.coefficients, whole.saved.coefficients, atol=1e-6)


def test_the_tuned_model_is_its_estimator():
    table = table_of()
    model = shrinkage.fit(table, "y", **OPTIONS)
    lasso = shrinkage.Lasso(model.alpha, scale="standard", feature_groups=inputs_of(model))
    expected = lasso.fit(encoded(table, model), table.y).coef_
    assert_allclose(model.saved.coefficients, expected, atol=1e-7)
    assert model.alpha == model.saved.curve.alphas[np.argmin(model.saved.curve.mean)]


def test_it_needs_folds():
    with pytest.raises(ValueError, match="needs select='cv'"):
        shrinkage.fit(table_of(), "y", select="aic", **OPTIONS)
