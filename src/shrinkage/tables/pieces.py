"""Bends and pairs: more columns for X, made from its plain features.

A *piece* is a stretch of one feature's range: it follows the feature there, and is flat outside.
A *bend* is a piece that runs from a knot to one end of the range, so its coefficient is a change of
slope. A *pair* is the product of two pieces. None of them can grow outside the training range.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

import msgspec
import numpy as np

from shrinkage.data.levels import LevelMatrix
from shrinkage.data.storage import Array, Matrix
from shrinkage.tables.record import Record


class Piece(Record, frozen=True, kw_only=True):
    """The feature, held between `low` and `high`, less `origin`."""

    feature: Annotated[int, msgspec.Meta(ge=0)]  # its place among the plain features
    side: Literal["whole", "above", "below"]  # above the knot `low`, or below the knot `high`
    low: float
    high: float
    origin: float

    def __post_init__(self) -> None:
        if not (np.isfinite([self.low, self.high, self.origin]).all() and self.low <= self.high):
            raise ValueError("a bend or a pair has no proper range")

    @property
    def knot(self) -> float:
        return self.low if self.side == "above" else self.high

    def of(self, values: Array) -> Array:
        """At some values of its feature."""
        return np.clip(values, self.low, self.high) - self.origin

    def moved(self, places: Sequence[int]) -> Piece:
        """The same piece, in an X where each feature has this new place."""
        return msgspec.structs.replace(self, feature=places[self.feature])


Pair = tuple[Piece, Piece]


def piece_values(pieces: Sequence[Piece], X: Matrix) -> Array:
    """By piece and row of X."""
    features = np.array([piece.feature for piece in pieces], int)
    limits = np.reshape([(piece.low, piece.high, piece.origin) for piece in pieces], (-1, 3))
    low, high, origin = limits.T[..., None]
    values = (X.columns(features) if isinstance(X, LevelMatrix) else X[:, features]).T
    values = np.ascontiguousarray(values)
    np.clip(values, low, high, out=values)
    values -= origin
    return values


class Expansion:
    """Puts these bends, and then these pairs, after the plain features."""

    def __init__(self, bends: Sequence[Piece], pairs: Sequence[Pair]) -> None:
        self.bends, self.width = bends, len(bends) + len(pairs)
        places: dict[Piece, int] = {}  # many pairs share a factor, which is computed once
        self._pairs = [[places.setdefault(piece, len(places)) for piece in pair] for pair in pairs]
        self._factors = list(places)

    def widened(self, X: Matrix) -> Matrix:
        """Rows that start with the plain features, with the new columns after their last."""
        if not self.width:
            return X
        ordinary = X.ordinary if isinstance(X, LevelMatrix) else X
        rows, before = ordinary.shape
        columns = np.empty((before + self.width, rows))
        columns[:before] = ordinary.T
        of_bends, of_pairs = np.split(columns[before:], [len(self.bends)])
        of_bends[:] = piece_values(self.bends, X)
        factors = list(piece_values(self._factors, X))
        for (first, second), column in zip(self._pairs, of_pairs, strict=True):
            np.multiply(factors[first], factors[second], column)
        if isinstance(X, LevelMatrix):
            return replace(X, layout=X.layout.widened(self.width), ordinary=columns.T)
        return columns.T
