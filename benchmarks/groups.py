"""Paths, single fits and cross-validation with groups or several tasks, beside the peers."""

import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse

from families import lower_bound, with_best_intercepts
from problems import GROUP_PROBLEMS
from solvers import LOOSE, TOLERANCES, compare, save

LIMIT = 20  # seconds for one peer
STRONG, WEAK = 0.3, 0.03  # of the first alpha
VALIDATED = ["2000 × 100", "50,000 × 200", "riboflavin", "500 × 60", "5000 × 200", "100 × 3000"]


def cases(name):
    """(group, call, alpha over the largest useful one)"""
    kind = "multi-task" if "tasks" in name else "group"
    found = [(f"{kind} path", "path", None)]
    found += [(f"{kind} fit", "fit", share) for share in (STRONG, WEAK)]
    return found + [(f"{kind} cross-validation", "cv", None)] * any(v in name for v in VALIDATED)


def peers_for(job, has_tasks):
    names = ["adelie", *["glmnet", "sklearn"] * has_tasks]
    if job["call"] == "cv":
        return {name: [None] for name in names}
    names += ["celer", "skglm"] * (job["loss"] == "gaussian")
    return {name: TOLERANCES[name] for name in names}


def lengths(values, sizes):
    """Of each group, from values by task and feature."""
    return np.sqrt(np.add.reduceat((values**2).sum(0), sizes.cumsum() - sizes))


def _loss_and_slopes(loss, y, eta):
    """With the best intercepts: the mean loss, and each row's slope."""
    if loss != "gaussian":
        losses, slopes = with_best_intercepts(loss, y, eta)
        return losses.mean(), slopes
    slopes = eta - y - (eta - y).mean(0)
    return (slopes**2).sum() / (2 * len(y)), slopes


def _lower_bound(loss, y, slopes):
    if loss != "gaussian":
        return lower_bound(loss, y, slopes)
    return -(slopes * (slopes / 2 + y)).sum() / len(y)


def dual_norm(X, slopes, sizes):
    return (lengths((X.T @ slopes).T, sizes) / np.sqrt(sizes)).max() / len(slopes)


def worst_gap(loss, X, y, sizes, coefs, alphas):
    """The largest duality gap, over the null loss, from the slopes alone."""
    gaps = []
    for alpha, coef in zip(alphas, coefs, strict=True):
        value, slopes = _loss_and_slopes(loss, y, X @ coef.T)
        value += alpha * np.sqrt(sizes) @ lengths(coef, sizes)
        k = min(1, alpha / dual_norm(X, slopes, sizes))
        gaps.append(value - _lower_bound(loss, y, k * slopes))
    return max(gaps) / (_loss_and_slopes(loss, y, 0 * y)[0] - _lower_bound(loss, y, 0 * y))


def run(quick, wanted):
    for name, (loss, make, depth) in ({} if quick else GROUP_PROBLEMS).items():
        found = [case for case in cases(name) if wanted(f"{case[0]} {name}")]
        try:
            data = make() if found else None
        except FileNotFoundError:
            print(f"{name}: skipped; set SHRINKAGE_DATA to the folder of public data sets")
            continue
        with tempfile.TemporaryDirectory() as folder:
            for case in found:
                yield from _run_case(name, loss, *data, depth, case, folder)


def _run_case(name, loss, X, y, sizes, depth, case, folder):
    (group, call, share), Y = case, y.reshape(len(y), -1)
    save(Path(folder), X, y, np.ones(len(y)))
    top = dual_norm(X, _loss_and_slopes(loss, Y, 0 * Y)[1], sizes)
    alphas = top * (np.geomspace(1, depth, 100) if share is None else np.array([share]))
    job = {"call": call, "alphas": alphas.tolist(), "l1_ratio": 1, "variant": "", "budget": 0.4}
    job |= {"folder": folder, "sparse": scipy.sparse.issparse(X), "shape": X.shape}
    job |= {"loss": loss, "sizes": sizes.tolist(), "tasks": Y.shape[1]}

    def gap_of(coefs):
        if call == "cv":
            return np.nan  # the peers run at their defaults
        if coefs.size != len(alphas) * Y.shape[1] * X.shape[1]:
            return np.inf  # the path stopped early
        return worst_gap(loss, X, Y, sizes, coefs.reshape(len(alphas), -1, X.shape[1]), alphas)

    label = name + {STRONG: "; strong", WEAK: "; weak", None: ""}[share]
    peers = peers_for(job, y.ndim == 2)
    loose = [peer for peer in peers if peer in LOOSE]
    yield from compare(group, label, job, gap_of, peers, loose, None, LIMIT)
