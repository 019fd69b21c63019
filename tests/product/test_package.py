"""The layers, a plain install, and the examples."""

import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
LAYERS = [
    "errors",
    "data",
    "solvers",
    "selection",
    "estimators",
    "tables",
    "workflow",
    "report",
    "cli",
]
DRAW_WHEN_CALLED = {("paths.py", "shrinkage.report.plots"), ("model.py", "shrinkage.report.page")}


def run(*command, **options):
    return subprocess.run(
        command, check=True, capture_output=True, encoding="utf-8", **options
    ).stdout


def test_a_layer_imports_only_those_before_it():
    upward = set()
    for level, layer in enumerate(LAYERS):
        for path in (ROOT / "src" / "shrinkage" / layer).glob("*.py"):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if (
                    isinstance(node, ast.ImportFrom)
                    and node.module.startswith("shrinkage.")
                    and LAYERS.index(node.module.split(".")[1]) > level
                ):
                    upward.add((path.name, node.module))
    assert upward == DRAW_WHEN_CALLED


def test_arrays_need_numpy_alone():
    script = """
import sys
before = set(sys.modules)
import numpy as np, shrinkage as s
X = np.random.default_rng(0).random((30, 4))
plain = s.Ridge(), s.Lasso(0.01), s.ElasticNet(0.01)
for model in *plain, s.RidgeCV(scoring="r2"), s.LassoCV(), s.ElasticNetCV():
    model.fit(X, X[:, 0]).score(X, X[:, 0])
s.path(X.T, X[0]), s.grid_search(s.Ridge(), X, X[:, 0], alpha=[1]), s.StandardScaler().fit(X)
new = set(sys.modules) - before
loaded = {name.split(".")[0] for name in new if hasattr(sys.modules[name], "__file__")}
print(*sorted(loaded - sys.stdlib_module_names))
"""
    assert run(sys.executable, "-c", script).split() == ["numpy", "shrinkage"]


def test_the_command_runs_from_another_folder(abalone, tmp_path):
    printed = run(
        sys.executable,
        "-m",
        "shrinkage",
        "fit",
        "-",
        "--target",
        "rings",
        "--json",
        input=abalone.read_text(),
        cwd=tmp_path,
    )
    assert json.loads(printed)["rmse"] < 2.25


def test_the_ridge_example_ends_beside_scikit_learn(tmp_path):
    printed = run(sys.executable, ROOT / "examples" / "ridge_by_gradient_descent.py", tmp_path)
    pairs = [list(map(float, line.split()[-2:])) for line in printed.splitlines()[-11:]]
    assert all(ours == pytest.approx(theirs, abs=2e-5) for ours, theirs in pairs)
    assert "epoch 1000: loss" in printed and (tmp_path / "ridge_by_gradient_descent.png").exists()


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_the_lasso_example(kind, data_dir, tmp_path):
    printed = run(
        sys.executable,
        ROOT / "examples" / "lasso_on_house_prices.py",
        data_dir / f"real_estate.{kind}",
        tmp_path,
    )
    near, exact = re.search(r"MRT station +(\S+) +(\S+)", printed).groups()
    assert exact == "-4.739777" and float(near) == pytest.approx(-4.74, abs=0.02)
