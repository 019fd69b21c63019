"""From the caller's data and settings to a typed table, its schema and the notes on both."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from shrinkage.data.storage import Array
from shrinkage.tables import extras
from shrinkage.tables.classes import class_format
from shrinkage.tables.formats import Conventions, Format, kind_of, units_inside, usual_mark
from shrinkage.tables.learning import learn_columns
from shrinkage.tables.names import counted, listed, lookup
from shrinkage.tables.parts import Part
from shrinkage.tables.problems import Problems
from shrinkage.tables.profile import Profile, profiled, row_hashes
from shrinkage.tables.reading import Reading, TypedBatch
from shrinkage.tables.schema import Schema
from shrinkage.tables.sources import ARRAY_TARGET, open_parts
from shrinkage.tables.suspicions import suspicions
from shrinkage.tables.table import Table
from shrinkage.workflow.extremes import Fences, tamed
from shrinkage.workflow.roles import Roles, check_roles
from shrinkage.workflow.row_counts import copies_in_tally, rows_without_exposure, written_out
from shrinkage.workflow.runners import Runner
from shrinkage.workflow.settings import Settings, texts
from shrinkage.workflow.targets import is_classified, numeric_format, target_of

# Whole numbers under such a name only tell things apart, so their sizes mean nothing.
LABEL_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|uuid)\W*$)|[a-z]I[Dd]$|(编号|代码|编码|[^a-zA-Z]ID|[^a-zA-Z]id)$"
)
GROUP_ROWS = 1.5  # on average, for a label to count as repeating
NO_PROSE = re.compile(r"^(https?:|www\.|/|[0-9a-fA-F-]{12,}$)")  # its digits are no amounts


@dataclass(frozen=True)
class Prepared:
    table: Table
    profile: Profile
    schema: Schema
    fold_column: str | None  # the group or time column
    notes: list[str]
    considered: list[str]  # the columns that might have been inputs
    wild_targets: Fences  # rows beyond them do not train


def target_file(target: Any) -> Path | None:
    return Path(target) if str(target).lower().endswith(".npy") else None


def prepare(data: Any, target: Any, settings: Settings, runner: Runner, scratch: Path) -> Prepared:
    """Read the table, settle what its columns are, and learn the schema."""
    array, problems = target_file(target), Problems(settings.strict)
    target = ARRAY_TARGET if array else str(target)
    opened = open_parts(
        data, [target], settings.read_options(), scratch, problems, runner.each, array
    )
    parts, roles = opened.parts, Roles.of(target, settings, opened.parts[0])
    _require_same_columns(parts)
    reading = Reading(
        [name for name in parts[0].names if roles.is_read(name)], texts(settings.na), roles.target
    )
    table = Table(parts, opened.watch, reading, runner.source, runner.local)
    profile, notes = _settled_profile(table, roles, settings, problems)
    check_roles(profile, roles)

    formats, file_rows = table.reading.formats, sum(table.survey.lengths) + table.survey.left_out
    inputs = {name: form for name, form in formats.items() if roles.is_input(form.source or name)}
    wanted = roles.kept | roles.labels | ({roles.time} if roles.time else set())
    columns, learned = learn_columns(profile, inputs, wanted, file_rows)
    if not columns:
        raise ValueError(
            " ".join([f"No column is left to predict {roles.target!r} from.", *learned])
        )
    form, as_read = formats[roles.target], profile
    if (copies := copies_in_tally(table, profile, columns, roles)) is not None:
        used = {column.name: inputs[column.name] for column in columns}
        profile, columns = written_out(table, copies, used, roles)
        notes.append(f"Read the table as a tally, in which {roles.weights!r} counts the rows.")
    schema = Schema(
        target=target_of(form, profile.spreads[roles.target], roles, settings),
        columns=columns,
        missing=texts(settings.na),
        header=not settings.no_header and not parts[0].source.lower().endswith(".npy"),
        weights=roles.weights,
    )
    if form.unit == "%" and form.kind == "number":
        notes.append(f"Read {roles.target!r} as fractions, so a prediction of 0.5 is 50%.")
    elif form.unit:
        notes.append(f"Read {roles.target!r}, and so the predictions, in {form.unit!r}.")
    schema, wild_targets, wild_notes = tamed(schema, profile, settings)
    notes = [*suspicions(schema, as_read, table.survey.evidence), *wild_notes, *notes, *learned]
    _stop_reading_unused(table, schema, profile, roles)
    return Prepared(
        table, profile, schema, roles.group or roles.time, notes, list(inputs), wild_targets
    )


def _require_same_columns(parts: list[Part]) -> None:
    first = set(parts[0].names)
    for part in {part.names: part for part in parts[1:]}.values():
        if extra := [n for n in part.names if n not in first and not lookup(n, parts[0].names)]:
            raise ValueError(
                f"{part.source} has columns that {parts[0].source} lacks: {listed(extra)}."
            )


def _settled_profile(
    table: Table, roles: Roles, settings: Settings, problems: Problems
) -> tuple[Profile, list[str]]:
    """Skip the rows that are no data, settle the formats, and profile what is left; with notes."""
    numeric = [
        name for name, found in table.survey.evidence.items() if kind_of(found, False) == "number"
    ]
    formats_of = partial(_formats, table, settings, roles)
    ends = extras.extras_at_the_ends(table.survey, numeric)
    notes = extras.settle_without(ends, table, problems, formats_of)
    profile = _profile(table, roles, settings)
    # A totals row without a label shows only in the profile, and then all is done again.
    if not table.reading.has_classes and (totals := extras.summary_row(profile, roles.target)):
        notes = extras.settle_without(totals, table, problems, formats_of)
        profile = _profile(table, roles, settings)
    if table.survey.left_out:
        notes.append(f"Left out {counted(table.survey.left_out, 'row')} without a target.")
    if settings.drop_duplicates:
        notes.append(
            f"Left out {counted(sum(table.survey.lengths) - table.rows, 'duplicate row')}."
        )
    exposures = profile.spreads.get(roles.exposure or "")
    if exposures and exposures.low == 0 < exposures.high:
        table.leave_out(idle := rows_without_exposure(table, roles))
        profile = profiled(table)
        notes.append(f"Left out {counted(len(idle), 'row')} without any exposure.")
    return profile, notes


def _profile(table: Table, roles: Roles, settings: Settings) -> Profile:
    """Of a settled table, less its duplicates if they are to go."""
    if not table.rows:
        raise ValueError(f"{table.parts[0].source} has no rows with a value in {roles.target!r}.")
    if settings.drop_duplicates:
        table.leave_out(_repeats(table))
    return profiled(table)


def _formats(
    table: Table, settings: Settings, roles: Roles, problems: Problems
) -> dict[str, Format]:
    """Each column's, and after a column of text those of the numbers inside it."""
    labelled = is_classified(table.survey.evidence[roles.target], roles, settings)
    labels = table.target_labels() if labelled else None  # it may survey the table again
    evidence, formats = table.survey.evidence, {}
    kinds = {name: kind_of(found, settings.strict) for name, found in evidence.items()}
    numbers = [found for name, found in evidence.items() if kinds[name] == "number"]
    mark = settings.decimal or usual_mark(numbers, table.separators)
    conventions = Conventions(mark, settings.dates, problems, roles.target, fitting=True)
    for name, found in evidence.items():
        kind, only_digits = kinds[name], found["unit "] == found["filled"]
        named_label = only_digits and not found["fraction"] and LABEL_NAME.search(name)
        if name == roles.target and labels is not None:
            is_asked = bool(settings.family or name in roles.labels or found["declared labels"])
            formats[name] = class_format(name, labels, problems, is_asked, bool(roles.weights))
        elif name in (roles.target, roles.weights, roles.exposure):
            formats[name] = numeric_format(name, found, conventions)
        elif name in roles.labels or name == roles.group or found["declared labels"]:
            formats[name] = Format("code" if only_digits else "text")
        elif kind == "number" and named_label and name not in (*roles.kept, roles.time):
            formats[name] = Format("code")
        elif kind == "number":
            formats[name] = conventions.number_format(name, found)
        elif kind == "date":
            formats[name] = conventions.date_format(name, found)
        elif kind == "clock":
            formats[name] = conventions.clock_format(name, found)
        else:
            formats[name] = Format("text")
            if not any(NO_PROSE.search(cell) for _, _, cell in found.examples.get("filled", [])):
                inside = {f"{name} ({unit})": unit for unit in units_inside(found)}
                for new in (new for new in inside if new not in evidence):
                    formats[new] = Format("inside", mark or ".", unit=inside[new], source=name)
    return formats


