"""What counts as exact, and what as zero. All are for unit-variance columns."""

from shrinkage.data.storage import EPS

PROMISED_GAP = 5e-10  # of the variance of y, as in scikit-learn: 1e-9 of the null loss
NEGLIGIBLE_GAP = 1e-11  # of the variance of y: the direct solvers repair any larger gap
ROUNDING = 128 * EPS  # of |w|₁ + sd(y): the bound on a computed correlation's error
WELL_WITHIN = 1 / 8  # of that bound: what a solver aims at, so that the certificate agrees
HALF_PRECISION = 1e-7  # about the root of EPS: what is left of a number whose square was rounded
DEPENDENT = 1e-10  # a column with less unexplained variance than this repeats the others
JITTER = 1e-13  # what a Gram matrix cannot tell from 0; as a ridge, it keeps a system solvable
TRUSTED_CONDITION = 1e8  # of a Gram matrix plus ridge; beyond it, half the digits are lost
TINY = 1e-200  # stands in for 0 as a divisor
