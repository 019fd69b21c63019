"""Proximal Newton steps (Lee, Sun and Saunders, 2014) on a whole stack of alphas at once.

One pass over the rows gives every fit's gradient, in two matrix products. Each fit then moves to
the minimum of its penalty plus a quadratic model of its loss. A move that raises the objective is
shortened. A fit leaves the stack when the certificate accepts it.
"""

from dataclasses import dataclass

import numpy as np

from shrinkage.data.passes import Passes
from shrinkage.data.storage import Array
from shrinkage.solvers.certificate import deviance_gap
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.newton.gauge import Gauge
from shrinkage.solvers.newton.likelihood import Likelihood
from shrinkage.solvers.newton.steering import Standing, Steering
from shrinkage.solvers.tolerances import HALF_PRECISION, JITTER, ROUNDING, TINY

SHORT_MOVE = 0.05  # of the coefficients: over it the loss is a parabola, and needs no computing
ROUGH_MOVE = 0.05  # a rough fit ends with a step that is shorter
SHORTENING = 0.25
# A ridge of this share of the violation bounds a step where the loss is flat. It fades with each
# good step, so that an optimum which is far away is still reached.
DAMPING, FADING = 0.01, 0.3
FRESH_RATE = 0.01  # of the violation, that a step with a good Hessian leaves
LOOSEST_SHARE, TIGHTEST_SHARE = 0.1, 1e-3  # of it, that an inexact step may leave
SINGLE_STEPS = 12  # after which Hessians are in double precision
VIOLATION_PER_GAP = 20  # ridge's gap is the square of its error, so it alone would leave that large
# So many long steps that each gain so small a share of the null loss show that there is no optimum.
RUNAWAY_STEPS, FUTILE_GAIN = 6, 1e-8


@dataclass(frozen=True)
class Goal:
    """When a fit is finished. All is in the likelihood's units."""

    null_loss: float
    tol: float  # of the null deviance; 0 asks for a rough fit, without a certificate
    offset: float  # the largest, which adds to the rounding of the predictor
    max_steps: int
    may_run_away: bool = False  # whether the objective might have no minimum

    def rounding(self, coefs: Array) -> Array:
        """The error of a computed gradient, for each fit."""
        return np.minimum(ROUNDING * (np.abs(coefs).sum(1) + 1 + self.offset), HALF_PRECISION)


@dataclass(frozen=True)
class Reached:
    """Arrays have a row for each alpha."""

    coefs: Array
    losses: Array  # half the mean deviance
    gaps: Array
    certified: Array
    steps: Array
    hessian: Array | None = None  # near the last fit


class NoOptimum(ValueError):
    """The objective falls for ever as some coefficients grow."""


