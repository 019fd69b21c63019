"""How stiff splitting should be, learned as it goes.

The *stiffness* ρ is a power of 2, so that a reflection can be used again. Its exponent is its
*octave*.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.solvers.stages import Pace

LOWEST_OCTAVE, HIGHEST_OCTAVE, LONGEST_MOVE = -14, 10, 2
# At the best ρ the two changes balance, and they part faster than ρ does.
OCTAVES_PER_IMBALANCE = 0.6
WILDEST_IMBALANCE = 8  # that one fit may count for
SAVED_PER_OCTAVE = 0.3  # of the steps that are left


@dataclass
class Tuning(Pace):
    octave: int = 0  # that would have been best for the last stage

    @classmethod
    def at(cls, stiffness: float) -> Self:
        return cls(
            octave=round(np.log2(np.clip(stiffness, 2.0**LOWEST_OCTAVE, 2.0**HIGHEST_OCTAVE)))
        )

    def saving(self, octave: int, distances: Array) -> float:
        """The steps that a move from this octave to the best is likely to save."""
        return SAVED_PER_OCTAVE * abs(self.octave - octave) * self.steps_to_go(distances)

    def balance(self, octave: int, imbalance: Array) -> None:
        """What is slow to settle is w if ρ is too large, and u if it is too small."""
        usual = float(imbalance.clip(-WILDEST_IMBALANCE, WILDEST_IMBALANCE).mean())
        move = min(max(round(OCTAVES_PER_IMBALANCE * usual), -LONGEST_MOVE), LONGEST_MOVE)
        self.octave = min(max(octave + move, LOWEST_OCTAVE), HIGHEST_OCTAVE)
