"""The other families' data and optimality conditions, owing nothing to the package's own code."""

import numpy as np
from scipy.special import expit, logsumexp, softmax, xlogy

from reference import planted, spreads

POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}
FAMILIES = ["binomial", "multinomial", *POWERS]


def drawn(family, signal, seed=0):
    """A target whose linear predictor is in proportion to the signal."""
    rng, eta = np.random.default_rng(seed), (signal - signal.mean()) / signal.std()
    if family == "binomial":
        return 1.0 * (2 * eta > rng.logistic(size=len(eta)))
    if family == "multinomial":
        return 1.0 * (np.outer(eta, [-2, 0, 2]) + rng.gumbel(size=(len(eta), 3))).argmax(1)
    counts = rng.poisson(np.exp(0.7 * eta + 0.5))
    amounts = {"gamma": rng.gamma(2, np.exp(0.7 * eta)), "tweedie": rng.gamma(counts, 1)}
    return amounts.get(family, 1.0 * counts)


def planted_under(family, n, p, seed=0, **options):
    X, signal = planted(n, p, seed, **options)
    return X, drawn(family, signal, seed + 1)


def slopes_of(family, y, eta):
    """Of each row's loss. `eta` has a column for each output."""
    if family == "multinomial":
        return softmax(eta, axis=1) - (y[:, None] == np.unique(y))
    if family == "binomial":
        return expit(eta) - y[:, None]
    power = POWERS[family]
    return np.exp((2 - power) * eta) - y[:, None] * np.exp((1 - power) * eta)


def family_violation(
    family, X, y, coefs, intercepts, alpha, l1_ratio=1.0, *, weight=None, scale=None, factor=1.0,
    bounds=(-np.inf, np.inf), fit_intercept=True, offset=None,
):  # fmt: skip
    """The worst breach of the optimality conditions of the mean loss plus the elastic net."""
    X = X.toarray() if hasattr(X, "toarray") else np.asarray(X, float)
    weight = np.ones(len(y)) if weight is None else np.asarray(weight, float)
    spread, share, coefs = spreads(X, weight, scale), weight / weight.sum(), np.atleast_2d(coefs)
    dropped = np.isinf(np.broadcast_to(factor, X.shape[1]))
    factor = np.where(dropped, 0, factor)
    assert not coefs[:, dropped].any() and (fit_intercept or not np.any(intercepts))
    assert (coefs >= bounds[0]).all() and (coefs <= bounds[1]).all()
    eta = X @ coefs.T + intercepts + (0 if offset is None else np.reshape(offset, (len(y), -1)))
    of_rows = share[:, None] * slopes_of(family, y, eta * (weight > 0)[:, None])
    centred = X - share @ X * fit_intercept
    slope = of_rows.T @ centred + alpha * (1 - l1_ratio) * factor * spread**2 * coefs
    l1 = alpha * l1_ratio * factor * spread
    gain_up = -(slope + np.where(coefs >= 0, l1, -l1)) * (coefs < bounds[1])
    gain_down = (slope + np.where(coefs > 0, l1, -l1)) * (coefs > bounds[0])
    unit = np.sqrt(share @ centred**2)
    unit = np.where(unit > 1e-14 * np.abs(X).max(0), unit, np.inf)
    of_slopes = (np.maximum(gain_up, gain_down) / unit)[:, ~dropped].max(initial=0)
    worst = max(of_slopes, np.abs(of_rows.sum(0)).max() * fit_intercept)
    return worst / (share @ y) ** (2 - POWERS.get(family, 2))


def logistic_gap(X, y, coef, intercept, alpha):
    """The textbook duality gap of the logistic lasso, over the null model's loss."""
    eta = X @ coef + intercept
    residual = y - expit(eta)
    residual -= residual.mean()
    mean = np.clip(y - residual * min(1, alpha * len(y) / np.abs(X.T @ residual).max()), 0, 1)

    def entropy(share):
        return -np.mean(xlogy(share, share) + xlogy(1 - share, 1 - share))

    loss = np.mean(logsumexp([0 * eta, eta], axis=0) - y * eta)
    return (loss + alpha * np.abs(coef).sum() - entropy(mean)) / entropy(y.mean())


def fit_under(library, family, X, y, alpha, l1_ratio=1.0, weight=None, offset=None, **options):
    """The estimator that serves the family, with `alpha` as `family_violation` takes it."""
    if family != "multinomial":
        model = library.ElasticNet(alpha, l1_ratio=l1_ratio, family=family, **options)
    else:
        total = len(y) if weight is None else np.sum(weight)
        model = library.LogisticRegression(C=1 / (alpha * total), l1_ratio=l1_ratio, **options)
    return model.fit(X, y, weight, offset=offset)
