"""Where each fit of a stack should go next, and which fits get a Hessian of their own for that."""

from dataclasses import dataclass

import numpy as np

from shrinkage import costs
from shrinkage.data.passes import Passes
from shrinkage.data.storage import Array, blocks_of
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.newton.hessians import Library, hessians_at
from shrinkage.solvers.newton.iteration import curvature_on_rows, iterated
from shrinkage.solvers.newton.likelihood import Likelihood
from shrinkage.solvers.newton.pivoting import DenseSystems, pivoted

STACKED_ENTRIES = 2**18  # of the blended Hessians that are solved together
KEPT_ENTRIES = 2**23  # of the Hessians that one pass forms
ITERATED_PREDICTIONS = 2**21  # by fit, output and row, of the fits that iterate together
DRIFT = 0.25  # of the coefficients, between the fits that get the first Hessians
FIRST_HESSIANS = 12


@dataclass(frozen=True)
class Standing:
    """The unfinished fits of a stack. Each array has a row for each."""

    places: Array
    alphas: Array
    coefs: Array
    corr: Array
    damping: Array
    share: Array  # of the violation, that an inexact step may leave
    wasted: Array  # steps that a better Hessian would save


class Steering:
    """One stack's Hessians, or its products with X where those are cheaper."""

    def __init__(self, likelihood: Likelihood, starts: Array, earlier: Array | None) -> None:
        """An `earlier` Hessian, from a fit nearby, serves until it proves poor."""
        self.likelihood = likelihood
        shape = likelihood.count, likelihood.entries, likelihood.width
        self.by_products = likelihood.held is not None and not costs.forms_hessians(*shape)
        self.price = costs.hessian_price(*shape)
        moves = np.linalg.norm(np.diff(starts, axis=0, prepend=starts[:1]), axis=1)
        positions = (moves + 1e-9).cumsum()
        self.library = Library(positions, {} if earlier is None else {0: earlier})

    @property
    def last_hessian(self) -> Array | None:
        known = self.library.known
        return known[max(known)] if known else None

    def goals(self, penalty: NetPenalty, now: Standing, precise: bool) -> Passes[Array]:
        """The minimum of each fit's model. `precise` asks for new Hessians in float64."""
        likelihood, goals = self.likelihood, np.empty_like(now.coefs)
        alphas, damping = now.alphas[:, None], now.damping[:, None]
        if self.by_products:
            outputs = likelihood.frame.family.outputs
            for fits in blocks_of(
                len(goals), 1 + ITERATED_PREDICTIONS // likelihood.count // outputs
            ):
                ridge = alphas[fits] * penalty.l2 + damping[fits]
                curvature = curvature_on_rows(likelihood, now.coefs[fits], ridge)
                model = alphas[fits], damping[fits], now.coefs[fits], now.corr[fits]
                goals[fits] = iterated(curvature, penalty, *model, now.share[fits])
            return goals
        if len(renewed := self._to_renew(now)):
            found = yield from hessians_at(likelihood, now.coefs[renewed], precise)
            self.library.known |= zip(now.places[renewed].tolist(), found, strict=True)
            self.library.keep_for(now.places)
        for fits in blocks_of(len(goals), 1 + STACKED_ENTRIES // likelihood.width**2):
            systems = DenseSystems(self.library.blended(now.places[fits]))
            model = alphas[fits], damping[fits], now.coefs[fits], now.corr[fits]
            goals[fits] = pivoted(systems, penalty, *model)
        return goals

    def _to_renew(self, now: Standing) -> Array:
        """A Hessian is formed wherever neighbouring fits have wasted its price between them."""
        most = 1 + KEPT_ENTRIES // self.likelihood.width**2
        if not self.library.known:
            positions = self.library.positions[now.places]
            count = min(1 + round(np.ptp(positions) / DRIFT), FIRST_HESSIANS, most)
            evenly = (
                np.linspace(positions[0], positions[-1], count) if count > 1 else [positions.mean()]
            )
            return np.unique(np.abs(positions - np.array(evenly)[:, None]).argmin(1))
        due = np.minimum(now.wasted / self.price, 1)
        due *= most / max(due.sum(), most)
        return np.flatnonzero(np.diff(np.floor(due.cumsum() + 0.5), prepend=0))
