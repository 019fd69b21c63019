"""Hessians of the loss, of which a few serve a whole stack of fits.

A Hessian steers the steps and does not decide the answer. So it may be in single precision, and a
fit may borrow a blend of its neighbours'.
"""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np

from shrinkage.data.passes import Passes, Question
from shrinkage.data.products import gram_matrix
from shrinkage.data.rows import Batch, total
from shrinkage.data.storage import ALL, Array, Index, Matrix, on_device, scaled
from shrinkage.solvers.iteration import Operator
from shrinkage.solvers.newton.likelihood import Frame, Likelihood
from shrinkage.solvers.tolerances import JITTER

# Of a diagonal entry, times the root of the width: what a float32 Gram matrix cannot tell from 0.
SINGLE_JITTER = 4e-7
LONG_MOVE = 0.05  # of the coefficients
WILDEST_BEND = 10  # a curvature that is further from the expected one may be mere rounding
LEAST_ROOT = 1e-15  # of a row's weight: products of smaller ones would be slow, as subnormals


def hessians_at(likelihood: Likelihood, coefs: Array, precise: bool) -> Passes[Array]:
    """A square matrix for each fit."""
    frame, count = likelihood.frame, likelihood.count
    if likelihood.held is not None and likelihood.size.is_written_out:
        block = frame.moved(likelihood.held)
        weights = row_weights(frame, coefs, count, block)
        grams = np.array(
            [gram_of(likelihood.written_out(precise).X, each) for each in weights], float
        )
    else:
        asked = partial(_gram_sums, frame, coefs, count, precise)
        grams = yield from likelihood.ask(Question(asked, total))
    found = assembled(grams / count, frame.family.outputs)
    diagonals = np.einsum("fii->fi", found)
    diagonals *= 1 + (JITTER if precise else SINGLE_JITTER * np.sqrt(likelihood.features + 1))
    return found


def row_weights(frame: Frame, coefs: Array, count: int, block: Batch) -> Iterator[Array]:
    """The rows' curvatures, about 1 on average, for each fit and each pair of classes in turn."""
    eta = frame.predictor(frame.on_plain_columns(coefs), block)
    weights = block.weights * (count / frame.divisor)
    for curvature in frame.family.curvature(block.y[:, 0], eta):
        if len(curvature) == 1:
            yield curvature[0] * weights
        yield from (first * second * weights for first, second in combinations(curvature, 2))


def pair_count(outputs: int) -> int:
    return max(outputs * (outputs - 1) // 2, 1)


def assembled(grams: Array, outputs: int) -> Array:
    """From blocks by fit and pair of classes, to a matrix for each fit.

    diag(μ) − μμ' is the sum over pairs of μₖμₗ (eₖ − eₗ)(eₖ − eₗ)', in which nothing cancels.
    """
    if outputs == 1:
        return grams
    rows, columns = grams.shape[-2:]
    grams = grams.reshape(-1, pair_count(outputs), rows, columns)
    found = np.zeros((len(grams), outputs, rows, outputs, columns))
    for pair, (first, second) in enumerate(combinations(range(outputs), 2)):
        found[:, first, :, second] = found[:, second, :, first] = -grams[:, pair]
        found[:, first, :, first] += grams[:, pair]
        found[:, second, :, second] += grams[:, pair]
    return found.reshape(len(grams), outputs * rows, outputs * columns)


def _gram_sums(frame: Frame, coefs: Array, count: int, precise: bool, batch: Batch) -> Array:
    side = len(frame.origin) + 1
    grams = np.zeros((len(coefs) * pair_count(frame.family.outputs), side, side))
    for block in frame.blocks(batch, len(coefs)):
        Z = frame.unit_matrix(block.X, precise)
        for gram, weights in zip(grams, row_weights(frame, coefs, count, block), strict=True):
            gram += gram_of(Z, weights)
    return grams


def gram_of(Z: Matrix, weights: Array) -> Array:
    """Z' diag(weights) Z, in the precision of Z."""
    root = np.maximum(np.sqrt(weights), LEAST_ROOT)
    return gram_matrix(scaled(Z, root if on_device(Z) else root.astype(Z.dtype)))


def learned(hessian: Array, move: Array, response: Array) -> Array:
    """The nearest Hessian whose product with the move is the change that it made in the gradient.

    This is the BFGS update. A long move changes the curvature in every direction much as it does
    in its own, so there all is first rescaled (Oren and Luenberger, 1974).
    """
    expected = hessian @ move
    expected_bend, bend = move @ expected, move @ response
    if not 0 < expected_bend / WILDEST_BEND < bend < expected_bend * WILDEST_BEND:
        return hessian
    scale = bend / expected_bend if move @ move > LONG_MOVE**2 else 1
    found = np.array([response / bend, -scale * expected / expected_bend]).T @ [response, expected]
    found += scale * hessian
    return found


class Library:
    """The Hessians that some fits of a stack have, by those fits' places."""

    def __init__(self, positions: Array, known: dict[int, Array]) -> None:
        """`positions` rise along the stack, by as much as the Hessian is likely to change."""
        self.positions, self.known = positions, known

    def add(self, places: Array, hessians: Array, unfinished: Array) -> None:
        """Also forget the Hessians that none of the unfinished fits would blend."""
        self.known |= zip(places.tolist(), hessians, strict=True)
        if len(self.known) > len(places):
            self.known = {place: self.known[place] for place in self._shares(unfinished)[0]}

    def nearest(self, fits: Array) -> Array:
        """For each of these places, that of the nearest Hessian."""
        places, shares = self._shares(fits)
        return np.array(places)[shares.argmax(1)]

    def blended(self, fits: Array, index: Index = ALL) -> Array:
        """For each of these places, a blend of the nearest Hessian on each side."""

        def of_index(hessian: Array) -> Array:
            return hessian if isinstance(index, slice) else hessian.take(index, 0).take(index, 1)

        if len(self.known) == 1 == len(fits):
            return of_index(next(iter(self.known.values())))[None]
        places, shares = self._shares(fits)
        nearby = np.array([of_index(self.known[place]) for place in places])
        return (shares @ nearby.reshape(len(places), -1)).reshape(-1, *nearby.shape[1:])

    def curvature(self, fits: Array) -> tuple[Operator, Array]:
        """The products of those blends, which are never formed; and their diagonals."""
        places, shares = self._shares(fits)
        blending = [slice(own[0], own[-1] + 1) for own in map(np.flatnonzero, shares.T)]
        parts = [
            (self.known[place], rows, own[rows, None])
            for place, rows, own in zip(places, blending, shares.T, strict=True)
        ]

        def times(steps: Array) -> Array:
            found = np.zeros_like(steps)
            for hessian, rows, share in parts:
                found[rows] += share * (steps[rows] @ hessian)
            return found

        return times, shares @ np.array([self.known[place].diagonal() for place in places])

    def _shares(self, fits: Array) -> tuple[list[int], Array]:
        """The places of the Hessians that these fits blend, and by fit the share of each."""
        places = np.array(sorted(self.known))
        between = np.interp(self.positions[fits], self.positions[places], np.arange(len(places)))
        shares = np.maximum(1 - np.abs(between[:, None] - np.arange(len(places))), 0)
        used = shares.any(0)
        return places[used].tolist(), shares[:, used]
