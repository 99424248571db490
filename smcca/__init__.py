"""CCA and PLS for cohort data in which whole sub-studies are missing."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name loads on first use, so that the command line starts without scikit-learn or numba.
_HOMES = {
    "CCA": "models.cca",
    "Cohort": "cohort.cohort",
    "ConvergenceWarning": "errors",
    "DataError": "errors",
    "GenerativeModel": "simulation.generative",
    "MultisetCCA": "models.multiset",
    "PLS": "models.cca",
    "Screen": "cohort.screening",
    "SparseCCA": "models.sparse",
    "StudySpec": "data.spec",
    "appraise": "planning.appraisal",
    "bootstrap": "inference.bootstrap",
    "compare_methods": "simulation.comparison",
    "compare_on_simulations": "simulation.comparison",
    "cross_validate": "inference.cross_validation",
    "describe_missingness": "cohort.missingness",
    "estimate_covariance": "covariance.estimation",
    "estimate_decay": "simulation.generative",
    "load_model": "storage",
    "load_study": "data.load",
    "read_table": "data.tables",
    "sample_size": "planning.sample_size",
    "sampling_error": "planning.sampling_error",
    "save_model": "storage",
    "significance": "inference.significance",
    "simulate_cohort": "simulation.cohort",
    "stability": "inference.stability",
    "weakest_correlation": "planning.sample_size",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'smcca' has no attribute {name!r}")
    return getattr(import_module(f"smcca.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
