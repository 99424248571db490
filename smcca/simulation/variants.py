"""The methods that a comparison can run: each way of handling gaps, some also on complete blocks alone."""

from smcca.cohort.checks import one_of
from smcca.covariance.methods import METHODS

# Radosavljević et al. (2025) try their methods without EM both on all rows and on those with every block.
ALL_VARIANTS = (*METHODS, *(f"{name}:complete-blocks" for name in METHODS if not name.endswith("em")))
PUBLISHED = tuple(name for name in ALL_VARIANTS if name not in METHODS or not METHODS[name].likelihood)


def split_variant(name: str) -> tuple[str, str]:
    """A model's `missing` and `rows`, from a name such as "mice" or "mice:complete-blocks"."""
    missing, _, rows = str(name).partition(":")
    one_of("A method", missing, list(METHODS))
    one_of(f"The part of {name!r} after the colon", rows or "all", ("all", "complete-blocks"))
    return missing, rows or "all"
