"""What the iterative solvers share. They work on a stack of fits that have one Gram matrix.

Steps run in *stages*. Within one, they multiply only differences from its start, so that single
precision is enough. Between two, the fits are judged in double precision, the finished ones leave,
and the *players*, the columns that take part, are picked anew.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from shrinkage.data.columns import Columns
from shrinkage.data.storage import ALL, Array, Index, widened
from shrinkage.solvers.aims import Aim, SmallGap
from shrinkage.solvers.penalty import Penalty

CLOSE = 0.95  # of its penalty: a column with this much pull takes part
SHRUNK = 0.8  # of the players: fewer are worth a new selection
SHORTEST_STAGE, FIRST_STAGE, LONGEST_STAGE = 4, 12, 40  # in steps; the limit doubles to the last
STAGE_GAIN = 1e5  # more would be lost to single precision
OVERSHOOT = 3  # a stage aims this far within the goal, as one more costs several steps
FINISHED = 1e-3  # a distance that is smaller says nothing of the pace
SPAN = 3  # the first alpha of a stack over its last; beyond that, they have little in common
SMALL_STACK = 2**13  # coefficients: a step on fewer is all overhead


class OpenFits(NamedTuple):
    """Each array has a row for each fit that is not finished."""

    places: Array  # in the stack
    alphas: Array  # as a column
    coefs: Array
    corr: Array  # minus the loss's gradient
    state: Array  # what the method keeps for each coefficient
    distances: Array  # from the aim

    def unfinished(self) -> OpenFits:
        is_open = self.distances > 1
        return self if is_open.all() else OpenFits(*(each[is_open] for each in self))

    def on(self, index: Index) -> OpenFits:
        """With some of the columns."""
        if isinstance(index, slice):
            return self
        coefs, corr, state = (each.take(index, 1) for each in (self.coefs, self.corr, self.state))
        return self._replace(coefs=coefs, corr=corr, state=state)


@dataclass(frozen=True)
class Players:
    index: Index
    penalty: Penalty
    columns: Columns


@dataclass
class Pace:
    """One stack passes it on to the next."""

    gain: float = 1.0  # the logarithm of what a step divides the error by

    def steps_to_go(self, distances: Array) -> float:
        return float(np.log(OVERSHOOT * distances).mean()) / self.gain

    def stage_length(self, distances: Array) -> int:
        steps = min(self.steps_to_go(distances), np.log(STAGE_GAIN) / self.gain)
        return max(round(steps) + 1, SHORTEST_STAGE)

    def learn(self, steps: int, before: Array, after: Array) -> None:
        """From the distances at the two ends of a stage."""
        self.gain = max(float(np.log(before / np.maximum(after, FINISHED)).mean()), 1) / steps


class InStages(ABC):
    """`steps` counts those of each fit."""

    largest_stack: ClassVar[int]  # in coefficients

    def __init__(self, columns: Columns, penalty: Penalty, pace: Pace) -> None:
        self.columns, self.penalty, self.pace, self.steps = columns, penalty, pace, 0
        self._players: Players | None = None

    @abstractmethod
    def _fresh_state(self, alphas: Array, coefs: Array, corr: Array) -> Array:
        """For coefficients that have taken no step, or have sat the last stage out."""

    @abstractmethod
    def _stage(self, players: Players, now: OpenFits, steps: int) -> tuple[Array, Array]:
        """The players' coefficients and state after so many steps. `now` covers them alone."""

    def minimised(
        self, aim: Aim, fits: Array, starts: Array, start_corr: Array, limit: int
    ) -> tuple[Array, Array]:
        """These of the aim's fits; and the places of those that `limit` steps do not finish."""
        found, alphas, longest = starts.copy(), aim.alphas[fits, None], FIRST_STAGE
        state = self._fresh_state(alphas, starts, start_corr)
        distances = aim.distances(fits, starts, start_corr)
        now = OpenFits(np.arange(len(fits)), alphas, starts, start_corr, state, distances)
        while len((now := now.unfinished()).places) and limit:
            players, places = self._players_for(now), now.places
            steps = min(self.pace.stage_length(now.distances), longest, limit)
            coefs, state = self._stage(players, now.on(players.index), steps)

            found[places] = coefs = widened(coefs, players.index, found.shape[1])
            corr = start_corr[places] - self.columns.times(coefs - starts[places])
            if players.index is not ALL:
                of_players, state = state, self._fresh_state(now.alphas, coefs, corr)
                state[:, players.index] = of_players
            distances = aim.distances(fits[places], coefs, corr)
            self.pace.learn(steps, now.distances, distances)
            now = OpenFits(places, now.alphas, coefs, corr, state, distances)
            self.steps += steps * len(places)
            limit, longest = limit - steps, min(2 * longest, LONGEST_STAGE)
        return found, now.places

    def _players_for(self, now: OpenFits) -> Players:
        """The last ones, unless they lack a column or have many to spare."""
        penalty, known = self.penalty, self._players
        pulls, held = penalty.entry_alphas(now.corr), now.coefs.any(0) | ~penalty.in_norm
        index = penalty.whole(np.flatnonzero(held | (pulls > CLOSE * now.alphas).any(0)))
        if known and len(index) > SHRUNK * len(known.penalty.l2):
            lacking = held | (pulls > now.alphas).any(0)
            lacking[known.index] = False
            if not lacking.any():
                return known
        chosen: Index = ALL if np.array_equal(index, np.arange(len(held))) else index
        self._players = Players(chosen, penalty.take(chosen), self.columns.take(chosen))
        return self._players


def carried_on(
    penalty: Penalty, solved: Array, wanted: Array, earlier: Array, latest: Array
) -> Array:
    """A start for each wanted alpha, on the line through the optima at the last two solved."""
    if len(solved) < 2 or solved[-2] <= solved[-1]:
        return np.tile(latest, (len(wanted), 1))
    onward = (solved[-1] - wanted[:, None]) / (solved[-2] - solved[-1])
    return penalty.confine(latest + onward * (latest - earlier), np.sign(latest))


Minimiser = Callable[[Array, Array, Array], Array | None]  # of fits, their starts and their `corr`


def in_stacks(solver: InStages, aim: SmallGap, start: Array, minimised: Minimiser) -> Array | None:
    """Coefficients for all the aim's alphas; or None, once the minimiser gives up.

    Each stack starts on the line through the last two fits before it.
    """
    alphas, width = aim.alphas, len(start)
    coefs, done = np.empty((len(alphas), width)), 0
    while done < len(alphas):
        near = int(np.count_nonzero(SPAN * alphas[done:] >= alphas[done]))
        count = min(max(near, SMALL_STACK // width), 1 + solver.largest_stack // width)
        fits = np.arange(done, min(done + count, len(alphas)))
        earlier = coefs[done - 2] if done > 1 else start
        starts = carried_on(aim.penalty, alphas[:done], alphas[fits], earlier, start)
        if (found := minimised(fits, starts, aim.xy - solver.columns.times(starts))) is None:
            return None
        coefs[fits], start, done = found, found[-1], done + len(fits)
    return coefs
