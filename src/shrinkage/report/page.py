"""The HTML report: one page, with no scripts and nothing to fetch."""

import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files
from typing import Any

import matplotlib.style
import numpy as np
from jinja2 import Environment
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shrinkage import plots
from shrinkage.report.text import effects, headline
from shrinkage.selection.curve import Curve
from shrinkage.text import figure, visible
from shrinkage.workflow.intervals import margins
from shrinkage.workflow.model_file import Details, Saved

SHOWN_ROWS = 150
FEWEST_RESIDUALS = 19  # for a 90% interval


def page(saved: Saved, details: Details) -> str:
    environment = Environment(
        autoescape=True, finalize=lambda v: v if isinstance(v, Markup) else visible(v)
    )
    environment.filters["figure"] = figure
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(
        saved=saved,
        headline=headline(saved),
        effects=[effect for effect in effects(saved) if effect.coefficient or effect.frequency],
        margins=margins(saved.residuals, 0.9) if len(saved.residuals) >= FEWEST_RESIDUALS else None,
        exp=np.exp,
        figures=[(title, _svg(draw)) for title, draw in _drawings(saved, details)],
    )


def _drawings(saved: Saved, details: Details) -> Iterator[tuple[str, Callable[..., Axes]]]:
    labels = saved.schema.labels()
    sizes = np.multiply(saved.coefficients, saved.deviations)
    if sizes.any():
        measure = "change in the prediction per standard deviation"
        yield "Largest effects", partial(plots.plot_effects, sizes, labels, measure=measure)
    if saved.curve:
        alphas, mean, spread = np.array(
            [saved.curve.alphas, saved.curve.mean, saved.curve.standard_error]
        )
        curve = Curve(alphas, mean[:, None], mean, spread)
        yield "Choosing alpha", partial(plots.plot_cv, curve, measure=saved.curve.measure)
    if details.pairs is not None:
        actual, predicted = details.pairs.T
        yield (
            "Held-out rows: actual against predicted",
            partial(plots.plot_predictions, actual, predicted),
        )
        yield "Held-out rows: residuals", partial(plots.plot_residuals, actual, predicted)
        yield "The first held-out rows", partial(plots.plot_rows, *details.pairs[:SHOWN_ROWS].T)
    if details.path is not None:
        yield (
            "Coefficients per standard deviation, by alpha",
            partial(plots.plot_path, *details.path, labels),
        )
    if details.losses is not None:
        yield "Loss by epoch", partial(plots.plot_loss, details.losses)
    if saved.stability:
        measure = "share of half-samples that select it"
        yield (
            "Stability",
            partial(plots.plot_effects, saved.stability.frequencies, labels, measure=measure),
        )


def _svg(draw: Callable[..., Axes]) -> Markup:
    """Text stays text, so the browser's fonts draw any script. Matplotlib escapes it."""
    drawing = io.StringIO()
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "shrinkage"}
    # Matplotlib's own defaults come first, so that the caller's settings change nothing.
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        canvas = Figure((6.2, 3.9), layout="constrained")
        draw(ax=canvas.subplots())
        canvas.savefig(
            drawing,
            format="svg",
            dpi=150,
            metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
        )
    svg = drawing.getvalue()
    return Markup(svg[svg.index("<svg") :])
