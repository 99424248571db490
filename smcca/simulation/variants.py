"""The names of the methods that a comparison can run. Settings import this, so it stays light."""

from smcca.cohort.checks import one_of

OURS = ("shrunk-em", "exact-em")
# Radosavljević et al. (2025) propose three, and try four others on all rows and on those with every block.
PROPOSED = ("mean+em", "softimpute+em", "mice+em")
_OTHERS = ("mean", "softimpute", "mice", "pairwise")
PUBLISHED = (*PROPOSED, *_OTHERS, *(f"{name}:complete-blocks" for name in _OTHERS))
ALL_VARIANTS = (*OURS, *PUBLISHED)
WITHOUT_MICE = tuple(name for name in ALL_VARIANTS if not name.startswith("mice"))


def split_variant(name: str) -> tuple[str, str]:
    """A model's `missing` and `rows`, from a name such as "mice" or "mice:complete-blocks"."""
    missing, _, rows = str(name).partition(":")
    one_of("A method", missing, [*OURS, *PROPOSED, *_OTHERS])
    one_of(f"The part of {name!r} after the colon", rows or "all", ("all", "complete-blocks"))
    return missing, rows or "all"
