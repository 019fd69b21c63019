"""Splitting on a stack of fits that have one Gram matrix. `stage.py` has the step itself.

Steps run in *stages*. Between two, the fits are judged in double precision, and two things are
revised: the *players*, which are the groups that take part, and the *stiffness* ρ.
"""

from dataclasses import dataclass

import numpy as np

from shrinkage.data.columns import Columns
from shrinkage.data.storage import ALL, Array, Index, widened
from shrinkage.solvers.aims import Aim
from shrinkage.solvers.groups.penalty import GroupPenalty
from shrinkage.solvers.groups.reflection import Reflections
from shrinkage.solvers.groups.stage import Stage

CLOSE = 0.95  # of its penalty: a group with this much pull takes part
SHRUNK = 0.8  # of the players' columns: fewer are worth new reflections
FIRST_STAGE, SHORTEST_STAGE, LONGEST_STAGE = 12, 4, 40  # in steps
STAGE_GAIN = 1e5  # more would be lost to single precision
# ρ is a power of 2, so that a reflection can be used again. A *rung* is its exponent.
LOWEST_RUNG, HIGHEST_RUNG, MOST_RUNGS = -14, 10, 2
RUNGS_PER_IMBALANCE = 0.6
SAVED_PER_RUNG, LEAST_SAVING = 0.3, 3  # of the steps that are left; and in steps
LOG = None
MARGIN = 1


@dataclass
class Tuning:
    """What one stack has learned, and the next can start from."""

    rung: int = 0  # that would have been best for the last stage
    pace: float = 1.0  # the logarithm of what a step divides the error by

    @classmethod
    def at(cls, stiffness: float) -> "Tuning":
        return cls(round(np.log2(np.clip(stiffness, 2.0**LOWEST_RUNG, 2.0**HIGHEST_RUNG))))

    def steps_to_go(self, distances: Array) -> float:
        return (float(np.log(distances).mean()) + MARGIN) / self.pace

    def stage_length(self, distances: Array) -> int:
        steps = min(self.steps_to_go(distances), np.log(STAGE_GAIN) / self.pace)
        return max(round(steps) + 1, SHORTEST_STAGE)

    def learn(self, rung: int, imbalance: Array, gains: Array, steps: int) -> None:
        """What is slow to settle is w if ρ is too large, and u if it is too small."""
        move = round(RUNGS_PER_IMBALANCE * float(imbalance.clip(-8, 8).mean()))
        self.rung = min(
            max(rung + min(max(move, -MOST_RUNGS), MOST_RUNGS), LOWEST_RUNG), HIGHEST_RUNG
        )
        self.pace = max(float(np.log(gains).mean()), 1) / steps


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
        found, places = starts.copy(), np.arange(len(fits))
        alphas, coefs, corr = aim.alphas[fits, None], starts, start_corr
        slopes = corr - self.penalty.violation(
            coefs, self.penalty.pull(coefs, corr, alphas), alphas
        )
        distances, longest = aim.distances(fits, coefs, corr), FIRST_STAGE
        size = float(np.abs(coefs).max() + np.abs(corr).max())
        while (is_open := distances > 1).any() and limit:
            if not is_open.all():
                by_fit = places, alphas, coefs, corr, slopes, distances
                places, alphas, coefs, corr, slopes, distances = (each[is_open] for each in by_fit)
            players = self._players_for(alphas, coefs, corr)
            self._restiffen(players, distances)
            stiffness, steps = (
                2.0**players.rung,
                min(self.tuning.stage_length(distances), longest, limit),
            )
            stage, own = Stage(players.penalty, alphas, stiffness, size), players.part
            reflect = players.reflections.at(stiffness)
            moved = stage.run(reflect, own(coefs), own(corr), own(slopes), steps)
            coefs = widened(moved.coefs, players.index, coefs.shape[1])
            found[places], corr = (
                coefs,
                start_corr[places] - self.columns.times(coefs - starts[places]),
            )
            slopes = corr.copy()
            slopes[:, players.index] = moved.slopes
            before, distances = distances, aim.distances(fits[places], coefs, corr)
            self.tuning.learn(
                players.rung, moved.imbalance, before / np.maximum(distances, 1e-3), steps
            )
            self.steps += steps * len(places)
            limit, longest = limit - steps, min(2 * longest, LONGEST_STAGE)
            if LOG:
                LOG(
                    f"  fits {len(places)} m {moved.coefs.shape[1]}/{coefs.shape[1]} rung {players.rung} len {steps} bal {moved.imbalance.mean():.2f} dist {before.max():.0e}->{distances.max():.0e}"
                )
        return found, places[distances > 1]

    def _players_for(self, alphas: Array, coefs: Array, corr: Array) -> Players:
        penalty, grouping, known = self.penalty, self.penalty.grouping, self._players
        is_active = grouping.sums(coefs.reshape(-1, grouping.width).any(0) * 1) > 0
        pulls = penalty.dual_norms_by_group(penalty.clip(corr))
        wanted = is_active | (pulls > CLOSE * alphas).any(0)
        if known and wanted @ grouping.sizes > SHRUNK * known.penalty.grouping.width:
            needed = is_active | (pulls > alphas).any(0)
            if known.chosen[needed].all():
                return known
        index = ALL if wanted.all() and grouping.order is ALL else grouping.columns_of(wanted)
        own, columns = penalty.take(index), self.columns.take(index).of_one_task
        reflections = Reflections(columns, own.units[: own.grouping.width])
        self._players = Players(wanted, index, own, reflections, self.tuning.rung)
        return self._players

    def _restiffen(self, players: Players, distances: Array) -> None:
        """Move to the better rung, if the steps that it saves will pay for its reflection."""
        rungs, rows = abs(self.tuning.rung - players.rung), len(distances) * self.penalty.tasks
        if rungs:
            saved = SAVED_PER_RUNG * rungs * self.tuning.steps_to_go(distances)
            if saved > LEAST_SAVING + players.reflections.price(2.0**self.tuning.rung, rows):
                players.rung = self.tuning.rung
