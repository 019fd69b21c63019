"""What the terminal and the page both say of a model."""

from typing import NamedTuple

import numpy as np

from shrinkage.report.shapes import Shapes
from shrinkage.tables.schema import TIMES
from shrinkage.text import figure
from shrinkage.workflow.model_file import Compared, Saved

SMALL_FACTOR = 0.25  # as a logarithm
TERMS_IN_WORDS = {"linear": "", "curves": "curves", "pairs": "curves and pairs"}


class Coefficient(NamedTuple):
    name: str
    value: float
    per_deviation: float
    frequency: float | None


def coefficients(saved: Saved) -> list[Coefficient]:
    """The features, by how far one standard deviation of each moves the prediction."""
    sizes = np.multiply(saved.coefficients, saved.deviations)
    # Only plain features have a frequency.
    frequencies = [*(saved.stability.frequencies if saved.stability else []), *[None] * len(sizes)]
    rows = zip(saved.schema.labels(), saved.coefficients, sizes.tolist(), frequencies, strict=False)
    return sorted((Coefficient(*row) for row in rows), key=lambda each: -abs(each.per_deviation))


class Effect(NamedTuple):
    name: str  # of a column or a pair
    size: str
    shape: str


def effects(saved: Saved, most: int | None = None) -> list[Effect]:
    """The columns and pairs, by how far each typically moves the prediction."""
    shapes, is_log = Shapes(saved), saved.schema.target.transform
    return [
        Effect(
            TIMES.join(each.columns),
            _as_factor(each.size) if is_log else f"±{figure(each.size)}",
            shapes.in_words(each.columns),
        )
        for each in saved.effects[:most]
    ]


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
    return (
        f"{saved.model.capitalize()} model of {target}{terms}: "
        f"{saved.rows:,} rows, {', '.join(options)}"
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
    ranked = sorted(saved.comparison, key=lambda each: (not is_chosen(saved, each), each.rmse))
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
    before = min(each.rmse for each in plain)
    change = saved.accuracy.rmse / before - 1 if before else 0
    where = f"{abs(change):.0%} {'above' if change > 0 else 'below'}"
    where = "the same as" if where.startswith("0%") else where
    return f"With {', and '.join(added)}, RMSE is {where} the plain model's {figure(before)}."
