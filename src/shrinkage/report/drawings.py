"""Drawings of effects, in the columns' own units."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis as Ruler
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FuncFormatter, MaxNLocator

from shrinkage.data.storage import Array
from shrinkage.plots import BLUE, GREY, LONGEST_NAME, ORANGE
from shrinkage.report.shapes import Axis
from shrinkage.tables.columns import Date
from shrinkage.tables.target import Target
from shrinkage.text import figure, visible

TICKS, ROOMY_LEVELS = 4, 14
PERCENT_SPAN = 1.5  # of the logarithm: a wider span is marked in factors
HISTOGRAM_SHARE = 0.2  # of the drawing's height
ROUND_STEPS = [1, 2, 5, 10]
MOST_DOTS = 600
ROOM = 1.1  # times the largest probability
LONGEST_TITLE, LONGEST_LEVEL = 40, 14


def draw_curve(axis: Axis, curve: Array, target: Target, ax: Axes) -> None:
    """What a term adds: a line over a histogram of the rows, or a bar for each level."""
    ax.spines[["top", "right"]].set_visible(False)
    if not axis.is_numeric:
        ax.barh(range(len(curve)), curve, color=np.where(curve > 0, BLUE, ORANGE))
        ax.axvline(0, color="black", linewidth=0.6)
        ax.invert_yaxis()
        _mark_values(ax.yaxis, axis)
        _mark_effects(ax.xaxis, target)
        return
    ax.axhline(0, color=GREY, linewidth=0.6)
    ax.plot(axis.points, curve, color=BLUE, linewidth=2)
    if axis.histogram:
        counts = np.array(axis.histogram.counts)
        edges = np.linspace(axis.histogram.low, axis.histogram.high, len(counts) + 1)
        heights = HISTOGRAM_SHARE * counts / counts.max(initial=1)
        low, high = ax.get_ylim()
        ax.stairs(heights, edges, fill=True, color="#d5dae0", transform=ax.get_xaxis_transform())
        ax.set_ylim(high - (high - low) / (1 - HISTOGRAM_SHARE), high)
    _mark_values(ax.xaxis, axis)
    _mark_effects(ax.yaxis, target)


def draw_surface(
    first: Axis, second: Axis, heights: Array, target: Target, samples: list[Array | None], ax: Axes
) -> None:
    """What a pair adds to its columns' own effects, with dots where the `samples` have rows."""
    if second.is_numeric and not first.is_numeric:  # levels are easier to read down the side
        first, second, heights = second, first, heights.T
    across, down = (a.points if a.is_numeric else np.arange(len(a.points)) for a in (first, second))
    rows = _rows(first, second, samples)
    reach = _reach(first, second, heights, rows)
    style: dict[str, Any] = {"cmap": "RdBu", "vmin": -reach, "vmax": reach, "rasterized": True}
    mesh = ax.pcolormesh(across, down, heights.T, shading="nearest", **style)
    if rows is not None:
        x, y = rows[:, :: 1 + rows.shape[1] // MOST_DOTS]
        ax.plot(x, y, ".", color="black", markersize=1.5, alpha=0.45, rasterized=True)
    _mark_values(ax.xaxis, first)
    _mark_values(ax.yaxis, second)
    if not first.is_numeric:
        ax.tick_params(axis="x", labelrotation=90)
    if not second.is_numeric:
        ax.invert_yaxis()
    _mark_effects(ax.figure.colorbar(mesh, ax=ax).ax.yaxis, target)


def draw_calibration(points: list[tuple[float, float]], ax: Axes) -> None:
    """Predicted probabilities against how often they came true. Honest ones lie on the line."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.axline((0, 0), slope=1, color=GREY, linewidth=1)
    ax.plot(*np.transpose(points), "o-", color=BLUE, clip_on=False)
    reach = min(ROOM * np.max(points), 1) or 1
    ax.set(xlim=(0, reach), ylim=(0, reach), xlabel="predicted probability")
    ax.set_ylabel("share that came true")


def _rows(first: Axis, second: Axis, samples: list[Array | None]) -> Array | None:
    """Two numbers' values in the sampled rows that lie within the drawing."""
    x, y = samples
    if x is None or y is None or not (first.is_numeric and second.is_numeric):
        return None
    inside = [(a.points[0] <= v) & (v <= a.points[-1]) for a, v in ((first, x), (second, y))]
    return np.array([x, y])[:, inside[0] & inside[1]]


def _reach(first: Axis, second: Axis, heights: Array, rows: Array | None) -> float:
    """The end of the colour scale. Corners without rows must not wash out the rest."""
    if rows is not None and rows.size:
        heights = heights[first.points.searchsorted(rows[0]), second.points.searchsorted(rows[1])]
    return float(np.abs(heights).max()) or 1


def _mark_values(ruler: Ruler, axis: Axis) -> None:
    ruler.set_label_text(visible(axis.title, LONGEST_TITLE), parse_math=False)
    if not axis.is_numeric:
        names = [visible(level, LONGEST_LEVEL) for level in axis.levels]
        size = "small" if len(names) <= ROOMY_LEVELS else "xx-small"
        ruler.set_ticks(range(len(names)), names, parse_math=False, fontsize=size)
    elif isinstance(axis.column, Date):  # Matplotlib counts days from 1970, too
        ruler.set_major_locator(locator := AutoDateLocator())
        ruler.set_major_formatter(ConciseDateFormatter(locator))
    else:
        ruler.set_major_locator(MaxNLocator(TICKS + 1, steps=ROUND_STEPS))
        ruler.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.10g}"))


def _mark_effects(ruler: Ruler, target: Target) -> None:
    """An effect on the logarithm is marked as the percentage, or the factor, that it makes."""
    low, high = sorted(ruler.get_view_interval())
    round_values = MaxNLocator(TICKS + 1, steps=ROUND_STEPS).tick_values
    if not target.is_multiplicative:
        marks = {v: "+" * int(v > 0) + figure(v) for v in round_values(low, high)}
    elif high - low < PERCENT_SPAN:
        changes = round_values(*np.expm1([low, high]))
        marks = {np.log1p(v): f"{100 * v:+.3g}%".replace("+0%", "0") for v in changes if v > -1}
    else:
        base = 2 if high - low < np.log(100) else 10
        whole_numbers = MaxNLocator(TICKS + 1, integer=True, min_n_ticks=1).tick_values
        powers = whole_numbers(low / np.log(base), high / np.log(base))
        marks = {power * np.log(base): f"×{base**power:.3g}" for power in powers}
    marks = {place: text for place, text in marks.items() if low <= place <= high}
    ruler.set_ticks(list(marks), list(marks.values()))
    changed = target.classes[-1] if target.classes else target.name
    if target.family in ("binomial", "multinomial"):
        changed = f"odds of {changed}"
    ruler.set_label_text(f"change in {visible(changed, LONGEST_NAME)}", parse_math=False)
