"""Fitted models, as far as predicting needs them. They are small, as they travel to the workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkage.data.prediction import linear_predictor
from shrinkage.data.storage import Array, Matrix
from shrinkage.tables.pieces import Expansion
from shrinkage.tables.schema import Schema
from shrinkage.workflow.settings import ModelName, Terms


class Recipe(NamedTuple):
    """What a model is fitted to."""

    terms: Terms
    log: bool  # of the target


class Entry(NamedTuple):
    """A line of the comparison."""

    model: ModelName
    recipe: Recipe


@dataclass(frozen=True)
class Predictor:
    schema: Schema
    coefs: Array
    intercept: float

    @classmethod
    def pruned(cls, schema: Schema, coefs: Array, intercept: float) -> "Predictor":
        """Without the bends and pairs whose coefficient is 0."""
        schema, kept = schema.pruned(coefs != 0)
        return cls(schema, coefs[kept], intercept)

    @cached_property
    def expansion(self) -> Expansion:
        return self.schema.expansion()

    def linear(self, plain: Matrix) -> Array:
        """The linear predictor, from rows of the plain features."""
        return linear_predictor(self.expansion.widened(plain), self.coefs, self.intercept)

    def predictions(self, plain: Matrix) -> Array:
        """In the target's own units."""
        return self.schema.target.predicted(self.linear(plain))


@dataclass(frozen=True)
class Predictors:
    """The models that one split fitted."""

    chosen: Predictor
    compared: Sequence[Predictor]
    baseline: float  # the mean of the training targets

    def predictions(self, plain: dict[int, Matrix]) -> Array:
        """A row each: the chosen model's, each compared model's, the baseline.

        `plain` holds the rows' plain features, by the identity of a schema's list of columns.
        """
        found = {id(each): each for each in (self.chosen, *self.compared)}
        values = {
            key: each.predictions(plain[id(each.schema.columns)]) for key, each in found.items()
        }
        rows = [values[id(each)] for each in (self.chosen, *self.compared)]
        return np.array([*rows, np.full(len(rows[0]), self.baseline)])