class Stack:
    """The state of the fits, each at the best point that it has been evaluated at."""

    def __init__(
        self, likelihood: Likelihood, penalty: NetPenalty, alphas: Array, goal: Goal
    ) -> None:
        self.likelihood, self.penalty, self.alphas, self.goal = likelihood, penalty, alphas, goal
        count = len(alphas)
        self.coefs, self.corr = np.zeros((2, count, likelihood.width))
        self.losses, self.moves, self.runaways = np.zeros((3, count))
        self.gaps, self.violations = np.full((2, count), np.inf)
        self.damping, self.steps = np.full(count, DAMPING), np.zeros(count, int)
        self.certified = np.zeros(count, bool)
        self.gauge = Gauge.of(penalty, likelihood.frame.family.outputs)

    def solve(self, starts: Array, null: Array, hessian: Array | None = None) -> Passes[Reached]:
        """From a start for each alpha. One that is worse than the `null` point gives way to it."""
        steering = Steering(self.likelihood, self.penalty, starts, hessian, rough=not self.goal.tol)
        yield from self._begin(self.gauge.centred(starts) if self.gauge else starts, null)
        trials = self.coefs.copy()
        moved = open_fits = np.arange(len(starts))  # those that have just moved; all unfinished
        is_open = np.ones(len(starts), bool)
        for step in range(self.goal.max_steps + 1):
            now = self._standing(moved)
            is_open[moved] = ~self.certified[moved]
            if step == self.goal.max_steps or not is_open.any():
                break
            if len(now.places):
                goals = yield from steering.goals(self.penalty, now, step > SINGLE_STEPS)
                trials[now.places] = self.gauge.centred(goals) if self.gauge else goals
            self.steps[is_open] += 1
            if not self.goal.tol:
                near = is_open & (np.linalg.norm(trials - self.coefs, axis=1) < ROUGH_MOVE)
                self.coefs[near], is_open[near] = trials[near], False
                if not is_open.any():
                    break
            open_fits = is_open.nonzero()[0]
            moved = yield from self._try(open_fits, trials)
        return Reached(
            self.coefs, self.losses, self.gaps, self.certified, self.steps, steering.last_hessian
        )

    def _begin(self, starts: Array, null: Array) -> Passes[None]:
        self.coefs[:] = starts
        self.corr[:], self.losses[:] = yield from self.likelihood.pulls(starts, with_loss=True)
        rise = self.losses + self.alphas * (self.penalty.value(starts) - self.penalty.value(null))
        poor = ~(rise <= self.goal.null_loss + self.goal.rounding(starts)) & (starts != null).any(1)
        if poor.any():
            self.coefs[poor] = null
            self.corr[poor], self.losses[poor] = yield from self.likelihood.pulls(null[None], True)

    def _try(self, fits: Array, trials: Array) -> Passes[Array]:
        """Move the fits whose objective falls, and return them. Shorten the others' trials."""
        old, new, penalty = self.coefs[fits], trials[fits], self.penalty
        step = new - old
        moves = np.sqrt(np.vecdot(step, step))
        is_long = moves > SHORT_MOVE
        corr, losses = yield from self.likelihood.pulls(new, bool(is_long.any()))
        with np.errstate(invalid="ignore", over="ignore"):
            by_slopes = -np.vecdot(corr + self.corr[fits], step) / 2
            change = np.where(is_long, losses - self.losses[fits], by_slopes)
            rise = change + self.alphas[fits] * penalty.change(old, new)
            noise = self.goal.rounding(new) * np.where(is_long, 1 + self.goal.null_loss, moves)
            falls = (rise <= noise) & np.isfinite(by_slopes)
        moved = fits[falls]
        self.coefs[moved], self.corr[moved], self.moves[moved] = (
            new[falls],
            corr[falls],
            moves[falls],
        )
        self.losses[moved] += change[falls]
        if self.goal.may_run_away:
            self._require_optimum(moved, -change[falls])
        self.damping[fits] *= np.where(falls, FADING, 1 / FADING)
        trials[fits] = old + SHORTENING * step
        return moved

    def _standing(self, fits: Array) -> Standing:
        """Certify those of the fits that are finished, and describe the others."""
        alphas, coefs, corr = self.alphas[fits], self.coefs[fits], self.corr[fits]
        pull = self.penalty.pull(coefs, corr, alphas[:, None])
        violations = np.abs(self.penalty.violation(coefs, pull, alphas[:, None])).max(1)
        rounding, unit = self.goal.rounding(coefs), np.sqrt(2 * self.goal.null_loss)
        aim = np.maximum(VIOLATION_PER_GAP * self.goal.tol * unit, rounding)
        is_last = self.steps[fits] == self.goal.max_steps
        if self.goal.tol and (near := (violations <= aim) | is_last).any():
            self._certify(fits[near], pull[near], (violations <= rounding)[near], rounding[near])
        rates = np.minimum(violations / self.violations[fits] + TINY, 0.99)
        self.violations[fits] = violations + TINY
        # The digits still wanted, and the steps that they take at this rate and at a good one.
        wanted = np.minimum(
            self.goal.tol * unit / (violations + TINY) if self.goal.tol else FRESH_RATE, rates
        )
        wasted = np.log(wanted + TINY) * (1 / np.log(rates) - 1 / np.log(FRESH_RATE))
        share = np.clip(np.sqrt(violations / (unit + TINY)), TIGHTEST_SHARE, LOOSEST_SHARE)
        share = np.maximum(
            share, np.minimum(LOOSEST_SHARE * wanted, LOOSEST_SHARE) * bool(self.goal.tol)
        )
        damping = np.broadcast_to((self.damping[fits] * violations + JITTER)[:, None], coefs.shape)
        damping = damping + self.gauge.holding(coefs, corr) if self.gauge else damping
        left = ~self.certified[fits]
        now = Standing(fits, alphas[:, None], coefs, corr, damping, share, wasted.clip(0))
        return now if left.all() else now.take(left)

    def _certify(self, fits: Array, pull: Array, settled: Array, rounding: Array) -> None:
        """Fits that are `settled` meet the optimality conditions to rounding."""
        point = self.alphas[fits], self.coefs[fits], pull, 2 * np.maximum(self.losses[fits], 0)
        allowance = (rounding * settled)[:, None] if settled.any() else None
        self.gaps[fits] = gaps = deviance_gap(self.penalty, *point, allowance)
        self.certified[fits] = settled | (gaps <= self.goal.tol * 2 * self.goal.null_loss)
        if self.goal.may_run_away:
            self.certified[fits] &= self.moves[fits] <= SHORT_MOVE

    def _require_optimum(self, moved: Array, gains: Array) -> None:
        """Where classes can be separated, the gains fade while the steps stay as long as ever."""
        is_futile = gains <= FUTILE_GAIN * self.goal.null_loss
        self.runaways[moved] += is_futile & (self.moves[moved] > SHORT_MOVE)
        if self.runaways.max() > RUNAWAY_STEPS:
            raise NoOptimum(
                "There is no optimum: the fit improves for ever as some unpenalised coefficients "
                "grow. Their features separate the classes, or single out rows whose target is 0. "
                "Give them a penalty."
            )
