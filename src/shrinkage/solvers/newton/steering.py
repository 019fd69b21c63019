"""Where each fit of a stack should go next, and when it needs a better Hessian for that."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from shrinkage.data.levels import Layout
from shrinkage.data.passes import Passes
from shrinkage.data.storage import Array, Index
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.newton.hessians import Library, hessians_at
from shrinkage.solvers.newton.levels import level_hessians_at
from shrinkage.solvers.newton.likelihood import Likelihood
from shrinkage.solvers.newton.size import LEVEL_HESSIAN_PRICE
from shrinkage.solvers.penalty import Penalty

KEPT_ENTRIES = 2**23  # of the Hessians that one pass forms
USUAL_STEPS = 12  # after which Hessians are in double precision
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
    violations: Array  # the largest
    share: Array  # of the violation, that an inexact step may leave
    wasted: Array  # steps that a better Hessian would save

    def drawn(self, penalty: NetPenalty, share: float) -> Array:
        """By fit, the coefficients that are not 0, or are pulled by this share of their penalty."""
        return (self.coefs != 0) | (np.abs(self.corr) >= share * self.alphas * penalty.l1)

    def take(self, fits: Index) -> Standing:
        return Standing(*(getattr(self, each.name)[fits] for each in fields(self)))


class Steering(ABC):
    """One stack's Hessians."""

    def __init__(
        self,
        likelihood: Likelihood,
        penalty: Penalty,
        starts: Array,
        earlier: Array | None,
        rough: bool,
    ) -> None:
        """An `earlier` Hessian, from a fit nearby, serves until it proves poor."""
        self.likelihood, self.penalty, self.size = likelihood, penalty, likelihood.size
        self.can_multiply = likelihood.held is not None and likelihood.layout is None
        self.fits = len(starts)
        self.first_hessians = FIRST_ROUGH_HESSIANS if rough else FIRST_HESSIANS
        moves = np.linalg.norm(starts[1:] - starts[:-1], axis=1) + 1e-9
        is_worth_keeping = earlier is not None and self.price > 1
        known = {0: earlier} if earlier is not None and is_worth_keeping else {}
        self.library = Library(np.append(0, moves.cumsum()), known)

    @cached_property
    def price(self) -> float:
        """Of a Hessian, in steps of one fit."""
        return LEVEL_HESSIAN_PRICE if self.likelihood.layout else self.size.hessian_price(self.fits)

    @property
    def last_hessian(self) -> Array | None:
        known = self.library.known
        return known[max(known)] if known else None

    @abstractmethod
    def goals(self, now: Standing, step: int) -> Passes[Array]:
        """The minimum of each fit's quadratic model plus its penalty, or a point near it."""

    def _formed(self, coefs: Array, precise: bool) -> Passes[Array]:
        """The Hessians at these rows of coefficients."""
        if self.likelihood.layout:
            return (yield from level_hessians_at(self.likelihood, coefs))
        return (yield from hessians_at(self.likelihood, coefs, precise))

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
            found = yield from self._formed(now.coefs[fits], precise)
            self.library.add(now.places[fits], found, now.places)


def hessian_entries(width: int, layout: Layout | None) -> int:
    return width * (width - (layout.largest if layout else 0))


def _spread(positions: Array, most: int) -> Array:
    """The places of up to so many positions, about `DRIFT` apart."""
    count = min(1 + round((positions[-1] - positions[0]) / DRIFT), most)
    if count == 1:
        return np.array([len(positions) // 2])
    evenly = np.linspace(positions[0], positions[-1], count)
    distances = abs(positions - evenly[:, None])
    nearest = distances.argmin(1)
    return np.unique(nearest)
