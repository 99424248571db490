"""The largest inputs that smcca accepts. Past them it refuses before allocating anything."""

from smcca.errors import DataError

LIMITS = {
    "participants": (5_000_000, "Analyse a random subsample: weights settle long before this size."),
    "variables": (10_000, "Select variables, or reduce each block to its principal components first."),
    "variables to simulate": (4_000, "Plan for each side's leading principal components instead."),
    "cells": (2_000_000_000, "Select variables, or analyse a random subsample of participants."),
    "patterns of absent blocks": (4_096, "Merge blocks that were measured together into one block."),
    "confound columns": (500, "A text column becomes one column per level: is one an ID, or a number?"),
}


def check_limit(what: str, count: int) -> None:
    """Refuse `count` of `what`, a key of LIMITS, if it is past the limit."""
    limit, advice = LIMITS[what]
    if count > limit:
        raise DataError(f"The data has {count:,} {what}; the limit is {limit:,}. {advice}")
