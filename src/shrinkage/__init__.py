"""Exact ridge, lasso and elastic-net regression."""

from shrinkage.errors import ConvergenceWarning

__all__ = ["ConvergenceWarning"]
