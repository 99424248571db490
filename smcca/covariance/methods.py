"""The table of ways to handle gaps. Each maps residuals to an estimate, so each serves every model."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from smcca.cohort.checks import one_of
from smcca.cohort.residuals import Residuals
from smcca.covariance.em import exact_em, mean_em
from smcca.covariance.estimate import Estimate
from smcca.covariance.imputed import mean, mice, mice_em, softimpute, softimpute_em
from smcca.covariance.narrowing import narrowed
from smcca.covariance.pairwise import pairwise
from smcca.covariance.shrunk import shrunk_em
from smcca.errors import ConvergenceWarning, DataError
from smcca.threads import threads_for

METHODS: dict[str, Callable[..., Estimate]] = {
    "shrunk-em": shrunk_em,
    "exact-em": exact_em,
    "mean+em": mean_em,
    "softimpute+em": softimpute_em,
    "mice+em": mice_em,
    "mean": mean,
    "softimpute": softimpute,
    "mice": mice,
    "pairwise": pairwise,
}
# These treat every direction among a block's gap-free variables alike.
_NARROWING = ("shrunk-em", "mean+em", "softimpute+em", "mean", "softimpute")


def check_method(missing: str, options: Mapping[str, Any] | None = None) -> None:
    """Refuse an unknown method, or a setting that it does not have."""
    one_of("missing", missing, list(METHODS))
    settings = list(inspect.signature(METHODS[missing]).parameters)[2:]
    if options and not settings:
        raise DataError(f"{missing} has no settings, but missing_options has {list(options)}. Leave it out.")
    for name in options or {}:
        one_of(f"A setting of {missing} in missing_options", name, settings)


def estimate(
    data: Residuals, missing: str, options: Mapping[str, Any] | None, rng: np.random.Generator
) -> Estimate:
    """Run one method, and warn if it did not converge. Wide data may give a narrowed estimate."""
    check_method(missing, options)
    with threads_for(data.p):
        data, bases = narrowed(data) if missing in _NARROWING else (data, ())
        result = replace(METHODS[missing](data, rng, **(options or {})), bases=bases)
    if not result.converged:
        default = "" if missing == "shrunk-em" else "use missing='shrunk-em', "
        warnings.warn(
            f"{missing} had not converged after {result.n_iter} iterations: a correlation was still changing "
            f"by {result.last_change:.1g}. Remove nearly redundant variables, {default}or raise max_iter in "
            "missing_options.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return result
