"""From the caller's data and settings to a typed table, its schema and the notes on both."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from shrinkage.data.storage import Array
from shrinkage.tables.learning import learn_columns
from shrinkage.tables.names import counted, find, listed, lookup, quoted
from shrinkage.tables.profile import Profile, profiled, row_hashes
from shrinkage.tables.schema import Schema
from shrinkage.tables.sources import ARRAY_TARGET, open_parts
from shrinkage.tables.survey import Format, date_format, kind_of, number_format, usual_mark
from shrinkage.tables.suspicions import refuse_totals, suspicions
from shrinkage.tables.table import Reading, Table, TypedBatch
from shrinkage.tables.target import Target
from shrinkage.workflow.runners import Runner
from shrinkage.workflow.settings import Settings, texts


@dataclass(frozen=True)
class Prepared:
    table: Table
    profile: Profile
    schema: Schema
    fold_column: str | None  # the group or time column
    notes: list[str]
    considered: list[str]  # the columns that might have been inputs


def target_file(target: Any) -> Path | None:
    return Path(target) if str(target).lower().endswith(".npy") else None


def prepare(data: Any, target: Any, settings: Settings, runner: Runner, scratch: Path) -> Prepared:
    array = target_file(target)
    target = ARRAY_TARGET if array else str(target)
    opened = open_parts(data, [target], settings.read_options(), scratch, runner.each, array)
    parts = opened.parts
    named = partial(find, names=parts[0].names, where=parts[0].source)
    target = named(target)
    weights, group, time = (
        None if name is None else named(str(name))
        for name in (settings.weights, settings.group, settings.time)
    )
    dropped, kept, labels = (
        {named(n) for n in texts(given)}
        for given in (settings.drop, settings.use, settings.categorical)
    )
    if target in {weights, group, *dropped, *labels}:
        raise ValueError(
            f"{target!r} is the target, so it cannot be dropped, a label, a weight or a group."
        )
    names = [
        name for name in parts[0].names if name not in dropped or name in (weights, group, time)
    ]
    for part in {part.names: part for part in parts[1:]}.values():
        extra = [n for n in part.names if not lookup(n, parts[0].names)]
        if extra:
            raise ValueError(
                f"{part.source} has columns that {parts[0].source} lacks: {listed(extra)}."
            )

    table = Table(
        parts, opened.watch, Reading(names, texts(settings.na), target), runner.source, runner.local
    )
    formats = _formats(table, settings, labels | {group or ""}, {target, weights or ""})
    table.settle(formats)
    notes = list(opened.notes)
    if table.survey.left_out:
        notes.append(f"Left out {counted(table.survey.left_out, 'row')} without a target.")
    if not table.rows:
        raise ValueError(f"{parts[0].source} has no rows with a value in {target!r}.")
    if settings.drop_duplicates:
        table.leave_out(_repeats(table))
        notes.append(
            f"Left out {counted(sum(table.survey.lengths) - table.rows, 'duplicate row')}."
        )
    profile = profiled(table)
    _check_roles(profile, settings, target, weights, group, time)
    refuse_totals(profile, target)

    considered = [name for name in names if name not in {target, weights, group, *dropped}]
    file_rows = sum(table.survey.lengths) + table.survey.left_out
    columns, learned = learn_columns(profile, formats, considered, kept | labels, file_rows)
    if not columns:
        raise ValueError(" ".join([f"No column is left to predict {target!r} from.", *learned]))
    schema = Schema(
        target=Target(name=target, transform="log" if settings.log_target else None),
        columns=columns,
        missing=texts(settings.na),
        header=not settings.no_header and not parts[0].source.lower().endswith(".npy"),
        weights=weights,
    )
    if formats[target].unit == "%":
        notes.append(f"Read {target!r} as fractions, so a prediction of 0.5 is 50%.")
    notes = [*suspicions(schema, profile, table.survey.evidence), *notes, *learned]
    return Prepared(table, profile, schema, group or time, notes, considered)


def _formats(
    table: Table, settings: Settings, labels: set[str], numeric: set[str]
) -> dict[str, Format]:
    evidence, formats = table.survey.evidence, {}
    kinds = {name: kind_of(found) for name, found in evidence.items()}
    numbers = [found for name, found in evidence.items() if kinds[name] == "number"]
    mark = settings.decimal or usual_mark(numbers, table.separators)
    for name, found in evidence.items():
        if name in numeric and kinds[name] != "number":
            place, cell = found.first.get("not number", ("", ""))
            example = f" ({place}: {quoted(cell)})" if place else ""
            raise ValueError(f"Column {name!r} must hold numbers, but holds text{example}.")
        if name in labels or (found["declared labels"] and name not in numeric):
            formats[name] = Format("code" if found["unit "] == found["filled"] else "text")
        elif kinds[name] == "number":
            formats[name] = number_format(name, found, mark, None)
        elif kinds[name] == "date":
            formats[name] = date_format(name, found, settings.dates)
        else:
            formats[name] = Format("text")
    return formats


def _repeats(table: Table) -> Array:
    """The numbers of the rows that copy an earlier one, told apart by 128 bits of hash."""
    formats, evidence = table.reading.formats, table.survey.evidence
    # Whole numbers too long for a float are compared digit by digit.
    long = {name: Format("code") for name in formats if evidence[name]["inexact"]}
    if long:
        table.settle(formats | long)
    hashes = table.batches("Finding duplicates").reduce(_hashes, pl.concat)
    if long:
        table.settle(formats)
    return (~hashes.to_struct().is_first_distinct()).arg_true().to_numpy().astype(np.int64)


def _hashes(batch: TypedBatch) -> pl.DataFrame:
    return pl.DataFrame({str(seed): row_hashes(batch, seed) for seed in (1, 2)})


def _check_roles(
    profile: Profile,
    settings: Settings,
    target: str,
    weights: str | None,
    group: str | None,
    time: str | None,
) -> None:
    for name, option in ((target, "target="), (weights, "weights="), (time, "time=")):
        if name is None:
            continue
        if name not in profile.spreads:
            raise ValueError(
                f"{option} needs numbers{' or dates' * (name == time)} in column {name!r}."
            )
        if gaps := profile.rows - profile.spreads[name].filled:
            raise ValueError(
                f"{option} needs a value in every row, but {name!r} is empty in "
                f"{counted(gaps, 'row')}. Fill them in or delete them."
            )
    if weights and (profile.spreads[weights].low < 0 or not profile.spreads[weights].high):
        raise ValueError(f"The weights in {weights!r} must not be negative, nor all zero.")
    if settings.log_target and (low := profile.spreads[target].low) <= 0:
        raise ValueError(
            f"log_target=True needs a target above 0, but {target!r} goes down to {low:g}."
        )