def _stop_reading_unused(table: Table, schema: Schema, profile: Profile, roles: Roles) -> None:
    """A table in batches is read several times more, which need not include identifiers."""
    used = {column.name for column in schema.columns} | roles.special
    for name, counts in profile.levels.items():  # labels that repeat may yet serve as groups
        if counts is not None and GROUP_ROWS * counts.height <= profile.rows:
            used.add(name)
    if not table.in_memory:
        table.settle(
            {
                name: form
                for name, form in table.reading.formats.items()
                if name in used or form.simple
            }
        )


def _repeats(table: Table) -> Array:
    """The numbers of the rows that copy an earlier one, told apart by 128 bits of hash."""
    formats, evidence = table.reading.formats, table.survey.evidence
    # Whole numbers too long for a float are compared digit by digit.
    long = {
        name: Format("code")
        for name, found in evidence.items()
        if found["inexact"] and name != table.reading.target
    }
    if long:
        table.settle(formats | long)
    hashes = table.batches("Finding duplicates").reduce(_hashes, pl.concat)
    if long:
        table.settle(formats)
    return (~hashes.to_struct().is_first_distinct()).arg_true().to_numpy().astype(np.int64)


def _hashes(batch: TypedBatch) -> pl.DataFrame:
    return pl.DataFrame({str(seed): row_hashes(batch, seed) for seed in (1, 2)})
