"""Notes on how the fit went, which can be written only once its error is known."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from shrinkage.tables.names import counted, listed, shell
from shrinkage.tables.parts import ROW
from shrinkage.workflow.assessment import BASELINE, CHOSEN, WORST, Assessment
from shrinkage.workflow.dependence import dependence_notes
from shrinkage.workflow.evaluation import evaluate
from shrinkage.workflow.extremes import Fences
from shrinkage.workflow.preparation import Prepared
from shrinkage.workflow.richer.sample import MOST_FEATURES, searched_width
from shrinkage.workflow.runners import Runner
from shrinkage.workflow.settings import Settings
from shrinkage.workflow.training import Trained

# Rows dominate the error if each has this many times the usual square, and together this share.
DOMINANT, DOMINANT_SHARE, FEWEST_ROWS = 30, 0.15, 40
PERFECT = 1e-12  # of the baseline's squared error: what is left is rounding


def all_notes(
    prepared: Prepared, trained: Trained, found: Assessment, settings: Settings, runner: Runner
) -> list[str]:
    """What most needs saying comes first, then the notes on the table, then the details."""
    first, last = [], _dominating_rows(found, prepared, settings)
    if tame := _without_wild_targets(found, prepared):
        first.append(tame)
    elif found.error >= found.errors[BASELINE] > 0:
        baseline = "the classes' shares do" if found.target.classes else "the mean does"
        first.append(f"The model predicts no better than {baseline}.")
    elif found.figures().get("accuracy") == 1 and found.rows >= FEWEST_ROWS:
        first.append(_all_right(trained))
    if shortfall := trained.chosen.shortfall:
        first.append(
            f"The fit did not converge: its duality gap is {shortfall:.2g} of the null loss."
        )
    if settings.log_target and (plain := _plain_rmse(prepared, settings, runner)) < found.error:
        first.append(f"The plain target does better: RMSE {plain:,.6g} without --log-target.")
    first += dependence_notes(prepared, trained, found, settings, runner)
    if settings.wanted_terms == "auto" and searched_width(prepared.schema) > MOST_FEATURES:
        last.append(
            f"Curves and pairs were not tried, as there are over {MOST_FEATURES} encoded columns."
        )
    tuned_otherwise = settings.select != "cv" or settings.scale != "standard" or settings.search
    if tuned_otherwise and not trained.is_plain:
        last.append(
            "--select, --scale and --search apply to the linear models; this one is standardised "
            "and cross-validated. --terms linear keeps to those."
        )
    if settings.drop_outliers:
        dropped = counted(trained.outliers, "outlying row")
        last.append(f"Did not train on {dropped}; they still count in the error.")
    return [*first, *prepared.notes, *last]


def _all_right(trained: Trained) -> str:
    predictor = trained.chosen.predictor
    sizes = np.abs(np.atleast_2d(predictor.coefs)).max(0)[: trained.problem.features]
    name, *_ = predictor.schema.groups()[int((sizes * trained.problem.deviation).argmax())]
    return (
        f"Possible leak: every held-out row is classified rightly, most of all by {name!r}. If "
        f"that is not known before the target is, leave it out with --drop {shell(name)}."
    )


def _without_wild_targets(found: Assessment, prepared: Prepared) -> str | None:
    """Wild targets swamp the error of any model, so say what it is on the other rows."""
    if not (limits := prepared.wild_targets.limits.get(prepared.schema.target.name)):
        return None
    actual, predicted = found.pairs.T
    tame = (limits[0] <= actual) & (actual <= limits[1])
    if tame.all() or not tame.any():
        return None
    rmse = np.sqrt(np.mean((actual - predicted)[tame] ** 2))
    return (
        f"On the rows whose target is not wild, RMSE is {rmse:,.4g}, "
        f"against {actual[tame].std():,.4g} for their mean."
    )


def _plain_rmse(prepared: Prepared, settings: Settings, runner: Runner) -> float:
    """The error without `log_target`; infinite if the logarithm would be chosen all the same."""
    target = structs.replace(prepared.schema.target, transform=None)
    plain = replace(prepared, schema=structs.replace(prepared.schema, target=target))
    trained, found = evaluate(plain, settings, runner)
    return np.inf if trained.final.chosen.recipe.log else found.error


def _dominating_rows(found: Assessment, prepared: Prepared, settings: Settings) -> list[str]:
    """A note on the few rows, if any, that make up much of the squared error."""
    rows, squares = found.rows, found.deviances
    usual = (squares[CHOSEN] - sum(square for square, _, _ in found.worst)) / max(rows - WORST, 1)
    least = max(DOMINANT * usual, PERFECT * squares[CHOSEN])  # `usual` may be lost to rounding
    worst = [row for row in found.worst if row[0] > least]
    share = sum(square for square, _, _ in worst) / (squares[CHOSEN] or 1)
    if (
        rows < FEWEST_ROWS
        or found.target.classes  # where a good model errs, it always errs in few rows
        or share < DOMINANT_SHARE
        or squares[CHOSEN] < PERFECT * squares[BASELINE]
    ):
        return []
    one_file = len({source for _, source, _ in found.worst}) == 1
    places = ", ".join(str(row) if one_file else f"{row} of {source}" for _, source, row in worst)
    subject = f"Rows {places} dominate" if len(worst) > 1 else f"Row {places} dominates"
    whole = "sum of squares" if found.target.is_squared else "deviance"
    note = f"{subject} the error, with {share:.0%} of its {whole}. Check for mistakes there."
    _, _, worst_row = worst[0]
    return [note + _remedy(worst_row, prepared, settings) if one_file else note]


def _remedy(row: int, prepared: Prepared, settings: Settings) -> str:
    """Name the inputs that are extreme in this row, if any are, as clipping then helps."""
    sample = prepared.profile.sample
    if settings.clip or len({part.source for part in prepared.table.parts}) > 1:
        return ""
    worst, fences = sample.filter(sample[ROW] == row), Fences.of(prepared.schema, sample)
    beyond = {
        name
        for name, limits in fences.limits.items()
        if Fences({name: limits}).outside(worst).any()
    }
    extreme = [n.name for n in prepared.schema.numbers if n.name in beyond and not n.clip]
    if not extreme or prepared.schema.target.name in beyond:
        return ""
    return f" The worst is extreme in {listed(extreme)}, which --clip would hold in."
