"""What a column is, by the evidence of its cells, and how its cells are then parsed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from shrinkage.tables import amounts, cells, times
from shrinkage.tables.amounts import RANGE, Mark, split_multiplier
from shrinkage.tables.names import counted, listed, quoted, shell
from shrinkage.tables.problems import Problems, are_few
from shrinkage.tables.survey import EXAMPLES, FEW_VALUES, LARGEST, Evidence
from shrinkage.tables.times import Order

# A code is a label made of digits. `inside` is a number that is read out of another column's text.
# A class is a label of the target, and is typed as its place among them.
Kind = Literal["number", "date", "clock", "text", "code", "inside", "class"]
_UNITS = """mm cm m km in ft mi m2 sqft ha acre ml l mg g kg t lb lbs oz s ms min h hour day week
month year yr yrs % k w kw kwh v hz kb mb gb tb °c °f lac lakh cr crore"""
UNITS = set(_UNITS.split())
RECURRENT = 5  # cells in one form, such as ranges, are a habit of the column rather than strays
ODD_UNITS_SHARE = 0.05  # with more cells in other units, each unit gets a column of its own
SHARED_UNIT = 0.1  # of the cells must have a unit, for its number to be read out of the text
MOST_INSIDE = 8  # such units in one column
FEWEST_INSIDE = 3  # distinct cells: the levels of so few say all that their numbers could


@dataclass(frozen=True)
class Format:
    kind: Kind
    mark: Mark = "."
    order: Order | None = None  # None if no date has shown it
    unit: str = ""
    simple: bool = False  # every cell is a plain number, which the file reader can parse itself
    factors: dict[str, float] = field(default_factory=lambda: {"": 1.0})  # for each unit accepted
    ranges: bool = False  # a range counts as its middle
    currency: str | None = None  # the one that is accepted, if there are several
    source: str | None = None  # the column whose text a number is inside
    places: dict[str, float] = field(default_factory=dict)  # of each spelling of a class

    def numbers(self, series: pl.Series) -> pl.Series:
        """A tidy column as floats, null wherever it holds no number in this format."""
        if self.kind == "class":
            labels = cells.levels(series, numeric=False)
            return labels.replace_strict(self.places, default=None, return_dtype=pl.Float64)
        if self.kind == "inside":
            return amounts.number_inside(series.cast(pl.String), self.unit, self.mark)
        values = series.cast(pl.Float64, strict=False)
        if series.dtype == pl.String and (
            self.mark == "," or values.null_count() > series.null_count() or "" not in self.factors
        ):
            values = self._written_numbers(series)
        return (
            values
            if self.simple and not math.isnan(values.sum())
            else values.set(~(values.abs() <= LARGEST).fill_null(False), None)
        )

    def _written_numbers(self, text: pl.Series) -> pl.Series:
        distinct = text.drop_nulls().unique()
        written, units = amounts.amounts_and_units(distinct)
        values, keys = amounts.as_numbers(written, self.mark), amounts.unit_keys(units)
        if self.ranges:
            middle, range_keys = amounts.middles(distinct, self.mark)
            values, keys = (
                values.fill_null(middle),
                keys.zip_with(written.is_not_null(), range_keys),
            )
        divisors = {key: 1 / factor for key, factor in self.factors.items()}  # 50 / 100 is exact
        values = values / keys.replace_strict(divisors, default=None, return_dtype=pl.Float64)
        if self.currency:
            values = values.set(
                (amounts.currencies(distinct) != self.currency).fill_null(False), None
            )
        return text.replace_strict(distinct, values, default=None, return_dtype=pl.Float64)

    def typed(self, series: pl.Series, name: str, as_written: bool) -> list[pl.Series]:
        """A tidy column as the floats or labels of that name; for a date, also its local clock."""
        if self.kind == "date":
            clock, instant = times.moments_in_time(series, self.order or "day-first")
            if times.DATE_NAME.search(name):
                clock, instant = (
                    each.fill_null(times.dates_from_numbers(series)) for each in (clock, instant)
                )
            return [
                (clock if as_written else instant).alias(name),
                clock.alias(times.clock_column(name)),
            ]
        if self.kind == "clock":
            hours = times.hours_of_clock(series)
            return [hours.alias(name), (hours / 24).alias(times.clock_column(name))]
        if self.kind in ("text", "code"):
            return [cells.levels(series, self.kind == "code", as_written).alias(name)]
        return [self.numbers(series).alias(name)]


def kind_of(found: Evidence, strict: bool) -> Kind:
    """What most of the cells are. The others then become strays, never a change of type."""
    filled = found["filled"]
    if 2 * (found["date"] + found["date number"]) > filled and found["date number"] in (
        0,
        found["number"],
    ):
        return "date"
    if 2 * found["clock"] > filled:
        return "clock"
    units, numbers = found.by_kind("unit"), found["number"]
    if 2 * (units.get("", 0) - found["range"]) >= filled:
        distinct = len(found.examples.get("filled", ()))
        few_labels = 0 < distinct <= min(FEW_VALUES, filled / 3)  # such as 0, 1, 2 and 3+
        return (
            "text"
            if few_labels and not are_few(filled - units.get("", 0), filled) and not strict
            else "number"
        )
    # Labels such as 1st and 1Story also start with a number, but not one with a unit.
    usual = usual_unit(found)
    if (
        not usual
        or (found["label-like"] and usual not in UNITS)
        or not are_few(filled - numbers, filled)
    ):
        return "text"
    alike = _factors(usual, units)
    odd = sum(count for unit, count in units.items() if unit and unit not in alike)
    if strict and units.keys() - {""} <= UNITS:
        return "number"
    return "number" if odd <= max(ODD_UNITS_SHARE * filled, 1) else "text"


def usual_unit(found: Evidence) -> str:
    units = found.by_kind("unit")
    if "%" in units and units.get("") == found["stored number"]:  # 50% here, and 0.5 in a workbook
        return "%"
    return max(units, key=units.__getitem__, default="")


def _factors(usual: str, units: dict[str, int]) -> dict[str, float]:
    """What turns each unit into the usual, if it differs only by a multiplier, as 亿 from 万."""
    size, rest = split_multiplier(usual)
    parts = {unit: split_multiplier(unit) for unit in units if unit and usual}
    return {unit: own / size for unit, (own, its) in parts.items() if its == rest} | {usual: 1.0}


def units_inside(found: Evidence) -> list[str]:
    """The units that follow a number in many cells of a text column; or `RANGE`, for ranges."""
    if 0 < len(found.examples.get("filled", ())) <= FEWEST_INSIDE:
        return []
    least = max(RECURRENT, SHARED_UNIT * found["filled"])
    if 2 * found["range"] > max(found["filled"], RECURRENT):
        return [RANGE]
    shared = {unit: count for unit, count in found.by_kind("inside").items() if count >= least}
    return sorted(shared, key=lambda unit: (-shared[unit], unit))[:MOST_INSIDE]


def usual_mark(columns: Sequence[Evidence], separators: set[str]) -> Mark | None:
    """The decimal mark for columns whose own cells could be read both ways, as 1,234 can."""
    marks = {
        "," if f["mark ,"] > f["mark ."] else "." for f in columns if f["mark ."] or f["mark ,"]
    }
    if len(marks) == 1:
        return "," if "," in marks else "."
    return "." if separators <= {","} else None


@dataclass(frozen=True)
class Conventions:
    """How a table writes what its cells may leave in doubt, and where its faults are noted."""

    mark: Mark | None
    order: Order | None
    problems: Problems
    target: str | None
    fitting: bool
    as_written: bool = False  # see `Reading`

    def number_format(self, name: str, found: Evidence, unit: str | None = None) -> Format:
        """`unit` is the one to expect, if a model knows it."""
        units = found.by_kind("unit")
        usual = usual_unit(found) if unit is None else amounts.unit_key(unit)
        factors = _factors(usual, units)
        many_bare = not are_few(units.get("", 0), found["filled"])
        stored = units.get("") == found["stored number"]
        if (
            unit is not None
            or stored
            or (many_bare and usual != "%" and split_multiplier(usual)[0] == 1)
        ):
            factors[""] = 1.0
        if not self.as_written and (usual == "%" or (unit == "")):
            factors["%"] = 0.01  # a plain fraction, which is how a workbook holds it
        ranges = found["range"] >= RECURRENT or not self.fitting
        mark, signs = self._mark(name, found), found.by_kind("currency")
        currency = max(signs, key=signs.__getitem__) if len(signs) > 1 else None
        in_unit = f"in the column's usual unit, {usual!r}" if usual else "a plain number"
        strays = dict.fromkeys(
            ["not number", "infinite"] + ["range"] * (not ranges), "a finite number"
        )
        strays |= {f"unit {each}": in_unit for each in units if each not in factors}
        strays |= {
            f"currency {s}": f"in the column's usual currency {currency}"
            for s in signs
            if currency not in (s, None)
        }
        strays[f"mark {',' if mark == '.' else '.'}"] = f"a number with the decimal mark {mark!r}"
        has_strays = self._note_strays(name, found, strays)
        if ranges and found["range"]:
            self.problems.notes.append(
                f"Read {counted(found['range'], 'range')} in {name!r} by the middle."
            )
        simple = mark == "." and not found["not simple"] and not has_strays
        return Format("number", mark, None, usual, simple, factors, ranges, currency)

    def _mark(self, name: str, found: Evidence) -> Mark:
        if found["mark ."] or found["mark ,"]:
            return "," if found["mark ,"] > found["mark ."] else "."
        if found["either mark"] and self.mark is None:
            self.problems.errors.append(
                f"{_first(name, found, 'either mark')} could have a decimal mark or a thousands "
                "separator. Say which mark is decimal, with decimal='.' or decimal=','"
            )
        return (self.mark or ".") if found["either mark"] else "."

    def date_format(self, name: str, found: Evidence, order: Order | None = None) -> Format:
        """`order` is the one that a model knows, for dates that show none."""
        order = self.order or order
        if found["day-first"] or found["month-first"]:
            shown: Order = (
                "day-first" if found["day-first"] >= found["month-first"] else "month-first"
            )
            order = (
                self.order if self.order and found["day-first"] and found["month-first"] else shown
            )
        elif found["either order"] and order is None:
            self.problems.errors.append(
                f"{_first(name, found, 'either order')} is an ambiguous date. "
                "Say dates='day-first' or dates='month-first'."
            )
        if found["number"] > found["date number"] and not found["not simple"]:
            self.problems.errors.append(
                f"Column {name!r} should hold dates such as 2024-01-31, but holds numbers."
            )
        strays = {"month-first" if order == "day-first" else "day-first": f"a {order} date"}
        if found["not date"] > found["date number"]:
            strays["not date"] = "a date"
        self._note_strays(name, found, strays)
        return Format("date", order=order)

    def clock_format(self, name: str, found: Evidence) -> Format:
        if found["number"] and not found["not simple"]:
            self.problems.errors.append(
                f"Column {name!r} should hold times such as 8:30, but holds numbers."
            )
        self._note_strays(name, found, {"not clock": "a time of day"})
        return Format("clock")

    def _note_strays(self, name: str, found: Evidence, expected: dict[str, str]) -> bool:
        """Report the cells of these descriptions, each not as `expected`; True if there are any."""
        kinds = [description for description in expected if found[description]]
        if not kinds:
            return False
        count = min(sum(found[description] for description in kinds), found["filled"])
        shown = list(dict.fromkeys(cell for kind in kinds for _, _, cell in found.examples[kind]))
        more = f" (nor {'is' if count == 2 else 'are'} {counted(count - 1, 'other cell')})" * (
            count > 1
        )
        advice = ["Correct the cells"]
        if len(shown) < EXAMPLES:  # so these are all of them
            tokens = " and ".join(f"na={f'{name}={cell}'!r}" for cell in shown)
            advice.append(f"read them as missing with {tokens}")
        if self.fitting and name != self.target:
            advice.append(f"read the column as labels with categorical={name!r}")
        fault = f"{_first(name, found, kinds[0])} is not {expected[kinds[0]]}{more}"
        error = f"{fault}. {', or '.join(advice)}."
        _, row, _ = found.examples[kinds[0]][0]
        done = (
            f"Left out {counted(count, 'row')} with a stray target"
            if name == self.target
            else f"Read {counted(count, 'stray cell')} in {name!r} as missing"
        )
        examples = listed(shown[: EXAMPLES - 1]) + " and others" * (len(shown) >= EXAMPLES)
        note = f"{done}: {examples}, first in row {row}."
        if len(shown) == 1:
            note += f" If that means missing, --na {shell(f'{name}={shown[0]}')} says so."
        self.problems.add(error, note, are_few(count, found["filled"]))
        return True


def _first(name: str, found: Evidence, description: str) -> str:
    source, row, cell = found.examples[description][0]
    return f"{source}, row {row}, column {name!r}: {quoted(cell)}"
