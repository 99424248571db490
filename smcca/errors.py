"""What smcca raises and warns."""


class DataError(ValueError):
    """The data or settings cannot give a sound result. The message names the cause and the remedy.

    Examples
    --------
    >>> import smcca
    >>> try:
    ...     smcca.load_study("absent.yaml")
    ... except smcca.DataError as error:
    ...     print(error)
    There is no params file 'absent.yaml' in ...
    """


class ConvergenceWarning(UserWarning):
    """An iteration stopped at its limit, so the result is approximate.

    Examples
    --------
    To stop instead of going on with such a result:

    >>> import warnings
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=500, px=3, py=3)
    >>> with warnings.catch_warnings(action="error", category=smcca.ConvergenceWarning):
    ...     model = smcca.CCA(1).fit(data.X, data.Y)
    """


class UnmetWarning(UserWarning):
    """Two blocks or variables are never observed together, so their covariance is assumed, not estimated."""
