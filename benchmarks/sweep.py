"""Time each public call over grids of shapes, and list the cliffs between neighbours.

Along a grid, one dimension doubles at a time, and the grids straddle the sizes in `costs.py`. Work
is the size itself or, where a Gram matrix grows with it, its square. A *cliff* is a step at which
time rises over twice as much as work does, or falls by over half.
"""

import argparse
import logging
import re
import tempfile
import warnings
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

import shrinkage
from calls import best_time
from made_up_tables import numbers, with_levels
from problems import sparse, synthetic, text

CLIFF = 2
NOTICEABLE = 0.005  # seconds: below it, a ratio is mostly noise
REPEATED = 0.5  # seconds: a quicker call is timed at least twice
LONGEST = 3  # seconds: a call that takes longer is not tried on larger shapes


def _strong(X, y):
    return 0.1 * np.abs(X.T @ (y - y.mean())).max() / len(y)


def _in_fives(X):
    return np.arange(X.shape[1]) // 5


def _tasks(y):
    return np.column_stack([y, np.abs(y), y > 0])


def _classes(y):
    return np.searchsorted(np.quantile(y, [1 / 3, 2 / 3]), y)


def _logistic(X, y, **options):
    strength = _strong(X, np.sign(y) / 2) * len(y)
    return shrinkage.LogisticRegression(alpha=strength, **options)


SHALLOW = {"eps": 0.03, "alphas": 30}
ON_ARRAYS = {
    "Ridge": lambda X, y: shrinkage.Ridge().fit(X, y),
    "Lasso": lambda X, y: shrinkage.Lasso(_strong(X, y)).fit(X, y),
    "ElasticNet": lambda X, y: shrinkage.ElasticNet(2 * _strong(X, y)).fit(X, y),
    "RelaxedLasso": lambda X, y: shrinkage.RelaxedLasso(_strong(X, y)).fit(X, y),
    "path": lambda X, y: shrinkage.path(X, y, eps=0.01),
    "elastic-net path": lambda X, y: shrinkage.path(X, y, l1_ratio=0.5, eps=0.01),
    "RidgeCV": lambda X, y: shrinkage.RidgeCV().fit(X, y),
    "RidgeCV, folds": lambda X, y: shrinkage.RidgeCV([1, 10, 100], cv=5).fit(X, y),
    "LassoCV": lambda X, y: shrinkage.LassoCV(**SHALLOW).fit(X, y),
    "ElasticNetCV": lambda X, y: shrinkage.ElasticNetCV(**SHALLOW).fit(X, y),
    "RelaxedLassoCV": lambda X, y: shrinkage.RelaxedLassoCV(**SHALLOW).fit(X, y),
    "AdaptiveLassoCV": lambda X, y: shrinkage.AdaptiveLassoCV(**SHALLOW).fit(X, y),
    "group path": lambda X, y: shrinkage.path(X, y, feature_groups=_in_fives(X), **SHALLOW),
    "MultiTaskLasso": lambda X, y: shrinkage.MultiTaskLasso(_strong(X, y)).fit(X, _tasks(y)),
    "MultiTaskLassoCV": lambda X, y: shrinkage.MultiTaskLassoCV(**SHALLOW).fit(X, _tasks(y)),
    "logistic ridge": lambda X, y: shrinkage.LogisticRegression().fit(X, y > 0),
    "logistic lasso": lambda X, y: _logistic(X, y, l1_ratio=1).fit(X, y > 0),
    "multinomial": lambda X, y: shrinkage.LogisticRegression().fit(X, _classes(y)),
    "LogisticRegressionCV": lambda X, y: shrinkage.LogisticRegressionCV().fit(X, y > 0),
    "Poisson path": lambda X, y: shrinkage.path(X, _classes(y), family="poisson", **SHALLOW),
    "grid_search": lambda X, y: shrinkage.grid_search(
        shrinkage.ElasticNet(), X, y, alpha=_strong(X, y) * np.array([2, 4, 8]), l1_ratio=[0.5, 1]
    ),
    "stability_selection": lambda X, y: shrinkage.stability_selection(X, y, samples=20),
}
ON_DENSE = ON_ARRAYS | {"RobustScaler": lambda X, y: shrinkage.RobustScaler().fit(X)}


def _reported(path):
    outputs = {"output": path.with_suffix(".json"), "report": path.with_suffix(".html")}
    shrinkage.fit(path, "y", model="lasso", **outputs)


