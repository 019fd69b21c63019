"""The data that the benchmark runs on: standardised columns and a target of unit variance."""

import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse


def synthetic(n, p, kind="ar", correlation=0.0, true=10, seed=0, targets=1):
    """Gaussian columns, AR(1) or equally correlated, with a signal-to-noise ratio of 3."""
    rng = np.random.default_rng(seed)
    columns = rng.standard_normal((p, n))
    if kind == "ar":
        for j in range(1, p):
            columns[j] = correlation * columns[j - 1] + np.sqrt(1 - correlation**2) * columns[j]
    else:
        columns = np.sqrt(1 - correlation) * columns + np.sqrt(correlation) * rng.standard_normal(n)
    X = np.ascontiguousarray(columns.T)
    y = np.column_stack([_target(X, true, rng) for _ in range(targets)])
    return _standardised(X, y.squeeze())


def sparse(n, p, entries, true, seed=0):
    rng = np.random.default_rng(seed)
    places = rng.integers(n, size=entries, dtype="i4"), rng.integers(p, size=entries, dtype="i4")
    X = scipy.sparse.csc_matrix((rng.standard_normal(entries), places), shape=(n, p))
    return _standardised(X, _target(X, true, rng))


def text(n, p, words, true, seed=0):
    """Unscaled word counts, with Zipf frequencies and topics that make words occur together."""
    rng, topics = np.random.default_rng(seed), 30
    rows = np.arange(n, dtype="i4").repeat(rng.poisson(rng.gamma(2, words / 2, n)) + 1)
    ranks = (10 * (1 + p / 10) ** rng.random(len(rows))).astype("i4") - 10
    favourites = np.array([rng.permutation(p) for _ in range(topics)], "i4")
    of_topic = favourites[rng.integers(topics, size=n)[rows], ranks]
    columns = np.where(rng.random(len(rows)) < 0.4, of_topic, ranks)
    X = scipy.sparse.csc_matrix((np.ones(len(rows)), (rows, columns)), shape=(n, p))
    y = _target(X[:, : 5 * true], true, rng)
    return X, (y - y.mean()) / y.std()


def _folder():
    return Path(os.environ.get("SHRINKAGE_DATA", "SHRINKAGE_DATA is not set"))


def _ames_table():
    table = pd.read_csv(_folder() / "ames.csv").drop(columns=["Order", "PID"])
    y = table.pop("SalePrice").to_numpy(float)
    table = pd.get_dummies(table.fillna(table.median(numeric_only=True)), dummy_na=True)
    return table.loc[:, table.std() > 0], y


def public(name):
    """A real data set from the folder in SHRINKAGE_DATA."""
    folder = _folder()
    if name == "ames":
        table, y = _ames_table()
        return _standardised(np.ascontiguousarray(table, float), y)
    if name == "we8there":
        y = pd.read_csv(folder / "we8there_y.csv")["Overall"].to_numpy(float)
        return _standardised(scipy.sparse.load_npz(folder / "we8there_X.npz").astype(float), y)
    with np.load(folder / f"{name}.npz") as data:
        return _standardised(np.ascontiguousarray(data["X"], float), data["y"])


