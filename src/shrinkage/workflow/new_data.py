"""Reading new rows by a fitted model's schema."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from shrinkage.tables import extras
from shrinkage.tables.classes import known_class_format
from shrinkage.tables.formats import Conventions, Format, usual_mark
from shrinkage.tables.names import counted, listed, lookup
from shrinkage.tables.parts import FramePart, Part
from shrinkage.tables.problems import Problems
from shrinkage.tables.profile import profiled
from shrinkage.tables.reading import Reading
from shrinkage.tables.schema import Schema
from shrinkage.tables.sources import ARRAY_TARGET, open_parts
from shrinkage.tables.table import Table
from shrinkage.workflow.preparation import target_file
from shrinkage.workflow.runners import Runner
from shrinkage.workflow.settings import FileSettings, texts

PERCENT_LEEWAY = 3  # times the largest percentage in training: beyond it, the scale is in doubt
logger = logging.getLogger("shrinkage")


@contextmanager
def new_table(
    data: Any,
    schema: Schema,
    settings: FileSettings,
    runner: Runner,
    scored: bool,
    target: Any = None,
    carried: Sequence[str] = (),
) -> Iterator[Table]:
    """The rows as typed columns under the model's names; with the target, if they are `scored`.

    What had to be set aside in reading them is logged as warnings.
    """
    names, problems = schema.needed, Problems(settings.strict)
    options = replace(settings.read_options(), keep_ragged=not scored)
    options = options if schema.header else replace(options, header=False)
    with TemporaryDirectory() as scratch:
        opened = open_parts(
            data, names, options, Path(scratch), problems, runner.each, target_file(target)
        )
        parts = [_renamed(part, schema, target) for part in opened.parts]
        scored_column = schema.target.name if scored else None
        weights = (
            schema.weights if scored and lookup(schema.weights or "", parts[0].names) else None
        )
        reading = Reading(
            [*names, *filter(None, [scored_column, weights])],
            [*schema.missing, *texts(settings.na)],
            scored_column,
            carried=carried,
            as_written=schema.as_written,
            has_classes=bool(schema.target.classes),
        )
        table = Table(parts, opened.watch, reading, runner.source, runner.local)
        for note in _settle(table, schema, settings, problems):
            logger.warning(note)
        _refuse_rescaled_percentages(table, schema)
        yield table


def _settle(table: Table, schema: Schema, settings: FileSettings, problems: Problems) -> list[str]:
    """Skip the rows that are no data, and settle the formats. Returns the notes."""
    levels = {level for column in schema.columns for level in getattr(column, "levels", ())}
    formats_of = partial(_formats, table, schema, settings)
    ends = extras.extras_at_the_ends(table.survey, schema.plain_numbers, levels)
    notes = extras.settle_without(ends, table, problems, formats_of)
    if schema.target.classes and table.reading.target:  # a totals row has no class
        return notes
    may_hold_totals = table.rows and (table.reading.target or _ends_high(table, schema))
    if may_hold_totals and (totals := extras.summary_row(profiled(table), table.reading.target)):
        return extras.settle_without(totals, table, problems, formats_of)
    return notes


def _ends_high(table: Table, schema: Schema) -> bool:
    """Whether the last row's numbers are above any in training, as a total's would be."""
    if table.rows <= extras.FEWEST_SUMMED or not schema.numbers:
        return False
    part, start = table.placed[-1]
    last = FramePart(part.source, part.names, 0, 0, table.survey.last_rows[part.source].tail(1))
    row = table.reading.batch((last, start)).frame.row(0, named=True)
    high = [
        row[number.name] > number.high for number in schema.numbers if row[number.name] is not None
    ]
    return 2 * sum(high) > len(high)


def _renamed(part: Part, schema: Schema, target: Any) -> Part:
    """Give names to columns that have only numbers, and the model's name to the target."""
    names, inputs = list(part.names), schema.needed
    if target is not None:
        given = ARRAY_TARGET if target_file(target) else lookup(str(target), names)
        names = [schema.target.name if name == given else name for name in names]
    bare = [name for name in names if name != schema.target.name or not target]
    if bare == [str(place) for place in range(1, len(bare) + 1)]:
        places = {int(name) for name in [*inputs, schema.target.name] if name.isdecimal()}
        if len(bare) == len(inputs):
            names[: len(bare)] = inputs
        elif not schema.header and schema.target.name.isdecimal() and len(bare) == max(places) - 1:
            names[: len(bare)] = [
                str(p) for p in range(1, len(bare) + 2) if str(p) != schema.target.name
            ]
        elif not set(inputs) <= set(bare):
            raise ValueError(
                f"{part.source} has {counted(len(bare), 'value')} to a row, but the model takes "
                f"{len(inputs)}: {listed(inputs, 12)}."
            )
    if tuple(names) == part.names:
        return part
    if isinstance(part, FramePart):
        part = replace(part, frame=part.frame.rename(dict(zip(part.names, names, strict=True))))
    return replace(part, names=tuple(names))


def _formats(
    table: Table, schema: Schema, settings: FileSettings, problems: Problems
) -> dict[str, Format]:
    """Each input is parsed as its column says. The others are numbers, or the classes."""
    evidence, target = table.survey.evidence, schema.target
    inputs = set(schema.inputs)
    others = [name for name in evidence if name not in inputs]
    numeric = [*schema.plain_numbers, *others]
    mark = settings.decimal or usual_mark([evidence[name] for name in numeric], table.separators)
    if mark is None and any(number.mark == "," for number in schema.numbers):
        mark = ","
    conventions = Conventions(
        mark, settings.dates, problems, table.reading.target, False, schema.as_written
    )
    formats = {
        column.name: column.format(evidence[column.input], conventions) for column in schema.columns
    }
    for name in others:
        if name == target.name and target.classes:
            formats[name] = known_class_format(
                name, table.target_labels(), target.classes, problems
            )
        elif name == target.name and target.unit and evidence[name][f"inside {target.unit}"]:
            formats[name] = Format("inside", mark or ".", unit=target.unit)
        else:
            formats[name] = conventions.number_format(name, evidence[name])
    return formats


def _refuse_rescaled_percentages(table: Table, schema: Schema) -> None:
    """Without its sign, a percentage may be typed as 50 or stored as 0.5. The range tells."""
    evidence = table.survey.evidence
    doubtful = [
        n for n in schema.numbers if n.unit == "%" and not n.inside and evidence[n.name]["unit "]
    ]
    spreads = profiled(table).spreads if doubtful and table.rows else {}
    for number in doubtful:
        if (spread := spreads.get(number.name)) is None:
            continue
        size, usual = max(-spread.low, spread.high), max(-number.low, number.high)
        if schema.as_written:  # such a model takes 50% as 50
            suspect, looks, half = 0 < size < number.low <= 100 * size, "like fractions", "50"
        else:
            suspect, looks, half = (
                size > max(PERCENT_LEEWAY * usual, 1),
                "a hundred times too large",
                "0.5",
            )
        if suspect:
            raise ValueError(
                f"Column {number.name!r} holds percentages, and its plain numbers look {looks}. "
                f"Write half as 50% or as {half}."
            )
