"""The first pass over a table: what each column's cells could be, and so what the column is."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from shrinkage.tables import cells, times
from shrinkage.tables.cells import Mark
from shrinkage.tables.names import counted, quoted
from shrinkage.tables.times import Order

Kind = Literal["number", "date", "text", "code"]  # a code is a label made of digits
MOST_UNITS = 6
_UNITS = """mm,cm,m,km,in,ft,mi,m2,ft2,sqft,sq ft,ha,acre,ml,l,mg,g,kg,t,lb,lbs,oz,s,ms,min,h,hour,\
day,week,month,year,yr,yrs,%,k,w,kw,kwh,v,hz,kb,mb,gb,tb,°c,°f"""
UNITS = set(_UNITS.split(","))
EXACT_WHOLE = 2.0**53  # larger whole numbers can share a float
SUMMARY_LABEL = r"(?i)^(grand |sub-?)?(totals?|sum|average|mean)\b.{0,12}$"


@dataclass(frozen=True)
class Format:
    kind: Kind
    mark: Mark = "."
    order: Order | None = None  # None if no date has shown it
    unit: str = ""
    simple: bool = False  # every cell is a plain number, which the file reader can parse itself


@dataclass
class Evidence:
    """How many cells fit each description, and where the first of them stands."""

    counts: dict[str, int] = field(default_factory=dict)
    first: dict[str, tuple[str, str]] = field(default_factory=dict)  # the place and the cell

    def __getitem__(self, description: str) -> int:
        return self.counts.get(description, 0)

    def units(self) -> dict[str, int]:
        return {key[5:]: count for key, count in self.counts.items() if key.startswith("unit ")}


def evidence_of(series: pl.Series, rows: pl.Series, source: str) -> Evidence:
    """Describe one part of a tidy column."""
    found = Evidence({"filled": series.count()})

    def record(description: str, mask: pl.Series) -> None:
        if mask.any():
            places = mask.arg_true()
            found.counts[description] = len(places)
            found.first[description] = f"{source}, row {rows[places[0]]}", str(series[places[0]])

    simple = series.cast(pl.Float64, strict=False)
    sizes = np.abs(simple.to_numpy())
    if (sizes >= EXACT_WHOLE).any():
        record("inexact", pl.Series(sizes >= EXACT_WHOLE))
        record("infinite", pl.Series(sizes > 1e150))
    if simple.null_count() == series.null_count():
        found.counts = found.counts | dict.fromkeys(
            ("filled", "number", "unit "), int(simple.is_not_nan().sum())
        )
        if series.dtype != pl.String:
            found.counts["stored number"] = found["number"]
        if found["number"]:
            first = simple.is_not_nan().arg_true()[0]
            found.first["unit "] = f"{source}, row {rows[first]}", str(series[first])
        if series.dtype == pl.String and (pointed := series.str.contains(".", literal=True)).any():
            either = series.str.contains(r"^[-+]?[1-9]\d{0,2}\.\d{3}$")
            record("either mark", either)
            record("mark .", pointed & ~either)
        return found

    found.counts["not simple"] = 1
    filled = series.is_not_null() & ~cells.is_no_number(series)
    found.counts["filled"] = int(filled.sum())
    if not series.str.contains(r"\d").any():
        record("not number", filled & simple.is_null())
        record("not date", filled)
        return found
    amounts, units = cells.amounts_and_units(series)
    point, comma = cells.as_numbers(amounts, "."), cells.as_numbers(amounts, ",")
    number = point.is_not_null() | comma.is_not_null()
    record("number", number)
    record("not number", filled & ~number)
    record("mark .", point.is_not_null() & comma.is_null())
    record("mark ,", comma.is_not_null() & point.is_null())
    record("either mark", point != comma)
    for unit in units.filter(number).unique().sort().head(MOST_UNITS + 1):
        record(f"unit {unit}", number & (units == unit))
    signs = series.str.extract(f"({cells.CURRENCY})")
    for sign in signs.drop_nulls().unique():
        record(f"currency {sign}", signs == sign)
    if not times.looks_like_dates(series):
        record("not date", filled)
        return found
    day_first, month_first = (
        times.moments_in_time(series, order)["clock"] for order in ("day-first", "month-first")
    )
    dated = day_first.is_not_null() | month_first.is_not_null()
    record("date", dated)
    record("short year", dated & times.has_short_year(series))
    record("not date", filled & ~dated)
    record("day-first", day_first.is_not_null() & month_first.is_null())
    record("month-first", month_first.is_not_null() & day_first.is_null())
    record("either order", day_first != month_first)
    return found


def merged_evidence(parts: Sequence[Evidence]) -> Evidence:
    found = Evidence()
    for part in parts:
        for description, count in part.counts.items():
            found.counts[description] = found[description] + count
        found.first = part.first | found.first
    return found


def kind_of(found: Evidence) -> Kind:
    """What most of the cells are. The others then become errors, never a change of type."""
    if 2 * found["date"] > found["filled"]:
        return "date"
    units, filled = found.units(), found["filled"]
    if 2 * units.get("", 0) >= filled:
        return "number"
    # Labels such as 1st, 2nd and 1Story also start with a number, but not one with a unit.
    endings = set(units) - {""}
    one_unit = len(endings) == 1 and not re.fullmatch("[A-Z][a-z]*", next(iter(endings)))
    measured = one_unit or {ending.lower() for ending in endings} <= UNITS
    return "number" if measured and found["number"] >= 0.95 * filled else "text"


def usual_mark(columns: Sequence[Evidence], separators: set[str]) -> Mark | None:
    """The decimal mark for columns whose own cells could be read both ways, as 1,234 can."""
    marks: list[Mark] = [m for m in (".", ",") if any(found[f"mark {m}"] for found in columns)]
    if len(marks) == 1:
        return marks[0]
    return "." if separators <= {","} else None


def number_format(
    name: str, found: Evidence, mark: Mark | None, unit: str | None, also: Collection[str] = ()
) -> Format:
    """`mark` is the one to assume when in doubt; `unit` is the one to expect, if known.

    Cells may then `also` have these endings.
    """
    for description in ("not number", "infinite"):
        if found[description]:
            _refuse(name, found, description, "a finite number")
    units = {ending: count for ending, count in found.units().items() if count}
    if "%" in units and units.get("") == found["stored number"]:  # 50% here, and 0.5 in a workbook
        del units[""]
    expected = max(units, key=lambda ending: units[ending], default="") if unit is None else unit
    for ending in units:
        if ending != expected and (unit is None or ending not in also):
            _refuse(
                name,
                found,
                f"unit {ending}",
                f"in the column's usual unit, {expected!r}" if expected else "a plain number",
            )
    signs = sorted((count, key) for key, count in found.counts.items() if key[:9] == "currency ")
    if len(signs) > 1:
        _refuse(name, found, signs[0][1], f"in the column's usual {signs[-1][1]}")
    if found["mark ."] and found["mark ,"]:
        odd, usual = sorted(".,", key=lambda each: found[f"mark {each}"])
        _refuse(name, found, f"mark {odd}", f"a number with the decimal mark {usual!r}")
    if found["mark ."] or found["mark ,"]:
        mark = "." if found["mark ."] else ","
    elif not found["either mark"]:
        mark = "."
    elif mark is None:
        place, cell = found.first["either mark"]
        raise ValueError(
            f"{place}, column {name!r}: {quoted(cell)} could have a decimal mark or a thousands "
            "separator. Say which mark is decimal, with decimal='.' or decimal=','"
        )
    return Format("number", mark, unit=expected, simple=mark == "." and not found["not simple"])


def date_format(name: str, found: Evidence, order: Order | None) -> Format:
    """`order` is the one to assume when in doubt."""
    if found["not date"]:
        _refuse(name, found, "not date", "a date")
    if found["number"] and not found["date"] and not found["not simple"]:
        raise ValueError(
            f"Column {name!r} should hold dates such as 2024-01-31, but holds numbers."
        )
    if found["day-first"] and found["month-first"]:
        odd, usual = sorted(("day-first", "month-first"), key=lambda each: found[each])
        _refuse(name, found, odd, f"a {usual} date")
    if found["day-first"] or found["month-first"]:
        order = "day-first" if found["day-first"] else "month-first"
    elif found["either order"] and order is None:
        place, cell = found.first["either order"]
        raise ValueError(
            f"{place}, column {name!r}: the date {quoted(cell)} is ambiguous. "
            "Say dates='day-first' or dates='month-first'."
        )
    return Format("date", order=order)


def _refuse(name: str, found: Evidence, description: str, expected: str) -> None:
    (place, cell), others = found.first[description], found[description] - 1
    more = (
        f" (nor {'is' if others == 1 else 'are'} {counted(others, 'other cell')})" if others else ""
    )
    raise ValueError(
        f"{place}, column {name!r}: {quoted(cell)} is not {expected}{more}. Correct the cell, or "
        f"delete the row if it holds units or totals. When fitting, na={cell!r} reads "
        f"it as missing, and categorical={name!r} reads the column as labels."
    )
