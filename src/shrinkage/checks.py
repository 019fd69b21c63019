"""Checks on the value of one option."""

from collections.abc import Collection
from math import inf
from numbers import Integral, Real
from typing import Any


def require_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a value that is not among the choices."""
    if getattr(value, "ndim", 0) or isinstance(value, list) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def checked_number(name: str, value: Any, most: float = inf) -> float:
    """The value as a float, if it is finite and from 0 to `most`."""
    if not isinstance(value, float | Real) or not 0 <= float(value) <= most or value == inf:
        allowed = "a finite number that is not negative" if most == inf else f"from 0 to {most}"
        raise ValueError(f"{name} must be {allowed}; got {value!r}.")
    return float(value)


def checked_count(name: str, value: Any, least: int = 1) -> int:
    """The value as an int, if it is whole and at least `least`."""
    if not isinstance(value, int | Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}.")
    return int(value)
