"""What the terminal and the page both say of a model."""

from typing import NamedTuple

import numpy as np

from shrinkage.workflow.model_file import Saved


class Effect(NamedTuple):
    name: str
    coefficient: float
    per_deviation: float
    frequency: float | None


def effects(saved: Saved) -> list[Effect]:
    """The features, by how far one standard deviation of each moves the prediction."""
    sizes = np.multiply(saved.coefficients, saved.deviations)
    frequencies = saved.stability.frequencies if saved.stability else [None] * len(sizes)
    rows = zip(saved.schema.labels(), saved.coefficients, sizes.tolist(), frequencies, strict=True)
    return sorted((Effect(*row) for row in rows), key=lambda effect: -abs(effect.per_deviation))


def headline(saved: Saved) -> str:
    target = saved.schema.target.label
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
