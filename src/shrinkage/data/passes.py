"""Work that reads the rows many times, written so that several such jobs can share each pass.

A job is a generator. It yields a `Question` whenever it needs the rows, and is sent the answer:

    def mean_target() -> Passes[float]:
        weighted, weight = yield Question(sums_of_batch, total)
        return weighted / weight
"""

from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any, NamedTuple

from shrinkage.data.rows import Batch, Rows


class Question(NamedTuple):
    """The arguments of one `reduce`."""

    function: Callable[[Batch], Any]
    merge: Callable[[Sequence[Any]], Any]


type Passes[Result] = Generator[Question, Any, Result]
Folds = Sequence[int] | None


def alone[Result](rows: Rows | None, job: Passes[Result]) -> Result:
    """The job's result. One that holds its own rows asks nothing, and needs none."""
    return together(rows, [(job, None)])[0]


def together[Result](
    rows: Rows | None, jobs: Sequence[tuple[Passes[Result], Folds]]
) -> list[Result]:
    """The result of each job on its folds, in as many passes as the longest of them needs."""
    results: dict[int, Result] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(jobs)))
    while True:
        questions = {}
        for place, answer in answers.items():
            try:
                questions[place] = jobs[place][0].send(answer)
            except StopIteration as end:
                results[place] = end.value
        if not questions:
            return [results[place] for place in range(len(jobs))]
        assert rows is not None
        asked = [(question.function, jobs[place][1]) for place, question in questions.items()]
        merges = [question.merge for question in questions.values()]
        found = rows.reduce(partial(_each_answer, asked), partial(_each_merged, merges))
        answers = dict(zip(questions, found, strict=True))


def _each_answer(asked: Sequence[tuple[Callable[[Batch], Any], Folds]], batch: Batch) -> list[Any]:
    return [function(batch if folds is None else batch.within(folds)) for function, folds in asked]


def _each_merged(
    merges: Sequence[Callable[[Sequence[Any]], Any]], parts: Sequence[list[Any]]
) -> list[Any]:
    return [merge(own) for merge, own in zip(merges, zip(*parts, strict=True), strict=True)]
