"""Splitting on a stack of fits that have one Gram matrix. `stage.py` has the step itself.

Steps run in *stages*. Between two, the fits are judged in double precision, and both the stiffness
and the *players*, the groups that take part, are revised.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkage.data.columns import Columns
from shrinkage.data.storage import ALL, Array, Index, widened
from shrinkage.solvers.aims import Aim
from shrinkage.solvers.groups.penalty import GroupPenalty
from shrinkage.solvers.groups.reflection import Reflections
from shrinkage.solvers.groups.stage import Stage
from shrinkage.solvers.groups.tuning import Tuning
from shrinkage.solvers.tolerances import TINY

CLOSE = 0.95  # of its penalty: a group with this much pull takes part
SHRUNK = 0.8  # of the players' columns: fewer are worth new reflections
FIRST_STAGE, LONGEST_STAGE = 12, 40  # in steps; the limit doubles from one to the other
LEAST_SAVING = 3  # in steps, beyond its price, that another stiffness must promise


class OpenFits(NamedTuple):
    """Each array has a row for each fit that is not finished."""

    places: Array  # in the stack
    alphas: Array  # as a column
    coefs: Array
    corr: Array
    slopes: Array  # of the penalty
    distances: Array  # from the aim

    def unfinished(self) -> "OpenFits":
        is_open = self.distances > 1
        return self if is_open.all() else OpenFits(*(each[is_open] for each in self))


@dataclass
class Players:
    chosen: Array  # by group
    index: Index  # of their columns
    penalty: GroupPenalty
    reflections: Reflections
    rung: int  # in use

    def part(self, rows: Array) -> Array:
        return rows if isinstance(self.index, slice) else rows.take(self.index, 1)


class Splitting:
    """`steps` counts those of each fit."""

    def __init__(self, columns: Columns, penalty: GroupPenalty, tuning: Tuning) -> None:
        self.columns, self.penalty, self.tuning = columns, penalty, tuning
        self.steps = 0
        self._players: Players | None = None

    def minimised(
        self, aim: Aim, fits: Array, starts: Array, start_corr: Array, limit: int
    ) -> tuple[Array, Array]:
        """These of the aim's fits; and the places of those that `limit` steps do not finish."""
        found, longest = starts.copy(), FIRST_STAGE
        now = self._at_start(aim, fits, starts, start_corr).unfinished()
        while len(now.places) and limit:
            players, places = self._players_for(now), now.places
            self._restiffen(players, now.distances)
            steps = min(self.tuning.stage_length(now.distances), longest, limit)
            point = players.part(now.coefs), players.part(now.corr), players.part(now.slopes)
            stage = Stage(players.penalty, now.alphas, 2.0**players.rung, *point)
            moved = stage.run(players.reflections.at(2.0**players.rung), steps)

            found[places] = coefs = widened(moved.coefs, players.index, found.shape[1])
            corr = start_corr[places] - self.columns.times(coefs - starts[places])
            slopes = moved.slopes
            if players.index is not ALL:
                slopes = self._slopes_at_zero(now.alphas, corr)
                slopes[:, players.index] = moved.slopes
            distances = aim.distances(fits[places], coefs, corr)
            self.tuning.learn(players.rung, steps, moved.imbalance, now.distances, distances)
            now = OpenFits(places, now.alphas, coefs, corr, slopes, distances).unfinished()
            self.steps += steps * len(places)
            limit, longest = limit - steps, min(2 * longest, LONGEST_STAGE)
        return found, now.places

    def _at_start(self, aim: Aim, fits: Array, coefs: Array, corr: Array) -> OpenFits:
        """Of the slopes that the penalty has there, those nearest to `corr` are taken."""
        alphas = aim.alphas[fits, None]
        violation = self.penalty.violation(coefs, self.penalty.pull(coefs, corr, alphas), alphas)
        distances = aim.distances(fits, coefs, corr)
        return OpenFits(np.arange(len(fits)), alphas, coefs, corr, corr - violation, distances)

    def _slopes_at_zero(self, alphas: Array, corr: Array) -> Array:
        """A longer one than the penalty has would throw a group that joins far off."""
        pulls = self.penalty.dual_norms_by_group(self.penalty.clip(corr))
        return self.penalty.grouping.scaled(corr, alphas / np.maximum(pulls, alphas + TINY))

    def _players_for(self, now: OpenFits) -> Players:
        """The last ones, unless they lack a group or have many to spare."""
        penalty, grouping, known = self.penalty, self.penalty.grouping, self._players
        is_active = grouping.any(now.coefs)
        pulls = penalty.dual_norms_by_group(penalty.clip(now.corr))
        wanted = is_active | (pulls > CLOSE * now.alphas).any(0)
        if known and wanted @ grouping.sizes > SHRUNK * known.penalty.grouping.width:
            needed = is_active | (pulls > now.alphas).any(0)
            if known.chosen[needed].all():
                return known
        index = ALL if wanted.all() and grouping.order is ALL else grouping.columns_of(wanted)
        own, columns = penalty.take(index), self.columns.take(index).of_one_task
        reflections = Reflections(columns, own.units[: own.grouping.width])
        self._players = Players(wanted, index, own, reflections, self.tuning.rung)
        return self._players

    def _restiffen(self, players: Players, distances: Array) -> None:
        """Move to the best rung, if the steps that it saves will pay for its reflection."""
        best, rows = self.tuning.rung, len(distances) * self.penalty.tasks
        if best != players.rung:
            price = LEAST_SAVING + players.reflections.price(2.0**best, rows)
            players.rung = (
                best if self.tuning.saving(players.rung, distances) > price else players.rung
            )
