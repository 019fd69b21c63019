"""Reading new rows by a fitted model's schema, and noticing what the model has not seen."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from shrinkage.tables.checks import refuse_totals
from shrinkage.tables.names import counted, listed, lookup
from shrinkage.tables.parts import FramePart, Part
from shrinkage.tables.profile import profiled
from shrinkage.tables.schema import Category, Date, Number, Schema
from shrinkage.tables.sources import ARRAY_TARGET, open_parts
from shrinkage.tables.survey import Format, date_format, number_format, usual_mark
from shrinkage.tables.table import Chunk, Reading, Table
from shrinkage.workflow.preparation import target_file
from shrinkage.workflow.runners import Runner
from shrinkage.workflow.settings import FileSettings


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
        parts = open_parts(data, names, options, Path(scratch), runner.each, target_file(target))
        parts = [_renamed(part, schema, target) for part in parts]
        if scored:
            weighted = schema.weights and lookup(schema.weights, parts[0].names)
            names += [schema.target, *([schema.weights] if weighted and schema.weights else [])]
        reading = Reading(
            names, [*schema.missing, *(settings.na or [])], schema.target if scored else None
        )
        table = Table(parts, reading, runner.source, runner.local)
        table.settle(formats=_formats(table, schema, settings))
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
            formats[name] = number_format(name, found, mark, feature.unit if feature else None)
    return formats


class Surprises:
    """Counts, chunk by chunk, the cells that lie outside what the model was trained on."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.unseen: Counter[str] = Counter()
        self.outside: Counter[str] = Counter()
        self.missing: Counter[str] = Counter()
        self.examples: dict[str, list[str]] = {}

    def add(self, chunk: Chunk) -> None:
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
        return [
            f"{text} {counted(cells.total(), 'cell')}." for cells, text in kinds if cells.total()
        ]
