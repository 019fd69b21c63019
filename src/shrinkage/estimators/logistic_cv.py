"""Logistic regression with alpha, and perhaps `l1_ratio`, chosen by cross-validation."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from shrinkage.checks import checked_count, require_choice
from shrinkage.data.conversion import numbers
from shrinkage.data.dataset import Dataset
from shrinkage.data.storage import Array, blocks_of
from shrinkage.data.threads import borrowing_threads
from shrinkage.docstrings import documented_with
from shrinkage.estimators.class_scoring import class_measure, scored
from shrinkage.estimators.classifier import MEANINGS, Classifier, given
from shrinkage.estimators.fitting import warn_if_short
from shrinkage.estimators.splitting import splits_of
from shrinkage.selection.curve import ChoiceRule, Curve
from shrinkage.selection.deviance_validation import DevianceValidation
from shrinkage.selection.tuning import Candidate, choose, tune
from shrinkage.solvers.newton.solver import NewtonSolver
from shrinkage.solvers.result import Fits

STRONGEST, WEAKEST = 1e4, 1e-4  # as in scikit-learn
OWN_MEANINGS = MEANINGS | {
    "alphas": "The alphas to try, or how many to take from 10,000 down to 0.0001.",
    "Cs": "1 / alphas, or their number, which may be given in their place.",
    "l1_ratios": "The shares of L1 penalty to try. None is ridge alone.",
    "cv": "A number of stratified folds, a splitter, or pairs of training and test indices.",
    "scoring": 'A scikit-learn scorer or its name. None is accuracy; "neg_log_loss" is steadier.',
    "refit": "Fit all rows at the best alpha. If False, average the folds' own best fits.",
    "use_legacy_attributes": "Give the attributes the shapes that they had in scikit-learn 1.9.",
    "alphas_": "The alphas that were tried, in the order given.",
    "C_": "1 / `alpha_`.",
    "Cs_": "1 / `alphas_`.",
    "l1_ratios_": "The shares of L1 penalty that were tried.",
    "scores_": "The scores by fold, share and alpha; in a dict by class, under the legacy shapes.",
    "coefs_paths_": "The folds' coefficients likewise, with the intercept last.",
    "curve_": "The chosen share's `alphas`, and minus its `mean` score.",
}


@documented_with(**OWN_MEANINGS)
@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegressionCV(Classifier):
    """`LogisticRegression` with alpha chosen by stratified cross-validation.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).standard_normal((200, 3))
    >>> y = 3 * X[:, 0] + np.random.default_rng(1).logistic(size=200) > 0
    >>> model = LogisticRegressionCV(alphas=30, l1_ratios=[1], scoring="neg_log_loss", rule="1se")
    >>> (model.fit(X, y).coef_ != 0).tolist()
    [[True, False, False]]
    """

    _fitted_attributes = (
        *("alpha_", "C_", "l1_ratio_", "alphas_", "Cs_", "l1_ratios_"),
        *("scores_", "coefs_paths_", "curve_"),
        *Classifier._fitted_attributes,
    )

    alphas: ArrayLike = 10
    Cs: ArrayLike | None = None
    l1_ratios: ArrayLike | None = None
    penalty: str = "deprecated"
    cv: Any = None
    scoring: Any = None
    rule: ChoiceRule = "min"
    refit: bool = True
    use_legacy_attributes: bool = False

    @documented_with(**MEANINGS)
    @borrowing_threads
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, offset: Any = None
    ) -> Self:
        """Choose alpha, fit all rows with it, and return the model."""
        require_choice("rule", self.rule, ("min", "1se"))
        inputs, classes = self._inputs(X, y, sample_weight, offset)
        (alphas, Cs), ratios = self._checked_grid(), np.atleast_1d(given(self.l1_ratios)).tolist()
        if not ratios:
            raise ValueError("l1_ratios must hold at least one value.")
        falling = np.argsort(-alphas, kind="stable")
        candidates = [Candidate(self._objective(inputs, each), alphas[falling]) for each in ratios]
        ranges = self.scale == "minmax"
        dataset, splits = splits_of(self.cv, inputs, y, groups, self.fit_intercept, ranges)
        kept: list[Fits] = []
        judge = DevianceValidation(splits, class_measure(given(self.scoring), classes), kept)
        (curves,), shortfall = tune(judge, candidates)
        by_split = [kept[own] for own in blocks_of(len(kept), len(candidates))]
        warn_if_short(shortfall, "A fit used to choose alpha")
        if all(np.isnan(curve.mean).all() for curve in curves):
            raise ValueError(f"scoring={self.scoring!r} is undefined on a fold. Use fewer folds.")

        choice = choose(curves, self.rule)
        picks = [(choice.candidate, choice.place)] if self.refit else _best_of_each_fold(curves)
        self._keep(self._final(dataset, candidates, by_split, picks), inputs, classes)
        self.alphas_, self.Cs_ = alphas, Cs
        self.l1_ratios_, self.curve_ = np.array(ratios), choice.curve
        chosen = falling[[place for _, place in picks]]
        # Without `refit`, scikit-learn averages whichever of the two the caller gave.
        if given(self.Cs) is None:
            self.alpha_: Any = float(alphas[chosen].mean())
            self.C_: Any = float(_inverse(self.alpha_))
        else:
            self.C_ = float(Cs[chosen].mean())
            self.alpha_ = float(_inverse(self.C_))
        self.l1_ratio_: Any = float(np.mean([candidates[i].objective.l1_ratio for i, _ in picks]))
        self._keep_folds(curves, by_split, np.argsort(falling))
        return self

    @documented_with(**MEANINGS)
    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The value of `scoring`, as in scikit-learn; by default, the accuracy."""
        scoring = given(self.scoring)
        if scoring is None or scoring == "accuracy":
            return super().score(X, y, sample_weight, offset)
        self._require_fitted()
        return scored(scoring, self, X, y, sample_weight, offset)

    def _checked_grid(self) -> tuple[Array, Array]:
        """The alphas and their inverses, of which the caller's own are kept to the last digit."""
        name = "alphas" if given(self.Cs) is None else "Cs"
        if name == "Cs" and not np.array_equal(self.alphas, LogisticRegressionCV.alphas):
            raise ValueError("Give alphas or Cs, which are 1 / alphas, but not both.")
        grid = getattr(self, name)
        if isinstance(grid, Integral):
            alphas = np.geomspace(STRONGEST, WEAKEST, checked_count(name, grid))
            return alphas, _inverse(alphas)
        values = numbers(grid, name).astype(float)
        alphas, Cs = (_inverse(values), values) if name == "Cs" else (values, _inverse(values))
        if values.ndim != 1 or not len(values) or not (Cs > 0).all():
            allowed = "above 0" if name == "Cs" else "that are finite and not negative"
            raise ValueError(
                f"{name} must be a count, or a list of numbers {allowed}; got {grid!r}."
            )
        return alphas, Cs

    def _final(
        self,
        dataset: Dataset,
        candidates: list[Candidate],
        by_split: list[list[Fits]],
        picks: list[tuple[int, int]],
    ) -> Fits:
        """The fit to all rows; or without `refit`, the mean of the folds' picks."""
        each = picks * len(by_split) if self.refit else picks
        picked = [own[i].at(place) for own, (i, place) in zip(by_split, each, strict=True)]
        coefs = np.mean([fits.full_coefs() for fits in picked], axis=0)
        intercepts = np.mean([fits.intercepts for fits in picked], axis=0)
        if not self.refit:
            return replace(
                picked[0], coefs=coefs, intercepts=intercepts, gaps=np.full((1, 1), np.nan)
            )
        candidate, place = candidates[picks[0][0]], picks[0][1]
        solver = NewtonSolver(dataset.problem(), candidate.objective)
        return solver.fits(candidate.alphas[[place]], np.hstack([coefs[:, 0], intercepts]))

    def _keep_folds(self, curves: list[Curve], by_split: list[list[Fits]], order: Array) -> None:
        """By fold, share of L1 and alpha, in the caller's `order` of alphas."""
        scores = -np.array([curve.errors[order] for curve in curves]).transpose(2, 0, 1)
        steps = np.maximum([[fits.steps[0, order] for fits in own] for own in by_split], 1)
        paths = np.array([[fits.with_intercepts()[order] for fits in own] for own in by_split])
        paths = paths if self.fit_intercept else paths[..., :-1]
        self.scores_: Any = scores
        self.coefs_paths_: Any = paths
        self.n_iter_ = steps
        if not given(self.use_legacy_attributes):
            return

        def legacy(values: Array) -> Array:
            return values[:, 0] if given(self.l1_ratios) is None else values.swapaxes(1, 2)

        named = self.classes_[-len(self.coef_) :]
        self.scores_ = {each: legacy(scores) for each in named}
        self.coefs_paths_ = {each: legacy(paths[..., k, :]) for k, each in enumerate(named)}
        self.n_iter_ = legacy(steps)[None]
        self.alpha_, self.C_, self.l1_ratio_ = (
            np.full(len(named), each) for each in (self.alpha_, self.C_, self.l1_ratio_)
        )


def _inverse(values: Any) -> Array:
    with np.errstate(divide="ignore"):  # an alpha of 0 is a C of infinity
        return np.divide(1.0, values)


def _best_of_each_fold(curves: list[Curve]) -> list[tuple[int, int]]:
    """The places of a candidate and of an alpha. Of equals, the one with the strongest penalty."""
    errors = np.stack([curve.errors for curve in curves], axis=1)  # by alpha, candidate and fold
    best = errors.reshape(-1, errors.shape[2]).argmin(0).tolist()
    return [(each % len(curves), each // len(curves)) for each in best]
