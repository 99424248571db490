"""What smcca raises and warns."""


class DataError(ValueError):
    """The data or settings cannot give a sound result. The message names the cause and the remedy."""


class ConvergenceWarning(UserWarning):
    """An iteration stopped at its limit, so the result is approximate."""
