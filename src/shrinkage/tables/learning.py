"""Learn the schema's columns from a profile of the table. The target plays no part."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from shrinkage.tables.cells import level_keys
from shrinkage.tables.columns import Category, Column, Date, Number
from shrinkage.tables.names import counted, listed
from shrinkage.tables.profile import MOST_LEVELS, Profile
from shrinkage.tables.survey import Format
from shrinkage.tables.times import clock_column, days_and_hours

RARE = 5  # a level with fewer rows is pooled; in a table of under 250 rows, the bar is lower
INDEX_NAME = re.compile(r"(?i)column 1|unnamed: ?0|rownames|index|__index_level_0__")
IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|key|uuid|index|no|nr|row)\W*$)|ID$|[a-z]Id$")


def learn_columns(
    profile: Profile,
    formats: dict[str, Format],
    names: Sequence[str],
    kept: Collection[str],
    file_rows: int,
) -> tuple[list[Column], list[str]]:
    """The columns and notes on them. `kept` columns are never taken for identifiers."""
    columns: list[Column] = []
    identifiers, pooled, respelt = [], [], []
    constant: list[str] = []
    scattered: list[str] = []
    least = min(RARE, max(2, profile.rows // 50))
    counts = {
        n: _level_counts(found) for n in names if (found := profile.levels.get(n)) is not None
    }
    for name in names:
        form, column = formats[name], profile.sample.get_column(name)
        if name not in kept and len(names) > 1 and _is_identifier(column, form, file_rows):
            identifiers.append(name)
        elif name in counts:
            category, rare = _category(name, counts[name], least, form)
            if len(category.shares) + (rare > 0) < 2 or not category.levels:
                (scattered if rare > 1 else constant).append(name)
                continue
            columns.append(category)
            pooled += [name] * (rare > 0)
            respelt += [name] * bool((counts[name]["spellings"] > 1).any())
        elif name in profile.levels:
            raise ValueError(
                f"Column {name!r} has over {MOST_LEVELS:,} levels, which is the limit. "
                f"Leave it out with drop={name!r}."
            )
        elif (spread := profile.spreads.get(name)) and (
            spread.low < spread.high or spread.filled < profile.rows
        ):
            fill = column.median() if column.count() else spread.total / spread.filled
            shared = {"name": name, "fill": fill, "low": spread.low, "high": spread.high}
            shared["indicator"] = spread.filled < profile.rows
            if form.kind == "date":
                hours = _hours(profile.sample.get_column(clock_column(name)))
                columns.append(Date(order=form.order, hours=hours, **shared))  # type: ignore[arg-type]
            else:
                columns.append(Number(mark=form.mark, unit=form.unit, **shared))  # type: ignore[arg-type]
        else:
            constant.append(name)
    filled = [each.name for each in columns if not isinstance(each, Category) and each.indicator]
    units = [
        f"{f.name} ({f.unit})" for f in columns if isinstance(f, Number) and f.unit not in ("", "%")
    ]
    percents = [f.name for f in columns if isinstance(f, Number) and f.unit == "%"]
    notes = [
        (identifiers, "Left out as row numbers or identifiers: {}. --use COLUMN keeps one."),
        (constant, "Left out as empty or constant: {}."),
        (scattered, "Left out as text in which too few values repeat: {}."),
        (filled, "Filled in missing cells with the median, and marked them, in {}."),
        (pooled, f"Pooled levels with fewer than {counted(least, 'row')} in {{}}."),
        (
            respelt,
            "Merged levels that differ only in letter case, spacing or a final period in {}.",
        ),
        (units, "Read numbers without their units in {}."),
        (percents, "Read percentages as fractions, so that 50% is 0.5, in {}."),
    ]
    return columns, [note.format(listed(found)) for found, note in notes if found]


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
    if len(values) < 5 or form.kind == "date":
        return False
    distinct, named = values.n_unique() / len(values), IDENTIFIER_NAME.search(column.name)
    if values.dtype == pl.String:
        return distinct > 0.95
    numbers = values.to_numpy()
    if (numbers % 1).any():
        return False
    if INDEX_NAME.fullmatch(column.name):  # as pandas and R save it, perhaps with gaps or repeats
        return distinct > 0.3
    # A hundred measurements in so narrow a range would repeat; sampled row numbers would not.
    highest = file_rows * (4 if len(numbers) >= 100 else 1)
    return distinct == 1 and (bool(named) or (numbers.min() >= 0 and numbers.max() <= highest))
