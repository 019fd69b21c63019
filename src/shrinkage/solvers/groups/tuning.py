"""How stiff and how long the stages of splitting should be, learned as they go.

The *stiffness* ρ is a power of 2, so that a reflection can be used again. A *rung* is its exponent.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shrinkage.data.storage import Array

LOWEST_RUNG, HIGHEST_RUNG, LONGEST_MOVE = -14, 10, 2
RUNGS_PER_IMBALANCE = 0.6  # at the best ρ the two changes balance, and they part faster than ρ does
WILDEST_IMBALANCE = 8  # that one fit may count for
SAVED_PER_RUNG = 0.3  # of the steps that are left
SHORTEST_STAGE = 4
STAGE_GAIN = 1e5  # more would be lost to single precision
OVERSHOOT = 3  # a stage aims this far within the goal, as one more costs several steps
FINISHED = 1e-3  # a distance that is smaller says nothing of the pace


@dataclass
class Tuning:
    """One stack passes it on to the next."""

    rung: int = 0  # that would have been best for the last stage
    pace: float = 1.0  # the logarithm of what a step divides the error by

    @classmethod
    def at(cls, stiffness: float) -> Self:
        return cls(round(np.log2(np.clip(stiffness, 2.0**LOWEST_RUNG, 2.0**HIGHEST_RUNG))))

    def stage_length(self, distances: Array) -> int:
        steps = min(self._steps_to_go(distances), np.log(STAGE_GAIN) / self.pace)
        return max(round(steps) + 1, SHORTEST_STAGE)

    def saving(self, rung: int, distances: Array) -> float:
        """The steps that a move from this rung to the best is likely to save."""
        return SAVED_PER_RUNG * abs(self.rung - rung) * self._steps_to_go(distances)

    def learn(self, rung: int, steps: int, imbalance: Array, before: Array, after: Array) -> None:
        """From a stage, and the distances at its ends.

        What is slow to settle is w if ρ is too large, and u if it is too small.
        """
        usual = float(imbalance.clip(-WILDEST_IMBALANCE, WILDEST_IMBALANCE).mean())
        move = min(max(round(RUNGS_PER_IMBALANCE * usual), -LONGEST_MOVE), LONGEST_MOVE)
        self.rung = min(max(rung + move, LOWEST_RUNG), HIGHEST_RUNG)
        self.pace = max(float(np.log(before / np.maximum(after, FINISHED)).mean()), 1) / steps

    def _steps_to_go(self, distances: Array) -> float:
        return float(np.log(OVERSHOOT * distances).mean()) / self.pace
