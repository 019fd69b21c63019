"""The way in: which richer models to try, and their place beside the linear ones.

`search.py` finds them on a `Sample`. If that leaves out rows, or a category of many levels,
`refit.py` then fits each split's choice to the whole table.
"""

from dataclasses import replace

from shrinkage.workflow.predictors import Entry, Recipe
from shrinkage.workflow.richer.holding import held_in, with_trends
from shrinkage.workflow.richer.refit import refitted
from shrinkage.workflow.richer.sample import MOST_FEATURES, Sample, searched_width
from shrinkage.workflow.richer.search import Found, search
from shrinkage.workflow.settings import ModelName, Terms
from shrinkage.workflow.task import Outcome, Task

FEWEST_ROWS = 30  # in fewer, a richer model cannot show that it is better


def with_richer_models(task: Task, linear: list[Outcome]) -> list[Outcome]:
    """Each split's outcome, with the richer models that the settings ask for."""
    if task.nesting.in_time and len(task.splits) > 1:  # knots must not know the later rows' range
        each = zip(task.splits, linear, strict=True)
        return [with_richer_models(replace(task, splits=[s]), [own])[0] for s, own in each]
    recipes = _recipes(task)
    if not recipes or (sample := _sample(task)) is None:
        return linear
    # No criterion allows for the ranking of pairs, and no other scaling suits columns of mostly 0.
    task = replace(
        task, settings=replace(task.settings, select="cv", scale="standard", search=None)
    )
    time = task.prepared.fold_column if task.nesting.in_time else None
    logs = dict.fromkeys(recipe.log for recipe in recipes)
    held = {log: held_in(task.schema, sample.frame, log, time) for log in logs}
    found = search(task, sample, held, recipes)
    if not sample.is_whole:
        found = refitted(task, held, found, linear, sample.share)
    return [
        # Under random folds, only the final model meets rows beyond the table's times.
        _joined(task, before, own, goes_on=bool(time) or split == task.nesting.final)
        for split, before, own in zip(task.splits, linear, found, strict=True)
    ]


def _recipes(task: Task) -> list[Recipe]:
    """Those to try beside the plain one, the simplest first."""
    wanted, target = task.settings.wanted_terms, task.schema.target
    plain = Recipe("linear", bool(target.transform))
    if wanted != "auto":
        return [] if wanted == "linear" else [Recipe(wanted, plain.log)]
    is_positive = target.is_squared and task.prepared.profile.spreads[target.name].low > 0
    logs = [True] if plain.log else [False, True] if is_positive else [False]
    kinds: list[Terms] = ["linear", "curves"]
    if not task.settings.positive:  # a product has no direction
        kinds.append("pairs")
    return [Recipe(terms, log) for terms in kinds for log in logs if (terms, log) != plain]


def _sample(task: Task) -> Sample | None:
    """None if the table cannot be searched; or an error, if the terms were asked for by name."""
    width, terms = searched_width(task.schema), task.settings.wanted_terms
    if terms == "auto" and task.prepared.table.rows < FEWEST_ROWS:
        return None
    if not width:
        cause = "needs a column that is no category of many levels."
    elif width > MOST_FEATURES:
        cause = (
            f"takes {MOST_FEATURES} encoded columns at most, and the table has {width:,}. "
            "Leave some out with drop=."
        )
    elif all((sample := Sample.of(task)).inner.values()):
        return sample
    else:
        cause = "needs more rows of positive weight, or fewer folds."
    if terms == "auto":
        return None
    raise ValueError(f"terms={terms!r} {cause}")


def _joined(task: Task, linear: Outcome, found: Found, goes_on: bool) -> Outcome:
    model: ModelName = "lasso" if task.settings.model == "auto" else task.settings.model
    fits = {
        Entry(model, recipe): replace(fit, predictor=with_trends(fit.predictor)) if goes_on else fit
        for recipe, fit in found.fits.items()
    }
    chosen = Entry(model, found.chosen) if found.chosen else linear.chosen
    return Outcome(linear.fits | fits, chosen, linear.baseline)
