"""The group lasso's optimality conditions and gap, owing nothing to the package's own code."""

import numpy as np

from family_reference import slopes_of
from reference import spreads


def _blocks(labels):
    labels = np.asarray(labels)
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def group_violation(
    X, y, coefs, intercepts, alpha, labels, l1_ratio=1.0, *, family="gaussian", weight=None,
    scale=None, factor=1.0, positive=False, offset=0.0,
):  # fmt: skip
    """The longest breach by any group or intercept, over the spreads of its columns and of y.

    `coefs` has a row for each target or class, or is one row. `factor` is the same within a group.
    """
    X = X.toarray() if hasattr(X, "toarray") else np.asarray(X, float)
    weight = np.ones(len(y)) if weight is None else np.asarray(weight, float)
    spread, share = spreads(X, weight, scale), weight / weight.sum()
    coefs, factor = np.atleast_2d(coefs), np.broadcast_to(factor, X.shape[1])
    eta = X @ coefs.T + intercepts + np.reshape(offset, (-1, 1))
    is_squared = family == "gaussian"
    slopes = eta - y.reshape(len(y), -1) if is_squared else slopes_of(family, y, eta)
    scaled = coefs * spread
    pulls = -(slopes.T * share) @ X / spread - alpha * (1 - l1_ratio) * factor * scaled
    if positive:
        assert (coefs >= 0).all()
        pulls = np.where(coefs == 0, np.maximum(pulls, 0), pulls)
    worst = np.abs(share @ slopes).max()
    for block in _blocks(labels):
        own, pull = scaled[:, block], pulls[:, block]
        strength = alpha * l1_ratio * factor[block[0]] * np.sqrt(len(block))
        if own.any():
            breach = np.linalg.norm(pull - strength * own / np.linalg.norm(own))
        else:
            breach = np.linalg.norm(pull) - strength
        worst = max(worst, breach / (np.linalg.norm(X[:, block].std(0) / spread[block]) or 1))
    return worst / (np.linalg.norm(y.std(0)) if is_squared else 1)


def group_gap(X, y, coefs, alpha, labels):
    """The textbook duality gap under squared loss, over the null model's loss."""
    X = X.toarray() if hasattr(X, "toarray") else X
    n, coefs, y = len(y), np.atleast_2d(coefs), (y - y.mean(0)).reshape(len(y), -1)
    residual = y - (X - X.mean(0)) @ coefs.T
    pulls, blocks = residual.T @ X / n, _blocks(labels)
    norm = sum(np.sqrt(len(b)) * np.linalg.norm(coefs[:, b]) for b in blocks)
    dual_norm = max(np.linalg.norm(pulls[:, b]) / np.sqrt(len(b)) for b in blocks)
    dual_point = residual * min(1, alpha / dual_norm)
    primal = (residual**2).sum() / 2 + n * alpha * norm
    dual = (dual_point * (y - dual_point / 2)).sum()
    return (primal - dual) / ((y**2).sum() / 2)


def used_groups(coefs, labels):
    """The labels of the groups in the model. Each must be wholly in it, or wholly out."""
    coefs, used = np.atleast_2d(coefs), []
    for block in _blocks(labels):
        assert coefs[:, block].all() or not coefs[:, block].any()
        used += [np.asarray(labels)[block[0]].item()] * bool(coefs[:, block].any())
    return used
