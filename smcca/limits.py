"""The largest inputs that smcca accepts. Past them it refuses before allocating anything."""

from smcca.errors import DataError

LIMITS = {
    "participants": (5_000_000, "Analyse a random subsample: weights settle long before this size."),
    "variables": (500_000, "Select variables, or reduce each block to its principal components first."),
    "dimensions": (
        10_000,
        "With n_pcs, ridge, PLS or sparse CCA, and missing='shrunk-em', a wide block counts for no more "
        "than its participants; with n_pcs, for no more than those components.",
    ),
    "variables to simulate": (4_000, "Plan for each side's leading principal components instead."),
    "cells": (2_000_000_000, "Select variables, or analyse a random subsample of participants."),
    "patterns of absent blocks": (4_096, "Use missing='shrunk-em', or merge blocks measured together."),
    "resamples": (1_000_000, "The default of 999 is enough for a p-value of 0.001."),
    "bootstrap values": (500_000_000, "They are draws times variables times modes. 200 draws are enough."),
    "folds": (10_000, "They are splits times repeats. Five folds, dealt a few times, are enough."),
    "sweeps": (100_000, "They are n_imputations times n_sweeps. The defaults are 10 and 5."),
    "confound columns": (500, "A text column becomes one column per level: is one an ID, or a number?"),
}


def check_limit(what: str, count: int) -> None:
    """Refuse `count` of `what`, a key of LIMITS, if it is past the limit."""
    limit, advice = LIMITS[what]
    if count > limit:
        raise DataError(f"This needs {count:,} {what}; the limit is {limit:,}. {advice}")