def _classified(path):
    table = pl.read_csv(path)
    shrinkage.fit(table.with_columns(pl.col("y") > 0), "y", model="lasso")


def _used(command, path, **options):
    getattr(shrinkage.load(path.with_suffix(".json")), command)(path, **options)


ON_TABLES = {
    "fit, linear": lambda path: shrinkage.fit(path, "y", terms="linear"),
    "fit": lambda path: shrinkage.fit(path, "y"),
    "fit, classes": _classified,
    "fit, report": _reported,  # and the model that the next three use
    "predict": partial(_used, "predict"),
    "predict, explained": partial(_used, "explain"),
    "score": partial(_used, "score"),
}


def dense(n, p):
    return synthetic(n, p, "ar", 0.5, min(p, 20), seed=n + p)


def doubling(first, count):
    return [first * 2**i for i in range(count)]


# name: the calls, how to make the input of a size, the sizes, and the power of the size in the work
GRIDS = {
    "rows, 30 columns": (ON_DENSE, lambda n: dense(n, 30), doubling(1000, 9), 1),
    "rows, 400 columns": (ON_DENSE, lambda n: dense(n, 400), doubling(70, 9), 2),
    "rows, 3000 columns": (ON_DENSE, lambda n: dense(n, 3000), doubling(70, 6), 2),
    "columns, 150 rows": (ON_DENSE, lambda p: dense(150, p), doubling(50, 10), 1),
    "columns, 5000 rows": (ON_DENSE, lambda p: dense(5000, p), doubling(35, 7), 2),
    "words, 8000 rows": (ON_ARRAYS, lambda p: text(8000, p, 30, 40), doubling(350, 8), 1),
    "rows, 6000 words": (ON_ARRAYS, lambda n: text(n, 6000, 30, 40), doubling(700, 6), 1),
    "entries, 5000 × 5000": (
        ON_ARRAYS,
        lambda entries: sparse(5000, 5000, entries, 40),
        doubling(25_000, 6),
        1,
    ),
    "table rows": (ON_TABLES, lambda n: with_levels(n, 8), doubling(300, 10), 1),
    "table columns": (
        ON_TABLES,
        lambda p: numbers(np.random.default_rng(0), 3000, p),
        doubling(8, 8),
        2,
    ),
    "table levels": (ON_TABLES, lambda k: with_levels(20_000, k), doubling(25, 8), 1),
    "two categories": (ON_TABLES, lambda k: with_levels(20_000, k, k), doubling(50, 6), 1),
}


def seconds_by_call(calls, make, sizes):
    found = {name: [] for name in calls}
    with tempfile.TemporaryDirectory() as folder:
        for size in sizes:
            arguments = make(size)
            if isinstance(arguments, pl.DataFrame):
                arguments.write_csv(path := Path(folder, "table.csv"))
                arguments = (path,)
            for name, times in found.items():
                if not times or times[-1] < LONGEST:
                    call = partial(calls[name], *arguments)
                    once = best_time(call, 0.02)[0]
                    times.append(min(once, best_time(call, 0.02)[0]) if once < REPEATED else once)
    return found


def cliffs(sizes, times, power):
    """The steps at which time rises twice as much as work does, or halves."""
    for (smaller, before), (larger, after) in pairwise(zip(sizes, times, strict=False)):
        is_cliff = not 1 / CLIFF < after / before < CLIFF * (larger / smaller) ** power
        if is_cliff and max(before, after) > NOTICEABLE:
            yield f"{after / before:.1f}× at {larger:,}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern that the grid and call must match")
    wanted = re.compile(parser.parse_args().only).search
    warnings.simplefilter("ignore")
    logging.disable()
    for grid, (calls, make, sizes, power) in GRIDS.items():
        if calls := {name: call for name, call in calls.items() if wanted(f"{grid}; {name}")}:
            print(f"\n| {grid}, ms | {' | '.join(f'{size:,}' for size in sizes)} | Cliffs |")
            print(f"|---{'|--:' * len(sizes)}|---|")
            for name, times in seconds_by_call(calls, make, sizes).items():
                cells = [f"{each * 1e3:.0f}" for each in times] + [""] * (len(sizes) - len(times))
                found = ", ".join(cliffs(sizes, times, power))
                print(f"| {name} | {' | '.join(cells)} | {found} |", flush=True)


if __name__ == "__main__":
    main()
