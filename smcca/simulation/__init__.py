"""Synthetic data whose truth is known."""

from smcca.lazy import lazy_names

_HOMES = {
    "paper_claims": "claims",
    "simulated_repeat": "comparison",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
