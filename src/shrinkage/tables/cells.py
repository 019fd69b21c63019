"""Cells at first sight: what is missing, and what is a label."""

import json
from collections.abc import Sequence

import polars as pl

from shrinkage.tables.amounts import as_numbers

# What people and programs write for a missing number. In a text column these are levels.
NO_NUMBER = [
    *("na", "n/a", "n.a.", "nan", "-nan", "nat", "<na>", "null", "none", "nil", "missing", "\\n"),
    *("?", "-", "--", ".", "..", "–", "—"),
    *("#div/0!", "#n/a", "#value!", "#ref!", "#num!", "#name?", "#null!"),
    *("未知", "暂无", "暂无数据", "暂无资料", "无", "无数据", "不详", "缺失", "空", "不明", "/"),
]
# Of those, the ones that may well be a class of the target, as None is among disorders.
MAY_BE_CLASSES = ["none", "nil", "missing", "-", "--", "–", "—", "无", "空", "未知", "不明"]
# pandas' codes for the length of a period, as NumPy's units.
PERIOD_UNITS = {"Y-DEC": "Y", "A-DEC": "Y", "Q-DEC": "3M", "M": "M", "D": "D", "h": "h", "min": "m"}


def tidy(series: pl.Series, as_written: bool = False) -> pl.Series:
    """Numbers or stripped text, with null for an empty cell.

    Numbers keep their type, since a float64 would merge long labels and respell short ones.
    """
    if isinstance(series.dtype, pl.Extension):
        series = _without_extension(series, series.dtype)
    dtype = series.dtype
    if as_written and dtype.is_numeric():
        return without_nan(series.cast(pl.Float64))
    if as_written and dtype == pl.Duration:
        return series.dt.total_milliseconds() / 1000
    if dtype == pl.Float16:  # by the few digits that it is written with
        return without_nan(pl.Series(series.name, series.to_numpy().astype(str).astype(float)))
    if dtype.is_float():
        return without_nan(series)
    if dtype.is_integer():
        return series
    if dtype == pl.Duration:
        return series.dt.total_seconds(fractional=True)
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        raise ValueError(
            f"Column {series.name!r} holds values of type {dtype}; use drop={series.name!r}."
        )
    if dtype == pl.String and not series.cast(pl.Float64, strict=False).has_nulls():
        return series  # plain numbers, in a tenth of the time
    return series.cast(pl.String).str.strip_chars(" \t\r\n\0\xa0\u3000\ufeff").replace("", None)


def _without_extension(series: pl.Series, dtype: pl.Extension) -> pl.Series:
    """A pandas period as the time at which it starts, and any other extension as it is stored."""
    stored = series.ext.storage()
    if dtype.ext_name() != "pandas.period":
        return stored
    length = json.loads(dtype.ext_metadata() or "{}").get("freq", "")
    if length not in PERIOD_UNITS:
        raise ValueError(
            f"Column {series.name!r} holds periods of {length!r}. Save them as dates, with "
            f"pandas' to_timestamp(), or use drop={series.name!r}."
        )
    starts = stored.fill_null(0).to_numpy().astype(f"datetime64[{PERIOD_UNITS[length]}]")
    return pl.Series(series.name, starts.astype("datetime64[us]")).set(stored.is_null(), None)


def without_tokens(series: pl.Series, tokens: Sequence[str], any_mark: bool = True) -> pl.Series:
    """A tidy column with null for the tokens. A number matches by value, however it is written.

    With `any_mark`, that includes decimal commas and thousands separators. A cell such as 1,234
    or 12 kg is left until the column's format is known.
    """
    if not tokens:
        return series
    values = token_values(tokens)
    if series.dtype.is_float():  # it holds each token as rounded to its own precision
        everything = pl.concat(
            [values, pl.Series(tokens).cast(pl.Float64, strict=False).drop_nulls()]
        )
        return series.set(
            series.is_in(everything.cast(series.dtype).implode()).fill_null(False), None
        )
    absent = series.cast(pl.String).is_in(tokens)
    any_mark = any_mark and series.dtype == pl.String
    if len(values):
        read = _plain_values(series) if any_mark else series.cast(pl.Float64, strict=False)
        absent |= read.is_in(values.implode())
    return series.set(absent.fill_null(False), None)


def token_values(tokens: Sequence[str]) -> pl.Series:
    """The numbers among the tokens. A point is a decimal mark there, where it can be."""
    text = pl.Series(tokens, dtype=pl.String)
    values = text.cast(pl.Float64, strict=False).fill_null(_plain_values(text)).drop_nulls()
    # A whole number too long for a float matches by its digits alone.
    return values.filter(
        ~values.is_in(text.filter(text.str.contains(r"^-?\d{16,}$")).cast(pl.Float64).implode())
    )


def _plain_values(text: pl.Series) -> pl.Series:
    """The value of each cell that is a bare number, and can be read in one way only."""
    text = text.str.replace("−", "-", literal=True)
    point, comma = as_numbers(text, "."), as_numbers(text, ",")
    return point.fill_null(comma).set((point != comma).fill_null(False), None)


def without_nan(series: pl.Series) -> pl.Series:
    return series.fill_nan(None) if series.is_nan().any() else series


def is_no_number(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().is_in(NO_NUMBER)


def is_no_class(text: pl.Series) -> pl.Series:
    return is_no_number(text) & ~text.str.to_lowercase().is_in(MAY_BE_CLASSES)


def levels(series: pl.Series, numeric: bool, as_written: bool = False) -> pl.Series:
    """A tidy column as labels. A `numeric` code is written one way, so 020 and 2e1 are 20."""
    if series.dtype == pl.String:
        series = series.str.normalize("NFC")
    else:
        series, numeric = series.cast(pl.String).replace("-0.0", "0"), True
    if not numeric:
        return series
    if not as_written:
        respelt = series.cast(pl.Float64, strict=False).cast(pl.String)
        series = respelt.zip_with(
            series.str.contains(r"^-?[\d.]+[eE][-+]?\d+$|^-?0\.0{4}\d+$"), series
        )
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
