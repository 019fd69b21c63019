"""Columns from which the target follows so exactly that they were probably made from it."""

import re

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.estimators.paths import path
from shrinkage.tables.names import listed, shell

FEWEST_ROWS, MOST_ROWS, MOST_COMBINED = 10, 5000, 1000
PRICE_NAME = re.compile(r"(?i)price|unit|per\b|价|цена|precio")
RELATED = 0.25  # among very many columns, those less correlated with the ranks are passed over
SAME_ORDER = 0.9999  # the squared correlation of ranks
NEARLY_EQUAL, MOST_ROWS_SHARE = 0.05, 0.9  # of the target's deviation, in this share of the rows
EXPLAINED = 0.01  # of the target's deviation: all that a formula leaves
FAINT_PENALTY = 1e-7  # of the same: it picks a short formula among exact ones


def leak_notes(columns: dict[str, Array], y: Array, inputs: dict[str, str]) -> list[str]:
    """A note on such columns, if there are any. `inputs` names what each is read from."""
    if not columns or len(y) < FEWEST_ROWS or not y[:MOST_ROWS].std():
        return []
    X, y = np.array([values[:MOST_ROWS] for values in columns.values()]), y[:MOST_ROWS]
    for test in (_copies, _in_a_sum, _in_a_product):
        names = [name for name, leaks in zip(columns, test(X, y), strict=True) if leaks]
        if names:
            # Of area and price per area, it is the second that is made from the target.
            suspect = max(names, key=lambda name: bool(PRICE_NAME.search(name)))
            return [
                f"Possible leak: the target follows almost exactly from {listed(names, 8)}. "
                "If that is not known before the target is, leave it out with "
                f"--drop {shell(inputs[suspect])}."
            ]
    return []


def _copies(X: Array, y: Array) -> Array:
    """For each row of X, whether it is the target times a factor, or in the target's very order."""
    found = np.zeros(len(X), bool)
    centred, ranks = X - X.mean(1, keepdims=True), _centred_ranks(y)
    related = (centred @ ranks) ** 2 > RELATED * np.vecdot(centred, centred) * (ranks @ ranks)
    typical = np.diff(np.quantile(y, [0.16, 0.84])).item() / 2  # a deviation that no outlier moves
    for j in (related | (len(X) <= MOST_COMBINED)).nonzero()[0]:
        x, own_ranks = X[j], _centred_ranks(X[j])
        factor = np.median(y[x != 0] / x[x != 0]) if x.any() else 0
        equal = np.quantile(np.abs(y - factor * x), MOST_ROWS_SHARE) < NEARLY_EQUAL * typical
        spreads = (own_ranks @ own_ranks) * (ranks @ ranks)
        found[j] = equal or (own_ranks @ ranks) ** 2 > SAME_ORDER * spreads
    return found


def _centred_ranks(values: Array) -> Array:
    ranks = np.unique(values, return_inverse=True)[1]
    return ranks - ranks.mean()


def _in_a_sum(X: Array, y: Array) -> Array:
    """For each row of X, whether it is a term of a linear formula for the target."""
    if len(X) >= min(len(y) / 2, MOST_COMBINED):
        return np.zeros(len(X), bool)
    fits = path(X.T, y, alphas=[FAINT_PENALTY * y.std()], scale="standard")
    noise = np.std(y - fits.predict(X.T)[:, 0])
    matters = np.abs(fits.coefs[0]) * X.std(1) > 3 * noise + EXPLAINED**2 * y.std()
    return matters & (noise < EXPLAINED * y.std())


def _in_a_product(X: Array, y: Array) -> Array:
    """The same for a product, such as area times price per area."""
    found, positive = np.zeros(len(X), bool), X.min(1) > 0
    if y.min() > 0 and positive.any():
        found[positive] = _in_a_sum(np.log(X[positive]), np.log(y))
    return found
