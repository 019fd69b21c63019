"""Where a table's numbers may bend, and what its pairs may be made of. The target plays no part."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from shrinkage.data.storage import Array
from shrinkage.tables.pieces import Piece
from shrinkage.tables.schema import Schema
from shrinkage.tables.terms import Value

UNUSUAL = 0.005  # of a number's values, at each end
FEWEST_KNOTS, MOST_KNOTS, ROWS_PER_KNOT = 8, 16, 100  # for each number
MOST_BENDS = 800  # in all; a table of many numbers gets fewer knots for each
# One more knot cuts each outer stretch at this share of its rows, if so many lie beyond it.
TAIL_SHARE, TAIL_ROWS = 0.4, 10
FEWEST_PAIR_KNOTS, MOST_PAIR_KNOTS, ROWS_PER_PATCH = 2, 6, 50  # two numbers' knots make patches
LEVEL_ROWS = 30  # a level with fewer takes part in no pair
KNOT_DIGITS = 2  # beyond the first that tells a knot from its neighbours


@dataclass(frozen=True)
class Basis:
    bends: list[Piece]
    factors: list[Piece]  # a pair is two of these
    terms: Array  # for each factor, the place of its term; a pair's two come from different terms


def usual_range(values: Array) -> tuple[float, float]:
    """That of all but the most extreme values; or of all, if only those vary."""
    low, high = np.quantile(values, (UNUSUAL, 1 - UNUSUAL)).tolist()
    return (low, high) if low < high else (float(values.min()), float(values.max()))


def basis_of(schema: Schema, sample: pl.DataFrame, X: Array) -> Basis:
    """From a sample and its plain features. Only a number that the schema clips may bend."""
    curve_levels = _curve_levels(len(X), sum(isinstance(term, Value) for term in schema.terms()))
    patches = round(np.sqrt(len(X) / ROWS_PER_PATCH))  # along each side
    pair_levels = _even_levels(min(max(patches - 1, FEWEST_PAIR_KNOTS), MOST_PAIR_KNOTS))
    bends, factors, sources = [], [], []
    for place, (_, term, features) in enumerate(schema.placed_terms()):
        own = []
        if isinstance(term, Value) and term.clip:
            column = X[:, features[0]]
            filled = column[sample.get_column(term.inputs[0]).is_not_null().to_numpy()]
            if len(filled) and np.ptp(filled):
                bends += bends_at(features[0], filled, term.clip, curve_levels)
                own = _number_factors(features[0], column, filled, pair_levels)
        elif not isinstance(term, Value):
            own = _level_factors(features, X)
        factors += own
        sources += [place] * len(own)
    return Basis(bends, factors, np.array(sources, int))


def _even_levels(count: int) -> Array:
    return np.arange(1, count + 1) / (count + 1)


def _curve_levels(rows: int, numbers: int) -> Array:
    """The levels of the quantiles at which each number bends."""
    room = MOST_BENDS // max(numbers, 1)
    levels = _even_levels(min(max(rows // ROWS_PER_KNOT, FEWEST_KNOTS), MOST_KNOTS, room))
    tail = TAIL_SHARE * levels[0]
    has_tails = tail * rows >= TAIL_ROWS and len(levels) + 2 <= room
    return np.array([tail, *levels, 1 - tail]) if has_tails else levels


def bends_at(feature: int, values: Array, ends: tuple[float, float], levels: Array) -> list[Piece]:
    """Bends at these quantiles. Each points away from the median, and is 0 on its side."""
    low, high, middle = float(ends[0]), float(ends[1]), np.median(values)
    # Many rows may share an end of the range, such as 0, where a knot would be of no use.
    inside = values[(low < values) & (values < high)]
    knots = np.quantile(inside if len(inside) >= TAIL_ROWS else values, levels, method="lower")
    knots = np.unique(knots)
    return [
        Piece(feature=feature, side="above", low=knot, high=high, origin=knot)
        if knot >= middle
        else Piece(feature=feature, side="below", low=low, high=knot, origin=knot)
        for knot in _rounded(knots[(low < knots) & (knots < high)].tolist(), low, high)
    ]


def _rounded(knots: list[float], low: float, high: float) -> list[float]:
    """Knots are read by people, so they get no more digits than they need."""
    gaps = np.diff([low, *knots, high])
    narrower = np.minimum(gaps[:-1], gaps[1:])
    exponents = np.log10(narrower)
    leading = np.floor(exponents).astype(int)
    digits = KNOT_DIGITS - leading
    return [round(knot, own) for knot, own in zip(knots, digits.tolist(), strict=True)]


def _number_factors(feature: int, column: Array, filled: Array, levels: Array) -> list[Piece]:
    """The centred number and a few bends. All are 0 for a typical row, and so are their pairs."""
    low, high = usual_range(filled)  # a product would magnify the tails
    mean = float(np.clip(column, low, high).mean())
    whole = Piece(feature=feature, side="whole", low=low, high=high, origin=mean)
    return [whole, *bends_at(feature, filled, (low, high), levels)]


def _level_factors(features: range, X: Array) -> list[Piece]:
    counts = X[:, features.start : features.stop].sum(0)
    is_binary = int(len(counts) == 2 and counts.sum() == len(X))  # one level then says it all
    return [
        Piece(feature=feature, side="whole", low=0, high=1, origin=count / len(X))
        for feature, count in zip(features[is_binary:], counts[is_binary:].tolist(), strict=True)
        if LEVEL_ROWS <= count <= len(X) - LEVEL_ROWS
    ]
