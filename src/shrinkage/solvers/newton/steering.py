"""Where each fit of a stack should go next, by the cheapest method that the stack's size allows.

few columns           Hessians for a few of the fits, blended for all; exact block pivoting
more, and many rows   the same Hessians; conjugate gradients
a large category      the same Hessians; its levels are eliminated
else                  no Hessians, but products with X; conjugate gradients
"""

from dataclasses import dataclass, fields

import numpy as np

from shrinkage.costs import DENSE_LIMIT
from shrinkage.data.levels import Layout
from shrinkage.data.passes import Passes
from shrinkage.data.storage import ALL, Array, Index, blocks_of
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.newton.curvature import Preconditioner, curvature_on_rows
from shrinkage.solvers.newton.hessians import Library, hessians_at
from shrinkage.solvers.newton.iteration import Iteration
from shrinkage.solvers.newton.levels import eliminated, level_hessians_at
from shrinkage.solvers.newton.likelihood import Likelihood
from shrinkage.solvers.newton.pivoting import DenseSystems, pivoted
from shrinkage.solvers.newton.size import (
    ITERATED_FITS,
    LEVEL_HESSIAN_PRICE,
    PIVOTED_WIDTH,
    pivots_cheaply,
)

STACKED_ENTRIES = 2**18  # of the blended Hessians that are solved together
KEPT_ENTRIES = 2**23  # of the Hessians that one pass forms
ITERATED_PREDICTIONS = 2**22  # by fit, output and row, of the fits that iterate together
CLOSE = 0.7  # of its penalty: a coefficient with less pull is unlikely to enter in one step
BLEND_ERROR = 0.01  # so a step on blended Hessians need be no more exact
# After so many steps Hessians are in double precision; and then even large ones are factorised.
USUAL_STEPS, LAST_RESORT_STEPS = 12, 25
MOST_SETBACKS = 5  # of one iteration, after which the stack pivots
DRIFT = 0.4  # of the coefficients, between the fits that get the first Hessians
FIRST_HESSIANS, FIRST_ROUGH_HESSIANS = 12, 4


@dataclass(frozen=True)
class Standing:
    """Some unfinished fits of a stack. Each array has a row for each."""

    places: Array
    alphas: Array  # as a column
    coefs: Array
    corr: Array
    damping: Array  # a ridge on each coefficient's step
    share: Array  # of the violation, that an inexact step may leave
    wasted: Array  # steps that a better Hessian would save

    def drawn(self, penalty: NetPenalty, share: float) -> Array:
        """By fit, the coefficients that are not 0, or are pulled by this share of their penalty."""
        return (self.coefs != 0) | (np.abs(self.corr) >= share * self.alphas * penalty.l1)

    def take(self, fits: Index) -> "Standing":
        return Standing(*(getattr(self, each.name)[fits] for each in fields(self)))


class Steering:
    """One stack's Hessians and preconditioners."""

    def __init__(
        self,
        likelihood: Likelihood,
        penalty: NetPenalty,
        starts: Array,
        earlier: Array | None,
        rough: bool,
    ) -> None:
        """An `earlier` Hessian, from a fit nearby, serves until it proves poor."""
        self.likelihood, self.penalty, self.size = likelihood, penalty, likelihood.size
        can_multiply = likelihood.held is not None and likelihood.layout is None
        has_kinks = bool(penalty.in_norm.any())
        self.on_rows = can_multiply and self.size.iterates_on_rows(len(starts), has_kinks)
        self.price = (
            LEVEL_HESSIAN_PRICE if likelihood.layout else self.size.hessian_price(len(starts))
        )
        self.first_hessians = FIRST_ROUGH_HESSIANS if rough else FIRST_HESSIANS
        moves = np.linalg.norm(starts[1:] - starts[:-1], axis=1) + 1e-9
        is_worth_keeping = earlier is not None and self.price > 1
        known = {0: earlier} if earlier is not None and is_worth_keeping else {}
        self.library = Library(np.append(0, moves.cumsum()), known)
        self._pivots = False  # whatever the number of columns
        self._preconditioners: dict[int, Preconditioner] = {}

    @property
    def last_hessian(self) -> Array | None:
        known = self.library.known
        return known[max(known)] if known else None

    def goals(self, now: Standing, step: int) -> Passes[Array]:
        """The minimum of each fit's model. Fits that struggle get the most exact method."""
        size, struggling = self.size, step > USUAL_STEPS
        wanted = now.drawn(self.penalty, CLOSE).any(0)
        self._pivots |= struggling and size.can_factorise
        self._pivots |= step > LAST_RESORT_STEPS and size.width <= DENSE_LIMIT
        if self._pivots or not self.on_rows:
            yield from self._renew(now, precise=struggling)
        if layout := self.likelihood.layout:
            return np.array([self._eliminated(layout, now, i) for i in range(len(now.places))])
        if self._pivots or (not self.on_rows and pivots_cheaply(wanted.sum(), len(now.places))):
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
            times, diagonal = curvature_on_rows(self.likelihood, now.coefs, precise)
        else:
            times, diagonal = self.library.curvature(now.places)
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
            preconditioner.with_diagonal(diagonal + ridge),
            self.penalty,
            now.alphas,
            now.damping,
            most_products=price - preconditioner.products,
        )
        goals = iteration.goals(
            now.coefs, now.corr, now.share.clip(0 if self.on_rows else BLEND_ERROR)
        )
        self._pivots |= iteration.setbacks > MOST_SETBACKS and self.size.can_factorise
        preconditioner.products += iteration.products
        return goals

    def _renew(self, now: Standing, precise: bool) -> Passes[None]:
        """A Hessian is formed wherever neighbouring fits have wasted its price between them."""
        most = 1 + KEPT_ENTRIES // hessian_entries(self.size.width, self.likelihood.layout)
        if self.library.known:
            due = np.minimum(now.wasted / (1 if precise else self.price), 1)
            due *= most / max(due.sum(), most)
            fits = np.flatnonzero(np.diff(np.floor(due.cumsum() + 0.5), prepend=0))
        else:
            fits = _spread(self.library.positions[now.places], min(self.first_hessians, most))
        if len(fits):
            if self.likelihood.layout:
                found = yield from level_hessians_at(self.likelihood, now.coefs[fits])
            else:
                found = yield from hessians_at(self.likelihood, now.coefs[fits], precise)
            self.library.add(now.places[fits], found, now.places)


def hessian_entries(width: int, layout: Layout | None) -> int:
    return width * (width - (layout.largest if layout else 0))


def _spread(positions: Array, most: int) -> Array:
    """The places of up to so many positions, about `DRIFT` apart."""
    count = min(1 + round((positions[-1] - positions[0]) / DRIFT), most)
    if count == 1:
        return np.array([len(positions) // 2])
    evenly = np.linspace(positions[0], positions[-1], count)
    return np.unique(np.abs(positions - evenly[:, None]).argmin(1))
