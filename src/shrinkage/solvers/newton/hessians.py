"""Hessians of the loss, of which a few serve a whole stack of fits.

A Hessian steers the steps and does not decide the answer. So it may be in single precision, and a
fit may borrow a blend of its neighbours'.
"""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np

from shrinkage.data.passes import Passes, Question
from shrinkage.data.rows import Batch, total
from shrinkage.data.storage import Array, Matrix, is_sparse, product, scaled, shifted, to_host
from shrinkage.solvers.newton.likelihood import Frame, Likelihood
from shrinkage.solvers.tolerances import JITTER

SINGLE_JITTER = 2e-6  # of a diagonal entry: what a Gram matrix in float32 cannot tell from 0
LEAST_ROOT = 1e-15  # of a row's weight: products of smaller ones would be slow, as subnormals


def hessians_at(likelihood: Likelihood, coefs: Array, precise: bool) -> Passes[Array]:
    """A square matrix for each fit."""
    frame = likelihood.frame
    asked = partial(_gram_sums, frame, coefs, likelihood.count, precise)
    grams = yield from likelihood.ask(Question(asked, total))
    grams /= likelihood.count
    if not frame.intercept:
        grams[..., -1] = grams[..., -1, :] = 0
    found = assembled(grams, frame.family.outputs)
    diagonals = np.einsum("fii->fi", found)
    diagonals *= 1 + (JITTER if precise else SINGLE_JITTER)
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
        Z = unit_columns(frame, block.X, precise)
        for gram, weights in zip(grams, row_weights(frame, coefs, count, block), strict=True):
            add_gram(gram, Z, weights)
    return grams


def unit_columns(frame: Frame, X: Matrix, precise: bool) -> Matrix:
    """Moved rows on unit-variance columns; for a NumPy array, with the ones after them."""
    if not isinstance(X, np.ndarray):
        centred = shifted(X, frame.centre if frame.centre.any() else None)
        return scaled(centred, frame.inverse_unit, axis=1)
    Z = np.empty((len(X), X.shape[1] + 1), float if precise else np.float32)
    np.multiply(X - frame.centre, frame.inverse_unit, out=Z[:, :-1], casting="same_kind")
    Z[:, -1] = 1
    return Z


def add_gram(gram: Array, Z: Matrix, weights: Array) -> None:
    """Add the weighted products of the `unit_columns` and the ones."""
    root = np.maximum(np.sqrt(weights), LEAST_ROOT)
    if isinstance(Z, np.ndarray):
        rooted = Z * root.astype(Z.dtype)[:, None]
        gram += rooted.T @ rooted
        return
    rooted = scaled(Z, root)
    border = root @ rooted if is_sparse(Z) else product(root, rooted)
    gram[:-1, :-1] += to_host(rooted.T @ rooted)
    gram[-1] += np.append(border, root @ root)
    gram[:-1, -1] += border


class Library:
    """The Hessians that some fits of a stack have, by those fits' places."""

    def __init__(self, positions: Array, known: dict[int, Array]) -> None:
        """`positions` rise along the stack, by as much as the Hessian is likely to change."""
        self.positions, self.known = positions, known

    def blended(self, fits: Array) -> Array:
        """For each of these rising places, a blend of the nearest Hessian on each side."""
        places = np.array(sorted(self.known))
        first = max(int(np.searchsorted(places, fits[0], "right")) - 1, 0)
        places = places[first : np.searchsorted(places, fits[-1]) + 1]
        nearby = np.array([self.known[place] for place in places.tolist()])
        between = np.interp(self.positions[fits], self.positions[places], np.arange(len(places)))
        shares = np.maximum(1 - np.abs(between[:, None] - np.arange(len(places))), 0)
        return (shares @ nearby.reshape(len(places), -1)).reshape(-1, *nearby.shape[1:])

    def keep_for(self, fits: Array) -> None:
        """Forget the Hessians that none of these fits would blend."""
        places = np.array(sorted(self.known))
        before, after = np.searchsorted(places, fits, "right") - 1, np.searchsorted(places, fits)
        needed = places[np.concatenate([before, after]).clip(0, len(places) - 1)]
        self.known = {place: self.known[place] for place in set(needed.tolist())}
