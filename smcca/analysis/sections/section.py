"""What every section shares."""

from collections.abc import Callable, Iterable
from functools import wraps
from inspect import cleandoc
from typing import Any, ParamSpec

import pandas as pd

from smcca.analysis.tally import ROUNDING, publishable
from smcca.display import Captioned, Part, Section, masked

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


def with_counts(
    frame: pd.DataFrame, caption: str, counts: Iterable[str], rounded: bool, **how: Any
) -> Captioned:
    """A table whose columns `counts` count participants, and so are masked and perhaps rounded."""
    frame = frame.copy()
    for name in counts:
        shown = [n if pd.isna(n) else masked(publishable(n, rounded)) for n in frame[name]]
        frame[name] = pd.Series(shown, frame.index, dtype=object)
    return Captioned(frame, caption + f" Counts are rounded to the nearest {ROUNDING}." * rounded, **how)
