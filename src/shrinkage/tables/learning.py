"""Learn the schema's columns from a profile of the table. The target plays no part."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import polars as pl

from shrinkage.tables.cells import level_keys
from shrinkage.tables.columns import Category, Clock, Column, Date, Number
from shrinkage.tables.formats import Format
from shrinkage.tables.names import counted, listed, shell
from shrinkage.tables.profile import MOST_LEVELS, Profile
from shrinkage.tables.times import clock_column, days_and_hours

RARE, ROWS_PER_RARE = 5, 50  # a level with fewer rows is pooled; in a small table, the bar is lower
NEARLY_ALL, MANY = 0.95, 0.3  # of an identifier's cells are distinct; and of a saved index's
INDEX_NAME = re.compile(r"(?i)column 1|unnamed: ?0|rownames|index|__index_level_0__")
IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|key|uuid|index|no|nr|row)\W*$)|ID$|[a-z]Id$")


NOTES = {
    "identifier": "Left out as row numbers or identifiers: {}. --use {flag} keeps one.",
    "constant": "Left out as empty or constant: {}.",
    "scattered": "Left out as text in which too few values repeat: {}.",
    "inside": "Read the numbers inside text as {}.",
    "filled": "Filled in missing cells with the median, and marked them, in {}.",
    "pooled": "Pooled levels with fewer than {least} in {}.",
    "respelt": "Merged levels that differ only in letter case, spacing or a final period in {}.",
    "unit": "Read numbers without their units in {}.",
    "percent": "Read percentages as fractions, so that 50% is 0.5, in {}.",
}


class Learner:
    """Learns one column at a time, and keeps the names that each of the `NOTES` is about."""

    def __init__(self, profile: Profile, file_rows: int) -> None:
        self.profile, self.file_rows = profile, file_rows
        self.least = min(RARE, max(2, profile.rows // ROWS_PER_RARE))
        self.noted: dict[str, list[str]] = {kind: [] for kind in NOTES}

    def column(self, name: str, form: Format, wanted: bool) -> Column | None:
        """None if it is of no use. One that is `wanted` is never taken for an identifier."""
        values = self.profile.sample.get_column(name)
        too_many_levels = self.profile.levels.get(name, 0) is None
        named = too_many_levels and IDENTIFIER_NAME.search(name)
        if not wanted and (named or _is_identifier(values, form, self.file_rows)):
            self.noted["identifier"].append(name)
            return None
        if too_many_levels:
            raise ValueError(
                f"Column {name!r} has over {MOST_LEVELS:,} levels, which is the limit. "
                f"Leave it out with drop={name!r}."
            )
        counts = self.profile.levels.get(name)
        return self._quantity(values, form) if counts is None else self._labels(name, counts, form)

    def _labels(self, name: str, counts: pl.DataFrame, form: Format) -> Category | None:
        counts = _level_counts(counts)
        category, rare = _category(name, counts, self.least, form)
        if len(category.shares) + (rare > 0) < 2 or not category.levels:
            self.noted["scattered" if rare > 1 else "constant"].append(name)
            return None
        self.noted["pooled"] += [name] * (rare > 0)
        self.noted["respelt"] += [name] * bool((counts["spellings"] > 1).any())
        return category

    def _quantity(self, values: pl.Series, form: Format) -> Column | None:
        name, spread = values.name, self.profile.spreads.get(values.name)
        gaps = spread is not None and spread.filled < self.profile.rows
        if spread is None or (spread.low == spread.high and (not gaps or form.source)):
            self.noted["constant"] += [name] * (not form.source)
            return None
        self.noted["filled"] += [name] * (gaps and not form.source)
        fill = values.median() if values.count() else spread.total / spread.filled
        shared: dict[str, Any] = {"name": name, "fill": fill, "indicator": gaps}
        shared |= {"low": spread.low, "high": spread.high}
        if form.kind in ("date", "clock"):
            hours = _hours(self.profile.sample.get_column(clock_column(name)))
            return (
                Date(order=form.order, hours=hours, **shared)
                if form.kind == "date"
                else Clock(hours=hours, **shared)
            )
        if form.source or form.unit == "%":
            self.noted["inside" if form.source else "percent"].append(name)
        elif form.unit:
            self.noted["unit"].append(f"{name} ({form.unit})")
        return Number(mark=form.mark, unit=form.unit, inside=form.source, **shared)

    def notes(self, columns: Sequence[Column]) -> list[str]:
        """Text that gave numbers was not left out, even if its labels were."""
        inputs, least = {column.input for column in columns}, counted(self.least, "row")
        noted = self.noted | {
            kind: [name for name in self.noted[kind] if name not in inputs]
            for kind in ("identifier", "scattered")
        }
        return [
            NOTES[kind].format(listed(names), flag=shell(names[0]), least=least)
            for kind, names in noted.items()
            if names
        ]


def learn_columns(
    profile: Profile, formats: dict[str, Format], kept: Collection[str], file_rows: int
) -> tuple[list[Column], list[str]]:
    """The columns of these formats that are of use, and notes on all. `kept` are no identifiers."""
    learner = Learner(profile, file_rows)
    found = (
        learner.column(name, form, name in kept or len(formats) == 1)
        for name, form in formats.items()
    )
    columns = [column for column in found if column is not None]
    return columns, learner.notes(columns)


def _level_counts(counts: pl.DataFrame) -> pl.DataFrame:
    """One row per level, under its commonest spelling. The missing level is null."""
    counts = counts.sort("count", "level", descending=[True, False])
    counts = counts.with_columns(key=level_keys(counts["level"]))
    if counts["key"].n_unique() == counts.height:
        return counts.with_columns(spellings=1).sort("key")
    spellings = pl.len().alias("spellings")
    return (
        counts.group_by("key")
        .agg(pl.col("level").first(), pl.col("count").sum(), spellings)
        .sort("key")
    )


def _hours(clock: pl.Series) -> list[int]:
    """The hours of the day that the times fall in; none if it is always the same."""
    hours = np.unique(days_and_hours(clock.drop_nulls())[1]).tolist()
    return hours if len(hours) > 1 else []


def _category(name: str, counts: pl.DataFrame, least: int, form: Format) -> tuple[Category, int]:
    """The category, and the number of rows in its rare levels."""
    pairs = list(zip(counts["level"].to_list(), counts["count"].to_list(), strict=True))
    missing = sum(count for level, count in pairs if level is None)
    common = {level: count for level, count in pairs if level is not None and count >= least}
    rare = sum(count for _, count in pairs) - missing - sum(common.values())
    sizes = [*common.values(), *(count for count in (rare, missing) if count >= least)]
    category = Category(
        name=name,
        levels=list(common),
        pooled=rare >= least,
        indicator=missing >= least,
        shares=(np.array(sizes) / sum(sizes)).tolist(),
        numeric=form.kind == "code",
    )
    return category, rare


def _is_identifier(column: pl.Series, form: Format, file_rows: int) -> bool:
    values = column.drop_nulls()
    if len(values) < 5 or form.kind in ("date", "clock", "inside"):
        return False
    if values.dtype != pl.String and values[0] % 1:  # the quick way out for most measurements
        return False
    distinct, named = values.n_unique() / len(values), IDENTIFIER_NAME.search(column.name)
    if values.dtype == pl.String:
        return distinct > NEARLY_ALL
    numbers = values.to_numpy()
    if (numbers % 1).any():
        return False
    if INDEX_NAME.fullmatch(column.name):  # as pandas and R save it, perhaps with gaps or repeats
        return distinct > MANY
    # A hundred measurements in so narrow a range would repeat; sampled row numbers would not.
    highest = file_rows * (4 if len(numbers) >= 100 else 1)
    return distinct == 1 and (bool(named) or (numbers.min() >= 0 and numbers.max() <= highest))
