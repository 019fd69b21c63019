"""Handing the part of a pair that one column alone accounts for to that column's own effect.

The lasso may fit a column's curve through a pair, most of all if the two columns are correlated.
The curve and the pair are then both large, and cancel. So each pair is regressed on pieces of its
two columns, and explanations move that fit from the pair to the columns. No prediction changes.
This is the functional ANOVA of the fitted model, as far as those pieces can express it.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Annotated

import msgspec
import numpy as np

from shrinkage.data.storage import Array, Matrix
from shrinkage.tables.basis import bends_at
from shrinkage.tables.pieces import Piece, piece_values
from shrinkage.tables.record import Record
from shrinkage.tables.schema import Schema
from shrinkage.tables.terms import Value

Place = Annotated[int, msgspec.Meta(ge=0)]
LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])  # of the quantiles at which a transfer may bend
RIDGE = 1e-3  # on unit variances, so that near copies of a column do not get cancelling slopes
WORTH_MOVING = 1e-4  # of the variance of the linear predictor


class Transfer(Record, frozen=True, kw_only=True):
    """A sum of pieces, which goes from the effect of a pair to those of its columns."""

    pair: Place  # the first of the schema's pairs on these two terms
    pieces: list[Place]  # among those of the `Transfers`
    coefs: list[float]


class Transfers(Record, frozen=True, kw_only=True):
    pieces: list[Piece] = []  # centred
    each: list[Transfer] = []

    def __post_init__(self) -> None:
        for transfer in self.each:
            beyond = max(transfer.pieces, default=0) >= len(self.pieces)
            if beyond or len(transfer.pieces) != len(transfer.coefs):
                raise ValueError("a transfer does not match its pieces")

    def moves(self) -> Iterator[tuple[int, int, float]]:
        """The pair, the piece and the coefficient of every part of every transfer."""
        for transfer in self.each:
            for piece, coef in zip(transfer.pieces, transfer.coefs, strict=True):
                yield transfer.pair, piece, coef


def pairs_by_terms(schema: Schema) -> dict[tuple[int, ...], list[int]]:
    """The places of the pairs, by the places of their two terms."""
    term_of = [place for place, term in enumerate(schema.terms()) for _ in term.labels]
    found = defaultdict(list)
    for place, pair in enumerate(schema.pairs):
        found[tuple(term_of[piece.feature] for piece in pair)].append(place)
    return found


def transfers_of(schema: Schema, coefs: Array, X: Matrix) -> Transfers:
    """From some training rows of X."""
    if not schema.pairs:
        return Transfers()
    least, of_pairs = WORTH_MOVING * (X @ coefs).var(), coefs[-len(schema.pairs) :]
    by_term, used, transfers = _centred_pieces(schema, X), dict[Piece, int](), []
    for terms, places in pairs_by_terms(schema).items():
        first, second = (piece_values([schema.pairs[p][i] for p in places], X) for i in (0, 1))
        effect = of_pairs[places] @ (first * second)
        if effect.var() <= least:
            continue
        pieces = [piece for term in terms for piece in by_term[term]]
        values = piece_values(pieces, X)
        slopes = _ridge_slopes(values, effect)
        if (slopes @ values).var() > least:
            own = [used.setdefault(piece, len(used)) for piece in pieces]
            transfers.append(Transfer(pair=places[0], pieces=own, coefs=slopes.tolist()))
    return Transfers(pieces=list(used), each=transfers)


def _centred_pieces(schema: Schema, X: Matrix) -> dict[int, list[Piece]]:
    """By each term in a pair: its indicators, or a number's factors and some more bends."""
    factors: dict[int, dict[Piece, None]] = defaultdict(dict)  # by feature, in order
    for piece in chain(*schema.pairs):
        factors[piece.feature][piece] = None
    found = {}
    for place, (_, term, features) in enumerate(schema.placed_terms()):
        if not any(feature in factors for feature in features):
            continue
        low, high = term.clip if isinstance(term, Value) and term.clip else (0, 1)
        pieces = [Piece(feature=f, side="whole", low=low, high=high, origin=0) for f in features]
        if isinstance(term, Value):
            (column,) = piece_values(pieces, X)
            pieces += [*factors[features[0]], *bends_at(features[0], column, (low, high), LEVELS)]
        means = piece_values(pieces, X).mean(1).tolist()
        found[place] = [
            msgspec.structs.replace(piece, origin=piece.origin + mean)
            for piece, mean in zip(pieces, means, strict=True)
        ]
    return found


def _ridge_slopes(centred: Array, y: Array) -> Array:
    """`centred` has a row for each regressor."""
    lengths = np.linalg.norm(centred, axis=1)
    scale = np.divide(1, lengths, out=np.zeros(len(lengths)), where=lengths > 0)
    unit = centred * scale[:, None]
    return scale * np.linalg.solve(unit @ unit.T + RIDGE * np.eye(len(unit)), unit @ y)
