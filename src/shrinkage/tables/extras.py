"""Rows that are no data: a row of units under the header, and totals and footnotes at the end."""

import re
from collections.abc import Callable, Collection, Iterator

import polars as pl

from shrinkage.tables.cells import NO_NUMBER
from shrinkage.tables.formats import Format
from shrinkage.tables.parts import ROW
from shrinkage.tables.problems import Problems
from shrinkage.tables.profile import Profile
from shrinkage.tables.reading import Place, Survey
from shrinkage.tables.survey import TOTAL_LABEL
from shrinkage.tables.table import Table

FEWEST_SUMMED = 5  # rows above a total
SUM_ROUNDING, MEAN_ROUNDING = 1e-4, 0.01  # of the sum; of the column's range
AVERAGE_LABEL = r"(?i)^(sum|average|mean|平均值?)\b.{0,12}$"
FOOTNOTE = re.compile(r"^[*#注]|[:：]|\S+ \S+ \S")

Extras = dict[Place, str]  # what each such row is


def extras_at_the_ends(
    survey: Survey, numeric: Collection[str], levels: Collection[str] = ()
) -> Extras:
    """Those that their text gives away. `levels` are labels that are known to be data."""
    if sum(survey.lengths) <= FEWEST_SUMMED:
        return {}
    found: Extras = {}
    for source, first in survey.first_rows.items():
        row = first.row(0, named=True)
        filled = [str(row[name]) for name in numeric if row.get(name) is not None]
        words = [
            cell
            for cell in filled
            if not re.match(r"\W*\d", cell) and cell.lower() not in NO_NUMBER
        ]
        if len(words) >= 2 and 2 * len(words) > len(filled):
            found[source, row[ROW]] = f"a row of units, with {words[0]!r} among numbers"
    for source, last in survey.last_rows.items():
        found |= {(source, row): what for row, what in _closing_rows(last, survey, levels)}
    return found


def _closing_rows(
    last: pl.DataFrame, survey: Survey, levels: Collection[str]
) -> Iterator[tuple[int, str]]:
    """From the last row up, for as long as they are footnotes or labelled totals."""
    for place in reversed(range(last.height)):
        cells = last.row(place, named=True)
        number = cells.pop(ROW)
        filled = {name: cell for name, cell in cells.items() if cell is not None}
        texts = {name: cell for name, cell in filled.items() if isinstance(cell, str)}
        # A label that recurs is a level, as Total is among oil companies.
        labels = [
            cell
            for name, cell in texts.items()
            if re.search(TOTAL_LABEL, cell)
            and cell not in levels
            and (
                name not in survey.evidence
                or survey.evidence[name]["total label"] <= len(survey.last_rows)
            )
        ]
        first = next(iter(cells))
        if labels:
            yield number, f"a totals row, labelled {labels[0]!r}"
        elif (
            list(filled) == list(texts) == [first]
            and len(cells) > 1
            and FOOTNOTE.search(texts[first])
        ):
            yield number, "a footnote"
        else:
            return


def summary_row(profile: Profile, target: str | None) -> Extras:
    """A row that its numbers give away: it holds the sum or, under such a label, the mean."""
    sums = [
        spread.high_at
        for spread in profile.spreads.values()
        if spread.filled > FEWEST_SUMMED
        and abs(2 * spread.high - spread.total) < SUM_ROUNDING * spread.high
    ]
    for place in set(sums):
        most_columns = sums.count(place) >= max(
            min(2, len(profile.spreads)), len(profile.spreads) / 2
        )
        if most_columns and (
            target not in profile.spreads or profile.spreads[target].high_at == place
        ):
            return {place: "a totals row: it holds the sum of the others"}
    if target not in profile.spreads or profile.last is None or profile.rows <= FEWEST_SUMMED:
        return {}
    (place, last), spread = profile.last, profile.spreads[target]
    is_mean = abs(last[target][0] - spread.total / spread.filled) < MEAN_ROUNDING * (
        spread.high - spread.low
    )
    for name, counts in profile.levels.items():
        label = last.get_column(name)
        if not (is_mean and counts is not None and label.str.contains(AVERAGE_LABEL).any()):
            continue
        if counts.filter(pl.col("level") == label[0])["count"][0] == 1:
            return {place: f"a totals row, labelled {label[0]!r}"}
    return {}


def settle_without(
    extras: Extras,
    table: Table,
    problems: Problems,
    formats_of: Callable[[Problems], dict[str, Format]],
) -> list[str]:
    """Skip these rows too, and settle the formats by the rest. Returns all the notes so far.

    Faults in cells are kept out of `problems`, since a second call finds them afresh.
    """
    if extras:
        _report(extras, problems)
        table.skip(extras)
    in_cells = Problems(problems.strict, list(problems.errors))
    formats = formats_of(in_cells)
    in_cells.raise_any()
    table.settle(formats)
    return [*problems.notes, *in_cells.notes]


def _report(extras: Extras, problems: Problems) -> None:
    for (source, row), what in sorted(extras.items()):
        note = f"Left out row {row} of {source}, which is {what}."
        if what == "a footnote":  # it cannot be mistaken for data, so even `strict` allows it
            problems.notes.append(note)
        else:
            problems.add(f"{source}, row {row} is {what}. Delete it.", note)
