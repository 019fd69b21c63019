"""Extreme values: holding numbers to their usual range, and telling outlying rows.

What the caller asks for is learned from the rows that train, so each split has its own limits.
A *wild* value, far beyond all the rest, is taken for a mistake, and is found once for all splits.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from msgspec.structs import replace

from shrinkage.data.storage import Array
from shrinkage.tables.columns import Number
from shrinkage.tables.names import listed, shell
from shrinkage.tables.profile import Profile
from shrinkage.tables.schema import Schema
from shrinkage.workflow.settings import Settings

CLIP_LEVELS = (0.005, 0.995)
FENCE_LEVELS = (0.05, 0.95)
# A value is wild if the gap before it is this many times the range of all the others. A long tail
# has wide gaps too, and leaving out a true target biases the model, so its bar is higher.
WILD_GAP, WILD_TARGET_GAP = 5, 10
WILD_SHARE, FEWEST_VALUES, GLANCE = 0.02, 10, 200

Limits = tuple[float, float]


def clipped(schema: Schema, training: pl.DataFrame) -> Schema:
    """The schema with each number held to its quantiles among these rows."""
    changed = {}
    for number in schema.numbers:
        values = training.get_column(number.name).drop_nulls().to_numpy()
        low, high = np.quantile(values, CLIP_LEVELS).tolist() if len(values) else (0, 0)
        if number.clip:  # a wild value may be among the quantiles' neighbours
            low, high = max(low, number.clip[0]), min(high, number.clip[1])
        if low < high:  # or a rare flag would be wiped out
            changed[number.name] = number.clipped(low, high)
    return replace(schema, columns=[changed.get(each.name, each) for each in schema.columns])


@dataclass(frozen=True)
class Fences:
    """A value is extreme if it lies beyond its column's middle 90% by more than that range."""

    limits: dict[str, Limits]

    @classmethod
    def of(cls, schema: Schema, training: pl.DataFrame) -> Fences:
        limits: dict[str, Limits] = {}
        targets = [] if schema.target.classes else [schema.target.name]
        for name in [*targets, *(number.name for number in schema.numbers)]:
            values = training.get_column(name).drop_nulls().to_numpy()
            if len(values) and np.ptp(np.quantile(values, (0.25, 0.75))):  # not mostly constant
                low, high = np.quantile(values, FENCE_LEVELS)
                limits[name] = low - (high - low), high + (high - low)
        return cls(limits)

    def outside(self, frame: pl.DataFrame) -> Array:
        found = np.zeros(frame.height, bool)
        for name, (low, high) in self.limits.items():
            values = frame.get_column(name).to_numpy()
            found |= (values < low) | (values > high)
        return found


def tamed(schema: Schema, profile: Profile, settings: Settings) -> tuple[Schema, Fences, list[str]]:
    """The schema with wild inputs clipped, the fences against wild targets, and notes on both.

    A model that is asked for by name is left as the textbook has it, and gets only the notes.
    A row that is extreme in both an input and the target is a large case, not a mistake.
    """
    wild, large_cases = _wild_inputs(schema, profile.sample)
    notes, fences, target = [], Fences({}), schema.target.name
    shown = listed([f"{n.name} = {_worst(n.low, n.high, held):.6g}" for n, held in wild])
    if settings.model != "auto":
        if wild and not (settings.clip or settings.drop_outliers):
            notes.append(f"Wild values can spoil the fit: {shown}. Correct them, or use --clip.")
        return schema, fences, notes

    if wild:
        held = {number.name: number.clipped(*limits) for number, limits in wild}
        schema = replace(schema, columns=[held.get(each.name, each) for each in schema.columns])
        notes.append(f"Held wild values to the range of their column's others: {shown}.")
    handled = settings.log_target or settings.drop_outliers
    if not (handled or schema.target.classes) and (
        limits := _tame_targets(schema, profile, large_cases)
    ):
        spread, fences = profile.spreads[target], Fences({target: limits})
        worst = _worst(spread.low, spread.high, limits)
        notes.append(
            f"Did not train on wild values of {target!r}, such as {worst:.6g}; they still count in "
            f"the error. If that one means missing, use --na {shell(f'{target}={worst:.15g}')}."
        )
    return schema, fences, notes


