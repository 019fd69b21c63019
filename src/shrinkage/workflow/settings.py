"""The options of `shrinkage.fit`, declared once. The command line makes its flags from them.

Error messages write an option as `name=` or `name=value`. The command line shows its flag.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from os import PathLike
from typing import Any, Literal, Self, TypedDict, get_args, get_origin

import numpy as np

from shrinkage.checks import checked_count, checked_number, require_choice
from shrinkage.families import USUAL_POWER, FamilyName
from shrinkage.tables.parts import ReadOptions

Name = str | int  # of a column; without a header, columns are numbered
Names = Name | Sequence[Name] | None
Tokens = str | float | Sequence[str | float] | None
MOST_FOLDS = 100


def option(panel: str, text: str, default: Any = None) -> Any:
    return field(default=default, metadata={"panel": panel, "help": text})


def texts(values: Names | Tokens) -> list[str]:
    """A repeatable option's values, of which one alone may be given bare."""
    if values is None:
        return []
    return [str(value) for value in ([values] if isinstance(values, str | int | float) else values)]


class FileOptions(TypedDict, total=False):
    """`FileSettings` as keywords, for the type checker."""

    na: Tokens
    strict: bool
    encoding: str | None
    no_header: bool
    separator: str | None
    sheet: str | int | None
    decimal: Literal[".", ","] | None
    dates: Literal["day-first", "month-first"] | None


@dataclass(frozen=True, kw_only=True)
class FileSettings:
    """How a file is read, for fitting and for predicting."""

    na: Tokens = option("Reading", "A token for a missing cell, or COLUMN=TOKEN. Repeatable.")
    strict: bool = option("Reading", "Refuse any stray cell or irregular row.", False)
    encoding: str | None = option("Reading", "The text encoding, if it is not UTF-8.")
    no_header: bool = option("Reading", "There is no header; columns are named 1, 2, ...", False)
    separator: str | None = option("Reading", "The separator, if it is not found by itself.")
    sheet: str | int | None = option("Reading", "The name or number of a workbook's sheet.")
    decimal: Literal[".", ","] | None = option(
        "Reading", "The decimal mark, where 1,234 is ambiguous."
    )
    dates: Literal["day-first", "month-first"] | None = option(
        "Reading", "The order, where 01/02/2024 is ambiguous."
    )

    def __post_init__(self) -> None:
        for each in fields(self):
            value, kinds = getattr(self, each.name), (each.type, *get_args(each.type))
            value = value.item() if isinstance(value, np.generic) else value
            choices = [c for kind in kinds if get_origin(kind) is Literal for c in get_args(kind)]
            if choices and value is not None:
                require_choice(each.name, value, choices)
            if each.type is bool:
                require_choice(each.name, value, (True, False))
            object.__setattr__(self, each.name, bool(value) if each.type is bool else value)

    @classmethod
    def of(cls, *arguments: Any, **options: Any) -> Self:
        """The settings, with a suggestion for an option that is misspelt."""
        known = [each.name for each in fields(cls)]
        for name in options.keys() - known:
            near = "".join(f" Did you mean {n!r}?" for n in get_close_matches(name, known, n=1))
            raise TypeError(f"There is no option {name!r}.{near}")
        return cls(*arguments, **options)

    def read_options(self) -> ReadOptions:
        separator = {"tab": "\t", "\\t": "\t"}.get(self.separator or "", self.separator)
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError(f"separator= takes one character, or tab; got {separator!r}.")
        sheet = None if self.sheet is None else str(self.sheet)
        return ReadOptions(not self.no_header, self.encoding, separator, sheet)


ModelName = Literal[
    "auto", "ridge", "lasso", "elastic-net", "relaxed-lasso", "adaptive-lasso", "group-lasso"
]
Terms = Literal["linear", "curves", "pairs"]


