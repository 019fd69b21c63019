"""Ridge on one local Dask cluster, beside dask-ml. Prints the two times and the difference."""

import dask.array as da
import numpy as np
from dask_ml.linear_model import LinearRegression
from distributed import Client, wait

import shrinkage
from calls import best_time

if __name__ == "__main__":
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ):
        rng = da.random.default_rng(0)
        X = rng.standard_normal((2_000_000, 50), chunks=(125_000, 50)).persist()
        y = (X @ np.linspace(-1, 1, 50) + rng.standard_normal(len(X), chunks=125_000)).persist()
        wait([X, y])
        ours, coef = best_time(lambda: shrinkage.Ridge().fit(X, y).coef_, 3)
        timed = [
            best_time(lambda s=s: LinearRegression(solver=s).fit(X, y).coef_, 3)
            for s in ("admm", "lbfgs")
        ]
        theirs, other = min(timed, key=lambda found: found[0])
        print(ours, theirs, np.abs(coef - other).max())
