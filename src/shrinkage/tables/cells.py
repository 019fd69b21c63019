"""Reading the text of cells as numbers, dates and levels."""

from typing import Literal

import polars as pl

Mark = Literal[".", ","]
Order = Literal["day-first", "month-first"]

# What people and programs write for a missing number. In a text column these are levels.
NO_NUMBER = [
    *("na", "n/a", "n.a.", "nan", "-nan", "nat", "<na>", "null", "none", "nil", "missing", "\\n"),
    *("?", "-", "--", ".", "..", "–", "—"),
    *("#div/0!", "#n/a", "#value!", "#ref!", "#num!", "#name?", "#null!"),
]
CURRENCY = "[$€£¥₹]"
_AMOUNT = r"[-+]?[\d.,](?:[\d.,' ]*[\d.])?(?:[eE][-+]?\d+)?"
_WITH_UNIT = rf"^(?<amount>{_AMOUNT}) ?(?<unit>[^\d\s.,:/+-][^\d,]{{0,11}}[23]?)?$"
_TIME = r"(?i)[T ]+(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)? ?(?:Z|UTC|[-+]\d\d:?\d\d)?$"
_DATE_LIKE = r"^(\d{1,4}([-/.]\d{1,2}[-/.]|[- ]\p{L}{3})|\d{4}-\d\d$|\p{L}{3,9}\.? \d)"
_SHORT_YEAR = r"^((?:\d\d?|\p{{L}}+)-\w+-)({}\d)$"


def tidy(series: pl.Series, missing: list[str]) -> pl.Series:
    """Floats or stripped text, with null for an empty cell and for the `missing` tokens."""
    dtype = series.dtype
    if dtype.is_numeric():
        series = _without_nan(series.cast(pl.Float64))
    elif dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        raise ValueError(f"Column {series.name!r} holds values of type {dtype}; use --drop.")
    else:
        if dtype == pl.Duration:
            series = series.dt.total_milliseconds() / 1000
        series = (
            series.cast(pl.String).str.strip_chars(" \t\r\n\0\xa0\u3000\ufeff").replace("", None)
        )
    if not missing:
        return series
    values = pl.Series(missing).cast(pl.Float64, strict=False).drop_nulls().implode()
    absent = series.cast(pl.Float64, strict=False).is_in(values).fill_null(False)
    if series.dtype == pl.String:
        absent |= series.is_in(missing).fill_null(False)
    return series.set(absent, None)


def _without_nan(series: pl.Series) -> pl.Series:
    return series.fill_nan(None) if series.is_nan().any() else series


def is_no_number(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().is_in(NO_NUMBER)


def amounts_and_units(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Split cells such as `$1,200` or `12 kg`. The amount is null where a cell is no such thing."""
    text = text.str.normalize("NFKC").str.replace_many(["−", "’"], ["-", "'"])
    text = text.str.replace(r"^\((.*)\)$", "-$1")  # accountants' negatives
    text = text.str.replace(rf"^([-+]?){CURRENCY} ?| ?{CURRENCY}$", "$1")
    groups = text.str.extract_groups(_WITH_UNIT).struct
    return groups.field("amount"), groups.field("unit").fill_null("").str.replace(
        r"(\p{L}{3})s$", "$1"
    )


def as_numbers(amounts: pl.Series, mark: Mark) -> pl.Series:
    """The amounts read with this decimal mark; null where that reading is impossible."""
    other = "," if mark == "." else "."
    grouped = rf"[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    valid = amounts.str.contains(rf"^[-+]?(?:{grouped}|\d*)(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?$")
    digits = amounts.str.replace_all(f"[{other}' ]", "").str.replace(mark, ".", literal=True)
    return digits.cast(pl.Float64, strict=False).set(~valid.fill_null(False), None)


def numbers(series: pl.Series, mark: Mark) -> pl.Series:
    """A tidy column as floats, null wherever it holds no number."""
    if series.dtype != pl.String:
        return series
    if mark == ".":
        simple = series.cast(pl.Float64, strict=False)
        if simple.null_count() == series.null_count():
            return _without_nan(simple)
    return as_numbers(amounts_and_units(series)[0], mark).alias(series.name)


def looks_like_dates(text: pl.Series) -> bool:
    return bool(text.str.contains(_DATE_LIKE).any())


def _day(text: pl.Series) -> pl.Series:
    """The date without its time, and with one kind of separator."""
    return text.cast(pl.String).str.replace(_TIME, "").str.replace_all(r"[-/., ]+", "-")


def has_short_year(text: pl.Series) -> pl.Series:
    return _day(text).str.contains(_SHORT_YEAR.format(r"\d"))


def days(text: pl.Series, order: Order) -> pl.Series:
    """Days since 1970, with the time of day as written; null wherever a cell holds no date."""
    cell, day = pl.col("cell"), pl.col("day").str.replace(r"^(\d{4}-\d\d)$", "${1}-01")
    for tens, century in (("[0-4]", 20), ("[5-9]", 19)):
        day = day.str.replace(_SHORT_YEAR.format(tens), f"${{1}}{century}${{2}}")
    forms = ("%d-%m-%Y" if order == "day-first" else "%m-%d-%Y", "%d-%B-%Y", "%B-%d-%Y")
    date = (
        pl.when(day.str.contains(r"^\d{4}-"))
        .then(day.str.to_date("%Y-%m-%d", strict=False))
        .when(day.str.contains(r"-\d{4}$"))
        .then(pl.coalesce(day.str.to_date(form, strict=False) for form in forms))
    )
    hour, minute, second = (
        cell.str.extract(_TIME, i).cast(pl.Float64).fill_null(0) for i in (1, 2, 3)
    )
    half = cell.str.extract(_TIME, 4).str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    value = date.cast(pl.Float64) + (hour + (minute + second / 60) / 60) / 24
    frame = pl.DataFrame({"cell": text.cast(pl.String), "day": _day(text)})
    return frame.select(value.alias(text.name)).to_series()


def levels(series: pl.Series, numeric: bool) -> pl.Series:
    """A tidy column as labels. A `numeric` code is written one way, so 020 and 20.0 are 20."""
    if series.dtype != pl.String:
        return (series + 0.0).cast(pl.String).str.strip_suffix(".0")
    series = series.str.normalize("NFC")
    if not numeric:
        return series
    plain = series.str.replace(r"^(-?)0*(\d+)", "$1$2").str.replace(
        r"^(-?\d+)(?:\.0*|(\.\d*?)0+)$", "$1$2"
    )
    return plain.set(is_no_number(series).fill_null(False), None)


def level_keys(levels: pl.Series) -> pl.Series:
    """What spellings of one level share. Single letters keep their case, as in codes a and A."""
    levels = levels.str.normalize("NFKC")
    folded = (
        levels.str.to_lowercase().str.replace(r"(\p{L}\p{L})\.$", "$1").str.replace_all(r"\s+", " ")
    )
    return levels.zip_with(levels.str.len_chars() == 1, folded)
