"""Checks and data that owe nothing to the package's own code."""

import numpy as np
import pandas as pd


def planted(n, p, seed=0, correlation=0.5, informative=5, noise=1.0):
    """AR(1) columns of unequal spreads and means, and a target made of a few of them."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    slopes = np.zeros(p)
    count = min(informative, p)
    slopes[rng.choice(p, count, replace=False)] = rng.choice([-1, 1], count) * rng.uniform(
        1, 2, count
    )
    y = X @ slopes + 3 + noise * rng.standard_normal(n)
    return X * rng.uniform(0.5, 2, p) + rng.uniform(-1, 1, p), y


def spreads(X, weight, scale):
    """What each scaling divides by. Weights must be whole numbers for the robust one."""
    if scale is None:
        return np.ones(X.shape[1])
    mean = np.average(X, 0, weight)
    deviation = np.sqrt(np.average((X - mean) ** 2, 0, weight))
    constant = np.ptp(X[weight > 0], axis=0) == 0
    found = deviation
    if scale == "minmax":
        found = np.ptp(X[weight > 0], axis=0)
    if scale == "robust":
        low, high = np.percentile(X.repeat(weight.astype(int), 0), [25, 75], axis=0)
        found = np.where(high > low, high - low, deviation)
    return np.where(constant, 1.0, found)


def violation(
    X, y, coef, intercept, alpha, l1_ratio=1.0, *, weight=None, scale=None, factor=1.0,
    bounds=(-np.inf, np.inf), fit_intercept=True,
):  # fmt: skip
    """The worst breach of the elastic net's optimality conditions, in units of correlation."""
    X = X.toarray() if hasattr(X, "toarray") else np.asarray(X, float)
    weight = np.ones(len(y)) if weight is None else np.asarray(weight, float)
    spread, share = spreads(X, weight, scale), weight / weight.sum()
    factor = np.broadcast_to(factor, coef.shape)
    dropped = np.isinf(factor)
    assert not coef[dropped].any()
    assert (coef >= bounds[0]).all() and (coef <= bounds[1]).all()
    factor = np.where(dropped, 0, factor)
    centred = X - share @ X * fit_intercept
    y_centred = y - share @ y * fit_intercept
    slope = -(share * (y_centred - centred @ coef)) @ centred
    slope += alpha * (1 - l1_ratio) * factor * spread**2 * coef
    l1 = alpha * l1_ratio * factor * spread
    gain_up = -(slope + np.where(coef >= 0, l1, -l1)) * (coef < bounds[1])
    gain_down = (slope + np.where(coef > 0, l1, -l1)) * (coef > bounds[0])
    unit = np.sqrt(share @ centred**2)
    unit = np.where(unit > 1e-14 * np.abs(X).max(0), unit, np.inf)
    y_unit = np.sqrt(share @ y_centred**2) or 1.0
    expected = share @ (y - X @ coef) * fit_intercept
    assert abs(intercept - expected) <= 1e-9 * (
        y_unit + abs(expected) + np.abs(share @ X) @ np.abs(coef)
    )
    return (np.maximum(np.maximum(gain_up, gain_down), 0) / unit)[~dropped].max(initial=0) / y_unit


def relative_gap(X, y, coef, alpha, l1_ratio=1.0):
    """The textbook duality gap of the elastic net, over the null model's loss."""
    n, y = len(y), y - y.mean()
    residual = y - X @ coef
    residual -= residual.mean()
    l1, l2 = n * alpha * l1_ratio, n * alpha * (1 - l1_ratio)
    shrink = min(1, l1 / np.abs(X.T @ residual - l2 * coef).max())
    squares = residual @ residual + l2 * coef @ coef
    primal = squares / 2 + l1 * np.abs(coef).sum()
    dual = shrink * residual @ y - shrink**2 * squares / 2
    return (primal - dual) / (y @ y / 2)


def ridge_by_least_squares(X, y, alpha, weight=None):
    """Ridge as ordinary least squares with extra rows; the least norm at alpha 0."""
    weight = np.ones(len(y)) if weight is None else weight
    x_mean, y_mean, root = np.average(X, 0, weight), np.average(y, 0, weight), np.sqrt(weight)
    rows = np.vstack([(X - x_mean) * root[:, None], np.sqrt(alpha) * np.eye(X.shape[1])])
    coef = np.linalg.lstsq(rows, np.append((y - y_mean) * root, np.zeros(X.shape[1])), rcond=1e-12)[
        0
    ]
    return coef, y_mean - x_mean @ coef


def degenerate(seed):
    """A design with one of the structures that trip up pivoting."""
    rng = np.random.default_rng(seed)
    n, p = rng.choice([6, 25, 70, 180]), rng.choice([5, 40, 150, 500])
    kind = seed % 6
    X = rng.standard_normal((n, p))
    if kind == 0:  # duplicate and negated columns
        X[:, p // 2 :] = X[:, rng.integers(p // 2, size=p - p // 2)] * rng.choice(
            [-1, 1], p - p // 2
        )
    elif kind == 1:  # ties
        X = rng.integers(0, 2, (n, p)).astype(float)
    elif kind == 2:  # low rank
        rank = max(1, min(n, p) * 2 // 3)
        X = X[:, :rank] @ rng.standard_normal((rank, p))
    elif kind == 3:  # full one-hot blocks
        X = np.hstack([np.eye(5)[rng.integers(5, size=n)] for _ in range(p // 5)])
    elif kind == 4:  # sums of three others
        X[:, 3::4] = X[:, 0::4][:, : p // 4] + X[:, 1::4][:, : p // 4] + X[:, 2::4][:, : p // 4]
    else:  # nearly equal columns
        X = X[:, :1] + 1e-3 * X
    y = X[:, :3].sum(1) + rng.standard_normal(n)
    return X, np.round(y) if kind in (1, 3) else y


def homes(count=120, seed=0):
    """A clean table with numbers, a category and a date."""
    rng = np.random.default_rng(seed)
    area, age = rng.uniform(500, 3000, count).round(1), rng.integers(0, 80, count)
    town = rng.choice(["Ashby", "Büren", "Cole End"], count)
    sold = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 700, count), "D")
    price = 2 * area - 9 * age + 400 * (town == "Ashby") + rng.normal(1000, 100, count)
    return pd.DataFrame(
        {"area": area, "town": town, "age": age, "sold": sold, "price": price.round(2)}
    )


def many_levels(count, levels, seed=0, even=False):
    """A number, and a category whose levels each move the target."""
    rng = np.random.default_rng(seed)
    chances = np.arange(10, levels + 10) ** -0.7
    level = rng.choice(levels, count, p=chances / chances.sum())
    level = rng.permutation(count) % levels if even else level
    x = rng.standard_normal(count).round(4)
    y = x + rng.standard_normal(levels)[level] + rng.normal(0, 0.2, count)
    return pd.DataFrame({"x": x, "level": [f"z{i}" for i in level], "y": y.round(4)})


def assert_same_model(first, second, tolerance=1e-9, errors=1e-9):
    assert (first.model, first.rows) == (second.model, second.rows)
    assert list(first.coefficients) == list(second.coefficients)
    for name in ("alpha", "intercept", "rmse", "r2", "baseline_rmse"):
        np.testing.assert_allclose(
            getattr(first, name),
            getattr(second, name),
            rtol=errors if name in ("rmse", "r2") else tolerance,
        )
    ours, others = (np.multiply(m.saved.coefficients, m.saved.deviations) for m in (first, second))
    np.testing.assert_allclose(ours, others, rtol=0, atol=tolerance * np.abs(others).max())
