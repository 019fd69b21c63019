"""The warning and the error that users may want to catch by name, and how warnings are raised."""

import sys
import warnings
from traceback import walk_stack


class ConvergenceWarning(UserWarning):
    """A fit ended without its certificate of optimality. The message gives the gap that it reached.

    Examples
    --------
    To make it an error:

    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", ConvergenceWarning)
    """


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before `fit`."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, pointing at the line that called this package."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe()))
    level = next((i for i, name in enumerate(modules, 1) if not name.startswith("shrinkage.")), 1)
    warnings.warn(message, category, stacklevel=level)
