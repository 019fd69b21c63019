"""The `shrinkage` command. Each subcommand calls one function of the library."""

import csv
import inspect
import json
import logging
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import polars as pl
import typer

import shrinkage
from shrinkage.model import Model, load
from shrinkage.report.spreadsheet import write_csv
from shrinkage.tables.files import files_of
from shrinkage.text import visible
from shrinkage.workflow.model_file import with_non_finite
from shrinkage.workflow.outputs import atomic, check_outputs
from shrinkage.workflow.settings import FileSettings, Name, Names, Settings, Tokens
lazy from shrinkage.report.terminal import print_model, print_score

app = typer.Typer(
    help="Exact ridge, lasso and elastic-net regression, from a raw table to a saved model.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

DATA_HELP = "Text, Parquet, workbook or .npy files; globs; folders; or - for standard input."
Data = Annotated[list[str], typer.Argument(help=DATA_HELP)]
ModelFile = Annotated[Path, typer.Argument(help="A model saved by `fit --output`.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object instead.")]

# Keywords take more kinds of value than flags can.
FLAG_TYPES: dict[Any, Any] = {
    **dict.fromkeys([Any, Names, Tokens], list[str] | None),
    Name | None: str | None,
    float | Sequence[float] | None: list[float] | None,
    str | PathLike[str] | None: Path | None,
}
KEYWORDS = "|".join([*(each.name for each in fields(Settings)), "target", "interval"])
# Quoted text, which is the user's own; or else an option as the library's messages write it.
QUOTED_OR_OPTION = re.compile(
    rf"""(?<![\w=])('[^']*'|"[^"]*")|(?<![\w/.-])({KEYWORDS})=(True\b|(?=['"\d])|(?=\W|$))"""
)


def with_flags(message: str) -> str:
    """The library's message, with each keyword such as `drop='id'` written as its flag."""

    def flag(found: re.Match[str]) -> str:
        if found[1]:
            return found[1]
        has_value = not found[3] and re.match(r"""['"\d]""", message[found.end() :])
        return f"--{found[2].replace('_', '-')}{' ' if has_value else ''}"

    return QUOTED_OR_OPTION.sub(flag, message)


def command(settings: type[FileSettings]) -> Callable[[Callable[..., None]], Any]:
    """Register a command whose `**options` are flags for the fields of these settings."""

    def register(function: Any) -> Any:
        *own, _ = inspect.signature(function).parameters.values()
        for each in fields(settings):
            flag, about = f"--{each.name.replace('_', '-')}", each.metadata
            option = typer.Option(flag, help=about["help"], rich_help_panel=about["panel"])
            kind = Annotated[FLAG_TYPES.get(each.type, each.type), option]  # type: ignore[valid-type]
            own.append(
                inspect.Parameter(
                    each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default, annotation=kind
                )
            )
        function.__signature__ = inspect.Signature(own)
        function.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
        return app.command()(function)

    return register


@command(Settings)
def fit(
    data: Data,
    target: Annotated[str, typer.Option(help="The column to predict, or a .npy file.")],
    as_json: AsJson = False,
    verbose: Annotated[bool, typer.Option("--verbose", help="Log the loss of a descent.")] = False,
    **options: Any,
) -> None:
    """Compare linear models, curves and pairs on a table, and fit the best."""
    logging.getLogger("shrinkage").setLevel(logging.INFO if verbose else logging.WARNING)
    model = shrinkage.fit(data, target, progress=sys.stderr.isatty(), **options)
    _print_model(model, as_json, everything=False)
    if options["output"] is None and not as_json:
        print("The model was not saved; --output model.json saves it.", file=sys.stderr)


@command(FileSettings)
def predict(
    model: ModelFile,
    data: Annotated[list[str] | None, typer.Argument(help=DATA_HELP)] = None,
    row: Annotated[
        str | None, typer.Option(help="One row instead: the features' values, with commas.")
    ] = None,
    output: Annotated[Path | None, typer.Option(help="Write the CSV to this file.")] = None,
    interval: Annotated[
        float | None, typer.Option(help="Add lower and upper, such as for 0.9.")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add what each column and pair contributes.")
    ] = False,
    keep: Annotated[
        list[str] | None, typer.Option(help="A column to carry along. Repeatable.")
    ] = None,
    **options: Any,
) -> None:
    """Write CSV with one prediction for each row; for classes, also their probabilities."""
    if (row is None) == (not data):
        raise ValueError("Give either a file of rows or --row.")
    check_outputs([output], [model, *files_of(data).tables])
    rows = data if row is None else [next(csv.reader([row]), [])]
    frames = load(model).predict_batches(
        rows,
        interval=interval,
        explain=explain,
        keep=keep or (),
        progress=sys.stderr.isatty() and bool(output),
        **options,
    )
    with atomic(output) if output else nullcontext(sys.stdout.buffer) as file:
        write_csv(frames, file)


@command(FileSettings)
def score(
    model: ModelFile,
    data: Data,
    target: Annotated[
        str | None, typer.Option(help="The target's column or .npy file, if not the model's.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Measure a saved model's error on rows whose target is known."""
    found = load(model).score(data, target=target, progress=sys.stderr.isatty(), **options)
    if as_json:
        _print_json(found)
    else:
        print_score(found)


@app.command()
def show(model: ModelFile, as_json: AsJson = False) -> None:
    """Describe a saved model, with all its coefficients."""
    _print_model(load(model), as_json, everything=True)


def _print_json(fields: dict[str, Any]) -> None:
    print(json.dumps(with_non_finite(fields, lambda _: None), indent=1))


def _print_model(model: Model, as_json: bool, everything: bool) -> None:
    if as_json:
        _print_json(model.summary())
    else:
        print_model(model.saved, everything)


def _print_version(asked: bool) -> None:
    if asked:
        print(shrinkage.__version__)
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command. A fault in the input ends in one message and no traceback."""
    logging.basicConfig(format="%(message)s", level=logging.WARNING, force=True)
    warnings.showwarning = lambda message, *_: print(
        f"Warning: {visible(message)}", file=sys.stderr
    )  # type: ignore[assignment]
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for name in ("SIGTERM", "SIGHUP"):  # exit in good order, so that copies of input are removed
        ending = getattr(signal, name, None)
        if ending and signal.getsignal(ending) != signal.SIG_IGN:  # as nohup has it
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        app(windows_expand_args=False)  # a * may be a token; globs of files are expanded later
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except MemoryError:
        sys.exit(
            "Error: there is not enough memory. Leave out columns with --drop, or lower --folds."
        )
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else with_flags(str(error))
        sys.exit(f"Error: {visible(cause)}")
    except (ValueError, pl.exceptions.PolarsError) as error:
        problems = with_flags(str(error)).split("\n- ")
        sys.exit("Error: " + "\n- ".join(map(visible, problems)))
