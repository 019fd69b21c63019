"""The first pass over a table: what each column's cells could be."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from shrinkage.data.storage import Array
from shrinkage.tables import amounts, cells, times

EXACT_WHOLE, LARGEST = 2.0**53, 1e150  # past these, whole numbers share a float; squares overflow
EXAMPLES = 4  # distinct cells that are kept for each description
FEW_VALUES = 20  # a column with no more distinct cells has them all kept
MOST_UNITS = 12  # that are counted in one part of a column, the commonest first
TOTAL_LABEL = (
    r"(?i)^((grand |sub-?)?totals?\b.{0,12}|[合总總小][计計]|итого|всего|gesamt|insgesamt):?$"
)

Example = tuple[str, int, str]  # a cell's file, row and text


@dataclass
class Evidence:
    """How many cells fit each description, and the first few that do."""

    counts: dict[str, int] = field(default_factory=dict)
    examples: dict[str, list[Example]] = field(default_factory=dict)

    def __getitem__(self, description: str) -> int:
        return self.counts.get(description, 0)

    def by_kind(self, kind: str) -> dict[str, int]:
        """The counts of descriptions such as `unit kg`, by their last part."""
        prefix = f"{kind} "
        return {
            key[len(prefix) :]: n for key, n in self.counts.items() if key.startswith(prefix) and n
        }


def merged_evidence(parts: Sequence[Evidence]) -> Evidence:
    found = Evidence()
    for part in parts:
        for description, count in part.counts.items():
            found.counts[description] = found[description] + count
        for description, examples in part.examples.items():
            known = {example[2]: example for example in found.examples.get(description, [])}
            new = [example for example in examples if example[2] not in known]
            found.examples[description] = [*known.values(), *new][: _kept(description)]
    return found


def _kept(description: str) -> int:
    return FEW_VALUES + 1 if description == "filled" else EXAMPLES


@dataclass
class Tally:
    """Counts descriptions of some cells, each of which may stand for several alike."""

    cells: pl.Series
    rows: Array  # where each first stands
    copies: Array | None
    source: str
    found: Evidence = field(default_factory=Evidence)

    def record(self, description: str, mask: pl.Series | Array) -> None:
        places = (
            mask.fill_null(False).to_numpy() if isinstance(mask, pl.Series) else mask
        ).nonzero()[0]
        if len(places):
            count = len(places) if self.copies is None else int(self.copies[places].sum())
            first = places[: _kept(description)].tolist()
            self.found.counts[description] = count
            self.found.examples[description] = [
                (self.source, int(self.rows[i]), str(self.cells[i])) for i in first
            ]

    def record_each(self, kind: str, labels: pl.Series) -> None:
        """One description for each of the commonest labels."""
        assert self.copies is not None
        frame = pl.DataFrame({"label": labels, "count": self.copies}).drop_nulls()
        totals = frame.group_by("label").sum().sort("count", "label", descending=[True, False])
        for label in totals["label"].head(MOST_UNITS):
            self.record(f"{kind} {label}", labels == label)


def evidence_of(columns: Sequence[pl.Series], rows: Array, source: str) -> dict[str, Evidence]:
    """Describe one part of some tidy columns, whose cells stand in these rows."""
    tallies, written_numbers = {}, []
    for series in columns:
        values = series.cast(pl.Float64, strict=False)
        if values.null_count() == series.null_count():
            tallies[series.name] = tally = Tally(series, rows, None, source)
            _plain_numbers(tally, values.to_numpy())
            written_numbers += [tally] * (series.dtype == pl.String)
        else:
            tallies[series.name] = tally = _of_distinct_cells(series, rows, source)
            _text(tally)
        if times.DATE_NAME.search(series.name):
            tally.record("date number", times.dates_from_numbers(tally.cells).is_not_null())
    _points(written_numbers)
    return {name: tally.found for name, tally in tallies.items()}


def _of_distinct_cells(series: pl.Series, rows: Array, source: str) -> Tally:
    cells_and_rows = pl.DataFrame({"cell": series, "row": rows}).drop_nulls()
    distinct = cells_and_rows.group_by("cell", maintain_order=True).agg(
        pl.col("row").first(), pl.len()
    )
    return Tally(distinct["cell"], distinct["row"].to_numpy(), distinct["len"].to_numpy(), source)


def _points(tallies: Sequence[Tally]) -> None:
    """Whether plain numbers show a decimal point. All columns go in one query, as it costs less."""
    if not tallies:
        return
    text = pl.concat([tally.cells for tally in tallies], rechunk=True)
    pointed, either = (
        text.str.contains(pattern).fill_null(False).to_numpy().reshape(len(tallies), -1)
        for pattern in (r"\.", r"^[-+]?[1-9]\d{0,2}\.\d{3}$")
    )
    for tally, its_pointed, its_either in zip(tallies, pointed, either, strict=True):
        tally.record("either mark", its_either)
        tally.record("mark .", its_pointed & ~its_either)


def _plain_numbers(tally: Tally, values: Array) -> None:
    """The quick way, as most columns of a large table are like this."""
    counts, filled = tally.found.counts, ~np.isnan(values)
    counts |= dict.fromkeys(("filled", "number", "unit "), int(np.count_nonzero(filled)))
    if counts["filled"]:
        first = int(filled.argmax())
        tally.found.examples["unit "] = [
            (tally.source, int(tally.rows[first]), str(tally.cells[first]))
        ]
    _sizes(tally, values)
    if tally.cells.dtype != pl.String:
        counts["stored number"] = counts["number"]


def _sizes(tally: Tally, values: Array) -> None:
    sizes = np.abs(values)
    tally.found.counts["fraction"] = int(np.count_nonzero(np.floor(sizes) < sizes))
    if (sizes >= EXACT_WHOLE).any():
        tally.record("inexact", sizes >= EXACT_WHOLE)
        tally.record("infinite", sizes > LARGEST)


def _text(tally: Tally) -> None:
    text = tally.cells
    filled, has_digit = ~cells.is_no_number(text), text.str.contains(r"\d")
    tally.found.counts["not simple"] = 1
    tally.record("filled", filled)
    tally.record("total label", text.str.contains(TOTAL_LABEL))
    if not has_digit.any():
        for description in ("not number", "not date", "not clock"):
            tally.record(description, filled)
        return
    _amounts(tally, filled)
    _times(tally, filled)
    inside: Counter[str] = Counter()
    assert tally.copies is not None
    units = pl.DataFrame({"unit": amounts.units_inside(text), "count": tally.copies})
    inside.update(
        dict(units.explode("unit").drop_nulls().group_by("unit").sum().sort("unit").rows())
    )
    tally.found.counts |= {
        f"inside {unit}": count for unit, count in inside.most_common(2 * MOST_UNITS)
    }


def _amounts(tally: Tally, filled: pl.Series) -> None:
    written, units = amounts.amounts_and_units(tally.cells)
    point, comma = amounts.as_numbers(written, "."), amounts.as_numbers(written, ",")
    middle, range_units = amounts.middles(tally.cells, ".")
    number, is_range = point.is_not_null() | comma.is_not_null(), middle.is_not_null()
    tally.record("number", number)
    tally.record("range", is_range & ~number)
    tally.record("not number", filled & ~number & ~is_range)
    tally.record("mark .", point.is_not_null() & comma.is_null())
    tally.record("mark ,", comma.is_not_null() & point.is_null())
    tally.record("either mark", point != comma)
    tally.record("label-like", number & units.str.contains(r"^([A-Z][a-z]*|st|nd|rd|th)$"))
    _sizes(tally, point.fill_null(comma).to_numpy())
    keys = amounts.unit_keys(units).zip_with(number, range_units)
    tally.record_each("unit", keys.set(~number & ~is_range, None))
    tally.record_each("currency", amounts.currencies(tally.cells).set(~number, None))


def _times(tally: Tally, filled: pl.Series) -> None:
    text = tally.cells
    is_clock = filled & text.str.contains(r"^\d\d?[:.：时點点]\d\d")
    if is_clock.any():
        is_clock = times.hours_of_clock(text).is_not_null()
    tally.record("clock", is_clock)
    tally.record("not clock", filled & ~is_clock)
    if not times.looks_like_dates(text):
        tally.record("not date", filled)
        return
    day_first, month_first = (
        times.moments_in_time(text, order)["clock"] for order in ("day-first", "month-first")
    )
    dated = day_first.is_not_null() | month_first.is_not_null()
    tally.record("date", dated)
    tally.record("short year", dated & times.has_short_year(text))
    tally.record("not date", filled & ~dated)
    tally.record("day-first", day_first.is_not_null() & month_first.is_null())
    tally.record("month-first", month_first.is_not_null() & day_first.is_null())
    tally.record("either order", day_first != month_first)
