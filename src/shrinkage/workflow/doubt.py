"""What a table's models are chosen by: the deviance, as if the rows had held one more surprise.

Rows that a model separates without a fault would reward ever more certainty, which the next row
may punish without limit. By Laplace's rule of succession, a surprise has a chance of 1 in rows + 2.
"""

from functools import partial

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.families import Family
from shrinkage.selection.deviance_validation import RowError, row_deviances
from shrinkage.tables.target import Target

SMALL_EVENT = 0.1  # as a quantile of the targets above 0


def choosing_error(target: Target, sample: Array, rows: int) -> RowError:
    """From a `sample` of the target's values in so many rows."""
    chance, events = 1 / (rows + 2), sample[sample > 0]
    if target.classes:
        return partial(_with_wrong_label, chance)
    if target.has_log_link and 0 < len(events) < len(sample):
        return partial(_with_event, chance, np.quantile(events, [SMALL_EVENT]))
    return row_deviances


def _with_wrong_label(chance: float, family: Family, y: Array, eta: Array) -> Array:
    classes = max(family.outputs, 2)
    lead = ((family.observed(y) - 1 / classes) * eta).sum(1) * classes / (classes - 1)
    return row_deviances(family, y, eta) + 2 * chance * lead


def _with_event(chance: float, event: Array, family: Family, y: Array, eta: Array) -> Array:
    """The surprise is a small event, where less than that was predicted."""
    surprise = row_deviances(family, event, np.minimum(eta, family.link(event)))
    return row_deviances(family, y, eta) + chance * surprise
