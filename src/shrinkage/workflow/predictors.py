"""Fitted models, as far as predicting needs them. They are small, as they travel to the workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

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
    coefs: Array  # with more than two classes, a row for each
    intercept: Any  # a number, or likewise one for each

    @classmethod
    def pruned(cls, schema: Schema, coefs: Array, intercepts: Array) -> Predictor:
        """From a row for each output, without the bends and pairs that none of them uses."""
        schema, kept = schema.pruned(np.any(coefs, axis=0))
        if len(coefs) > 1:
            return cls(schema, coefs[:, kept], intercepts)
        return cls(schema, coefs[0, kept], intercepts.item())

    @cached_property
    def expansion(self) -> Expansion:
        return self.schema.expansion()

    def linear(self, plain: Matrix) -> Array:
        """The linear predictor, from rows of the plain features."""
        return linear_predictor(self.expansion.widened(plain), self.coefs, self.intercept)

    def scores(self, plain: Matrix, offsets: Array) -> Array:
        """By output and row; see `Target.scores`."""
        eta = np.atleast_2d(self.linear(plain).T) + offsets
        return self.schema.target.scores(eta, offsets[:, None])


@dataclass(frozen=True)
class Predictors:
    """The models that one split fitted."""

    chosen: Predictor
    compared: Sequence[Predictor]
    baseline: Array  # the mean of the training targets, by output and for an exposure of 1

    def scores(self, plain: dict[int, Matrix], offsets: Array) -> Array:
        """Those of the chosen model, of each compared model, and of the baseline.

        `plain` holds the rows' plain features, by the identity of a schema's list of columns.
        """
        found = {id(each): each for each in (self.chosen, *self.compared)}
        values = {
            key: each.scores(plain[id(each.schema.columns)], offsets) for key, each in found.items()
        }
        of_baseline = self.chosen.schema.target.loss.link(self.baseline)[:, None] + offsets
        return np.array(
            [*(values[id(each)] for each in (self.chosen, *self.compared)), of_baseline]
        )
