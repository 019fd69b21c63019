"""Ridge in spectral form: one decomposition serves every alpha and every target.

With U an orthonormal basis of the fitted values, ridge keeps the share `value / (value + alpha)`
of y's component along each vector of U.
"""

from dataclasses import dataclass

import numpy as np

from shrinkage.data.problem import DesignProblem, Problem
from shrinkage.data.storage import EPS, Array
from shrinkage.solvers.tolerances import JITTER, ROUNDING, TINY, TRUSTED_CONDITION

REFINEMENTS = 2  # rounds that bring a careful fit's residual down to rounding


@dataclass(frozen=True)
class ColumnSpectrum:
    """U = Z @ basis."""

    values: Array  # infinite along free features
    basis: Array
    components: Array  # U'y, one row per target

    def coefs(self, alphas: Array, targets: Array) -> Array:
        return (self.components[targets] / (1 + alphas[:, None] / self.values)) @ self.basis.T


@dataclass(frozen=True)
class CarefulSpectrum(ColumnSpectrum):
    """It keeps the matrix it came from, to refine each fit against it."""

    root: Array
    y: Array  # one row per target
    l2: Array

    def coefs(self, alphas: Array, targets: Array) -> Array:
        coefs = super().coefs(alphas, targets)
        for _ in range(REFINEMENTS):
            residuals = self.y[targets] - coefs @ self.root.T
            pull = residuals @ self.root - alphas[:, None] * self.l2 * coefs
            coefs += (pull @ self.basis / (1 + alphas[:, None] / self.values)) @ self.basis.T
        return coefs


@dataclass(frozen=True)
class RowSpectrum:
    """U is held in full, because the basis of a wide Z would be as large as Z."""

    values: Array
    U: Array
    components: Array
    problem: DesignProblem
    l2: Array

    def coefs(self, alphas: Array, targets: Array) -> Array:
        dual = (self.components[targets] / (self.values + alphas[:, None])) @ self.U.T
        return self.problem.columns.backward(dual) / self.l2


Spectrum = ColumnSpectrum | RowSpectrum


def is_wide(problem: Problem) -> bool:
    return isinstance(problem, DesignProblem) and problem.count <= problem.features


def quick_spectrum(problem: Problem, l2: Array) -> Spectrum:
    """From the smaller of Z'Z and ZZ', in the penalty's units. No feature may be free."""
    inverse = l2**-0.5
    if is_wide(problem):
        assert isinstance(problem, DesignProblem)
        kernel, rank = problem.columns.kernel(inverse), problem.count - problem.intercept
        if problem.intercept:  # lift the intercept's direction to the top, and leave it out
            root = problem.root
            kernel += (2 * np.linalg.norm(kernel) or 1) * root * root[:, None]
        values, U = np.linalg.eigh(kernel)
        return RowSpectrum(
            _floored(values[:rank]), U[:, :rank], problem.y @ U[:, :rank], problem, l2
        )
    values, basis = np.linalg.eigh(problem.columns.gram() * inverse * inverse[:, None])
    values = _floored(values)
    basis *= inverse[:, None]
    basis /= np.sqrt(values)
    return ColumnSpectrum(values, basis, problem.xy @ basis)


def _floored(values: Array) -> Array:
    return np.maximum(values, max(EPS * values.max(initial=0), TINY))


def is_trusted(spectrum: Spectrum, alpha: float) -> bool:
    values = spectrum.values
    return not len(values) or values[-1] < TRUSTED_CONDITION * (values[0] + alpha)


def careful_spectrum(problem: Problem, l2: Array) -> CarefulSpectrum:
    """From singular values on unit-variance columns, so that neither units nor rank do harm.

    1. The free features are fitted in full: they get directions of their own, with value ∞.
    2. The penalised features explain what those leave. Their rank is judged on unit variances.
    3. Only then do the penalty's units come in, as a rotation within what is left.
    """
    root, y, precision = _square_root(problem)
    free, penalised = (l2 == 0).nonzero()[0], l2.nonzero()[0]
    cutoff = precision * np.linalg.norm(root)

    free_U, free_singular, free_V = _truncated_svd(root[:, free], cutoff)
    free_basis = free_V / free_singular  # root[:, free] @ free_basis = free_U
    overlap = free_U.T @ root[:, penalised]

    U, singular, V = _truncated_svd(root[:, penalised] - free_U @ overlap, cutoff)
    values, rotation, coefs_of_U = _in_penalty_units(singular, V, l2[penalised] ** -0.5)
    penalised_basis = coefs_of_U @ rotation

    # A move along a penalised direction comes with the free move that makes up for its overlap.
    basis = np.zeros((len(l2), len(values) + len(free_singular)))
    basis[penalised, : len(values)] = penalised_basis
    basis[free] = np.hstack([-free_basis @ (overlap @ penalised_basis), free_basis])
    values = np.concatenate([values, np.full(len(free_singular), np.inf)])
    components = y.T @ np.hstack([U @ rotation, free_U])
    return CarefulSpectrum(values, basis, components, root, y.T, l2)


def _in_penalty_units(singular: Array, V: Array, spreads: Array) -> tuple[Array, Array, Array]:
    """For columns U diag(singular) V' that the penalty sees with these spreads, three things.

    They are ridge's values; the rotation of U to ridge's directions; and for each vector of U,
    the coefficients of least penalty that give it.
    """
    order = np.argsort(-spreads)  # factorisations keep small rows accurate when they come last
    graded = (V * spreads[:, None])[order]
    if len(singular) < len(V):  # dependent columns: the pseudo-inverse takes the least penalty
        Q, R = np.linalg.qr(graded)
        V = np.empty_like(V)
        V[order] = np.linalg.solve(R, Q.T).T * spreads[order, None]
    _, roots, rotation = np.linalg.svd(graded * singular, full_matrices=False)
    return np.maximum(roots**2, TINY), rotation.T, V / singular


def _truncated_svd(matrix: Array, cutoff: float) -> tuple[Array, Array, Array]:
    U, singular, Vt = np.linalg.svd(matrix, full_matrices=False)
    rank = np.count_nonzero(singular > cutoff)
    return U[:, :rank], singular[:rank], Vt[:rank].T


def _square_root(problem: Problem) -> tuple[Array, Array, float]:
    """A short matrix and targets with the same least-squares problem, and their precision."""
    p = problem.features
    if problem.source is not None:
        triangle = problem.triangle()
        return triangle[:, :p], triangle[:, p:], ROUNDING / 2
    values, V = np.linalg.eigh(problem.columns.gram())
    kept = values > JITTER * values[-1]
    singular, V = np.sqrt(values[kept]), V[:, kept]
    return (V * singular).T, (problem.xy @ V / singular).T, JITTER**0.5 / p
