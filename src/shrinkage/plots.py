"""Plots. Each draws on the Matplotlib axes it is given, or on new ones, and returns them.

Examples
--------
>>> from matplotlib.figure import Figure
>>> plots.plot_residuals([1, 2, 4], [1, 3, 4], Figure().subplots()).get_xlabel()
'predicted'
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike
lazy from matplotlib import pyplot

from shrinkage.data.cluster import computed_together
from shrinkage.data.conversion import numbers
from shrinkage.data.storage import off_device
from shrinkage.docstrings import documented, documented_with
from shrinkage.selection.curve import Curve
from shrinkage.text import visible

NAMED_PATHS = 10
LONGEST_NAME = 32
BLUE, ORANGE, GREY = "#1f6fb2", "#d9731a", "#8a8a8a"


def _axes(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    if ax is None:
        _, ax = pyplot.subplots(layout="constrained")
    ax.set_xlabel(visible(xlabel, 60), parse_math=False)
    ax.set_ylabel(visible(ylabel, 60), parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _names(names: Iterable[str] | None, places: np.ndarray) -> list[str]:
    listed = None if names is None else list(names)
    return [f"x{j}" if listed is None else visible(listed[j], LONGEST_NAME) for j in places]


def _alpha_axis(ax: Axes, alphas: np.ndarray) -> None:
    """Strong penalties on the left. Alpha 0 needs a short linear stretch."""
    if alphas.min() > 0:
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=alphas[alphas > 0].min(initial=1))
    if alphas.max() > alphas.min():
        ax.set_xlim(alphas.max(), alphas.min())


@documented_with(alphas="The alphas.", coefs="A row of coefficients for each alpha.")
def plot_path(
    alphas: ArrayLike, coefs: ArrayLike, names: Iterable[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Coefficients, one row per alpha, against alpha. The ten that grow largest are named."""
    alphas, coefs = numbers(alphas, "alphas"), numbers(coefs, "coefs")
    ax = _axes(ax, "alpha (the penalty weakens to the right)", "coefficient")
    sizes = np.abs(coefs).max(0)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    others = [np.column_stack([alphas, coefs[:, j]]) for j in order[NAMED_PATHS:]]
    ax.add_collection(LineCollection(others, colors="#c4c4c4", linewidths=0.6))
    named = order[:NAMED_PATHS][np.argsort(-coefs[-1, order[:NAMED_PATHS]])]
    lines = [ax.plot(alphas, coefs[:, j])[0] for j in named]
    ax.axhline(0, color="black", linewidth=0.6)
    _alpha_axis(ax, alphas)
    if lines:
        place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
        legend = ax.legend(lines, _names(names, named), frameon=False, fontsize="small", **place)
        for text in legend.get_texts():
            text.set_parse_math(False)
    return ax


@documented_with(
    model="A fitted CV estimator, or its `curve_`.", measure="The label of the errors."
)
def plot_cv(model: Any, ax: Axes | None = None, measure: str | None = None) -> Axes:
    """A fitted CV estimator's error against alpha, with its standard error and both choices."""
    curve: Curve = getattr(model, "curve_", model)
    is_squared = getattr(model, "family", "gaussian") == "gaussian"
    usual = "mean squared error" if is_squared else "mean deviance"
    measure = measure or ("minus the score" if hasattr(model, "classes_") else usual)
    ax, mean, spread = (
        _axes(ax, "alpha (the penalty weakens to the right)", measure),
        curve.mean,
        curve.standard_error,
    )
    ax.plot(curve.alphas, mean, color=BLUE, marker="." if len(mean) < 20 else None)
    choices = [("min", "least", "-")]
    if spread.any():
        ax.fill_between(curve.alphas, mean - spread, mean + spread, color=BLUE, alpha=0.18, lw=0)
        choices.append(("1se", "within one standard error", "--"))
    for rule, label, style in choices:
        alpha = curve.alphas[curve.chosen(rule)]  # type: ignore[arg-type]
        ax.axvline(
            alpha, color=ORANGE, linestyle=style, label=f"{label}: {alpha:.3g}", clip_on=False
        )
    _alpha_axis(ax, curve.alphas)
    ax.legend(fontsize="small")
    return ax


