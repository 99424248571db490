"""Sampling error, sample size, and the appraisal of published results."""

from smcca.lazy import lazy_names

_HOMES = {
    "Experiments": "experiments",
    "appraise_published": "literature",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
