"""Many training sets' paths under a family other than the Gaussian.

Rows in batches are read for all of them together, so that the count of passes does not grow with
the folds or the candidates.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from shrinkage.data.dataset import Dataset
from shrinkage.data.passes import together
from shrinkage.data.rows import in_memory
from shrinkage.data.storage import Array, blocks_of
from shrinkage.selection.folds import Folds
from shrinkage.selection.headroom import is_held_back
from shrinkage.selection.tuning import Candidate
from shrinkage.solvers.newton.path import Anchors
from shrinkage.solvers.newton.solver import NewtonSolver, rows_of
from shrinkage.solvers.newton.steering import FIRST_HESSIANS, hessian_entries
from shrinkage.solvers.result import Fits

Guides = dict[int, Anchors | None]  # rough fits to start from, by a candidate's identity
Wanted = Sequence[tuple[Folds, Candidate]]
SHARED_ENTRIES = 2**26  # of the Hessians of the paths that share their passes


@dataclass(frozen=True)
class FamilyPath:
    alphas: Array
    fits: Fits
    null_means: Array  # of y, by output, at an offset of 0
    held_back: bool | None  # for an open-ended grid; see `is_held_back`


def fitted(dataset: Dataset, wanted: Wanted, guides: Guides) -> Iterator[FamilyPath]:
    """Each candidate's path on its training folds. `guides` is filled in on the way."""
    uses = Counter(id(candidate) for _, candidate in wanted)
    for group in _sharing_passes(dataset, wanted):
        problems = {train: dataset.problem(train) for train in {train for train, _ in group}}
        solvers = [NewtonSolver(problems[train], each.objective) for train, each in group]
        paths = list(zip(solvers, group, strict=True))
        sketches = {
            id(each): (solver.sketch(each.alphas), train)
            for solver, (train, each) in paths
            if id(each) not in guides and uses[id(each)] > 1
        }
        guides |= zip(sketches, together(dataset.rows, list(sketches.values())), strict=True)
        jobs = [(solver.job(c.alphas, guides.get(id(c))), train) for solver, (train, c) in paths]
        for (solver, (_, each)), fits in zip(paths, together(dataset.rows, jobs), strict=True):
            if (
                guides.get(id(each)) and not solver.prepared.survey.is_at_edge
            ):  # better than a sketch
                guides[id(each)] = Anchors(each.alphas, rows_of(fits))
            held_back = is_held_back(solver, fits, each.alphas[-1]) if each.onward else None
            yield FamilyPath(each.alphas, fits, solver.null_means, held_back)


def _sharing_passes(dataset: Dataset, wanted: Wanted) -> Iterator[Wanted]:
    """In memory a pass costs nothing, and each training set holds a copy of its rows."""
    if in_memory(dataset.rows):
        return (list(group) for _, group in groupby(wanted, lambda each: each[0]))
    width = wanted[0][1].objective.family.outputs * (dataset.width + 1)
    layout = getattr(dataset.moments_in(wanted[0][0]), "layout", None)
    length = 1 + SHARED_ENTRIES // (FIRST_HESSIANS * hessian_entries(width, layout))
    return (wanted[block] for block in blocks_of(len(wanted), length))
