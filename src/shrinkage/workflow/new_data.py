"""Reading new rows by a fitted model's schema, and noticing what the model has not seen."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from shrinkage.tables.checks import refuse_totals
from shrinkage.tables.names import counted, listed, lookup
from shrinkage.tables.parts import ROW, FramePart, Part
from shrinkage.tables.profile import profiled
from shrinkage.tables.schema import Category, Date, Number, Schema
from shrinkage.tables.sources import ARRAY_TARGET, open_parts
from shrinkage.tables.survey import Format, date_format, number_format, usual_mark
from shrinkage.tables.table import Chunk, Reading, Table
from shrinkage.workflow.preparation import target_file
from shrinkage.workflow.runners import Runner
from shrinkage.workflow.settings import FileSettings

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
    names = [feature.name for feature in schema.features]
    options = settings.read_options()
    options = options if schema.header else replace(options, header=False)
    with TemporaryDirectory() as scratch:
        opened = open_parts(data, names, options, Path(scratch), runner.each, target_file(target))
        parts = [_renamed(part, schema, target) for part in opened.parts]
        for note in opened.notes:
            logger.warning(note)
        if scored:
            weighted = schema.weights and lookup(schema.weights, parts[0].names)
            names += [schema.target, *([schema.weights] if weighted and schema.weights else [])]
        missing, scored_column = (
            [*schema.missing, *(settings.na or [])],
            schema.target if scored else None,
        )
        reading = Reading(names, missing, scored_column, as_written=schema.as_written)
        table = Table(parts, opened.watch, reading, runner.source, runner.local)
        table.settle(_formats(table, schema, settings))
        _refuse_rescaled_percentages(table, schema)
        if scored and table.rows:
            refuse_totals(profiled(table), schema.target)
        yield table


def _renamed(part: Part, schema: Schema, target: Any) -> Part:
    """Give names to columns that have only numbers, and the model's name to the target."""
    names, features = list(part.names), [feature.name for feature in schema.features]
    if target is not None:
        given = ARRAY_TARGET if target_file(target) else lookup(str(target), names)
        names = [schema.target if name == given else name for name in names]
    bare = [name for name in names if name != schema.target or not target]
    if bare == [str(place) for place in range(1, len(bare) + 1)]:
        places = {int(name) for name in [*features, schema.target] if name.isdecimal()}
        if len(bare) == len(features):
            names[: len(bare)] = features
        elif not schema.header and schema.target.isdecimal() and len(bare) == max(places) - 1:
            names[: len(bare)] = [
                str(p) for p in range(1, len(bare) + 2) if str(p) != schema.target
            ]
        elif not set(features) <= set(bare):
            raise ValueError(
                f"{part.source} has {counted(len(bare), 'value')} to a row, but the model takes "
                f"{len(features)}: {listed(features, 12)}."
            )
    if isinstance(part, FramePart):
        part = replace(part, frame=part.frame.rename(dict(zip(part.names, names, strict=True))))
    return replace(part, names=tuple(names))


def _formats(table: Table, schema: Schema, settings: FileSettings) -> dict[str, Format]:
    evidence, features = table.survey.evidence, {f.name: f for f in schema.features}
    numbers = [
        found
        for name, found in evidence.items()
        if not isinstance(features.get(name), Category | Date)
    ]
    mark, formats = settings.decimal or usual_mark(numbers, table.separators), {}
    if mark is None and any(isinstance(f, Number) and f.mark == "," for f in schema.features):
        mark = ","
    for name, found in evidence.items():
        feature = features.get(name)
        if isinstance(feature, Category):
            formats[name] = Format("code" if feature.numeric else "text")
        elif isinstance(feature, Date):
            formats[name] = date_format(name, found, settings.dates or feature.order)
        else:
            unit = feature.unit if feature else None
            # A percentage is a plain fraction, which is how a workbook holds it.
            also = ["", "%"] if unit == "" and not schema.as_written else [""]
            formats[name] = number_format(name, found, mark, unit, also)
    return formats


def _refuse_rescaled_percentages(table: Table, schema: Schema) -> None:
    """Without its sign, a percentage may be typed as 50 or stored as 0.5. The range tells."""
    evidence = table.survey.evidence
    doubtful = [
        feature
        for feature in schema.features
        if isinstance(feature, Number) and feature.unit == "%" and evidence[feature.name]["unit "]
    ]
    spreads = profiled(table).spreads if doubtful and table.rows else {}
    factor, half = (100, 50) if schema.as_written else (0.01, 0.5)
    for feature in doubtful:
        if (spread := spreads.get(feature.name)) is None:
            continue
        size, usual = max(-spread.low, spread.high), max(-feature.low, feature.high)
        outside = size > PERCENT_LEEWAY * usual if factor < 1 else 0 < size < feature.low
        if outside and feature.low <= factor * spread.high <= PERCENT_LEEWAY * usual:
            raise ValueError(
                f"Column {feature.name!r} holds percentages, and its plain numbers look "
                f"{'a hundred times too large' if factor < 1 else 'like fractions'}. "
                f"Write half as 50% or as {half}."
            )


class Surprises:
    """Counts, chunk by chunk, the cells that lie outside what the model was trained on."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.unseen: Counter[str] = Counter()
        self.outside: Counter[str] = Counter()
        self.missing: Counter[str] = Counter()
        self.examples: dict[str, list[str]] = {}
        self.last_rows: dict[str, int] = {}
        self.empty_rows = 0

    def add(self, chunk: Chunk) -> None:
        if len(chunk):
            rows = chunk.frame.get_column(ROW)
            before = self.last_rows.get(chunk.source, rows[0] - 1)
            self.empty_rows += rows[-1] - before - len(rows)
            self.last_rows[chunk.source] = rows[-1]
        for feature in self.schema.features:
            name, series = feature.name, chunk.frame.get_column(feature.name)
            self.missing[name] += series.null_count() * (not feature.indicator)
            if isinstance(feature, Category):
                unseen = series.filter(feature.codes(series) < 0).drop_nulls()
                self.unseen[name] += len(unseen)
                known = (
                    self.examples.get(name, [])
                    + unseen.unique(maintain_order=True).head(3).to_list()
                )
                self.examples[name] = list(dict.fromkeys(known))[:3]
            else:
                self.outside[name] += int(((series < feature.low) | (series > feature.high)).sum())

    def notes(self) -> list[str]:
        unseen = [f"{name}={level}" for name in +self.unseen for level in self.examples[name]]
        kinds: Sequence[tuple[Counter[str], str]] = (
            (self.unseen, f"Levels unseen or rare in training, such as {listed(unseen, 6)}, in"),
            (
                self.outside,
                f"Values outside the training range of {listed(list(+self.outside))}, in",
            ),
            (self.missing, f"Missing values of {listed(list(+self.missing))} were filled in for"),
        )
        notes = [
            f"{text} {counted(cells.total(), 'cell')}." for cells, text in kinds if cells.total()
        ]
        if self.empty_rows:
            notes.append(
                f"Skipped {counted(self.empty_rows, 'empty row')} between the rows of data."
            )
        return notes
