"""Reading the text of cells as dates and times, in days since 1970."""

import re
from typing import Literal

import numpy as np
import polars as pl

from shrinkage.data.storage import Array

Order = Literal["day-first", "month-first"]

_TIME = (
    r"(?i)[T ]+(?<hour>[01]?\d|2[0-4]):(?<minute>[0-5]\d)(?::(?<second>(?:[0-5]\d|60)(?:\.\d+)?))?"
    r" ?(?<half>[ap]m)? ?(?:Z|UTC|GMT)?"
    r"(?:(?<sign>[-+])(?<zone_hour>[01]\d)(?::?(?<zone_minute>[0-5]\d))?)?$"
)
_DATE_LIKE = r"^(\d{1,4}([-/.]\d{1,2}[-/.]|[- ]\p{L}{3})|\d{4}-\d\d$|\p{L}{3,9}\.? \d)"
_SHORT_YEAR = r"^((?:\d\d?|\p{{L}}+)-\w+-)({}\d)$"
_LATER_DAY = r" \d\d? \p{L}{3}$| ?\(?\+[12]\)?$"  # as timetables write 01:10 22 Mar, or 01:10+1
# 时间 alone may also name a duration.
DATE_NAME = re.compile(
    r"(?i)(^|[\W_])(date|datum|fecha|dt|datetime|timestamp)($|[\W_])|(?-i:[a-z]Date)"
    r"|日期|日付|дата|(交易|成交|挂牌|发布|上市|上牌|创建|更新|注册|登记|下单|购买)时间"
)
SERIAL_1970, SERIAL_RANGE = 25_569, (10_000, 60_000)  # spreadsheets count from 1900: 1927 to 2064
HAIR = 1e-7  # of an hour: days cannot hold a full hour exactly, and must not fall short of it


def clock_column(name: str) -> str:
    """The column that holds a date's local clock, beside the one that holds its instant."""
    return f"\0clock {name}"


def _western(text: pl.Series) -> pl.Series:
    """2019年3月5日 8时30分 as 2019-3-5 8:30, and full-width digits as plain ones."""
    text = text.cast(pl.String)
    if not text.str.contains(r"[^\x00-\x7f]").any():
        return text
    text = text.str.normalize("NFKC").str.replace(
        r"(\d)[年년] ?(\d\d?)[月월] ?(\d\d?)[日号일] ?", "$1-$2-$3 "
    )
    text = text.str.replace(r"^(\d{4})[年년] ?(\d\d?)[月월]$", "$1-$2-1")
    text = text.str.replace(r"(\d)[时時点](\d\d)分", "$1:$2").str.replace(r"(\d\d)秒$", ":$1")
    return text.str.strip_chars()


def looks_like_dates(text: pl.Series) -> bool:
    return bool(_western(text).str.contains(_DATE_LIKE).any())


def hours_of_clock(text: pl.Series) -> pl.Series:
    """Times such as 8:30 PM or 18.00.00, in hours since midnight; null for any other cell."""
    times = _western(text).str.replace(r"^(\d\d?)\.(\d\d)\.(\d\d)$", "$1:$2:$3")
    times = times.str.replace(_LATER_DAY, "")
    dated = ("1970-01-01 " + times).set(~times.str.contains(r"^\d\d?:").fill_null(False), None)
    return moments_in_time(dated, "day-first")["clock"] * 24


def dates_from_numbers(numbers: pl.Series) -> pl.Series:
    """Days since 1970, from a spreadsheet's serial dates or from 20240131; else null."""
    values = numbers.cast(pl.Float64, strict=False)
    serial = (values - SERIAL_1970).set(~values.is_between(*SERIAL_RANGE).fill_null(False), None)
    digits = values.cast(pl.Int64, strict=False).cast(pl.String)
    digits = digits.set(~digits.str.contains(r"^(19|20)\d{6}$").fill_null(False), None)
    return serial.fill_null(digits.str.to_date("%Y%m%d", strict=False).cast(pl.Float64))


def _day(text: pl.Series) -> pl.Series:
    """The date without its time, and with one kind of separator."""
    return _western(text).str.replace(_TIME, "").str.replace_all(r"[-/., ]+", "-")


def has_short_year(text: pl.Series) -> pl.Series:
    return _day(text).str.contains(_SHORT_YEAR.format(r"\d"))


def moments_in_time(text: pl.Series, order: Order) -> pl.DataFrame:
    """Each cell's `clock` as written, and its `instant` in UTC; null where it holds no date."""
    frame = _western(text).str.extract_groups(_TIME).struct.unnest()
    hour, minute, second, zone_hour, zone_minute = (
        pl.col(name).cast(pl.Float64).fill_null(0)
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    time_of_day = (hour + (minute + second / 60) / 60) / 24
    possible = (time_of_day <= 1) & ~(
        (half == "am") & (pl.col("hour").cast(pl.Int8) > 12)
    ).fill_null(False)
    clock = pl.when(possible).then(_date(order).cast(pl.Float64) + time_of_day)
    ahead = pl.when(pl.col("sign") == "-").then(-1).otherwise(1) * (zone_hour + zone_minute / 60)
    return frame.with_columns(day=_day(text)).select(clock=clock, instant=clock - ahead / 24)


def _date(order: Order) -> pl.Expr:
    day = pl.col("day").str.replace(r"^(\d{4}-\d\d)$", "${1}-01")
    for tens, century in (("[0-4]", 20), ("[5-9]", 19)):
        day = day.str.replace(_SHORT_YEAR.format(tens), f"${{1}}{century}${{2}}")
    forms = ("%d-%m-%Y" if order == "day-first" else "%m-%d-%Y", "%d-%B-%Y", "%B-%d-%Y")
    return (
        pl.when(day.str.contains(r"^\d{4}-"))
        .then(day.str.to_date("%Y-%m-%d", strict=False))
        .when(day.str.contains(r"-\d{4}$"))
        .then(pl.coalesce(day.str.to_date(form, strict=False) for form in forms))
    )


def days_and_hours(clock: pl.Series) -> tuple[Array, Array]:
    """The whole days since 1970, and the hour of the day."""
    return np.divmod(np.floor(clock.to_numpy() * 24 + HAIR).astype(int), 24)
