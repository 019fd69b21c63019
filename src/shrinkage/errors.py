"""The warning and the error that users may want to catch by name."""


class ConvergenceWarning(UserWarning):
    """A fit ended without its certificate of optimality."""


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before `fit`."""
