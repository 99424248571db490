"""Figures of results. Each function returns a matplotlib Figure or, given `ax=`, draws there."""

from smcca.lazy import lazy_names

_HOMES = {
    "appraisals": "planning",
    "associations": "relations",
    "blocks": "relations",
    "circle": "variables",
    "comparison": "experiments",
    "experiment": "experiments",
    "flow": "people",
    "groups": "relations",
    "heatmap": "variables",
    "leads": "experiments",
    "loadings": "variables",
    "matrix": "variables",
    "methods_by_pair": "relations",
    "missingness": "people",
    "null": "evidence",
    "published": "planning",
    "replication": "relations",
    "sample_size": "planning",
    "scores": "people",
    "selection": "variables",
    "size_by_correlation": "planning",
    "stability": "evidence",
    "strength": "evidence",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
