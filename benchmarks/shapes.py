"""Shapes unlike the paper's, through the library and through a report."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Row, in_g
from benchmarks.reports import report_seconds
from smcca import CCA, simulate_cohort

Tables = tuple[dict[str, pd.DataFrame], dict[str, pd.DataFrame], pd.DataFrame]


@dataclass(frozen=True)
class Shape:
    make: Callable[[], Tables]
    fit_target: float | None = None  # G
    report_target: float | None = None  # s
    settings: dict[str, Any] = field(default_factory=dict)  # of the params file


def two_blocks(n: int, px: int, py: int, p_um: float = 0.05, sigma_u: float = 0.1) -> Tables:
    cohort = simulate_cohort(n, px, py, p_um=p_um, sigma_u=sigma_u, random_state=1)
    return {"x": cohort.X}, {"y": cohort.Y}, cohort.confounds


def many_blocks(n: int, count: int, width: int) -> Tables:
    """Each block is absent for 12% of participants, independently, which makes hundreds of patterns."""
    half = count // 2
    cohort = simulate_cohort(n, half * width, half * width, p_sm=0, sigma_u=0.1, random_state=1)
    rng = np.random.default_rng(1)
    x, y = (
        {f"{name}{b + 1}": table.iloc[rng.random(n) > 0.12, width * b : width * (b + 1)] for b in range(half)}
        for name, table in (("x", cohort.X), ("y", cohort.Y))
    )
    return x, y, cohort.confounds


SHAPES = {
    "500 rows, 20 + 20": Shape(partial(two_blocks, 500, 20, 20, sigma_u=0.4)),
    "500,000 rows, 50 + 50, rank-normal": Shape(
        partial(two_blocks, 500_000, 50, 50), None, 40, {"transform": "rank-normal"}
    ),
    "10,000 rows, 2,000 + 50, no cells missing": Shape(
        partial(two_blocks, 10_000, 2_000, 50, p_um=0), None, 100
    ),
    "20,000 rows, 12 blocks of 20": Shape(partial(many_blocks, 20_000, 12, 20), None, 30),
    "5,000 rows, 40 blocks of 5": Shape(partial(many_blocks, 5_000, 40, 5), None, 30),
    "20,000 rows, 100 + 100, 40% of cells": Shape(partial(two_blocks, 20_000, 100, 100, p_um=0.4), None, 60),
}
FIT_ONLY = {"10,000 rows, 2,000 + 50, 5% of cells": Shape(partial(two_blocks, 10_000, 2_000, 50), 150)}


def library(shape: Shape) -> float:
    CCA().fit(*two_blocks(500, 5, 5))  # loads the compiled code
    return in_g(partial(CCA(rank_normal=bool(shape.settings)).fit, *shape.make()), repeats=1)


def report(shape: Shape) -> float:
    return report_seconds(*shape.make(), **shape.settings)


ROWS = [
    *(
        Row(f"fit: {name}", one.fit_target, "G", partial(library, one))
        for name, one in (SHAPES | FIT_ONLY).items()
    ),
    *(Row(f"report: {name}", one.report_target, "s", partial(report, one)) for name, one in SHAPES.items()),
]
