"""What every section shares."""

from collections.abc import Callable, Iterable
from functools import wraps
from inspect import cleandoc
from typing import ParamSpec

from smcca.display import Part, Section

P = ParamSpec("P")

Parts = Iterable[Part | str]

_EXAMPLE = """

Examples
--------
>>> import smcca
>>> data = smcca.simulate_cohort(n=300, px=3, py=2, sigma_u=0.5)
>>> cohort = smcca.Cohort({{"brain": data.X, "blood": data.Y}})
>>> section = smcca.sections.{name}(smcca.analyse(cohort, n_bootstrap=0, stability=False))
"""


def section(write: Callable[P, Parts]) -> Callable[P, Section]:
    """Make a public section of a function that yields its paragraphs and tables."""

    @wraps(write)
    def written(*args: P.args, **kwargs: P.kwargs) -> Section:
        return Section(write(*args, **kwargs))

    written.__doc__ = cleandoc(write.__doc__ or "") + _EXAMPLE.format(name=write.__name__)
    return written
