"""The shapes of a saved model's effects: a curve for a column, a surface for a pair."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.tables.columns import Column, Quantity
from shrinkage.tables.pieces import Piece
from shrinkage.tables.terms import Levels, Term, Value
from shrinkage.workflow.model_file import Saved

GRID_POINTS = 81
MOST_LEVELS = 24  # that are drawn; of more, those that move the prediction most
NOTABLE = 0.15  # of a curve's height: a smaller turn is not put into words


@dataclass(frozen=True)
class Axis:
    """The values of one term at which an effect is shown."""

    column: Column
    term: Term
    features: range  # the term's, in X
    points: Array  # of a number; or the features of some levels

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

    def values_of(self, feature: int) -> Array:
        """One of the term's features, at each point."""
        return self.points if self.is_numeric else (self.points == feature).astype(float)

    def values_of_piece(self, piece: Piece) -> Array:
        return piece.of(self.values_of(piece.feature))


@dataclass(frozen=True)
class Shapes:
    saved: Saved

    @cached_property
    def _places(self) -> list[tuple[Column, Term, range]]:
        """For each plain feature: its column, its term, and all that term's features."""
        places: list[tuple[Column, Term, range]] = []
        for column in self.saved.schema.columns:
            for term in column.terms():
                features = range(len(places), len(places) + len(term.labels))
                places += [(column, term, features)] * len(features)
        return places

    @cached_property
    def _coefs(self) -> list[Array]:
        """Of the plain features, the bends and the pairs."""
        plain = len(self._places)
        return np.split(self.saved.coefficients, [plain, plain + len(self.saved.schema.bends)])

    def _axis(self, feature: int) -> Axis:
        column, term, features = self._places[feature]
        if isinstance(term, Value):
            assert isinstance(column, Quantity)
            knots = [bend.origin for bend in self.saved.schema.bends if bend.feature == feature]
            grid = np.linspace(*term.clip or (column.low, column.high), GRID_POINTS)
            return Axis(column, term, features, np.union1d(grid, knots))
        points = np.array(features if isinstance(term, Levels) else [-1, feature])
        if len(points) > MOST_LEVELS:
            sizes = np.abs(self._coefs[0][points]) * np.take(self.saved.deviations, points)
            points = np.sort(points[np.argsort(-sizes, kind="stable")[:MOST_LEVELS]])
        return Axis(column, term, features, points)

    def curves(self, name: str) -> list[tuple[Axis, Array]]:
        """What each term of an input adds at each of its points, the term that moves most first."""
        starts = {features.start for column, _, features in self._places if column.input == name}
        found = [(axis, self._curve(axis)) for axis in map(self._axis, sorted(starts))]
        found = [(axis, curve) for axis, curve in found if np.ptp(curve)]
        return sorted(found, key=lambda each: -self._spread(*each))

    def _spread(self, axis: Axis, curve: Array) -> float:
        if axis.is_numeric:
            return float(curve.std())
        deviations = np.take(self.saved.deviations, axis.features)
        return float(np.linalg.norm(self._coefs[0][axis.features] * deviations))

    def _curve(self, axis: Axis) -> Array:
        (of_plain, of_bends, _), means = self._coefs, np.array(self.saved.means)
        own = axis.features
        curve = np.full(len(axis.points), -of_plain[own] @ means[own])
        for feature in own if axis.is_numeric else set(own) & set(axis.points.tolist()):
            curve += of_plain[feature] * axis.values_of(feature)
        bends = zip(self.saved.schema.bends, of_bends, means[len(of_plain) :], strict=False)
        for bend, coef, mean in bends:
            if bend.feature in own:
                curve += coef * (axis.values_of_piece(bend) - mean)
        return curve

    def surface(self, names: list[str]) -> tuple[Axis, Axis, Array]:
        """What the pair adds, by the points of its two terms. Of several, the two that add most."""
        pairs, coefs = self.saved.schema.pairs, self._coefs[2]
        sizes = np.abs(coefs) * self.saved.deviations[-len(pairs) :]
        by_terms: dict[tuple[int, ...], list[int]] = {}
        for place, pair in enumerate(pairs):
            places = [self._places[piece.feature] for piece in pair]
            if {column.input for column, _, _ in places} == set(names):
                by_terms.setdefault(tuple(own.start for *_, own in places), []).append(place)
        starts = max(by_terms, key=lambda starts: sizes[by_terms[starts]].sum())
        first, second = map(self._axis, starts)
        heights = np.zeros((len(first.points), len(second.points)))
        for place in by_terms[starts]:
            one, other = pairs[place]
            heights += coefs[place] * np.outer(
                first.values_of_piece(one), second.values_of_piece(other)
            )
        return first, second, heights

    def in_words(self, names: list[str]) -> str:
        """How a column's effect runs. A pair's takes a picture."""
        if len(names) > 1 or not (curves := self.curves(names[0])):
            return ""
        axis, curve = curves[0]
        part = "" if axis.title == names[0] else f"{axis.title.removeprefix(names[0]).strip()}: "
        if axis.is_numeric:
            return part + _course(curve)
        if len(axis.features) == 1:
            return f"{'higher' if curve[1] > curve[0] else 'lower'} where missing"
        return (
            f"{part}most for {axis.levels[curve.argmax()]}, least for {axis.levels[curve.argmin()]}"
        )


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
