"""Figures of results."""

from smcca.lazy import lazy_names

_HOMES = {
    "appraisals": "planning",
    "comparison": "experiments",
    "experiment": "experiments",
    "leads": "experiments",
    "published": "planning",
    "sample_size": "planning",
    "size_by_correlation": "planning",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