def _worst(low: float, high: float, limits: Limits) -> float:
    return high if high > limits[1] else low


def _wild_inputs(schema: Schema, sample: pl.DataFrame) -> tuple[list[tuple[Number, Limits]], Array]:
    """The numbers with wild values and their tame ranges; and which rows are large cases."""
    wild, large_cases = [], np.zeros(sample.height, bool)
    far_target = Fences.of(replace(schema, columns=[]), sample).outside(sample)
    for number in schema.numbers:
        values = sample.get_column(number.name).to_numpy()
        if limits := _tame_range(values, number.low, number.high, WILD_GAP):
            beyond = (values < limits[0]) | (values > limits[1])
            if beyond.any() and far_target[beyond].all():
                large_cases |= beyond
            else:
                wild.append((number, limits))
    return wild, large_cases


def _tame_targets(schema: Schema, profile: Profile, large_cases: Array) -> Limits | None:
    """The target's range without its wild values, unless some input accounts for them."""
    sample, spread = profile.sample, profile.spreads[schema.target.name]
    y = sample.get_column(schema.target.name).to_numpy()
    if not (limits := _tame_range(y, spread.low, spread.high, WILD_TARGET_GAP)):
        return None
    beyond = (y < limits[0]) | (y > limits[1])
    if schema.target.exposure and not _have_wild_rates(schema.target.rates(sample), beyond):
        return None  # the exposure may account for them
    of_a_kind = (_are_a_kind(sample.get_column(each.name), beyond) for each in schema.columns)
    return None if large_cases[beyond].any() or any(of_a_kind) else limits


def _have_wild_rates(rates: Array, rows: Array) -> bool:
    tame = _tame_range(rates, rates.min(), rates.max(), WILD_GAP)
    return bool(tame and rows.any() and (rates[rows] > tame[1]).all())


def _are_a_kind(column: pl.Series, rows: Array) -> bool:
    """Whether these rows share values that few others have, as shops do among flats."""
    count = np.count_nonzero(rows)
    if count < 2 or 2 * (shared := column.filter(rows)).n_unique() > count:
        return False
    return bool(0 < column.is_in(shared.implode()).sum() <= 2 * count)


def _tame_range(sample: Array, low: float, high: float, gap: float) -> Limits | None:
    """The range without its wild values, if it has any. `low` and `high` are of all the rows."""
    values = sample[~np.isnan(sample)]
    if len(values) < FEWEST_VALUES:
        return None
    glance = np.sort(values[:GLANCE])
    middle_half = glance[-1 - len(glance) // 4] - glance[len(glance) // 4]
    if high - low < gap * middle_half:  # the quick way out for most columns
        return None
    unsampled = [end for end in (low, high) if not values.min() <= end <= values.max()]
    values = np.sort(np.append(values, unsampled))
    most = max(1, int(WILD_SHARE * len(values)))
    core = values[most:-most]
    if len(core) < FEWEST_VALUES or np.count_nonzero(np.diff(core)) < FEWEST_VALUES / 2:
        return None
    upper, lower = values[-most - 1 :], values[: most + 1][::-1]  # each from the core outwards
    jumps_up = np.diff(upper) > gap * (upper[:-1] - core[0])
    jumps_down = -np.diff(lower) > gap * (core[-1] - lower[:-1])
    if not (jumps_up.any() or jumps_down.any()):
        return None
    top = upper[jumps_up.argmax()] if jumps_up.any() else high
    return float(lower[jumps_down.argmax()] if jumps_down.any() else low), float(top)
