"""The interface explains itself: to `help()`, to a type checker, in errors and in a notebook."""

import doctest
import inspect
import re
import subprocess
import sys
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

import shrinkage
from reference import homes, planted
from shrinkage.workflow.settings import FileOptions, FileSettings

PUBLIC = {name: getattr(shrinkage, name) for name in shrinkage.__all__}
ESTIMATORS = [name for name, each in PUBLIC.items() if hasattr(each, "get_params")]


@pytest.mark.parametrize("name", PUBLIC)
def test_help_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, dict(PUBLIC), name, None, 0)
    failed, tried = doctest.DocTestRunner().run(example)
    assert tried and not failed


def test_help_gives_each_parameter():
    calls = [
        each
        for name, each in PUBLIC.items()
        if name not in ("Model", "plots", "ConvergenceWarning")
    ]
    calls += [each for name, each in vars(shrinkage.plots).items() if name.startswith("plot_")]
    for method in (
        "fit",
        "partial_fit",
        "predict",
        "predict_batches",
        "score",
        "transform",
        "save",
    ):
        owners = [
            each() if name in ESTIMATORS and method == "partial_fit" else each
            for name, each in PUBLIC.items()
        ]
        calls += [getattr(each, method) for each in owners if hasattr(each, method)]
    for call in calls:
        for parameter in inspect.signature(call).parameters.keys() - {"self"}:
            assert re.search(rf"^\**{parameter}\b.*\n    \S", call.__doc__, re.M), (call, parameter)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_help_gives_each_fitted_attribute(name):
    X, y = planted(40, 3)
    y = np.column_stack([y, -y]) if name.startswith("MultiTask") else 1 * (y > 3)
    fitted = PUBLIC[name]().fit(pd.DataFrame(X, columns=list("abc")), y)
    attributes = [each for each in vars(fitted) if each.endswith("_")]
    assert attributes and all(f"\n{each}\n    " in PUBLIC[name].__doc__ for each in attributes)


def test_mypy_accepts_good_calls_and_rejects_misspelt_ones(tmp_path):
    (tmp_path / "script.py").write_text(
        """import shrinkage
model = shrinkage.fit("t.csv", target="y", folds=5, drop="id", na=[-999], output="m.json")
error: float = model.rmse + model.predict("t.csv", encoding="gbk")[0]
shrinkage.fit("t.csv", "y", fodls=5)
model.rsme
shrinkage.Laso
model.predict("t.csv", encodng="gbk")
text: str = model.rmse
"""
    )
    # Only this package's types matter here, and reading the others' would take most of the time.
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nfollow_imports = skip\n[mypy-shrinkage.*]\nfollow_imports = silent\n"
    )
    command = [sys.executable, "-m", "mypy", "script.py"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert re.findall(r"^script.py:(\d+): error", printed, re.M) == list("45678"), printed


def test_an_editor_can_complete_names_and_keywords():
    assert {"fit", "Model", "plots"} <= set(dir(shrinkage)) and "rmse" in dir(shrinkage.Model)
    assert list(inspect.signature(shrinkage.fit).parameters)[:3] == ["data", "target", "na"]
    assert FileOptions.__annotations__ == {each.name: each.type for each in fields(FileSettings)}


@pytest.mark.parametrize(
    ("options", "in_python", "on_the_command_line"),
    [
        ({"test_size": 2}, "test_size= is a share", "--test-size is a share"),
        (
            {"select": "bic", "rule": "1se"},
            "rule='1se' needs select='cv'",
            "--rule '1se' needs --select 'cv'",
        ),
        ({"weights": "sold"}, "'sold' must hold numbers", "'sold' must hold numbers"),
        ({"drop": "na='x'"}, "no column \"na='x'\"", "no column \"na='x'\""),
    ],
)
def test_an_error_names_the_keyword_or_the_flag(
    options, in_python, on_the_command_line, cli, tmp_path
):
    homes().to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(ValueError, match=re.escape(in_python)) as raised:
        shrinkage.fit(tmp_path / "t.csv", "price", **options)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    assert "--" not in str(raised.value).replace(str(tmp_path), "")
    assert on_the_command_line in cli("fit", tmp_path / "t.csv", "--target", "price", *flags)[2]


def test_arrays_given_to_fit_are_pointed_to_the_estimators():
    with pytest.raises(ValueError, match=r"LassoCV\(\)\.fit\(X, y\)"):
        shrinkage.fit(*planted(20, 3))


def test_a_notebook_shows_the_largest_effects_with_names_as_text():
    table = homes().drop(columns=["town", "sold"]).rename(columns={"area": "<b>$a$"})
    estimator = shrinkage.LassoCV()
    assert "Not fitted" in estimator._repr_html_()
    estimator.fit(table.drop(columns="price"), table.price)
    for shown in (estimator, shrinkage.fit(table, "price")):
        page = shown._repr_html_()
        assert "<b>" not in page and "$a$" not in page and "&lt;b&gt;" in page
        assert re.search(r"<td>age</td><td>-[89]\.\d+</td>", page)
