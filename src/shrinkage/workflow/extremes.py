"""Extreme values: holding numbers to their usual range, and telling outlying rows.

What the caller asks for is learned from the rows that train, so each split has its own limits.
A *wild* value, far beyond all the rest, is taken for a mistake, and is found once for all splits.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from msgspec.structs import replace

from shrinkage.data.storage import Array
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

    limits: dict[str, tuple[float, float]]

    @classmethod
    def of(cls, schema: Schema, training: pl.DataFrame) -> "Fences":
        limits: dict[str, tuple[float, float]] = {}
        for name in [schema.target.name, *(number.name for number in schema.numbers)]:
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
    sample, target, automatic = profile.sample, schema.target.name, settings.model == "auto"
    y, changed, wild, explained = sample[target].to_numpy(), {}, [], np.zeros(sample.height, bool)
    far_target = Fences.of(replace(schema, columns=[]), sample).outside(sample)
    for number in schema.numbers:
        values = sample.get_column(number.name).to_numpy()
        if limits := _tame_range(values, number.low, number.high, WILD_GAP):
            beyond = (values < limits[0]) | (values > limits[1])
            if beyond.any() and far_target[beyond].all():
                explained |= beyond
            else:
                changed[number.name] = number.clipped(*limits)
                wild.append(
                    f"{number.name} = {number.high if number.high > limits[1] else number.low:.6g}"
                )
    notes, fences = [], Fences({})
    if wild and automatic:
        schema = replace(schema, columns=[changed.get(each.name, each) for each in schema.columns])
        notes.append(f"Held wild values to the range of their column's others: {listed(wild)}.")
    elif wild and not (settings.clip or settings.drop_outliers):
        notes.append(f"Wild values can spoil the fit: {listed(wild)}. Correct them, or use --clip.")
    spread = profile.spreads[target]
    limits = _tame_range(y, spread.low, spread.high, WILD_TARGET_GAP)
    beyond = (y < limits[0]) | (y > limits[1]) if limits else explained
    if (
        limits
        and automatic
        and not (settings.log_target or settings.drop_outliers or explained[beyond].any())
    ):
        fences, worst = (
            Fences({target: limits}),
            spread.high if spread.high > limits[1] else spread.low,
        )
        notes.append(
            f"Did not train on wild values of {target!r}, such as {worst:.6g}; they still count in "
            f"the error. If that one means missing, use --na {shell(f'{target}={worst:.15g}')}."
        )
    return schema, fences, notes


def _tame_range(sample: Array, low: float, high: float, gap: float) -> tuple[float, float] | None:
    """The range without its wild values, if it has any. `low` and `high` are of all the rows."""
    glance = np.sort(sample[:GLANCE])
    glance = glance[~np.isnan(glance)]
    if len(glance) and high - low < gap * (
        glance[-1 - len(glance) // 4] - glance[len(glance) // 4]
    ):
        return None
    values = np.sort(sample[~np.isnan(sample)])
    values = np.concatenate(
        [
            [low][: int(len(values) > 0 and low < values[0])],
            values,
            [high][: int(len(values) > 0 and high > values[-1])],
        ]
    )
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
