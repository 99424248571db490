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
    settings: dict[str, Any] = field(default_factory=dict)


def two_blocks(n: int, px: int, py: int, p_um: float = 0.05, sigma_u: float = 0.1) -> Tables:
    cohort = simulate_cohort(n, px, py, p_um=p_um, sigma_u=sigma_u, random_state=1)
    return {"x": cohort.X}, {"y": cohort.Y}, cohort.confounds


def twelve_blocks() -> Tables:
    """Each block is absent for 12% of participants, independently, which makes some 650 patterns."""
    cohort = simulate_cohort(20_000, 120, 120, p_sm=0, sigma_u=0.1, random_state=1)
    rng = np.random.default_rng(1)
    x, y = (
        {f"{name}{b + 1}": table.iloc[rng.random(len(table)) > 0.12, 20 * b : 20 * (b + 1)] for b in range(6)}
        for name, table in (("x", cohort.X), ("y", cohort.Y))
    )
    return x, y, cohort.confounds


def connectomes() -> Tables:
    """Imaging that is whole for those who have it, against questionnaires with skipped items."""
    x, y, confounds = two_blocks(1_000, 4_950, 150, p_um=0)
    return x, {"y": y["y"].mask(np.random.default_rng(1).random(y["y"].shape) < 0.05)}, confounds


SHAPES = {
    "500 rows, 20 + 20": Shape(partial(two_blocks, 500, 20, 20, sigma_u=0.4)),
    "500,000 rows, 50 + 50": Shape(partial(two_blocks, 500_000, 50, 50)),
    "10,000 rows, 2,000 + 50, no cells missing": Shape(partial(two_blocks, 10_000, 2_000, 50, p_um=0)),
    "10,000 rows, 1,000 + 1,000, no cells missing": Shape(partial(two_blocks, 10_000, 1_000, 1_000, p_um=0)),
    "20,000 rows, 12 blocks of 20": Shape(twelve_blocks),
    "20,000 rows, 100 + 100, 40% of cells missing": Shape(partial(two_blocks, 20_000, 100, 100, p_um=0.4)),
    "300 rows, 1,000 + 100, ridge": Shape(partial(two_blocks, 300, 1_000, 100, sigma_u=0.4), {"ridge": 0.5}),
    "300 rows, 1,000 + 100, n_pcs": Shape(partial(two_blocks, 300, 1_000, 100, sigma_u=0.4), {"n_pcs": 20}),
    "1,000 rows, 4,950 + 150, n_pcs, cells missing in Y alone": Shape(connectomes, {"n_pcs": 100}),
}
# A report is some thirty fits, which for these takes too long to be a benchmark.
FIT_ONLY = {
    "10,000 rows, 2,000 + 50": Shape(partial(two_blocks, 10_000, 2_000, 50)),
    "10,000 rows, 1,000 + 1,000": Shape(partial(two_blocks, 10_000, 1_000, 1_000)),
}


def library(shape: Shape) -> float:
    CCA().fit(*two_blocks(500, 5, 5))  # loads the compiled code
    return in_g(partial(CCA(**shape.settings).fit, *shape.make()), repeats=1)


def report(shape: Shape) -> float:
    return report_seconds(*shape.make(), **shape.settings)


ROWS = [
    *(Row(f"fit: {name}", None, "G", partial(library, shape)) for name, shape in (SHAPES | FIT_ONLY).items()),
    *(Row(f"report: {name}", None, "s", partial(report, shape)) for name, shape in SHAPES.items()),
]
