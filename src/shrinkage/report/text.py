"""What the terminal and the page both say of a model."""

from typing import Any, NamedTuple

import numpy as np

from shrinkage.families import LARGEST_EXPONENT
from shrinkage.report.shapes import Shapes
from shrinkage.tables.schema import TIMES
from shrinkage.tables.target import Target
from shrinkage.text import figure
from shrinkage.workflow.model_file import Compared, Saved, SavedEffect

SMALL_FACTOR = 0.25  # as a logarithm
MEASURES = {  # each one's title, and its format unless that is `figure`
    "log_loss": ("Log loss", ""),
    "baseline_log_loss": ("Log loss of the classes' shares", ""),
    "accuracy": ("Accuracy", ".1%"),
    "auc": ("AUC", ".3f"),
    "deviance": ("Mean deviance", ""),
    "baseline_deviance": ("Deviance of predicting the mean", ""),
    "rmse": ("RMSE", ""),
    "baseline_rmse": ("RMSE of predicting the mean", ""),
    "mae": ("Mean absolute error", ""),
    "r2": ("R²", ".3f"),
}
TERMS_IN_WORDS = {"linear": "", "curves": "curves", "pairs": "curves and pairs"}


class Coefficient(NamedTuple):
    name: str
    value: float
    per_deviation: float
    frequency: float | None

    @property
    def ratio(self) -> float:
        """What one more unit of the feature multiplies the odds or the mean by."""
        return float(np.exp(min(self.value, LARGEST_EXPONENT)))


def coefficients(saved: Saved) -> list[Coefficient]:
    """The features, by how far one standard deviation of each moves the prediction."""
    # Only plain features have a frequency.
    frequencies: list[float | None] = [*(saved.stability.frequencies if saved.stability else [])]
    frequencies += [None] * len(saved.deviations)
    labels = saved.schema.labels()
    found = [
        Coefficient(label + ending, value, value * deviation, frequency)
        for ending, own in saved.outputs()
        for label, value, deviation, frequency in zip(
            labels, own.coefficients, saved.deviations, frequencies, strict=False
        )
    ]
    return sorted(found, key=lambda each: -abs(each.per_deviation))


def ratio_heading(target: Target) -> str | None:
    """What the exponential of a coefficient is called, if the family gives it a meaning."""
    if target.is_squared:
        return None
    if not target.has_log_link:
        return "Odds ratio"
    return "Rate ratio" if target.family == "poisson" else "Ratio"


class RankedEffect(NamedTuple):
    name: str
    effect: SavedEffect
    shapes: Shapes  # of the output that it belongs to


def ranked_effects(saved: Saved) -> list[RankedEffect]:
    """Those of all outputs, the largest first."""
    found = []
    for ending, own in saved.outputs():
        shapes = Shapes(own)
        found += [RankedEffect(TIMES.join(e.columns) + ending, e, shapes) for e in own.effects]
    return sorted(found, key=lambda each: -each.effect.size)


class Effect(NamedTuple):
    name: str  # of a column or a pair
    size: str
    shape: str


def effects(saved: Saved, most: int | None = None) -> list[Effect]:
    """The columns and pairs, by how far each typically moves the prediction."""
    is_log = saved.schema.target.is_multiplicative
    return [
        Effect(
            name,
            _as_factor(effect.size) if is_log else f"±{figure(effect.size)}",
            shapes.in_words(effect.columns),
        )
        for name, effect, shapes in ranked_effects(saved)[:most]
    ]


def cards(figures: dict[str, Any]) -> list[tuple[str, str, str]]:
    """The measures of error that are among these: each one's key, title and value."""
    return [
        (key, title, f"{figures[key]:{form}}" if form else figure(figures[key]))
        for key, (title, form) in MEASURES.items()
        if key in figures
    ]


def errors_line(figures: dict[str, Any]) -> str:
    """Such as "RMSE 2.1 (predicting the mean: 3.2)   MAE 1.5   R² 0.571"."""
    values = {key: value for key, _, value in cards(figures)}
    if "log_loss" in values:
        first = (
            f"Log loss {values['log_loss']} (the classes' shares: {values['baseline_log_loss']})"
        )
        others = [
            f"Accuracy {values['accuracy']}",
            *[f"AUC {values.get('auc')}"] * ("auc" in values),
        ]
    else:
        key, title = ("deviance", "Deviance") if "deviance" in values else ("rmse", "RMSE")
        first = f"{title} {values[key]} (predicting the mean: {values[f'baseline_{key}']})"
        others = [f"RMSE {values['rmse']}"] * (key != "rmse") + [
            f"MAE {values['mae']}",
            f"R² {values['r2']}",
        ]
    return "   ".join([first, *others])