@documented_with(model="An estimator that was fitted by descent, or its `loss_history_`.")
def plot_loss(model: Any, ax: Axes | None = None) -> Axes:
    """The objective after each epoch, from an estimator fitted by descent or from its losses."""
    if hasattr(model, "coef_") and not hasattr(model, "loss_history_"):
        raise ValueError('Only solver="gradient", "subgradient" or "proximal" has a loss by epoch.')
    losses, ax = getattr(model, "loss_history_", model), _axes(ax, "epoch", "loss")
    losses = off_device(losses)
    for each in losses if np.ndim(losses[0]) else [losses]:
        ax.plot(np.arange(1, len(each) + 1), each)
    ax.set_xscale("log")
    return ax


def _paired(actual: ArrayLike, predicted: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    actual, predicted = computed_together(actual, predicted)
    return numbers(actual, "actual").ravel(), numbers(predicted, "predicted").ravel()


def _dots(
    ax: Axes, x: np.ndarray, y: np.ndarray, color: str = BLUE, label: str | None = None
) -> None:
    few = len(x) <= 300
    style: dict[str, Any] = {
        "markersize": 4 if few else 2.5,
        "alpha": 0.8 if few else 0.4,
        "rasterized": not few,
    }
    ax.plot(x, y, "o", color=color, markeredgewidth=0, label=label, **style)


@documented
def plot_rows(actual: ArrayLike, predicted: ArrayLike, ax: Axes | None = None) -> Axes:
    """Actual and predicted values, row by row."""
    (actual, predicted), ax = _paired(actual, predicted), _axes(ax, "row", "target")
    rows = np.arange(1, len(actual) + 1)
    if len(rows) <= 300:
        ax.vlines(rows, actual, predicted, color="#c4c4c4", linewidth=0.8)
    _dots(ax, rows, actual, BLUE, "actual")
    _dots(ax, rows, predicted, ORANGE, "predicted")
    ax.legend(
        fontsize="small",
        markerscale=2,
        ncols=2,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        frameon=False,
    )
    return ax


@documented
def plot_predictions(actual: ArrayLike, predicted: ArrayLike, ax: Axes | None = None) -> Axes:
    """Actual against predicted values. A perfect model lies on the diagonal."""
    (actual, predicted), ax = _paired(actual, predicted), _axes(ax, "predicted", "actual")
    _dots(ax, predicted, actual)
    ax.axline((actual[0], actual[0]), slope=1, color=GREY, linewidth=1)
    return ax


@documented
def plot_residuals(actual: ArrayLike, predicted: ArrayLike, ax: Axes | None = None) -> Axes:
    """Residuals against predictions. A curve or a funnel shows what the model misses."""
    (actual, predicted), ax = (
        _paired(actual, predicted),
        _axes(ax, "predicted", "actual − predicted"),
    )
    _dots(ax, predicted, actual - predicted)
    ax.axhline(0, color=GREY, linewidth=1)
    return ax


@documented_with(effects="One for each feature.", most="How many to show.", measure="Their label.")
def plot_effects(
    effects: ArrayLike,
    names: Iterable[str] | None = None,
    ax: Axes | None = None,
    most: int = 15,
    measure: str = "effect",
) -> Axes:
    """The largest effects as bars. Pass coefficients times standard deviations to compare them."""
    effects, ax = numbers(effects, "effects").ravel(), _axes(ax, measure, "")
    order = np.argsort(-np.abs(effects), kind="stable")[: min(most, np.count_nonzero(effects))][
        ::-1
    ]
    ax.barh(range(len(order)), effects[order], color=np.where(effects[order] > 0, BLUE, ORANGE))
    ax.set_yticks(range(len(order)), _names(names, order), parse_math=False, fontsize="small")
    ax.axvline(0, color="black", linewidth=0.6)
    return ax
