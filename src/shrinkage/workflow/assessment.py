"""The errors of predictions on rows that took no part in making them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage.data.rows import in_sample
from shrinkage.data.storage import Array, Matrix
from shrinkage.tables.parts import ROW
from shrinkage.tables.schema import Schema
from shrinkage.tables.table import Chunk
from shrinkage.workflow.batches import weights_of

WORST = 5
KEPT_PAIRS = 20_000
LARGEST_LOG = 300  # keeps a wild extrapolation, and its square, finite


def predicted(schema: Schema, coefs: Array, intercepts: Array | float, X: Matrix) -> Array:
    """Predictions in the target's own units: a column for each row of `coefs`, if it has rows."""
    fitted = X @ coefs.T + intercepts
    return np.exp(np.minimum(fitted, LARGEST_LOG)) if schema.log_target else fitted


@dataclass(frozen=True)
class Assessment:
    """Weighted sums over the tested rows. The first predictor is the one that is reported."""

    rows: int
    weight: float
    squares: Array  # of each predictor's errors; the last predicts the training mean
    absolute: float
    moments: Array  # of y about a fixed point, first and second
    worst: list[tuple[float, str, int]]  # the largest squares, with their files and rows
    pairs: Array  # a seeded sample of (number, actual, predicted)

    @property
    def rmse(self) -> Array:
        return np.sqrt(self.squares / self.weight)

    @property
    def mae(self) -> float:
        return self.absolute / self.weight

    @property
    def r2(self) -> float:
        if self.rows < 2:  # one row has no variance to explain
            return np.nan
        spread = self.moments[1] - self.moments[0] ** 2 / self.weight
        if spread <= 1e-14 * self.moments[1]:
            return float(self.squares[0] <= 1e-14 * self.moments[1])
        return float(1 - self.squares[0] / spread)


def assessed(
    schema: Schema, chunk: Chunk, fitted: Array, tested: Array, origin: float, total: int
) -> Assessment:
    """`fitted` has a column per predictor; `total` is the number of rows in all chunks."""
    y, weight = chunk.frame.get_column(schema.target).to_numpy(), weights_of(schema, chunk.frame)
    weight = tested * (1.0 if weight is None else weight)
    errors = np.where(weight[:, None] > 0, y[:, None] - fitted, 0)
    squares, rows = weight * errors[:, 0] ** 2, chunk.frame.get_column(ROW).to_numpy()
    largest = np.argpartition(-squares, WORST)[:WORST] if len(y) > WORST else range(len(y))
    worst = sorted(((float(squares[i]), chunk.source, int(rows[i])) for i in largest), reverse=True)
    kept = (weight > 0) & in_sample(chunk.start, len(chunk), KEPT_PAIRS / total)
    return Assessment(
        rows=int(np.count_nonzero(weight)),
        weight=float(weight.sum()),
        squares=weight @ errors**2,
        absolute=float(weight @ np.abs(errors[:, 0])),
        moments=np.array([weight @ (y - origin), weight @ (y - origin) ** 2]),
        worst=worst,
        pairs=np.column_stack([chunk.start + kept.nonzero()[0], y[kept], fitted[kept, 0]]),
    )


def merged_assessments(parts: Sequence[Assessment]) -> Assessment:
    names = ("rows", "weight", "squares", "absolute", "moments")
    sums: dict[str, Any] = {name: sum(getattr(part, name) for part in parts) for name in names}
    worst = sorted((row for part in parts for row in part.worst), reverse=True)[:WORST]
    return Assessment(**sums, worst=worst, pairs=np.concatenate([part.pairs for part in parts]))


def dominating_rows(found: Assessment) -> list[str]:
    """A note on the few rows, if any, that make up much of the squared error."""
    total = found.squares[0]
    usual = (total - sum(square for square, _, _ in found.worst)) / max(found.rows - WORST, 1)
    worst = [row for row in found.worst if row[0] > 30 * usual]
    share = sum(square for square, _, _ in worst) / (total or 1)
    if found.rows < 40 or share < 0.15 or total < 1e-12 * found.squares[-1]:
        return []
    one_file = len({source for _, source, _ in found.worst}) == 1
    places = ", ".join(str(row) if one_file else f"{row} of {source}" for _, source, row in worst)
    subject = f"Rows {places} dominate" if len(worst) > 1 else f"Row {places} dominates"
    return [
        f"{subject} the error, with {share:.0%} of its sum of squares. Check for mistakes there, "
        "or try --clip, --drop-outliers or --log-target."
    ]
