"""Fits on one local Dask cluster, beside dask-ml. Prints each job's times and their difference."""

import dask.array as da
import numpy as np
from dask_glm import algorithms
from dask_ml import linear_model
from distributed import Client, wait
from scipy.optimize import fmin_l_bfgs_b

import shrinkage
from calls import best_time


def quiet_lbfgs(*arguments, iprint, **options):
    """dask-ml's fastest solver passes `iprint`, which SciPy no longer takes."""
    return fmin_l_bfgs_b(*arguments, **options)


def compare(job, ours, theirs, solvers, X, y):
    seconds, coef = best_time(lambda: ours.fit(X, y).coef_, 3)
    timed = [best_time(lambda s=s: theirs(solver=s).fit(X, y).coef_, 3) for s in solvers]
    fastest, other = min(timed, key=lambda found: found[0])
    print("result", job, seconds, fastest, np.abs(coef - other).max())


if __name__ == "__main__":
    algorithms.fmin_l_bfgs_b = quiet_lbfgs
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ):
        rng = da.random.default_rng(0)
        X = rng.standard_normal((2_000_000, 50), chunks=(125_000, 50)).persist()
        signal = X @ np.linspace(-1, 1, 50)
        y = (signal + rng.standard_normal(len(X), chunks=125_000)).persist()
        labels = (signal / 2 > rng.logistic(size=len(X), chunks=125_000)).persist()
        wait([X, y, labels])
        compare("ridge", shrinkage.Ridge(), linear_model.LinearRegression, ("admm", "lbfgs"), X, y)
        compare(
            "logistic",
            shrinkage.LogisticRegression(),
            linear_model.LogisticRegression,
            ("lbfgs", "newton"),
            X,
            labels,
        )
