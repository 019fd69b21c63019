"""Steps under the lasso, ridge or elastic net, by the cheapest method for the stack's size.

few columns           Hessians for a few of the fits, blended for all; exact block pivoting
more, and many rows   the same Hessians; conjugate gradients
a large category      the same Hessians; its levels are eliminated
else                  no Hessians, but products with X; conjugate gradients
"""

from functools import cached_property

import numpy as np

from shrinkage.costs import DENSE_LIMIT
from shrinkage.data.levels import Layout
from shrinkage.data.passes import Passes
from shrinkage.data.storage import ALL, Array, blocks_of
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.iteration import MILD_RIDGE, Iteration
from shrinkage.solvers.newton.curvature import Preconditioner, curvature_on_rows
from shrinkage.solvers.newton.hessians import hessians_at, learned
from shrinkage.solvers.newton.levels import eliminated
from shrinkage.solvers.newton.pivoting import DenseSystems, pivoted
from shrinkage.solvers.newton.size import ITERATED_FITS, PIVOTED_WIDTH, pivots_cheaply
from shrinkage.solvers.newton.steering import USUAL_STEPS, Standing, Steering

STACKED_ENTRIES = 2**18  # of the blended Hessians that are solved together
ITERATED_PREDICTIONS = 2**22  # by fit, output and row, of the fits that iterate together
CLOSE = 0.7  # of its penalty: a coefficient with less pull is unlikely to enter in one step
BLEND_ERROR = 0.01  # so a step on blended Hessians need be no more exact
LAST_RESORT_STEPS = 25  # after which even large Hessians are factorised
MOST_SETBACKS = 5  # of one iteration, after which the stack pivots


class NetSteering(Steering):
    penalty: NetPenalty
    _pivots = False  # whatever the number of columns
    _before: Standing | None = None  # the last step

    @cached_property
    def on_rows(self) -> bool:
        has_kinks = bool(self.penalty.in_norm.any())
        return self.can_multiply and self.size.iterates_on_rows(self.fits, has_kinks)

    @cached_property
    def _preconditioners(self) -> dict[int, Preconditioner]:
        return {}

    def goals(self, now: Standing, step: int) -> Passes[Array]:
        """Fits that struggle get the most exact method."""
        size, struggling = self.size, step > USUAL_STEPS
        wanted = now.drawn(self.penalty, CLOSE).any(0)
        self._pivots |= struggling and size.can_factorise
        self._pivots |= step > LAST_RESORT_STEPS and size.width <= DENSE_LIMIT
        if self._pivots or not self.on_rows:
            self._learn_from_step(now)
            yield from self._renew(now, precise=struggling)
        if layout := self.likelihood.layout:
            return np.array([self._eliminated(layout, now, i) for i in range(len(now.places))])
        if self._pivots or (
            not self.on_rows and pivots_cheaply(int(wanted.sum()), len(now.places))
        ):
            length = 1 + STACKED_ENTRIES // min(size.width, 2 * int(wanted.sum()) + 1) ** 2
            groups = map(now.take, blocks_of(len(now.places), length))
            return np.concatenate([self._pivoted(each) for each in groups])
        predictions = size.rows * size.outputs if self.on_rows else 1
        group_of = now.places // min(ITERATED_FITS, 1 + ITERATED_PREDICTIONS // predictions)
        goals = []
        for group in np.unique(group_of).tolist():
            own = now.take(group_of == group)
            goals.append((yield from self._iterated(own, group, struggling)))
        return np.concatenate(goals)

    def _learn_from_step(self, now: Standing) -> None:
        """A lone fit mends its own Hessian, if a new one would be dear."""
        before, self._before, known = self._before, now, self.library.known
        if before and known and self.fits == 1 and self.price > 1 and not self.likelihood.layout:
            (move,), (response,) = now.coefs - before.coefs, before.corr - now.corr
            known[0] = learned(known[0], move, response)

    def _eliminated(self, layout: Layout, now: Standing, fit: int) -> Array:
        (hessian,) = self.library.blended(now.places[[fit]])
        model = now.alphas.item(fit), now.damping.item(fit, 0), now.coefs[fit], now.corr[fit]
        return eliminated(layout, hessian, self.penalty, *model)

    def _pivoted(self, now: Standing) -> Array:
        """Among many columns, those that are far from entering sit this step out."""
        is_small = self.size.width <= PIVOTED_WIDTH / 2
        index = ALL if is_small else np.flatnonzero(now.drawn(self.penalty, CLOSE).any(0))
        systems, goals = DenseSystems(self.library.blended(now.places, index)), now.coefs.copy()
        point = now.damping[:, index], now.coefs[:, index], now.corr[:, index]
        goals[:, index] = pivoted(systems, self.penalty.take(index), now.alphas, *point)
        return goals

    def _iterated(self, now: Standing, group: int, precise: bool) -> Passes[Array]:
        """Products are rented until they have cost as much as an inverse, which is then bought."""
        ridge, middle = now.alphas * self.penalty.l2 + now.damping, len(now.places) // 2
        if self.on_rows:
            precise |= ridge.max() >= MILD_RIDGE
            times, diagonal, precision = curvature_on_rows(self.likelihood, now.coefs, precise)
        else:
            (times, diagonal), precision = self.library.curvature(now.places), float
        preconditioner = self._preconditioners.setdefault(group, Preconditioner())
        active = np.flatnonzero(now.drawn(self.penalty, 1)[middle])
        price = self.size.inverse_price(len(active), len(now.places), self.on_rows)
        if preconditioner.products >= price:
            if self.on_rows:
                (hessian,) = yield from hessians_at(self.likelihood, now.coefs[[middle]], precise)
                block = hessian.take(active, 0).take(active, 1)
            else:
                (block,) = self.library.blended(now.places[[middle]], active)
            preconditioner.invert(block, active, ridge[middle, active])
        iteration = Iteration(
            times,
            preconditioner.with_diagonal(diagonal + ridge, precision),
            self.penalty,
            now.alphas,
            now.damping,
            most_products=price - preconditioner.products,
            precision=precision,
        )
        goals = iteration.goals(
            now.coefs, now.corr, now.share.clip(0 if self.on_rows else BLEND_ERROR)
        )
        self._pivots |= iteration.setbacks > MOST_SETBACKS and self.size.can_factorise
        preconditioner.products += iteration.products
        return goals
