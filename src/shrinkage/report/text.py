"""Users' text and the model's figures, made fit to show."""

import unicodedata
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from shrinkage.workflow.model_file import Saved


def visible(text: object, most: int | None = None) -> str:
    """The text with control characters spelt out, shortened in the middle to `most` characters."""
    hidden = ("Cc", "Cs", "Zl", "Zp")
    shown = "".join(
        repr(c)[1:-1] if unicodedata.category(c) in hidden or c in "\u202d\u202e\ufffe\uffff" else c
        for c in str(text)
    )
    return (
        shown
        if most is None or len(shown) <= most
        else f"{shown[: most // 2]}…{shown[1 - most // 2 :]}"
    )


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


class Effect(NamedTuple):
    name: str
    coefficient: float
    per_deviation: float
    frequency: float | None


def effects(saved: "Saved") -> list[Effect]:
    """The features, by how far one standard deviation of each moves the prediction."""
    sizes = np.multiply(saved.coefficients, saved.deviations)
    frequencies = saved.stability.frequencies if saved.stability else [None] * len(sizes)
    rows = zip(saved.schema.labels(), saved.coefficients, sizes.tolist(), frequencies, strict=True)
    return sorted((Effect(*row) for row in rows), key=lambda effect: -abs(effect.per_deviation))


def headline(saved: "Saved") -> str:
    target = f"log({saved.schema.target})" if saved.schema.log_target else saved.schema.target
    options = [f"alpha {saved.alpha:.4g}"]
    if saved.standard_l1_ratio is not None:
        options.append(f"l1_ratio {saved.standard_l1_ratio:g} on the standardised target")
    elif saved.model == "elastic-net":
        options.append(f"l1_ratio {saved.l1_ratio:g}")
    options += [f"gamma {saved.gamma:g}"] * (saved.model == "relaxed-lasso")
    options += [f"scale {saved.scale}"] * (saved.scale != "standard")
    return (
        f"{saved.model.capitalize()} model of {target}: {saved.rows:,} rows, {', '.join(options)}"
    )
