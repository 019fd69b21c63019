"""Reading new rows by a fitted model's schema."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from shrinkage.tables.columns import Conventions
from shrinkage.tables.names import counted, listed, lookup
from shrinkage.tables.parts import FramePart, Part
from shrinkage.tables.profile import profiled
from shrinkage.tables.schema import Schema
from shrinkage.tables.sources import ARRAY_TARGET, open_parts
from shrinkage.tables.survey import Format, number_format, usual_mark
from shrinkage.tables.suspicions import refuse_totals
from shrinkage.tables.table import Reading, Table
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
) -> Iterator[Table]:
    """The rows as typed columns under the model's names; with the target, if they are `scored`."""
    names = [column.name for column in schema.columns]
    options = settings.read_options()
    options = options if schema.header else replace(options, header=False)
    with TemporaryDirectory() as scratch:
        opened = open_parts(data, names, options, Path(scratch), runner.each, target_file(target))
        parts = [_renamed(part, schema, target) for part in opened.parts]
        for note in opened.notes:
            logger.warning(note)
        if scored:
            weighted = schema.weights and lookup(schema.weights, parts[0].names)
            names += [
                schema.target.name,
                *([schema.weights] if weighted and schema.weights else []),
            ]
        missing, scored_column = (
            [*schema.missing, *texts(settings.na)],
            schema.target.name if scored else None,
        )
        reading = Reading(names, missing, scored_column, as_written=schema.as_written)
        table = Table(parts, opened.watch, reading, runner.source, runner.local)
        table.settle(_formats(table, schema, settings))
        _refuse_rescaled_percentages(table, schema)
        if scored and table.rows:
            refuse_totals(profiled(table), schema.target.name)
        yield table


def _renamed(part: Part, schema: Schema, target: Any) -> Part:
    """Give names to columns that have only numbers, and the model's name to the target."""
    names, inputs = list(part.names), [column.name for column in schema.columns]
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
    if isinstance(part, FramePart):
        part = replace(part, frame=part.frame.rename(dict(zip(part.names, names, strict=True))))
    return replace(part, names=tuple(names))


def _formats(table: Table, schema: Schema, settings: FileSettings) -> dict[str, Format]:
    """Each input is parsed as its column says. The target and the weights are numbers."""
    evidence, inputs = table.survey.evidence, {column.name: column for column in schema.columns}
    numeric = {number.name for number in schema.numbers} | (evidence.keys() - inputs)
    mark = settings.decimal or usual_mark([evidence[name] for name in numeric], table.separators)
    if mark is None and any(number.mark == "," for number in schema.numbers):
        mark = ","
    conventions = Conventions(mark, settings.dates, schema.as_written)
    return {
        name: inputs[name].format(found, conventions)
        if name in inputs
        else number_format(name, found, mark, None)
        for name, found in evidence.items()
    }


def _refuse_rescaled_percentages(table: Table, schema: Schema) -> None:
    """Without its sign, a percentage may be typed as 50 or stored as 0.5. The range tells."""
    evidence = table.survey.evidence
    doubtful = [n for n in schema.numbers if n.unit == "%" and evidence[n.name]["unit "]]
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
