"""What deserves a second look in a table. Each note names the flag that deals with it."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from shrinkage.data.storage import Array
from shrinkage.estimators.paths import path
from shrinkage.tables.columns import Category, Column, Date, Number
from shrinkage.tables.names import counted, listed, quoted
from shrinkage.tables.profile import Profile, own_columns
from shrinkage.tables.schema import Schema
from shrinkage.tables.survey import SUMMARY_LABEL, Evidence

CODE_NAME = re.compile(r"(?i)(class|code|type|category|zip|postcode|region|district|[\W_]id)$")


def refuse_totals(profile: Profile, target: str) -> None:
    """A row of totals would be fitted as one enormous observation."""
    sums = [
        spread.high_at
        for name, spread in profile.spreads.items()
        if spread.filled > 5
        and spread.high > 0
        and abs(2 * spread.high - spread.total) < 1e-4 * spread.high
    ]
    if target not in profile.spreads:
        return
    place = profile.spreads[target].high_at
    if sums.count(place) >= min(2, len(profile.spreads)) and 2 * sums.count(place) >= len(
        profile.spreads
    ):
        raise ValueError(f"{place} is a totals row: it holds the sum of the others. Delete it.")
    assert profile.last is not None
    place, last = profile.last
    for name, counts in profile.levels.items():
        label = last.get_column(name)
        if counts is not None and profile.rows > 5 and label.str.contains(SUMMARY_LABEL).any():
            alone = counts.filter(pl.col("level") == label[0])["count"][0] == 1
            if alone and (
                label[0].lower().startswith(("total", "grand")) or _is_mean(profile, last, target)
            ):
                raise ValueError(f"{place} is a totals row, labelled {label[0]!r}. Delete it.")


def _is_mean(profile: Profile, last: pl.DataFrame, target: str) -> bool:
    spread = profile.spreads[target]
    return abs(last.get_column(target)[0] - spread.total / spread.filled) < 0.01 * (
        spread.high - spread.low
    )


def suspicions(schema: Schema, profile: Profile, evidence: dict[str, Evidence]) -> list[str]:
    sample = profile.sample
    y = sample.get_column(schema.target.name).to_numpy()
    columns = {
        f.name: sample.get_column(f.name).fill_null(f.fill).to_numpy() for f in schema.numbers
    }
    notes = [*_leaks(columns, y), *_duplicates(profile)]
    for name in [*columns, schema.target.name]:
        notes += _stand_in(name, sample.get_column(name).drop_nulls().to_numpy())
    codes = [name for name, values in columns.items() if _looks_coded(name, values, y)]
    if codes:
        notes.append(
            f"Whole numbers that look like category codes, in {listed(codes)}; if they are, "
            f"use --categorical {codes[0]!r}."
        )
    for column in schema.columns:
        notes += _doubts(column, evidence[column.name], sample.get_column(column.name))
    return notes


def _doubts(column: Column, found: Evidence, values: pl.Series) -> Iterator[str]:
    """Signs that a column is of another type than it was read as."""
    name = column.name
    if isinstance(column, Date) and found["short year"]:
        if column.high - column.low > 90 * 365:
            raise ValueError(
                f"The two-digit years in {name!r} could lie in either century; write all four."
            )
        yield f"Read two-digit years in {name!r} as 1950 to 2049."
    elif isinstance(column, Number) and len(values) >= 20 and not (values % 1).abs().sum():
        # Spreadsheets count days from 1900, which puts the years 2000 to 2036 in the first range.
        if any(
            low <= column.low < column.high < high for low, high in ((36_526, 50_000), (19e6, 21e6))
        ):
            yield (
                f"{name!r} may hold dates written as numbers, which give a trend only. Save them "
                "as dates, such as 2024-01-31, to get month and weekday too."
            )
    elif isinstance(column, Category):
        mixed = found["not number"] and found["filled"] < 4 * found["unit "] < 2 * found["filled"]
        if mixed and values.cast(pl.Float64, strict=False).n_unique() > 5:
            yield (
                f"{name!r} mixes numbers with text and is read as labels. If text such as "
                f"{quoted(found.first['not number'][1])} means a missing number, name it with --na."
            )


def _leaks(columns: dict[str, Array], y: Array) -> Iterator[str]:
    if not columns or len(y) < 10 or not y.std():
        return
    X, y = np.column_stack([values[:5000] for values in columns.values()]), y[:5000]
    ranks = np.array([np.unique(values, return_inverse=True)[1] for values in (y, *X.T)], float)
    ranks -= ranks.mean(1, keepdims=True)
    # A feature in the very order of the target, such as its logarithm.
    sizes = (ranks[1:] @ ranks[0]) ** 2 > 0.9999 * np.vecdot(ranks[1:], ranks[1:]) * (
        ranks[0] @ ranks[0]
    )
    if not sizes.any() and X.shape[1] < min(len(y) / 2, 1000):
        fits = path(X, y, alphas=[1e-7 * y.std()], scale="standard")
        noise = np.std(y - fits.predict(X)[:, 0])
        sizes = (np.abs(fits.coefs[0]) * X.std(0) > 3 * noise + 1e-4 * y.std()) & (
            noise < 0.01 * y.std()
        )
    names = [name for name, size in zip(columns, sizes, strict=True) if size]
    if names:
        yield (
            f"Possible leak: the target follows almost exactly from {listed(names, 8)}. If that "
            f"is not known before the target is, leave it out with --drop {names[0]!r}."
        )


def _duplicates(profile: Profile) -> Iterator[str]:
    distinct = len(np.unique(profile.hashes))
    repeats = len(profile.hashes) - distinct
    if not repeats:
        return
    # Rows of a few coarse values repeat by chance.
    alike = [
        (column.value_counts(normalize=True, name="\0")["\0"] ** 2).sum()
        for column in own_columns(profile.sample)
    ]
    if np.prod(np.array(alike, float)) * profile.rows * len(profile.hashes) < repeats / 50:
        exact = len(profile.hashes) == profile.rows
        count = counted(repeats * profile.rows // len(profile.hashes), "duplicate row")
        yield (
            f"{'' if exact else 'About '}{count} can make the error look smaller than it is; "
            "--drop-duplicates leaves them out."
        )


def _stand_in(name: str, values: Array) -> Iterator[str]:
    for extreme in (values.min(), values.max()) if len(values) else ():
        rest = values[values != extreme]
        count = len(values) - len(rest)
        if count < 2 or not extreme or len(np.unique(rest[:1000])) < 5:
            continue
        distance = np.abs(rest - extreme).min() / rest.std()
        nines = re.fullmatch(r"-?9{2,}", f"{extreme:.15g}")
        if (nines and (distance > 3 or extreme < 0 <= rest.min())) or (
            distance > 8 and count > max(3, len(values) / 50)
        ):
            yield (
                f"{extreme:.15g} fills {count / len(values):.0%} of {name!r}, far from its other "
                f"values. If it stands for a missing value, use --na={extreme:.15g}."
            )


def _looks_coded(name: str, values: Array, y: Array) -> bool:
    """By its name, or because the target jumps from code to code as no smooth curve would."""
    if (values % 1).any():
        return False
    codes, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    if not 3 <= len(codes) <= len(values) / 10:
        return False
    if CODE_NAME.search(name):
        return True
    if len(codes) > 50 or not y.std():
        return False
    means, degree = np.bincount(which, y) / counts, min(3, len(codes) - 2)
    curve = np.polynomial.Polynomial.fit(np.arange(len(codes)), means, degree, w=np.sqrt(counts))
    jumps, noise = counts @ (means - curve(np.arange(len(codes)))) ** 2, np.var(y - means[which])
    return bool(jumps > 0.1 * len(y) * y.var() and jumps > 10 * (len(codes) - degree - 1) * noise)
