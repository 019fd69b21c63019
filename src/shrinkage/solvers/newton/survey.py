"""From a least-squares problem's columns to a family's likelihood, on all rows or a sample."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shrinkage.costs import DENSE_LIMIT
from shrinkage.data.moments import dwarfed, shift_for
from shrinkage.data.passes import Passes, Question
from shrinkage.data.problem import Problem
from shrinkage.data.rows import Batch, gathered, in_memory, row_hash, stacked
from shrinkage.data.storage import ALL, Array, is_sparse
from shrinkage.families import Family
from shrinkage.solvers.newton.likelihood import Frame, Likelihood, totals
from shrinkage.solvers.newton.size import Size

HELD_ENTRIES = 2**22  # of dense X, up to which it is converted and shifted once and for all
LARGEST_OFFSET = 300.0  # in size: the square of its exponential must not overflow
SAMPLE_SEED = 2**31 + 1


@dataclass(frozen=True)
class Survey:
    """What one pass finds out about the target."""

    likelihood: Likelihood
    origin: Array  # of its columns, in the caller's units
    unit: float  # a row's usual curvature, by which the likelihood is divided
    means: Array  # of the target, as a column with a row for each output
    intercepts: Array  # near those of the null model
    offset: float  # a typical size of the offsets

    @property
    def is_at_edge(self) -> bool:
        """Whether the null model has no optimum, as when a class has no rows."""
        frame = self.likelihood.frame
        return frame.intercept and frame.family.is_at_edge(self.means)


def surveyed(problem: Problem, family: Family) -> Passes[Survey]:
    """Refuse a target outside the family's range, and set the loss's units."""
    assert problem.source is not None
    width = family.outputs * problem.features
    if not (in_memory(problem.source) or problem.layout) and width > DENSE_LIMIT:
        raise ValueError(
            f"In batches, features times classes may be {DENSE_LIMIT:,} at most, and they are "
            f"{width:,}. Fit the rows in memory, or leave some columns out."
        )
    held = _held(gathered(problem.source)) if in_memory(problem.source) else None
    question = Question(partial(_target_sums, family), totals)
    sums = question.function(held) if held is not None else (yield question)
    means, of_offsets, least_loss, offset = (each / problem.weight for each in sums)
    eta = family.link(means)
    if family.outputs > 1:
        unit = float((means * (1 - means)).mean())
    else:
        unit = family.curvature(family.mean(eta), eta).item()
    frame = _frame(problem, family, problem.weight * (unit or 1), held)
    origin = frame.origin
    if held is not None and (is_sparse(held.X) or len(held) * problem.features <= HELD_ENTRIES):
        held, frame = frame.moved(held), replace(frame, origin=frame.centre, shift=None)
    likelihood = Likelihood(
        frame,
        held,
        problem.count if held is None else len(held),
        float(least_loss) / (unit or 1),
        problem.layout,
    )
    intercepts = (eta - family.link(of_offsets))[:, 0] * problem.intercept
    return Survey(likelihood, origin, unit or 1, means, intercepts, float(offset))


def _held(batch: Batch) -> Batch:
    """Rows without weight are left out, unless that would copy much of a tall X."""
    size = Size(len(batch), batch.X.shape[1], 1, getattr(batch.X, "nnz", None))
    if size.is_worth_copying or not size.can_factorise:
        batch = batch.counted()
    return replace(batch, weight=None) if (batch.weights == 1).all() else batch


def _frame(problem: Problem, family: Family, divisor: float, held: Batch | None) -> Frame:
    """Centring would fill in a sparse column, so it is kept for those that are full anyway."""
    origin, variance = problem.centre, problem.deviation**2
    if problem.layout:
        origin = origin.copy()
        origin[problem.layout.levels] = 0
    elif held is not None and is_sparse(held.X):
        origin = shift_for(origin, variance)
        variance = 0 * variance  # so that any such origin counts as far
    shift = origin if dwarfed(origin, variance, origin).any() else None
    return Frame(family, origin, problem.inverse_unit, problem.intercept, divisor, shift)


def _target_sums(family: Family, batch: Batch) -> tuple[Array, ...]:
    """Of the target, the mean that the offset alone gives, the least loss and the offset's size."""
    counted = ALL if batch.weight is None else batch.weight > 0
    y, weights = batch.y[counted, 0], batch.weights[counted]
    if not (allowed := family.allows(y)).all():
        raise ValueError(
            f"The {family.name} family takes {family.allowed}, but y has {y[~allowed][0]:g}."
        )
    of_offsets, size = family.mean(np.zeros((family.outputs, 1))) * weights.sum(), np.zeros(())
    if batch.offset is not None:
        offset = batch.offset[counted].T
        if np.abs(offset).max(initial=0) > LARGEST_OFFSET:
            raise ValueError(
                f"offset goes up to {np.abs(offset).max():g} in size. It is added to the linear "
                "predictor, so pass the logarithm of an exposure."
            )
        of_offsets, size = family.mean(offset) @ weights[:, None], np.abs(offset).max(0) @ weights
    return family.observed(y) @ weights[:, None], of_offsets, family.least_loss(y) @ weights, size


def sample_of(survey: Survey, weight: float, rows: int) -> Passes[Likelihood]:
    """The likelihood of about so many rows, which stand for all rows of this total weight."""
    whole = survey.likelihood
    drawn = partial(_drawn, whole.frame.family, survey.means, rows / weight)
    held = whole.frame.moved((yield from whole.ask(Question(drawn, stacked))))
    frame = replace(whole.frame, origin=whole.frame.centre, shift=None)
    least_loss = frame.family.least_loss(held.y[:, 0]) @ held.weights / frame.divisor
    return Likelihood(frame, held, len(held), float(least_loss), whole.layout)


def _drawn(family: Family, means: Array, rate: float, batch: Batch) -> Batch:
    """Rare classes and large counts say more, so they are drawn more often and weighted less."""
    rarity = (family.observed(batch.y[:, 0]) / np.where(means > 0, means, 1)).mean(0)
    chance = np.minimum(rate * batch.weights * (1 + rarity) / 2, 1)
    keys = row_hash(np.arange(batch.start, batch.start + len(batch)), SAMPLE_SEED)
    rows = np.flatnonzero(keys / 2.0**64 < chance)
    return replace(batch.take(rows), weight=batch.weights[rows] / chance[rows])
