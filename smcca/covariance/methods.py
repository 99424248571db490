"""The table of ways to handle gaps. Each maps residuals to an estimate, so each serves every model."""

import inspect
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smcca.cohort.checks import one_of
from smcca.cohort.prepare import Prepared, Recipe
from smcca.cohort.residuals import Residuals
from smcca.covariance.completion import completed
from smcca.covariance.em import exact_em, mean_em
from smcca.covariance.estimate import Estimate
from smcca.covariance.imputed import mean, mice, mice_em, softimpute, softimpute_em
from smcca.covariance.pairwise import pairwise
from smcca.covariance.shrunk import shrunk_em
from smcca.errors import ConvergenceWarning, DataError, UnmetWarning
from smcca.threads import threads_for

_PAPER = "Radosavljević et al. 2025"


@dataclass(frozen=True)
class Method:
    run: Callable[..., Estimate]
    description: str  # completes "Gaps were handled by ..."
    citation: str
    likelihood: bool = False  # it has the confounds inside the likelihood, and takes weights
    wide_fill: str | None = (
        None  # how it fills a wide block's cells; None if it needs the variables themselves
    )
    keeps_gappy_totals: bool = False


METHODS = {
    "shrunk-em": Method(
        shrunk_em,
        "expectation-maximisation (EM), with an empirical Bayes prior that shrinks the link between sides",
        "Dempster et al. 1977",
        likelihood=True,
        wide_fill="low-rank",
    ),
    "exact-em": Method(
        exact_em,
        "maximum likelihood, with expectation-maximisation (EM)",
        "Dempster et al. 1977",
        likelihood=True,
    ),
    "mean+em": Method(
        mean_em,
        "mean imputation of scattered cells, then expectation-maximisation (EM) over absent blocks",
        _PAPER,
        wide_fill="mean",
        keeps_gappy_totals=True,
    ),
    "softimpute+em": Method(
        softimpute_em,
        "SoftImpute within each block, then expectation-maximisation (EM) over absent blocks",
        _PAPER,
    ),
    "mice+em": Method(
        mice_em,
        "multiple imputation within each block, then expectation-maximisation (EM) over absent blocks",
        _PAPER,
    ),
    "mean": Method(mean, "mean imputation", _PAPER, wide_fill="mean"),
    "softimpute": Method(softimpute, "SoftImpute, a low-rank imputation", "Mazumder et al. 2010"),
    "mice": Method(mice, "multiple imputation by chained equations", "van Buuren 2018"),
    "pairwise": Method(
        pairwise, "pairwise-complete correlations, moved to the nearest correlation matrix", "Higham 2002"
    ),
}


def check_method(missing: str, options: Mapping[str, Any] | None = None, weighted: bool = False) -> Method:
    """Refuse an unknown method, a setting that it does not have, or weights that it cannot take."""
    one_of("missing", missing, list(METHODS))
    method = METHODS[missing]
    if options:
        settings = list(inspect.signature(method.run).parameters)[2:]
        if not settings:
            raise DataError(
                f"{missing} has no settings, but missing_options has {list(options)}. Leave it out."
            )
        for name in options:
            one_of(f"A setting of {missing} in missing_options", name, settings)
    if weighted and not method.likelihood:
        able = " or ".join(repr(name) for name, other in METHODS.items() if other.likelihood)
        raise DataError(f"{missing} cannot take weights. Set missing to {able}, or leave out the weights.")
    return method


def recipe_for(method: Method, rows: str, rank_normal: bool | Collection[str]) -> Recipe:
    return Recipe(rows, rank_normal, pool=method.likelihood, keep_gappy_totals=method.keeps_gappy_totals)


def estimate(
    data: Residuals,
    missing: str,
    options: Mapping[str, Any] | None,
    rng: np.random.Generator,
    unmet: np.ndarray | None = None,
) -> Estimate:
    """Run one method, and warn if it did not converge. `unmet` marks the covariances that no one shows."""
    with threads_for(data.p):
        result = check_method(missing, options).run(data, rng, **(options or {}))
        if unmet is not None:
            same = result.for_report is result.for_weights
            first = completed(result.for_weights, unmet)
            result = replace(
                result, for_weights=first, for_report=first if same else completed(result.for_report, unmet)
            )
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


def warn_of_unmet(prepared: Prepared) -> None:
    for kind, pairs in zip(("blocks", "variables"), prepared.unmet_names(), strict=True):
        if pairs:
            names = "; ".join(f"{a!r} and {b!r}" for a, b in pairs[:4])
            names += f" (and {len(pairs) - 4:,} more pairs)" * (len(pairs) > 4)
            warnings.warn(
                f"The {kind} {names} are never observed together, or hardly ever. Their covariance cannot be "
                "estimated, and was taken to be what the other variables imply.",
                UnmetWarning,
                stacklevel=3,
            )
