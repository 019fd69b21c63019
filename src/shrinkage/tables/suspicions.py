"""What deserves a second look in a table. Each note names the flag that deals with it."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from shrinkage import costs
from shrinkage.data.storage import Array
from shrinkage.tables.columns import Category, Column, Date, Number
from shrinkage.tables.leaks import leak_notes
from shrinkage.tables.names import counted, listed, shell
from shrinkage.tables.profile import Profile, own_columns
from shrinkage.tables.schema import Schema
from shrinkage.tables.survey import Evidence

CODE_NAME = re.compile(r"(?i)(class|code|type|category|zip|postcode|region|district|[\W_]id)$")


def suspicions(schema: Schema, profile: Profile, evidence: dict[str, Evidence]) -> list[str]:
    sample = profile.sample
    y = sample.get_column(schema.target.name).to_numpy()
    if schema.target.family == "multinomial":  # the classes' places have no order
        y = (y == np.bincount(y.astype(int)).argmax()).astype(float)
    columns = {n.name: _filled(sample.get_column(n.name), n.fill) for n in schema.numbers}
    leaks_of = partial(leak_notes, columns, inputs={n.name: n.input for n in schema.numbers})
    leaks = leaks_of(y) or (leaks_of(schema.target.rates(sample)) if schema.target.exposure else [])
    notes = [*leaks, *_duplicates(profile)]
    if schema.target.is_squared and np.array_equal(np.unique(y), [0, 1]):
        notes.append(
            f"{schema.target.name!r} holds only 0 and 1, and is fitted as a number. To get "
            "probabilities, use --family binomial."
        )
    own = schema.plain_numbers  # that a flag can name
    for name in [*own, schema.target.name]:
        notes += _stand_in(name, sample.get_column(name).drop_nulls().to_numpy())
    codes = [name for name in own if _looks_coded(name, columns[name], y)]
    if codes:
        notes.append(
            f"Whole numbers that look like category codes, in {listed(codes)}; if they are, "
            f"use --categorical {shell(codes[0])}."
        )
    for column in schema.columns:
        notes += _doubts(column, evidence[column.input], sample.get_column(column.name))
    return notes


def second_large_category(schema: Schema) -> str | None:
    """Advice for the one kind of table whose models are slow to compare."""
    categories = [column for column in schema.columns if isinstance(column, Category)]
    largest = sorted(categories, key=lambda category: -len(category.levels))[:2]
    if len(largest) < 2 or len(largest[1].levels) <= costs.MOST_BESIDE_LEVELS:
        return None
    return (
        f"Both {largest[0].name!r} and {largest[1].name!r} have many levels, so comparing the "
        "models can be slow. --model ridge is quick, as is leaving one out with --drop."
    )


def _filled(values: pl.Series, fill: float) -> Array:
    return (values.fill_null(fill) if values.has_nulls() else values).to_numpy()


def _doubts(column: Column, found: Evidence, values: pl.Series) -> Iterator[str]:
    """Signs that a column is of another type than it was read as."""
    name = column.name
    if isinstance(column, Date) and found["short year"]:
        if column.high - column.low > 90 * 365:
            raise ValueError(
                f"The two-digit years in {name!r} could lie in either century; write all four."
            )
        yield f"Read two-digit years in {name!r} as 1950 to 2049."
    elif isinstance(column, Number) and len(values) >= 20 and not found["fraction"]:
        # Spreadsheets count days from 1900, which puts the years 2000 to 2036 in the first range.
        if any(
            low <= column.low < column.high < high for low, high in ((36_526, 50_000), (19e6, 21e6))
        ):
            yield (
                f"{name!r} may hold dates written as numbers, which give a trend only. Put "
                "'date' in its name, or save them as dates, to get month and weekday too."
            )
    elif isinstance(column, Category):
        mixed = found["not number"] and found["filled"] < 4 * found["unit "] < 2 * found["filled"]
        mixed = mixed and len(found.examples["not number"]) == 1
        if mixed and values.cast(pl.Float64, strict=False).n_unique() > 5:
            token = f"{name}={found.examples['not number'][0][2]}"
            yield (
                f"{name!r} mixes numbers with text and is read as labels. If that text means "
                f"a missing number, use --na {shell(token)}."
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
        count = np.count_nonzero(values == extreme)
        if count < 2 or not extreme:
            continue
        rest = values[values != extreme]
        if len(np.unique(rest[:1000])) < 5:
            continue
        distance = np.abs(rest - extreme).min() / rest.std()
        nines = re.fullmatch(r"-?9{2,}", f"{extreme:.15g}")
        if (nines and (distance > 3 or extreme < 0 <= rest.min())) or (
            distance > 8 and count > max(3, len(values) / 50)
        ):
            token = f"{name}={extreme:.15g}"
            yield (
                f"{extreme:.15g} fills {count / len(values):.0%} of {name!r}, far from its other "
                f"values. If it stands for a missing value, use --na {shell(token)}."
            )


def _looks_coded(name: str, values: Array, y: Array) -> bool:
    """By its name, or because the target jumps from code to code as no smooth curve would."""
    if values[0] % 1 or (values % 1).any():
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
