"""Paths, single fits and cross-validation under the other families, beside the peers."""

import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse
from scipy.special import expit, logsumexp, softmax, xlogy

from family_calls import POWERS
from problems import FAMILY_PROBLEMS
from solvers import compare, save

TOLERANCES = {
    "glmnet": [1e-12, 1e-14, 1e-16],
    "adelie": [1e-12, 1e-14, 1e-16],
    "glum": [1e-5, 1e-7, 1e-9],
    "skglm": [1e-6, 1e-8],
    "lbfgs": [1e-4, 1e-5, 1e-6, 1e-8],
    "newton-cholesky": [1e-4, 1e-6, 1e-8],
    "liblinear": [1e-4, 1e-6, 1e-8],
    "saga": [1e-4, 1e-6],
    "newton-cd": [1e-4, 1e-6, 1e-8],
    "newton-cd-gram": [1e-4, 1e-6, 1e-8],
}
LIMIT = 30  # seconds for one peer
NET = ["50,000 × 100", "riboflavin 71 × 4088"]
VALIDATED = ["breast cancer", "1000 × 20", "50,000 × 100", "riboflavin", "sparse", "3 classes"]


def cases(name, family):
    """(group, call, l1_ratio, alpha over the largest useful one)"""
    kind = "logistic" if family in ("binomial", "multinomial") else "log-link"
    # `path` has no classes, so theirs is timed within cross-validation.
    found = [] if family == "multinomial" else [(f"{kind} path", "path", 1, None)]
    found += [(f"{kind} path", "path", 0.5, None)] * (name in NET)
    found += [(f"{kind} fit", "fit", 1, 0.05), (f"{kind} fit", "fit", 0, 0.01)]
    validated = any(each in name for each in VALIDATED) and family != "gamma"
    return found + [(f"{kind} cross-validation", "cv", 1, None)] * validated


def peers_for(job):
    family, is_ridge = job["family"], job["l1_ratio"] == 0
    if job["call"] == "cv":
        names = ["glum" if family == "tweedie" else "glmnet"] + ["auto"] * (family not in POWERS)
        return {name: [None] for name in names}
    names = ["lbfgs", "newton-cholesky"] * is_ridge + ["glmnet"] * (family != "tweedie")
    names += ["adelie"] * (family in ("binomial", "poisson") and not is_ridge)
    names += ["glum"] * (family in POWERS)
    if job["call"] == "fit":
        names += ["liblinear", *["skglm"] * (not is_ridge)] * (family == "binomial")
        names += ["newton-cd", "newton-cd-gram"] * (not is_ridge)
        names += ["saga"] * (family not in POWERS)
    return {name: TOLERANCES[name] for name in names}


def loss_terms(family, y, eta):
    """Each row's loss, slope and curvature. `y` and `eta` have a column for each output."""
    if family == "multinomial":
        mean = softmax(eta, axis=1)
        return logsumexp(eta, axis=1) - (y * eta).sum(1), mean - y, mean * (1 - mean)
    if family == "binomial":
        mean = expit(eta)
        return (np.logaddexp(0, eta) - y * eta)[:, 0], mean - y, mean * (1 - mean)
    power = POWERS[family]
    rising, falling = np.exp((2 - power) * eta), y * np.exp((1 - power) * eta)
    loss = (rising / (2 - power) if power < 2 else eta) + (
        falling / (power - 1) if power > 1 else -y * eta
    )
    return loss[:, 0], rising - falling, (2 - power) * rising + (power - 1) * falling


def lower_bound(family, y, slopes):
    """The mean of the least that loss(η) − slope · η can be."""
    mean = np.maximum(y + slopes, 0)
    if family in ("binomial", "multinomial"):
        rest = np.maximum(1 - mean, 0) * (family == "binomial")
        return -(xlogy(mean, mean) + xlogy(rest, rest)).sum(1).mean()
    if family == "poisson":
        return (mean - xlogy(mean, mean)).mean()
    if family == "gamma":
        return ((1 - slopes) * (1 + np.log(y / (1 - slopes)))).mean()
    root = (slopes + np.sqrt(slopes**2 + 4 * y)) / 2 + 1e-300  # of the mean, at a power of 1.5
    return (2 * root + 2 * y / root - 2 * slopes * np.log(root)).mean()


def with_best_intercepts(family, y, eta):
    for _ in range(200):
        _, slopes, curvatures = loss_terms(family, y, eta)
        hessian = np.diag(curvatures.mean(0))
        if family == "multinomial":
            mean = slopes + y
            hessian = np.diag(mean.mean(0)) - mean.T @ mean / len(y)
        step = np.linalg.lstsq(hessian, slopes.mean(0), rcond=1e-12)[0]
        eta = eta - step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-9:
            break
    return loss_terms(family, y, eta)[:2]


def worst_gap(family, X, y, coefs, alphas, l1_ratio):
    """The largest duality gap, over the null loss, from the slopes alone."""
    null = with_best_intercepts(family, y, 0 * y)[0].mean() - lower_bound(family, y, 0 * y)
    gaps = []
    for alpha, coef in zip(alphas, coefs, strict=True):
        losses, slopes = with_best_intercepts(family, y, X @ coef.T)
        l1, l2 = alpha * l1_ratio, alpha * (1 - l1_ratio)
        gradient = (X.T @ slopes).T / len(y) + l2 * coef
        if not l1:
            gaps.append((gradient**2).sum() / (2 * l2))
            continue
        k = min(1, l1 / np.abs(gradient).max())
        penalty = l1 * np.abs(coef).sum() + (1 + k**2) * l2 * (coef**2).sum() / 2
        gaps.append(losses.mean() + penalty - lower_bound(family, y, k * slopes))
    return max(gaps) / null


def run(quick, wanted):
    for name, (family, make, depth) in ({} if quick else FAMILY_PROBLEMS).items():
        found = [case for case in cases(name, family) if wanted(f"{case[0]} {name}")]
        try:
            X, y = make() if found else (None, None)
        except FileNotFoundError:
            print(f"{name}: skipped; set SHRINKAGE_DATA to the folder of public data sets")
            continue
        with tempfile.TemporaryDirectory() as folder:
            for case in found:
                yield from _run_case(name, family, X, y, depth, case, folder)


def _run_case(name, family, X, y, depth, case, folder):
    (group, call, ratio, share), (n, p) = case, X.shape
    save(Path(folder), X, y, np.ones(n))
    Y = (y[:, None] == np.unique(y)) * 1.0 if family == "multinomial" else y[:, None]
    top = np.abs(X.T @ with_best_intercepts(family, Y, 0 * Y)[1]).max() / n / (ratio or 1)
    alphas = top * (np.geomspace(1, depth, 100) if share is None else np.array([share]))
    job = {"call": call, "alphas": alphas.tolist(), "l1_ratio": ratio, "variant": ""}
    job |= {"folder": folder, "sparse": scipy.sparse.issparse(X), "shape": X.shape}
    job |= {"family": family, "budget": 0.4}

    def gap_of(coefs):
        if call == "cv":
            return np.nan  # the peers run at their defaults
        if coefs.size != len(alphas) * Y.shape[1] * p:
            return np.inf  # the path stopped early
        return worst_gap(family, X, Y, coefs.reshape(len(alphas), -1, p), alphas, ratio)

    penalty = {0: "ridge", 1: "lasso"}.get(ratio, f"l1_ratio {ratio}")
    peers = peers_for(job)
    loose = [peer for peer in peers if peer in ("glmnet", "adelie", "glum")]
    yield from compare(group, f"{name}; {penalty}", job, gap_of, peers, loose, None, LIMIT)
