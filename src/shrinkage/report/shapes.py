"""The shapes of a saved model's effects: a curve for a column, a surface for a pair."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.tables.columns import Category, Column, Quantity
from shrinkage.tables.pieces import Piece
from shrinkage.tables.terms import Levels, Term, Value
from shrinkage.workflow.model_file import Histogram, Saved
from shrinkage.workflow.transfers import Transfers, pairs_by_terms

GRID_POINTS = 81
MOST_LEVELS = 14  # of a category are drawn: those that move the prediction most
NOTABLE = 0.25  # of a curve's height: a smaller turn is not put into words


@dataclass(frozen=True)
class Axis:
    """The values of one term at which an effect is shown."""

    column: Column
    term: Term
    features: range  # the term's, in X
    points: Array  # of a number; or the features of some levels, with -1 for none
    histogram: Histogram | None = None

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.term, Value)

    @property
    def title(self) -> str:
        """Such as `area`, `city` or `sold weekday`."""
        label = self.term.labels[0]
        if self.is_numeric or label.startswith(f"{self.column.name}="):
            return self.column.name
        return label.rpartition("=")[0] or label

    @property
    def levels(self) -> list[str]:
        if len(self.features) == 1:  # a mark of missing cells
            return ["no", "yes"]
        labels = (self.term.labels[point - self.features.start] for point in self.points)
        return [label.removeprefix(f"{self.title}=") for label in labels]

    def values_of_piece(self, piece: Piece) -> Array:
        """A piece of one of the term's features, at each point."""
        return piece.of(self.points if self.is_numeric else self.points == piece.feature)


@dataclass(frozen=True)
class Shapes:
    saved: Saved

    @cached_property
    def _places(self) -> list[tuple[Column, Term, range]]:
        """For each plain feature: its column, its term, and all that term's features."""
        return [placed for placed in self.saved.schema.placed_terms() for _ in placed[2]]

    @cached_property
    def _coefs(self) -> list[Array]:
        """Of the plain features, the bends and the pairs."""
        plain = len(self._places)
        return np.split(self.saved.coefficients, [plain, plain + len(self.saved.schema.bends)])

    def _axis(self, feature: int) -> Axis:
        column, term, features = self._places[feature]
        if isinstance(term, Value):
            assert isinstance(column, Quantity)
            histogram = self.saved.histograms.get(column.name)
            low, high = (histogram or column).low, (histogram or column).high
            knots = [bend.knot for bend in self.saved.schema.bends if bend.feature == feature]
            points = np.union1d(np.linspace(low, high, GRID_POINTS), np.clip(knots, low, high))
            return Axis(column, term, features, points, histogram)
        points = np.array(features if isinstance(term, Levels) else [-1, feature])
        axis = Axis(column, term, features, points)
        if not isinstance(column, Category):  # the calendar has an order of its own
            return axis
        curve = self._curve(axis)
        weightiest = np.argsort(-(curve**2) * self._shares(axis), kind="stable")[:MOST_LEVELS]
        falling = np.argsort(-curve[weightiest], kind="stable")
        shown = points[weightiest[falling]]
        return replace(axis, points=shown)

    def _shares(self, axis: Axis) -> Array:
        """Of the rows, at each level."""
        shares = np.take(self.saved.means, axis.points)
        return np.where(axis.points < 0, 1 - shares[-1], shares)

    def curves(self, names: Collection[str]) -> list[tuple[Axis, Array]]:
        """What each term of these inputs adds at each of its points, the weightiest term first."""
        starts = {features.start for column, _, features in self._places if column.input in names}
        found = [(axis, self._curve(axis)) for axis in map(self._axis, sorted(starts))]
        found = [(axis, curve) for axis, curve in found if np.ptp(curve)]
        return sorted(found, key=lambda each: -self._spread(*each))

    def _spread(self, axis: Axis, curve: Array) -> float:
        """About the standard deviation of what a term adds."""
        if axis.histogram:
            counts = axis.histogram.counts
            middles = np.linspace(axis.histogram.low, axis.histogram.high, len(counts))
            heights = np.interp(middles, axis.points, curve)
            return float(np.sqrt(np.cov(heights, aweights=counts, ddof=0)))
        return 0.0 if axis.is_numeric else float(np.sqrt(curve**2 @ self._shares(axis)))

    def _curve(self, axis: Axis) -> Array:
        (of_plain, of_bends, _), means = self._coefs, np.array(self.saved.means)
        own = axis.features
        curve = np.full(len(axis.points), -of_plain[own] @ means[own])
        if axis.is_numeric:
            curve += of_plain[own[0]] * axis.points
        else:
            curve += np.where(axis.points < 0, 0, of_plain[axis.points])
        bends = zip(self.saved.schema.bends, of_bends, means[len(of_plain) :], strict=False)
        for bend, coef, mean in bends:
            if bend.feature in own:
                curve += coef * (axis.values_of_piece(bend) - mean)
        return curve + _transferred(axis, self.saved.transfers)

    def surface(self, names: list[str]) -> tuple[Axis, Axis, Array]:
        """What the pair adds, by the points of its two terms. Of several, the two that add most."""
        pairs, coefs = self.saved.schema.pairs, self._coefs[2]
        sizes = np.abs(coefs) * self.saved.deviations[-len(pairs) :]
        own = [
            places
            for places in pairs_by_terms(self.saved.schema).values()
            if {self._places[piece.feature][0].input for piece in pairs[places[0]]} == set(names)
        ]
        places = max(own, key=lambda places: sizes[places].sum())
        first, second = (self._axis(piece.feature) for piece in pairs[places[0]])
        moved = (_transferred(axis, self.saved.transfers, places[0]) for axis in (first, second))
        heights = -np.add.outer(*moved)
        means = self.saved.means[-len(pairs) :]
        for place in places:
            one, other = pairs[place]
            product = np.outer(first.values_of_piece(one), second.values_of_piece(other))
            heights += coefs[place] * (product - means[place])
        return first, second, heights

    def in_words(self, names: list[str]) -> str:
        """How a column's effect runs. A pair's takes a picture."""
        if len(names) > 1 or not (curves := self.curves(names)):
            return ""
        axis, curve = curves[0]
        if axis.is_numeric:
            return f"{axis.title.removeprefix(names[0])} {_course(curve)}".strip()
        if len(axis.features) == 1:
            return f"{'higher' if curve[1] > curve[0] else 'lower'} where missing"
        return f"high for {axis.levels[curve.argmax()]}, low for {axis.levels[curve.argmin()]}"


def _transferred(axis: Axis, transfers: Transfers, only: int | None = None) -> Array:
    """What all pairs, or the `only` one, hand to a term at each of its points."""
    found = np.zeros(len(axis.points))
    for pair, place, coef in transfers.moves():
        if (piece := transfers.pieces[place]).feature in axis.features and only in (None, pair):
            found += coef * axis.values_of_piece(piece)
    return found


def _course(curve: Array) -> str:
    """Such as "rises, then falls"."""
    notable, moves = NOTABLE * np.ptp(curve), [""]
    lowest = highest = curve[0]  # since the last turn
    for value in curve:
        lowest, highest = min(lowest, value), max(highest, value)
        if moves[-1] != "rises" and value - lowest > notable:
            moves, highest = [*moves, "rises"], value
        elif moves[-1] != "falls" and highest - value > notable:
            moves, lowest = [*moves, "falls"], value
    return ", then ".join(moves[1:]) if len(moves) <= 3 else "goes up and down"