@dataclass(frozen=True, kw_only=True)
class Settings(FileSettings):
    drop: Names = option("Preparing", "A column to leave out. Repeatable.")
    use: Names = option(
        "Preparing", "A column to use though it looks like an identifier. Repeatable."
    )
    categorical: Names = option("Preparing", "A column to read as labels. Repeatable.")
    weights: Name | None = option("Preparing", "The column that holds each row's weight.")
    drop_duplicates: bool = option("Preparing", "Keep the first of identical rows.", False)
    drop_outliers: bool = option(
        "Preparing",
        "Do not train on rows with extreme values; they still count in the error.",
        False,
    )
    clip: bool = option(
        "Preparing", "Hold features to their 0.5% and 99.5% training quantiles.", False
    )
    log_target: bool = option("Preparing", "Fit the logarithm of the target.", False)

    family: FamilyName | None = option(
        "Model", "The loss. By default labels are classified, and a number is gaussian."
    )
    tweedie_power: float = option(
        "Model", "The power of the mean that the variance goes with, from 1 to 2.", USUAL_POWER
    )
    exposure: Name | None = option(
        "Model", "For poisson, gamma or tweedie: the column that the target is in proportion to."
    )
    model: ModelName = option("Model", "auto compares ridge, lasso and elastic net.", "auto")
    terms: Literal["auto", "linear", "curves", "pairs"] | None = option(
        "Model",
        "curves adds bends, and pairs products too. auto compares them and the target's "
        "logarithm; it is the default unless a model is named.",
    )
    alpha: float | None = option(
        "Model", "The penalty, as in that model's estimator. Chosen by default."
    )
    l1_ratio: float | Sequence[float] | None = option(
        "Model", "The elastic net's share of L1 penalty (0.5). Repeatable."
    )
    scale: Literal["standard", "minmax", "robust", "none"] | None = option(
        "Model", "The scaling of features.", "standard"
    )
    positive: bool = option("Model", "Allow no negative coefficient.", False)
    select: Literal["cv", "loo", "aic", "bic", "ebic"] = option(
        "Model", "How alpha is chosen.", "cv"
    )
    rule: Literal["min", "1se"] = option(
        "Model", "1se takes the strongest penalty within one standard error.", "min"
    )
    search: Literal["grid", "random"] | None = option(
        "Model", "Also search over the scaling and l1_ratio."
    )
    trials: int = option("Model", "The number of trials per model in a random search.", 60)
    stability: bool = option("Model", "Count how often half the rows select each feature.", False)

    solver: Literal["auto", "gradient", "subgradient", "proximal"] = option(
        "Descent", "auto is exact.", "auto"
    )
    learning_rate: float | None = option(
        "Descent", "The step. By default, a safe one from the data."
    )
    epochs: int | None = option("Descent", "The most epochs to run.")
    patience: int | None = option("Descent", "Stop after this many epochs without a better loss.")

    folds: int | None = option("Measuring the error", "By default 5, or 10 under 1,000 rows.")
    test_size: float | None = option("Measuring the error", "Hold out this share of the rows.")
    test: Any = option("Measuring the error", "Measure the error on this file.")
    group: Name | None = option(
        "Measuring the error", "Keep rows that share this column's value in one fold."
    )
    time: Name | None = option(
        "Measuring the error", "Train only on rows that are earlier in this column."
    )
    seed: int = option("Measuring the error", "The seed that shuffles the folds.", 0)

    workers: int | None = option("Running", "Start a local Dask cluster with this many workers.")
    scheduler: str | None = option("Running", "The address of a Dask scheduler.")
    output: str | PathLike[str] | None = option("Running", "Save the model to this JSON file.")
    report: str | PathLike[str] | None = option("Running", "Write an HTML report to this file.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, least in {"folds": 2, "seed": 0, "trials": 1, "workers": 1, "epochs": 1}.items():
            if getattr(self, name) is not None:
                checked_count(f"{name}=", getattr(self, name), least)
        if (self.folds or 0) > MOST_FOLDS:
            raise ValueError(
                f"folds= may be at most {MOST_FOLDS}. For leave-one-out, use select='loo'."
            )
        if self.alpha is not None:
            checked_number("alpha=", self.alpha)
        if not 1 <= self.tweedie_power <= 2:
            raise ValueError(f"tweedie_power= must be from 1 to 2; got {self.tweedie_power}.")
        if self.test_size is not None and not 0 < self.test_size < 1:
            raise ValueError(f"test_size= is a share between 0 and 1; got {self.test_size}.")
        for message, clash in self._clashes().items():
            if clash:
                raise ValueError(message)

    @property
    def wanted_terms(self) -> Terms | Literal["auto"]:
        """A model that is asked for by name is the textbook's, unless more is asked."""
        return self.terms or ("auto" if self.model == "auto" else "linear")

    @property
    def is_textbook(self) -> bool:
        """Whether the model is to predict just what its estimator would."""
        return self.model != "auto" and self.wanted_terms == "linear"

    @property
    def needs_squared_loss(self) -> list[str]:
        """The options that were given, and that no other family can serve."""
        given = {
            "log_target=True": self.log_target,
            "stability=True": self.stability,
            f"select={self.select!r}": self.select != "cv",
            f"solver={self.solver!r}": self.solver != "auto",
            f"model={self.model!r}": self.model in ("relaxed-lasso", "adaptive-lasso"),
        }
        return [option for option, is_given in given.items() if is_given]

    def _clashes(self) -> dict[str, object]:
        fixed, unnamed = self.alpha is not None, self.model == "auto"
        is_special = self.model in ("relaxed-lasso", "adaptive-lasso", "group-lasso")
        is_foldless = self.select != "cv"
        mixes = unnamed or self.model == "elastic-net"
        linear = self.wanted_terms == "linear"
        has_spread = self.select in ("cv", "loo")
        return {
            "alpha= needs model=, as each model has its own scale of alpha.": fixed and unnamed,
            "exposure= needs family='poisson', family='gamma' or family='tweedie'.": (
                self.exposure is not None and self.family not in ("poisson", "gamma", "tweedie")
            ),
            "tweedie_power= needs family='tweedie'.": (
                self.tweedie_power != USUAL_POWER and self.family != "tweedie"
            ),
            "solver= needs model=.": self.solver != "auto" and unnamed,
            "solver= needs terms='linear'.": self.solver != "auto" and not linear,
            "A product has no direction, so positive=True allows terms='curves' at most.": (
                self.positive and self.terms == "pairs"
            ),
            "l1_ratio= belongs to the elastic net.": self.l1_ratio is not None and not mixes,
            "Give test= or test_size=, not both.": self.test is not None and self.test_size,
            "Give group= or time=, not both.": self.group and self.time,
            "Give workers= or scheduler=, not both.": self.workers and self.scheduler,
            "group= and time= need select='cv'.": (self.group or self.time) and is_foldless,
            f"model={self.model!r} needs select='cv'.": is_special and is_foldless,
            "rule='1se' needs select='cv' or 'loo'.": self.rule == "1se" and not has_spread,
            "search= chooses alpha, so leave out alpha=.": self.search and fixed,
        }
