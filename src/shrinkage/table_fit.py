"""`shrinkage.fit`: read, prepare, compare, measure, and fit on all rows."""

import inspect
import logging
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields
from functools import wraps
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from threadpoolctl import threadpool_limits

from shrinkage import costs
from shrinkage.docstrings import documented
from shrinkage.model import Model
from shrinkage.tables.encoding import Encoder
from shrinkage.tables.files import files_of
from shrinkage.tables.suspicions import second_large_category
from shrinkage.workflow.evaluation import evaluate
from shrinkage.workflow.outputs import check_outputs
from shrinkage.workflow.preparation import prepare, target_file
from shrinkage.workflow.runners import runner_for
from shrinkage.workflow.settings import Settings
from shrinkage.workflow.summary import details_of, saved_of
from shrinkage.workflow.verdicts import all_notes

MEANINGS = {
    "data": "Files, globs or folders; a pandas, Polars, Arrow or Dask table; or a dict.",
    "target": "The name of the column to predict, or a .npy file.",
    "progress": "Show progress bars on standard error.",
} | {each.name: each.metadata["help"] for each in fields(Settings)}


@dataclass(frozen=True, eq=False)
class Request(Settings):
    """All the arguments of one call."""

    data: Any
    target: str | int | PathLike[str]
    _: KW_ONLY
    progress: bool = False

    def __post_init__(self) -> None:
        if hasattr(self.target, "__len__") and not isinstance(self.target, str):
            raise ValueError(
                "shrinkage.fit takes a table and the name of its target column. For arrays X and "
                "y, use an estimator, such as shrinkage.LassoCV().fit(X, y)."
            )
        super().__post_init__()


def _with_fields_as_arguments[**Arguments](
    kind: Callable[Arguments, Request],
) -> Callable[[Callable[[Request], Model]], Callable[Arguments, Model]]:
    """So the options are declared once, and editors, mypy and `help()` still see each of them."""

    def decorate(run: Callable[[Request], Model]) -> Callable[Arguments, Model]:
        @wraps(run)
        def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Model:
            return run(Request.of(*arguments, **options))

        vars(call)["__signature__"] = inspect.signature(kind).replace(return_annotation=Model)
        return documented(call, **MEANINGS)

    return decorate


@_with_fields_as_arguments(Request)
def fit(request: Request) -> Model:
    """Fit a model of one column of a table, and return it with its error on held-out rows.

    Each flag of the command `shrinkage fit` is a keyword here, with `_` for `-`.

    >>> table = {"area": [50.5, 60.5, 70.5, 80.5, 90.5], "price": [101, 121, 141, 161, 181]}
    >>> round(fit(table, "price").coefficients["area"], 3)
    2.0
    """
    inputs = _input_files(request)
    check_outputs([request.output, request.report], inputs)
    with (
        TemporaryDirectory() as scratch,
        runner_for(request.workers, request.scheduler, request.progress) as runner,
    ):
        prepared = prepare(request.data, request.target, request, runner, Path(scratch))
        if request.model == "auto" and (slow := second_large_category(prepared.schema)):
            logging.getLogger("shrinkage").warning(slow)
        threaded = costs.threads_pay(prepared.table.rows, Encoder(prepared.schema).ordinary_width)
        with threadpool_limits(None if threaded else 1, "blas"):
            trained, found = evaluate(prepared, request, runner)
            notes = all_notes(prepared, trained, found, request, runner)
            saved = saved_of(prepared, trained, found, notes, request)
            model = Model(saved, details_of(prepared, trained, found, inputs))
    if request.output:
        model.save(request.output)
    if request.report:
        model.report(request.report)
    return model


def _input_files(request: Request) -> list[Path]:
    inputs = [*files_of(request.data).tables, *files_of(request.test).tables]
    inputs += filter(None, [target_file(request.target)])
    if len({path.resolve() for path in inputs}) < len(inputs):
        raise ValueError("The test file is also a training file, so its error would not be honest.")
    return inputs
