"""The default model's error and time on real tables, beside gradient boosting and interpret's EBM.

It runs in the peers' environment. See docs/accuracy.md.
"""

import argparse
import logging
import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold

import shrinkage
from interfaces import LINEAR, fit_command, write_large_csv
from public_tables import HELD_BACK, TUNED_ON

FOLDS = KFold(5, shuffle=True, random_state=0)
EBM_BAGS = 2  # of its default 14, which would take seven times as long
HEADER = (
    "| Table | Rows × columns | Boosting's RMSE | Linear | Default | Chosen | EBM "
    "| Ours, s | EBM, s | Ratio |\n|---|--:|--:|--:|--:|---|--:|--:|--:|--:|"
)


def out_of_fold_rmse(table, target, predict):
    """`predict(train, target, test)` is called for each of the same five folds."""
    errors = [
        table[target].iloc[test]
        - predict(table.iloc[train], target, table.iloc[test].drop(columns=target))
        for train, test in FOLDS.split(table)
    ]
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))


def ours(**options):
    return lambda train, target, test: shrinkage.fit(train, target, **options).predict(test)


def boosting(train, target, test):
    model = HistGradientBoostingRegressor(random_state=0)
    return model.fit(train.drop(columns=target), train[target]).predict(test)


def ebm(train, target, test):
    from interpret.glassbox import ExplainableBoostingRegressor

    model = ExplainableBoostingRegressor(outer_bags=EBM_BAGS, n_jobs=1)  # its default on two cores
    return model.fit(train.drop(columns=target), train[target]).predict(test)


def for_boosting(table):
    """Text as categories, but dates and text of more levels than its 255 bins as their ranks."""
    table = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        labels = table[name].astype("category")
        table[name] = labels if len(labels.cat.categories) <= 255 else labels.cat.codes
    return table


def timed_ebm(table, target):
    import interpret.glassbox  # noqa: F401 (so that loading it is not timed)

    start = time.perf_counter()
    return out_of_fold_rmse(table, target, ebm), time.perf_counter() - start


def ebm_within(limit, table, target):
    """Its RMSE and seconds; or NaN and the limit, if it has not finished by then."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(timed_ebm, (table, target)).get(limit + 5)
        except multiprocessing.TimeoutError:
            return np.nan, limit


def measured(public, ebm_limit):
    table, target = public.read(), public.target
    theirs = out_of_fold_rmse(for_boosting(table), target, boosting)
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "table.csv"), index=False)
        seconds, model = fit_command(path, target)[0], shrinkage.fit(path, target)
    ebm_rmse, ebm_seconds = ebm_within(ebm_limit, for_boosting(table), target)
    return {
        "name": public.name,
        "shape": f"{len(table):,} × {table.shape[1] - 1}",
        "boosting": theirs,
        "linear": out_of_fold_rmse(table, target, ours(terms="linear")) / theirs,
        "default": out_of_fold_rmse(table, target, ours()) / theirs,
        "chosen": model.terms + ", log" * model.log_target,
        "ebm": ebm_rmse / theirs,
        "seconds": seconds,
        "ebm_seconds": ebm_seconds,
        "ratio": ebm_seconds / seconds,
    }


def line(row):
    unfinished = np.isnan(row["ebm"])
    over, ebm_error = "over " * int(unfinished), "" if unfinished else f"{row['ebm']:.2f}"
    return (
        f"| {row['name']} | {row['shape']} | {row['boosting']:.5g} | {row['linear']:.2f} "
        f"| {row['default']:.2f} | {row['chosen']} | {ebm_error} | {row['seconds']:.1f} "
        f"| {over}{row['ebm_seconds']:.0f} | {over}{row['ratio']:.0f} |"
    )


def last_line(rows):
    mean = np.exp(np.log(pd.DataFrame(rows).select_dtypes("number")).mean())
    return (
        f"| Geometric mean | | | {mean.linear:.3f} | **{mean.default:.3f}** | | {mean.ebm:.3f} "
        f"| {mean.seconds:.1f} | {mean.ebm_seconds:.0f} | **{mean.ratio:.0f}** |"
    )


def large_files():
    print("| 1 GB file | Linear, s | MB | Default, s | MB | Ratio |\n|---|--:|--:|--:|--:|--:|")
    for name, bent in (("A linear truth", False), ("Ten curves and five pairs", True)):
        with tempfile.TemporaryDirectory() as folder:
            write_large_csv(path := Path(folder, "large.csv"), 1, bent)
            linear, default = (fit_command(path, "y", flags=flags) for flags in (LINEAR, ()))
        cells = " | ".join(
            f"{seconds:.1f} | {memory:.0f}" for seconds, _, memory in (linear, default)
        )
        print(f"| {name} | {cells} | {default[0] / linear[0]:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ebm-limit", type=float, default=90, help="seconds for its five folds")
    options = parser.parse_args()
    logging.getLogger("shrinkage").setLevel(logging.ERROR)
    for tables in (TUNED_ON, HELD_BACK):
        print(HEADER)
        rows = []
        for public in tables:
            rows.append(measured(public, options.ebm_limit))
            print(line(rows[-1]), flush=True)
        print(last_line(rows), end="\n\n")
    large_files()


if __name__ == "__main__":
    main()
