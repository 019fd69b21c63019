"""How a table becomes X and y. A model file stores this, so that any batch can be predicted."""

from collections.abc import Iterator
from itertools import accumulate, chain, compress
from typing import Annotated

import msgspec
import numpy as np
import polars as pl

from shrinkage.data.storage import Array
from shrinkage.tables.columns import Column, Date, Number
from shrinkage.tables.pieces import Expansion, Pair, Piece
from shrinkage.tables.record import Record
from shrinkage.tables.target import Target
from shrinkage.tables.terms import Term

TIMES = " × "  # between the two names of a pair
DAY_SECONDS = 86_400

Group = tuple[str, ...]  # one input column, or two


class Schema(Record, frozen=True, kw_only=True):
    """X holds the plain features of the columns' terms, then the bends, then the pairs."""

    target: Target
    columns: Annotated[list[Column], msgspec.Meta(min_length=1)]
    bends: list[Piece] = []
    pairs: list[Pair] = []
    missing: list[str] = []  # the caller's own tokens for a missing cell
    header: bool = True
    weights: str | None = None
    as_written: bool = False  # the rules of format version 1; see `Reading`

    @property
    def inputs(self) -> list[str]:
        """The table's columns that are read, in their order."""
        return list(dict.fromkeys(column.input for column in self.columns))

    @property
    def needed(self) -> list[str]:
        """The columns that a prediction needs: the inputs, and then any exposure."""
        return [*self.inputs, *filter(None, [self.target.exposure])]

    @property
    def numbers(self) -> list[Number]:
        return [column for column in self.columns if isinstance(column, Number)]

    @property
    def plain_numbers(self) -> list[str]:
        """The names of the numbers that have a column of the table to themselves."""
        return [number.name for number in self.numbers if not number.inside]

    @property
    def pieces(self) -> list[Piece]:
        return [*self.bends, *chain(*self.pairs)]

    def weights_of(self, frame: pl.DataFrame) -> Array | None:
        """None if the schema has none, or these rows came without."""
        weights = frame.get_column(self.weights, default=None) if self.weights else None
        return None if weights is None else weights.to_numpy()

    def terms(self) -> list[Term]:
        """In the order of the plain features."""
        return [term for column in self.columns for term in column.terms()]

    def placed_terms(self) -> Iterator[tuple[Column, Term, range]]:
        """Each term, with its column and the places of its features in X."""
        start = 0
        for column in self.columns:
            for term in column.terms():
                yield column, term, range(start, start := start + len(term.labels))

    def starts(self) -> list[int]:
        """The place in X of each column's first feature."""
        widths = (sum(len(term.labels) for term in column.terms()) for column in self.columns)
        return list(accumulate(widths, initial=0))[:-1]

    def expansion(self) -> Expansion:
        return Expansion(self.bends, self.pairs)

    def plain_labels(self) -> list[str]:
        return [label for term in self.terms() for label in term.labels]

    def labels(self) -> list[str]:
        """One for each column of X."""
        plain = self.plain_labels()
        if not (self.bends or self.pairs):
            return plain
        starts = zip(self.starts(), self.columns, strict=True)
        dates = {start for start, column in starts if isinstance(column, Date)}

        def label(piece: Piece) -> str:
            if piece.side == "whole":
                return plain[piece.feature]
            if piece.feature not in dates:
                return f"{plain[piece.feature]} {piece.side} {piece.knot:.15g}"
            time = np.datetime64(round(piece.knot * DAY_SECONDS), "s")
            when = np.datetime_as_string(time).removesuffix("T00:00:00")
            return f"{plain[piece.feature]} {'after' if piece.side == 'above' else 'before'} {when}"

        pairs = (TIMES.join(map(label, pair)) for pair in self.pairs)
        return [*plain, *map(label, self.bends), *pairs]

    def groups(self) -> list[Group]:
        """For each column of X, the inputs that it depends on. A group is one effect."""
        plain = [column.input for column, _, features in self.placed_terms() for _ in features]
        order = {name: place for place, name in enumerate(self.inputs)}
        pairs = ({plain[piece.feature] for piece in pair} for pair in self.pairs)
        return [
            *((name,) for name in plain),
            *((plain[bend.feature],) for bend in self.bends),
            *(tuple(sorted(names, key=order.__getitem__)) for names in pairs),
        ]

    def pruned(self, used: Array) -> tuple[Schema, Array]:
        """Without the bends and pairs that are not `used`; and which columns of X are left."""
        kept = used.copy()
        first_pair = len(kept) - len(self.pairs)
        first_bend = first_pair - len(self.bends)
        kept[:first_bend] = True
        bends = list(compress(self.bends, kept[first_bend:]))
        pairs = list(compress(self.pairs, kept[first_pair:]))
        return msgspec.structs.replace(self, bends=bends, pairs=pairs), kept
