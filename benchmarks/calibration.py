"""Whether the reported error, the choice of terms and the intervals hold on fresh rows.

It runs in the peers' environment. See docs/accuracy.md.
"""

import logging

import numpy as np
import pandas as pd

import shrinkage
from public_tables import PublicTable

FRESH_ROWS, COVERAGE = 20_000, 0.9
REPEATS = {100: 16, 1000: 6, 10_000: 3}  # by the rows of a simulated table
# The columns, and y from them and from standard normal noise.
TRUTHS = {
    "pure noise": (50, lambda X, e: e),
    "linear": (8, lambda X, e: 20 + X[:, 0] - 2 * X[:, 1] + X[:, 2] / 2 + e),
    "curves and a pair": (8, lambda X, e: 2 * np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + e),
    "log-normal": (8, lambda X, e: np.exp(3 + X[:, 0] / 2 - X[:, 1] / 3 + 0.4 * e)),
}


def simulated(truth, rows, seed):
    (columns, target), generator = TRUTHS[truth], np.random.default_rng(seed)
    X = generator.standard_normal((rows, columns))
    return pd.DataFrame(X).add_prefix("x").assign(y=target(X, generator.standard_normal(rows)))


def honesty():
    print("| Truth | Rows | Tables | Plain model kept | Reported / fresh RMSE | Standard error |")
    print("|---|--:|--:|--:|--:|--:|")
    for truth in TRUTHS:
        for rows, repeats in REPEATS.items():
            ratios, plain = [], 0
            for seed in range(repeats):
                model = shrinkage.fit(simulated(truth, rows, (rows, seed)), "y")
                ratios.append(model.rmse / model.score(simulated(truth, FRESH_ROWS, seed))["rmse"])
                plain += model.terms == "linear" and not model.log_target
            mean, error = np.mean(ratios), np.std(ratios, ddof=1) / np.sqrt(repeats)
            print(
                f"| {truth} | {rows:,} | {repeats} | {plain} | {mean:.3f} | {error:.3f} |",
                flush=True,
            )


def coverage():
    diamonds = PublicTable("ggplot2::diamonds", "price").read().sample(frac=1, random_state=0)
    fresh = simulated("log-normal", FRESH_ROWS, 0)
    cases = {
        "log-normal, 500 rows": (simulated("log-normal", 500, 1), fresh, "y"),
        "log-normal, 5,000 rows": (simulated("log-normal", 5000, 1), fresh, "y"),
        "diamonds, 12,000 rows": (diamonds[:12_000], diamonds[12_000:], "price"),
        "diamonds, 40,000 rows": (diamonds[:40_000], diamonds[40_000:], "price"),
    }
    print("\n| Table | Terms | Lowest fifth | Second | Third | Fourth | Highest |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name, (train, test, target) in cases.items():
        for terms in ("auto", "linear"):
            model = shrinkage.fit(train, target, terms=terms)
            predicted, lower, upper = model.predict(test, interval=COVERAGE).T
            covered = ((lower <= test[target]) & (test[target] <= upper)).to_numpy()
            fifths = np.array_split(covered[np.argsort(predicted, kind="stable")], 5)
            print(f"| {name} | {terms} | {' | '.join(f'{each.mean():.1%}' for each in fifths)} |")


if __name__ == "__main__":
    logging.getLogger("shrinkage").setLevel(logging.ERROR)
    honesty()
    coverage()
