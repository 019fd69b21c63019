"""How each library is asked for a job under another family. See calls.py."""

from functools import partial

import numpy as np
import scipy.sparse

FOLDS = 10
POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}


def ours(job, X, y, weight):
    import shrinkage

    options = {"family": job["family"], "l1_ratio": job["l1_ratio"]}
    if job["call"] == "path":
        return lambda: shrinkage.path(X, y, alphas=job["alphas"], **options).coefs
    if job["family"] in POWERS and job["call"] == "cv":
        model = shrinkage.ElasticNetCV(job["alphas"], cv=FOLDS, **options)
    elif job["family"] in POWERS:
        model = shrinkage.ElasticNet(job["alphas"][0], **options)
    else:
        model = _classifier(shrinkage, job, y)
    return lambda: model.fit(X, y).coef_


def _classifier(library, job, y, **options):
    alphas = np.array(job["alphas"]) * len(y)  # against the summed loss
    if job["call"] == "fit":
        return library.LogisticRegression(alpha=alphas[0], l1_ratio=job["l1_ratio"], **options)
    options |= {"l1_ratios": [job["l1_ratio"]], "scoring": "neg_log_loss", "cv": FOLDS}
    return library.LogisticRegressionCV(alphas=alphas, **options)


def _sklearn(solver, job, X, y, weight):
    from sklearn import linear_model

    options = {"solver": solver} | ({"tol": job["tol"], "max_iter": 100_000} if job["tol"] else {})
    if job["family"] in POWERS:
        options |= {"alpha": job["alphas"][0], "l1_ratio": job["l1_ratio"]}
        model = linear_model.TweedieRegressor(power=POWERS[job["family"]], link="log", **options)
    else:
        # liblinear penalises the intercept, which a large column of constants all but undoes.
        options |= {"intercept_scaling": 1000} if solver == "liblinear" and job["tol"] else {}
        model = _classifier(linear_model, job, y, **options)
    return lambda: model.fit(X, y).coef_


def adelie(job, X, y, weight):
    import adelie

    options = {"lmda_path": np.array(job["alphas"]), "alpha": job["l1_ratio"]}
    if job["tol"]:
        options |= {"tol": job["tol"], "irls_tol": job["tol"], "max_iters": 10**7}

    def run():
        matrix = adelie.matrix.sparse(X) if scipy.sparse.issparse(X) else np.asfortranarray(X)
        glm = getattr(adelie.glm, job["family"])(y)
        return adelie.grpnet(matrix, glm, early_exit=False, progress_bar=False, **options).betas

    return run


def skglm(job, X, y, weight):
    from skglm import SparseLogisticRegression

    model = SparseLogisticRegression(job["alphas"][0], l1_ratio=job["l1_ratio"], tol=job["tol"])
    model.fit(X[:50, :8].copy(), np.arange(50) % 2)  # compile outside the timing
    return lambda: model.fit(X, y).coef_


def glum(job, X, y, weight):
    import glum

    family = glum.TweedieDistribution(POWERS[job["family"]])
    options = {"family": family, "link": "log", "l1_ratio": job["l1_ratio"]}
    options |= {"gradient_tol": job["tol"], "max_iter": 1000} if job["tol"] else {}
    if job["call"] == "cv":
        model = glum.GeneralizedLinearRegressorCV(alphas=job["alphas"], cv=FOLDS, **options)
    elif job["call"] == "path":
        model = glum.GeneralizedLinearRegressor(alpha=job["alphas"], alpha_search=True, **options)
        return lambda: model.fit(X, y).coef_path_
    else:
        model = glum.GeneralizedLinearRegressor(alpha=job["alphas"][0], **options)
    return lambda: model.fit(X, y).coef_


SKLEARN_SOLVERS = (
    "lbfgs",
    "newton-cholesky",
    "newton-cd",
    "newton-cd-gram",
    "liblinear",
    "saga",
    "auto",
)
CALLS = {"ours": ours, "adelie": adelie, "skglm": skglm, "glum": glum} | {
    solver: partial(_sklearn, solver) for solver in SKLEARN_SOLVERS
}
