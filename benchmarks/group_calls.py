"""How each library is asked for a job with groups or several tasks. See calls.py.

Groups are runs of neighbouring columns, since adelie takes no others. A job with several tasks has
a column of y for each, and no groups. Coefficients come back by alpha, task and feature.
"""

import numpy as np
import scipy.sparse

from family_calls import FOLDS


def _columns(X):
    return X if scipy.sparse.issparse(X) else np.asfortranarray(X)


def _tolerance(job, **limits):
    return {"tol": job["tol"], **limits} if job["tol"] else {}


def ours(job, X, y, weight):
    import shrinkage

    alphas, has_tasks = job["alphas"], y.ndim == 2
    labels = np.arange(len(job["sizes"])).repeat(job["sizes"])
    options = {} if has_tasks else {"feature_groups": labels, "family": job["loss"]}
    if job["call"] == "path":
        return lambda: shrinkage.path(X, y, alphas=alphas, multi_task=has_tasks, **options).coefs
    if job["call"] == "cv":
        kind = shrinkage.MultiTaskLassoCV if has_tasks else shrinkage.LassoCV
        return lambda: kind(alphas, cv=FOLDS, **options).fit(X, y).coef_
    kind = shrinkage.MultiTaskLasso if has_tasks else shrinkage.Lasso
    return lambda: kind(alphas[0], **options).fit(X, y).coef_


def sklearn(job, X, y, weight):
    from sklearn import linear_model

    alphas, options = job["alphas"], _tolerance(job, max_iter=100_000)
    if job["call"] == "path":
        return lambda: linear_model.lasso_path(X, y, alphas=alphas, **options)[1].transpose(2, 0, 1)
    if job["call"] == "cv":
        return lambda: linear_model.MultiTaskLassoCV(alphas=alphas, cv=FOLDS).fit(X, y).coef_
    return lambda: linear_model.MultiTaskLasso(alphas[0], **options).fit(X, y).coef_


def adelie(job, X, y, weight):
    import adelie

    alphas, sizes, tasks = np.array(job["alphas"]), np.array(job["sizes"]), y[0].size
    options = {"groups": sizes.cumsum() - sizes, "penalty": sizes**0.5 / tasks}
    options |= _tolerance(job, irls_tol=job["tol"], max_iters=10**7)
    options |= {"early_exit": False, "progress_bar": False}

    def run():
        matrix = adelie.matrix.sparse(X) if scipy.sparse.issparse(X) else np.asfortranarray(X)
        glm = getattr(adelie.glm, "multigaussian" if y.ndim == 2 else job["loss"])(y)
        if job["call"] == "cv":  # it makes its own grid, which has the same ends
            depth = alphas[-1] / alphas[0]
            return adelie.cv_grpnet(matrix, glm, n_folds=FOLDS, min_ratio=depth, **options).lmdas
        betas = adelie.grpnet(matrix, glm, lmda_path=alphas, **options).betas
        return lambda: betas.toarray().reshape(betas.shape[0], -1, tasks).swapaxes(1, 2)

    return run


def celer(job, X, y, weight):
    import celer
    from celer.homotopy import mtl_path

    alphas, sizes, options = np.array(job["alphas"]), job["sizes"], _tolerance(job)
    if y.ndim == 2:  # its estimator for several tasks fails beside scikit-learn 1.9
        return lambda: mtl_path(_columns(X), y, alphas=alphas, **options)[1].transpose(2, 0, 1)
    options |= {"groups": sizes, "weights": np.sqrt(sizes)}
    if job["call"] == "fit":
        return lambda: celer.GroupLasso(alpha=alphas[0], **options).fit(X, y).coef_
    if scipy.sparse.issparse(X):
        options |= {"X_offset": np.ravel(X.mean(0)), "X_scale": np.ones(X.shape[1])}
    return lambda: celer.celer_path(X, y, "grouplasso", alphas=alphas, prune=True, **options)[1].T


def skglm(job, X, y, weight):
    import skglm

    def run(X=X, y=y, sizes=job["sizes"]):
        options, columns, coefs = _tolerance(job) | {"warm_start": True}, _columns(X), []
        if y.ndim == 2:
            model = skglm.MultiTaskLasso(**options)
        else:
            model = skglm.GroupLasso(sizes, weights=np.sqrt(sizes), **options)
        for alpha in job["alphas"]:
            coefs.append(model.set_params(alpha=alpha).fit(columns, y).coef_.copy())
        return coefs

    run(X[:50, :8].copy(), y[:50].copy(), [4, 4])  # compile outside the timing
    return run


CALLS = {"ours": ours, "sklearn": sklearn, "adelie": adelie, "celer": celer, "skglm": skglm}
