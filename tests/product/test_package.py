"""The layers, a plain install, and the examples."""

import ast
import json
import re
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
SOURCE = ROOT / "src" / "shrinkage"
LAYERS = [
    *("errors", "checks", "text", "docstrings", "costs", "families"),
    *("data", "solvers", "selection", "plots", "estimators", "tables", "workflow", "report"),
    *("model", "table_fit", "cli"),
]


def run(*command, **options):
    return subprocess.run(
        command, check=True, capture_output=True, encoding="utf-8", **options
    ).stdout


def modules():
    """Each module's syntax tree, by its name within the package."""
    paths = (path for path in SOURCE.rglob("*.py") if not path.name.startswith("__"))
    return {
        ".".join(path.relative_to(SOURCE).with_suffix("").parts): ast.parse(path.read_text("utf-8"))
        for path in paths
    }


def imports():
    """The modules of the package that each one imports, wherever in it that stands."""
    trees, found = modules(), {}
    for name, tree in trees.items():
        nodes = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
        named = {node.module for node in nodes}
        named |= {f"{node.module}.{each.name}" for node in nodes for each in node.names}
        found[name] = {
            each.removeprefix("shrinkage.") for each in named if "shrinkage." in each
        } & set(trees)
    return found


def test_a_layer_imports_only_those_before_it_and_there_is_no_circle():
    for name, imported in imports().items():
        level = LAYERS.index(name.split(".")[0])
        assert all(LAYERS.index(each.split(".")[0]) <= level for each in imported), name
    assert len(list(TopologicalSorter(imports()).static_order())) > 100


def test_no_layer_touches_a_private_name_of_another():
    own, used = defaultdict(set), defaultdict(set)
    for name, tree in modules().items():
        layer = name.split(".")[0]
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                own[layer].add(node.name)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                own[layer].add(node.id)
            elif isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
                is_own = isinstance(node.ctx, ast.Store) or getattr(node.value, "id", "") in (
                    "self",
                    "sys",
                )
                (own if is_own else used)[layer].add(node.attr)
    assert used and not any(names - own[layer] for layer, names in used.items())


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
print(*sorted(loaded - sys.stdlib_module_names - {"_missing_stdlib_info"}))  # Python's own too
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
