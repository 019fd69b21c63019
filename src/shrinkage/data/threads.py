"""Threads for SciPy's sparse products, each of which uses one by itself.

BLAS's idle threads spin for a tenth of a second after each call, and would keep ours from running.
So a fit to large sparse X *borrows* them: BLAS is held to one thread until that fit ends.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property, wraps
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
lazy from threadpoolctl import ThreadpoolController

from shrinkage import costs
from shrinkage.data.storage import Array, Matrix, is_sparse


class Team(NamedTuple):
    size: int
    helpers: Executor  # all but the fit's own thread


_team: ContextVar[Team | None] = ContextVar("team", default=None)
_borrowed = threading.Lock()  # the limit is the whole process's, so one fit may hold it at a time


def borrowing_threads[**Arguments, Fitted](
    fit: Callable[Arguments, Fitted],
) -> Callable[Arguments, Fitted]:
    """For a public call that takes X among its arguments."""

    @wraps(fit)
    def borrowing(*arguments: Arguments.args, **options: Arguments.kwargs) -> Fitted:
        X: Matrix = next(filter(is_sparse, (*arguments, *options.values())), None)
        if X is None or not costs.borrows_threads(min(X.shape), X.nnz):
            return fit(*arguments, **options)
        with _threads_of_blas():
            return fit(*arguments, **options)

    return borrowing


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _threads_of_blas() -> Iterator[None]:
    size = min((library["num_threads"] for library in _blas().info()), default=1)
    if size < 2 or not _borrowed.acquire(blocking=False):
        yield
        return
    helpers = ThreadPoolExecutor(size - 1)
    token = _team.set(Team(size, helpers))
    try:
        with _blas().limit(limits=1), helpers:
            yield
    finally:
        _team.reset(token)
        _borrowed.release()


class SparseProducts:
    """Those of a compressed sparse matrix with a row of numbers for each fit.

    Borrowed threads take a strip of the matrix each.
    """

    def __init__(self, X: Matrix) -> None:
        self.X, self._strips = X, dict[int, list[tuple[slice, Matrix]]]()

    @cached_property
    def transposed(self) -> SparseProducts:
        return SparseProducts(self.X.T)

    def times(self, rows: Array) -> Array:
        """rows @ X', in whichever order of memory is quickest."""
        X, shares = self.X, _shares(self.X, len(rows))
        if 1 < len(rows) <= costs.FEW_FITS:
            return np.concatenate([self.times(row[None]) for row in rows])
        if shares == 1:
            return (X @ rows.T).T
        columns = np.ascontiguousarray(rows.T)
        if X.format == "csr":
            return np.concatenate(_each(lambda _, strip: strip @ columns, self._cut(shares))).T
        return _total(_each(lambda own, strip: strip @ columns[own], self._cut(shares))).T

    def _cut(self, count: int) -> list[tuple[slice, Matrix]]:
        if count not in self._strips:
            self._strips[count] = _strips(self.X, count)
        return self._strips[count]


class SparseKernel:
    """Products with XX', for X stored by columns. A thread does both halves for its strip."""

    def __init__(self, X: Matrix) -> None:
        # Long rows multiply quicker than short columns.
        by_rows = (strip.tocsr() for _, strip in _strips(X, _shares(X, 1)))
        self._pairs = [(strip, strip.T) for strip in by_rows]

    def times(self, vector: Array) -> Array:
        return _total(_each(lambda strip, transposed: strip @ (transposed @ vector), self._pairs))


def _shares(X: Matrix, fits: int) -> int:
    """How many threads work on a product."""
    team = _team.get()
    return max(min(team.size, costs.sparse_shares(X.nnz, fits)), 1) if team else 1


def _strips(X: Matrix, count: int) -> list[tuple[slice, Matrix]]:
    """Places along the compressed axis that hold equally many entries, each with its strip."""
    inner = np.searchsorted(X.indptr, np.arange(1, count) * X.nnz // count).tolist()
    places = (slice(*ends) for ends in pairwise([0, *inner, len(X.indptr) - 1]))
    return [(own, _strip(X, own)) for own in places]


def _strip(X: Matrix, own: slice) -> Matrix:
    """A view, which slicing and SciPy's constructor would both turn into a copy."""
    starts, length = X.indptr[own.start : own.stop + 1], own.stop - own.start
    shape = (length, X.shape[1]) if X.format == "csr" else (X.shape[0], length)
    strip, entries = type(X)(shape, dtype=X.dtype), slice(starts[0], starts[-1])
    strip.data, strip.indices = X.data[entries], X.indices[entries]
    strip.indptr = starts - starts[0]
    return strip


def _each(product: Callable[[Any, Any], Array], pairs: list[tuple[Any, Any]]) -> list[Array]:
    """The product of each pair. This thread takes the first, and helpers the others."""
    team = _team.get()
    if team is None:
        return [product(*pair) for pair in pairs]
    others = [team.helpers.submit(product, *pair) for pair in pairs[1:]]
    return [product(*pairs[0]), *(other.result() for other in others)]


def _total(parts: list[Array]) -> Array:
    total, *others = parts
    for other in others:
        total += other
    return total
