"""How a table becomes X and y. A model file stores this, so that any batch can be predicted."""

from typing import Annotated

import msgspec

from shrinkage.tables.columns import Column, Number
from shrinkage.tables.record import Record
from shrinkage.tables.target import Target
from shrinkage.tables.terms import Term


class Schema(Record, frozen=True, kw_only=True):
    target: Target
    columns: Annotated[list[Column], msgspec.Meta(min_length=1)]
    missing: list[str] = []  # the caller's own tokens for a missing cell
    header: bool = True
    weights: str | None = None
    as_written: bool = False  # the rules of format version 1; see `Reading`

    @property
    def inputs(self) -> list[str]:
        """The table's columns that are read, in their order."""
        return list(dict.fromkeys(column.input for column in self.columns))

    @property
    def numbers(self) -> list[Number]:
        return [column for column in self.columns if isinstance(column, Number)]

    @property
    def plain_numbers(self) -> list[str]:
        """The names of the numbers that have a column of the table to themselves."""
        return [number.name for number in self.numbers if not number.inside]

    def terms(self) -> list[Term]:
        """In the order of X's columns."""
        return [term for column in self.columns for term in column.terms()]

    def labels(self) -> list[str]:
        """One for each column of X."""
        return [label for term in self.terms() for label in term.labels]