def effects_are(target: Target) -> str | None:
    """What the effects and coefficients act on, unless it is the target itself."""
    if target.is_squared:
        return None
    if target.has_log_link:
        return f"Effects multiply the expected {target.label}."
    if target.family == "multinomial":
        return "Effects multiply the odds of the class in brackets against the others."
    if target.classes:
        return f"Effects multiply the odds of {target.classes[1]} against {target.classes[0]}."
    return f"Effects multiply the odds of {target.name}."


def _as_factor(size: float) -> str:
    """Up and down are the same percentage only while that is small."""
    return f"±{100 * size:.2g}%" if size < SMALL_FACTOR else f"×/÷ {np.exp(size):.3g}"


def headline(saved: Saved) -> str:
    target = saved.schema.target.label
    options = [f"alpha {saved.alpha:.4g}"]
    if saved.standard_l1_ratio is not None:
        options.append(f"l1_ratio {saved.standard_l1_ratio:g} on the standardised target")
    elif saved.model == "elastic-net":
        options.append(f"l1_ratio {saved.l1_ratio:g}")
    options += [f"gamma {saved.gamma:g}"] * (saved.model == "relaxed-lasso")
    options += [f"scale {saved.scale}"] * (saved.scale != "standard")
    terms = TERMS_IN_WORDS[saved.terms] and f" with {TERMS_IN_WORDS[saved.terms]}"
    family = saved.schema.target.family
    kind = {"gaussian": "", "binomial": "logistic "}.get(family, f"{family} ") + saved.model
    options += [f"power {saved.schema.target.power:g}"] * (family == "tweedie")
    return (
        f"{kind.capitalize()} model of {target}{terms}: {saved.rows:,} rows, {', '.join(options)}"
    )


def is_chosen(saved: Saved, compared: Compared) -> bool:
    chosen = saved.model, saved.terms, bool(saved.schema.target.transform)
    return (compared.model, compared.terms, compared.log_target) == chosen


def _is_plain(saved: Saved, compared: Compared) -> bool:
    return compared.terms == "linear" and compared.log_target == saved.comparison[0].log_target


def compared_name(saved: Saved, compared: Compared) -> str:
    """Such as "lasso, pairs, log (chosen)"."""
    words = [compared.model, *[compared.terms] * (compared.terms != "linear")]
    words += ["log"] * (compared.log_target != saved.comparison[0].log_target)
    return ", ".join(words) + " (chosen)" * is_chosen(saved, compared)


def shortlist(saved: Saved) -> list[Compared]:
    """The plain models, and one each with curves and with pairs: the chosen or the better."""
    ranked = sorted(saved.comparison, key=lambda each: (not is_chosen(saved, each), each.error))
    best: dict[str, Compared] = {
        each.terms: each for each in reversed(ranked) if each.terms != "linear"
    }
    return [
        each
        for each in saved.comparison
        if _is_plain(saved, each) or is_chosen(saved, each) or each is best.get(each.terms)
    ]


def gain(saved: Saved) -> str | None:
    """What the richer model has gained over the plain one, if the two were compared."""
    plain = [each for each in saved.comparison if _is_plain(saved, each)]
    if len(plain) == len(saved.comparison):
        return None
    if any(is_chosen(saved, each) for each in plain):
        return "The plain linear model is kept, as no richer one was clearly better."
    added = [TERMS_IN_WORDS[saved.terms]] if saved.terms != "linear" else []
    added += ["the logarithm"] * (bool(saved.schema.target.transform) != plain[0].log_target)
    before = min(each.error for each in plain)
    change = saved.error / before - 1 if before else 0
    where = f"{abs(change):.0%} {'above' if change > 0 else 'below'}"
    where = "the same as" if where.startswith("0%") else where
    measure = saved.schema.target.measure_in_words
    return f"With {', and '.join(added)}, {measure} is {where} the plain model's {figure(before)}."
