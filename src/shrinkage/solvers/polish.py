"""FISTA until the signs have all but settled, and conjugate gradients on them from then on.

Those need half as many steps, and far fewer where some columns are nearly copies, as words are.
"""

from functools import partial

import numpy as np

from shrinkage.data.columns import Columns
from shrinkage.data.storage import Array
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.fista import Fista
from shrinkage.solvers.iteration import MILD_RIDGE, Iteration
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.stages import OVERSHOOT, STAGE_GAIN, OpenFits, Pace, Players

LEAST_GAIN = 0.7  # a stage that leaves more of the error has failed
SETTLED = 0.1  # of the active coefficients: no more came or went in the last stage


class PolishedFista(Fista):
    """For the lasso and the elastic net."""

    def __init__(self, columns: Columns, penalty: Penalty, pace: Pace) -> None:
        super().__init__(columns, penalty, pace)
        self._begin()

    def _begin(self) -> None:
        super()._begin()
        self._is_settled, self._failures, self._wait = False, 0, 0
        self._distance_before = np.inf  # of the last stage, if that was polished

    def _stage(self, players: Players, now: OpenFits, steps: int) -> tuple[Array, Array]:
        """Momentum carries dependent columns to their kinks, where conjugate gradients stall.

        So after each stage of theirs that fails, FISTA gets twice as many.
        """
        distance = float(now.distances.max())
        if distance > LEAST_GAIN * self._distance_before:
            self._wait, self._failures = 2**self._failures, self._failures + 1
        if self._is_settled and not self._wait:
            self._age, self._distance_before = 0, distance
            return self._polished(players, now, steps), np.zeros_like(now.coefs)
        coefs, moves = super()._stage(players, now, steps)
        changes = np.count_nonzero(np.sign(coefs) != np.sign(now.coefs))
        self._is_settled = bool(changes <= SETTLED * np.count_nonzero(coefs))
        self._wait, self._distance_before = max(self._wait - 1, 0), np.inf
        return coefs, moves

    def _polished(self, players: Players, now: OpenFits, steps: int) -> Array:
        penalty, columns = players.penalty, players.columns
        assert isinstance(penalty, NetPenalty)
        ridge = now.alphas * penalty.l2
        is_mild = ridge.max(initial=0) < MILD_RIDGE
        precision = np.float32 if is_mild else np.float64
        iteration = Iteration(
            columns.roughly_times if is_mild else columns.times,
            partial(np.multiply, precision(1 / (1 + ridge))) if ridge.any() else None,
            penalty,
            now.alphas,
            damping=np.zeros((1, 1)),
            most_products=steps,
            precision=precision,
        )
        share = 1 / np.minimum(OVERSHOOT * now.distances, STAGE_GAIN)
        return iteration.goals(now.coefs, now.corr, share)