def grouped(n, p, size, kind, correlation, true, seed=0):
    """Runs of `size` columns, of which so many bear on y; and each run's size."""
    X, rng = synthetic(n, p, kind, correlation, seed=seed)[0], np.random.default_rng(seed + 1)
    is_true = np.isin(np.arange(p) // size, rng.choice(p // size, true, replace=False))
    return in_runs(size, *_standardised(X, _target(X[:, is_true], true * size, rng)))


def in_runs(size, X, y):
    return X, y, np.bincount(np.arange(X.shape[1]) // size)


def ames_by_column():
    """The one-hot table, in which a column's levels are a group."""
    table = _ames_table()[0]
    columns = table.columns.str.split("_").str[0]
    return *public("ames"), np.bincount(pd.factorize(columns)[0])


def with_tasks(n, p, tasks, kind, correlation, true, seed=0):
    """Targets that depend on the same columns."""
    X, rng = synthetic(n, p, kind, correlation, seed=seed)[0], np.random.default_rng(seed + 1)
    shared = X[:, rng.choice(p, true, replace=False)]
    y = np.column_stack([_target(shared, true, rng) for _ in range(tasks)])
    return in_runs(1, *_standardised(X, y))


def drawn(family, X, y, classes=3):
    """A target of another family, which depends on the columns as y does."""
    rng, y = np.random.default_rng(1), np.clip(y, -4, 4)
    if family == "binomial":
        return X, (y > np.quantile(y, 0.6, method="lower") - 1e-9) * 1.0
    if family == "multinomial":
        return X, (y[:, :classes] + rng.gumbel(size=(len(y), classes)) / 2).argmax(1) * 1.0
    counts = rng.poisson(np.exp(0.7 * y))
    amounts = {"gamma": rng.gamma(2, np.exp(0.7 * y) / 2), "tweedie": rng.gamma(counts, 1)}
    return X, amounts.get(family, counts * 1.0)


def from_sklearn(name):
    from sklearn import datasets

    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return _standardised(np.ascontiguousarray(X[:, X.std(0) > 0]), y)[0], y * 1.0


def _target(X, true, rng):
    slopes = np.zeros(X.shape[1])
    slopes[rng.choice(X.shape[1], true, replace=False)] = rng.standard_normal(true)
    signal = X @ slopes
    return signal + signal.std() / np.sqrt(3) * rng.standard_normal(X.shape[0])


def _standardised(X, y):
    """Sparse columns are scaled but not centred."""
    if scipy.sparse.issparse(X):
        variance = np.ravel(X.power(2).mean(0)) - np.ravel(X.mean(0)) ** 2
        X = X.multiply(1 / np.sqrt(np.where(variance > 0, variance, 1))).tocsc()
    else:
        X = (X - X.mean(0)) / X.std(0)
    return X, (y - y.mean(0)) / y.std(0)


# name: how to make it, and the last alpha of its path over the first
MAIN = {
    "4177 × 10": (lambda: synthetic(4177, 10, "equal", 0.85, 6), 1e-4),
    "gasoline 60 × 401": (lambda: public("gasoline"), 1e-2),
    "riboflavin 71 × 4088": (lambda: public("riboflavin"), 1e-2),
    "Ames, one-hot": (lambda: public("ames"), 1e-4),
    "200,000 × 200": (lambda: synthetic(200_000, 200, "ar", 0.7, 40), 1e-4),
    "5000 × 1000": (lambda: synthetic(5000, 1000, "ar", 0.7, 100), 1e-3),
    "200 × 20,000": (lambda: synthetic(200, 20_000, "equal", 0.5, 20), 1e-2),
    "1000 × 20,000": (lambda: synthetic(1000, 20_000, "ar", 0.5, 100), 1e-2),
    "sparse 20,000 × 50,000": (lambda: sparse(20_000, 50_000, 1_500_000, 500), 3e-2),
}
OTHER = {
    "100 × 20": (lambda: synthetic(100, 20, "ar", 0.5, 6), 1e-3),
    "1,000,000 × 20": (lambda: synthetic(1_000_000, 20, "ar", 0.5, 10), 1e-3),
    "50,000 × 100": (lambda: synthetic(50_000, 100, "ar", 0.5, 20), 1e-3),
    "words 10,000 × 100,000": (lambda: text(10_000, 100_000, 60, 300), 1e-2),
    "words 30,000 × 50,000": (lambda: text(30_000, 50_000, 40, 300), 1e-2),
    "2000 × 300, 1000 targets": (lambda: synthetic(2000, 300, "ar", 0.5, 30, targets=1000), 1e-3),
}
PATHS_ONLY = {
    "300 × 60, AR 0.95": (lambda: synthetic(300, 60, "ar", 0.95, 12, seed=11), 1e-3),
    "30,000 × 40, equal 0.3": (lambda: synthetic(30_000, 40, "equal", 0.3, 25, seed=12), 1e-4),
    "800 × 700, AR 0.3": (lambda: synthetic(800, 700, "ar", 0.3, 50, seed=13), 1e-2),
    "500 × 1500, equal 0.8": (lambda: synthetic(500, 1500, "equal", 0.8, 30, seed=14), 1e-2),
    "120 × 3000, AR 0.9": (lambda: synthetic(120, 3000, "ar", 0.9, 8, seed=15), 1e-2),
    "50 × 100,000, AR 0": (lambda: synthetic(50, 100_000, "ar", 0, 6, seed=16), 5e-2),
    "12,000 × 450, AR 0.99": (lambda: synthetic(12_000, 450, "ar", 0.99, 60, seed=17), 1e-3),
    "3000 × 6000, AR 0.6": (lambda: synthetic(3000, 6000, "ar", 0.6, 200, seed=18), 5e-2),
    "sparse 5000 × 20,000": (lambda: sparse(5000, 20_000, 400_000, 100, seed=19), 5e-2),
    "we8there 6166 × 2640": (lambda: public("we8there"), 1e-2),
}


def drawn_problems(seed, count):
    """Shapes, correlations and depths at random. Every third one is of word counts."""
    rng, problems = np.random.default_rng(seed), {}

    def between(least, most):
        return int(float(f"{least * (most / least) ** rng.random():.1e}"))

    for place in range(count):
        if place % 3 == 2:
            n, p = between(2000, 40_000), between(2000, 60_000)
            name, make = f"words {n:,} × {p:,}", partial(text, n, p, between(15, 80), 100, seed)
        else:
            n, kind = between(60, 60_000), rng.choice(["ar", "equal"])
            p, correlation = between(12, 5e6 / n), round(rng.uniform(0, 0.95), 2)
            name = f"{n:,} × {p:,}, {'AR' if kind == 'ar' else kind} {correlation}"
            make = partial(synthetic, n, p, kind, correlation, between(3, min(p, n / 4)), seed)
        problems[name] = make, 1e-3 if n > 2 * p else 1e-2
    return problems


# Change the seed after any tuning, so that these stay problems that nothing was tuned on.
FRESH = drawn_problems(seed=20270105, count=9)
PROBLEMS = MAIN | OTHER | PATHS_ONLY | FRESH


def _under(family, make, depth):
    return family, lambda: drawn(family, *make()), depth


# name: its family, how to make it, and the last alpha of its path over the first
FAMILY_PROBLEMS = {
    "breast cancer 569 × 30": ("binomial", lambda: from_sklearn("breast_cancer"), 1e-3),
    "1000 × 20": _under("binomial", lambda: synthetic(1000, 20, "ar", 0.5), 1e-3),
    "50,000 × 100": _under("binomial", lambda: synthetic(50_000, 100, "ar", 0.5, 20), 1e-3),
    "500,000 × 20": _under("binomial", lambda: synthetic(500_000, 20, "ar", 0.5), 1e-3),
    "10,000 × 400": _under("binomial", lambda: synthetic(10_000, 400, "ar", 0.5, 40), 1e-3),
    "20,000 × 60, AR 0.95": _under("binomial", lambda: synthetic(20_000, 60, "ar", 0.95), 1e-3),
    "Ames, one-hot": _under("binomial", lambda: public("ames"), 1e-3),
    "riboflavin 71 × 4088": _under("binomial", lambda: public("riboflavin"), 1e-2),
    "200 × 20,000": _under("binomial", lambda: synthetic(200, 20_000, "equal", 0.5, 20), 1e-2),
    "1000 × 5000": _under("binomial", lambda: synthetic(1000, 5000, "ar", 0.5, 50), 1e-2),
    "sparse 5000 × 20,000": _under("binomial", lambda: sparse(5000, 20_000, 400_000, 100), 5e-2),
    "we8there 6166 × 2640": _under("binomial", lambda: public("we8there"), 3e-2),
    "digits 1797 × 61, 10 classes": ("multinomial", lambda: from_sklearn("digits"), 1e-2),
    "10,000 × 30, 3 classes": _under(
        "multinomial", lambda: synthetic(10_000, 30, "ar", 0.5, targets=3), 1e-3
    ),
    "Poisson 50,000 × 100": _under("poisson", lambda: synthetic(50_000, 100, "ar", 0.5, 20), 1e-3),
    "Poisson 300 × 5000": _under("poisson", lambda: synthetic(300, 5000, "ar", 0.5, 20), 5e-2),
    "gamma 20,000 × 50": _under("gamma", lambda: synthetic(20_000, 50, "ar", 0.8, 20), 1e-3),
    "Tweedie 100,000 × 30": _under("tweedie", lambda: synthetic(100_000, 30, "ar", 0.5), 1e-3),
}


def _logistic(X, y, sizes):
    return *drawn("binomial", X, y), sizes


def _squared(depth, make, *arguments):
    return "gaussian", lambda: make(*arguments), depth


# name: its loss, how to make X, y and the groups' sizes, and the last alpha over the first
GROUP_PROBLEMS = {
    "2000 × 100": _squared(1e-3, grouped, 2000, 100, 5, "ar", 0.5, 4),
    "50,000 × 200": _squared(1e-3, grouped, 50_000, 200, 5, "ar", 0.5, 8),
    "5000 × 1000": _squared(1e-3, grouped, 5000, 1000, 5, "ar", 0.5, 20),
    "3000 × 500, AR 0.9": _squared(1e-3, grouped, 3000, 500, 5, "ar", 0.9, 10),
    "1000 × 300, AR 0.99": _squared(1e-3, grouped, 1000, 300, 3, "ar", 0.99, 10),
    "Ames, by column": _squared(1e-3, ames_by_column),
    "gasoline 60 × 401": _squared(1e-2, lambda: in_runs(10, *public("gasoline"))),
    "riboflavin 71 × 4088": _squared(1e-2, lambda: in_runs(4, *public("riboflavin"))),
    "200 × 20,000, equal 0.5": _squared(1e-2, grouped, 200, 20_000, 10, "equal", 0.5, 4),
    "1000 × 10,000": _squared(1e-2, grouped, 1000, 10_000, 5, "ar", 0.5, 20),
    "sparse 5000 × 20,000": _squared(5e-2, lambda: in_runs(5, *sparse(5000, 20_000, 400_000, 100))),
    "logistic 20,000 × 120": (
        "binomial",
        lambda: _logistic(*grouped(20_000, 120, 6, "ar", 0.7, 5)),
        1e-3,
    ),
    "logistic 300 × 3000": (
        "binomial",
        lambda: _logistic(*grouped(300, 3000, 5, "ar", 0.5, 5)),
        3e-2,
    ),
    "500 × 60, 3 tasks": _squared(1e-3, with_tasks, 500, 60, 3, "ar", 0.5, 10),
    "5000 × 200, 10 tasks": _squared(1e-3, with_tasks, 5000, 200, 10, "ar", 0.5, 20),
    "1000 × 300, AR 0.95, 20 tasks": _squared(1e-3, with_tasks, 1000, 300, 20, "ar", 0.95, 20),
    "100 × 3000, 5 tasks": _squared(1e-2, with_tasks, 100, 3000, 5, "ar", 0.5, 10),
    "300 × 5000, equal 0.5, 40 tasks": _squared(5e-2, with_tasks, 300, 5000, 40, "equal", 0.5, 20),
}
