"""Steps under a group penalty. The fits near one Hessian share it, and are split as a stack."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from shrinkage import costs
from shrinkage.data.columns import Columns, GramColumns, PlainColumns
from shrinkage.data.passes import Passes
from shrinkage.data.storage import ALL, Array, Index, to_host, widened
from shrinkage.solvers.aims import GoodStep
from shrinkage.solvers.fista import Fista, fixed_probe
from shrinkage.solvers.groups.penalty import GroupPenalty
from shrinkage.solvers.groups.quadratic import minimised
from shrinkage.solvers.groups.splitting import Splitting
from shrinkage.solvers.groups.tuning import Tuning
from shrinkage.solvers.iteration import Operator
from shrinkage.solvers.newton.curvature import curvature_on_rows
from shrinkage.solvers.newton.hessians import row_weights
from shrinkage.solvers.newton.levels import as_columns
from shrinkage.solvers.newton.size import SPLITTING_PRICE
from shrinkage.solvers.newton.steering import USUAL_STEPS, Standing, Steering
from shrinkage.solvers.solve import MAX_ITER
from shrinkage.solvers.stages import Pace
from shrinkage.solvers.tolerances import ROUNDING, WELL_WITHIN

SHARING_ERROR = 0.03  # of the violation: a step on another fit's Hessian need be no more exact


class GroupSteering(Steering):
    penalty: GroupPenalty

    def goals(self, now: Standing, step: int) -> Passes[Array]:
        allowed = np.maximum(
            now.share.clip(SHARING_ERROR * (self.fits > 1)) * now.violations, WELL_WITHIN * ROUNDING
        )
        aim = GoodStep(self.penalty, now.alphas[:, 0], now.coefs, now.corr, allowed)
        goals = now.coefs.copy()
        if self.can_multiply and not (self.size.can_factorise or self._is_wide):
            for fit in np.arange(len(goals))[:, None]:
                times, *_ = curvature_on_rows(self.likelihood, goals[fit], precise=True)
                goals[fit] = _by_gradients(Multiplied(times, self.size.width), aim, fit)
            return goals
        yield from self._renew(now, precise=step > USUAL_STEPS)
        nearest = self.library.nearest(now.places)
        for place in np.unique(nearest).tolist():
            splitting, fits = self._splitting(place), np.flatnonzero(nearest == place)
            if self.likelihood.layout and self.size.width > costs.SPARSE_TABLEAU:
                goals[fits] = _by_gradients(splitting.columns, aim, fits)
            else:
                goals[fits] = minimised(splitting, aim, fits, goals[fits], now.corr[fits], MAX_ITER)
        return goals

    @cached_property
    def price(self) -> float:
        return super().price + min(SPLITTING_PRICE, self.fits - 1)

    @cached_property
    def _is_wide(self) -> bool:
        """Whether a Hessian is better kept as the weighted rows that it is the Gram matrix of."""
        size = self.size
        is_plain = self.can_multiply and size.outputs == 1 and size.stored is None
        return is_plain and costs.reflects_by_rows(size.rows, size.width)

    def _formed(self, coefs: Array, precise: bool) -> Passes[Array]:
        likelihood = self.likelihood
        if likelihood.held is None or not self._is_wide:
            return (yield from super()._formed(coefs, precise))
        Z, frame = to_host(likelihood.written_out(precise=True).X), likelihood.frame
        weights = row_weights(frame, coefs, likelihood.count, frame.moved(likelihood.held))
        return np.array([Z.T * np.sqrt(each / likelihood.count) for each in weights])

    @cached_property
    def _splittings(self) -> dict[int, tuple[Array, Splitting]]:
        """By a Hessian's place: that Hessian, and the splitting that has inverted it."""
        return {}

    def _splitting(self, place: int) -> Splitting:
        known, hessian = self._splittings, self.library.known[place]
        if place not in known or known[place][0] is not hessian:
            columns = self._columns(hessian)
            tuning = known[place][1].pace if place in known else Tuning.at(self._usual(columns))
            known[place] = hessian, Splitting(columns, self.penalty, tuning)
            for forgotten in known.keys() - self.library.known.keys():
                del known[forgotten]
        return known[place][1]

    def _usual(self, columns: Columns) -> float:
        """The curvature in no special direction. It falls as classes become separable."""
        probe = fixed_probe(self.size.width)
        return float(columns.times(probe[None])[0] @ probe / (probe @ probe))

    def _columns(self, hessian: Array) -> Columns:
        if layout := self.likelihood.layout:
            return as_columns(layout, hessian)
        return PlainColumns(hessian) if self._is_wide else GramColumns(hessian)


@dataclass(frozen=True)
class Multiplied(Columns):
    """Some of the columns of a Hessian that is known only by its products."""

    whole_times: Operator
    width: int
    index: Index = field(default_factory=lambda: ALL)

    def take(self, index: Index) -> Multiplied:
        return replace(self, index=np.arange(self.width)[self.index][index])

    def gram(self, index: Index | int = ALL) -> Array:
        units = np.eye(len(np.arange(self.width)[self.index]))
        return np.vstack([self.times(unit[None]) for unit in units])[index]

    def times(self, coefs: Array) -> Array:
        return self.whole_times(widened(coefs, self.index, self.width))[:, self.index]


def _by_gradients(columns: Columns, aim: GoodStep, fits: Array) -> Array:
    fista = Fista(columns, aim.penalty, Pace())
    return fista.minimised(aim, fits, aim.starts[fits], aim.start_corr[fits], MAX_ITER)[0]
