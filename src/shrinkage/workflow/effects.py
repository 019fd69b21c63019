"""What each input column, and each pair of them, adds to the linear predictor."""

from collections import defaultdict

import numpy as np

from shrinkage.data.levels import LevelMatrix
from shrinkage.data.storage import Array, Matrix, widened
from shrinkage.tables.pieces import piece_values
from shrinkage.tables.schema import Group, Schema
from shrinkage.workflow.transfers import Transfers


class Effects:
    """Each is measured from its mean, so they sum to a row's predictor less the average row's."""

    def __init__(self, schema: Schema, coefs: Array, means: Array, transfers: Transfers) -> None:
        group_of = schema.groups()
        used: dict[Group, list[int]] = defaultdict(list, {(name,): [] for name in schema.inputs})
        first_pair = len(coefs) - len(schema.pairs)
        for feature in [
            *np.flatnonzero(coefs[:first_pair]).tolist(),
            *range(first_pair, len(coefs)),
        ]:
            used[group_of[feature]].append(feature)
        self.groups = list(used)
        self._features = [np.array(features, int) for features in used.values()]
        self._coefs, self._means = coefs, means

        places = {group: place for place, group in enumerate(self.groups)}
        of_pairs = group_of[first_pair:]
        # What each of the transfers' pieces adds to each group, or takes from it.
        self._pieces = transfers.pieces
        self._moves = np.zeros((len(self.groups), len(self._pieces)))
        for pair, piece, coef in transfers.moves():
            self._moves[places[of_pairs[pair]], piece] -= coef
            self._moves[places[group_of[self._pieces[piece].feature]], piece] += coef

    def of(self, X: Matrix) -> Array:
        """By group and row."""
        found = self._moves @ piece_values(self._pieces, X)
        for effect, features in zip(found, self._features, strict=True):
            coefs = self._coefs[features]
            effect += _times(X, features, coefs) - coefs @ self._means[features]
        return found


def _times(X: Matrix, features: Array, coefs: Array) -> Array:
    if not isinstance(X, LevelMatrix):
        return X[:, features] @ coefs
    if np.isin(features, X.layout.ordinary).all():
        return X.columns(features) @ coefs
    return X @ widened(coefs, features, X.shape[1])
