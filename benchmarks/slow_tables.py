"""Time `shrinkage fit`, as a whole process, on many levels, many columns and long unused text."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from interfaces import LINEAR, fit_command

NUMBERS, EFFECTS = 10, 4


def numbers(generator, rows, columns):
    X = generator.standard_normal((rows, columns)).round(4)
    y = X[:, :EFFECTS].sum(1) + generator.standard_normal(rows) / 2
    return pl.DataFrame(X).with_columns(y=y.round(4))


def with_levels(rows, *counts):
    """Ten numbers, and a category of each of these sizes, whose levels are unevenly common."""
    generator = np.random.default_rng(0)
    table = numbers(generator, rows, NUMBERS)
    for place, count in enumerate(counts):
        shares = 1 / np.sqrt(np.arange(3, count + 3))
        codes = generator.choice(count, rows, p=shares / shares.sum())
        table = table.with_columns(
            pl.Series(f"label {place}", [f"level-{code}" for code in codes]),
            y=(table["y"] + generator.standard_normal(count)[codes]).round(4),
        )
    return table


def wide(columns):
    return numbers(np.random.default_rng(0), 200, columns)


def with_long_text():
    table = numbers(np.random.default_rng(0), 200_000, EFFECTS)
    return table.with_columns(text=pl.format("{} " + "word " * 1000, pl.int_range(pl.len()) % 50))


CASES = {
    "30,000 rows, 500 levels": (lambda: with_levels(30_000, 500), "csv"),
    "30,000 rows, 1,600 levels": (lambda: with_levels(30_000, 1600), "csv"),
    "30,000 rows, 3,000 levels": (lambda: with_levels(30_000, 3000), "csv"),
    "200,000 rows, 20,000 levels": (lambda: with_levels(200_000, 20_000), "csv"),
    "30,000 rows, 1,600 and 1,000 levels": (lambda: with_levels(30_000, 1600, 1000), "csv"),
    "200 rows, 10,000 columns": (lambda: wide(10_000), "csv"),
    "200 rows, 40,000 columns": (lambda: wide(40_000), "csv"),
    "200,000 rows, 1 GB of dropped text": (with_long_text, "parquet", "--drop", "text"),
}


def main():
    print("| Table | Linear, s | MB | Default, s | MB |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, (make, suffix, *flags) in CASES.items():
            path = Path(folder, f"table.{suffix}")
            getattr(make(), f"write_{suffix}")(path)
            runs = (fit_command(path, "y", flags=[*flags, *terms]) for terms in (LINEAR, ()))
            cells = " | ".join(f"{seconds:.1f} | {memory:.0f}" for seconds, _, memory in runs)
            print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
