"""Time and memory of a whole fit under each way of handling gaps, and on complete data beside cca-zoo."""

import tracemalloc
from functools import cache, partial

import numpy as np
import pandas as pd

from benchmarks.harness import Row, in_g, ratio
from smcca import CCA, simulate_cohort

TARGETS = {
    "shrunk-em": 8,
    "exact-em": 10,
    "mean+em": 4,
    "softimpute+em": 10,
    "mice+em": 45,
    "mean": 6,
    "pairwise": 6,
    "softimpute": 12,
    "mice": 120,
}


@cache
def inputs(n: int = 50_000, p_sm: float = 0.2, p_um: float = 0.05) -> tuple[pd.DataFrame, ...]:
    """By default, paper size: 200 + 200 variables, 10 confounds, 20% and 30% absent, 5% of cells missing."""
    cohort = simulate_cohort(n, p_sm=p_sm, p_um=p_um)
    return cohort.X, cohort.Y, cohort.confounds


def fit_time(missing: str, **design: float) -> float:
    model = CCA(missing=missing).fit(*inputs(2_000))  # loads the compiled code
    return in_g(partial(model.fit, *inputs(**design)), repeats=1 if "mice" in missing else 3)


def peak_bytes(missing: str, tables: tuple[pd.DataFrame, ...]) -> int:
    """Beyond the inputs. More sweeps of MICE take more time but no more memory."""
    tracemalloc.start()
    CCA(missing=missing, missing_options={"n_sweeps": 1} if "mice" in missing else None).fit(*tables)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def fit_memory(missing: str) -> float:
    return peak_bytes(missing, inputs()) / sum(table.memory_usage().sum() for table in inputs())


def beside_cca_zoo() -> float:
    from cca_zoo.linear import CCA as Peer

    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((2, 50_000, 200))
    return ratio(lambda: CCA(3).fit(x, y), lambda: Peer(3).fit([x, y]), turns=4)


def growth(measure: str) -> float:
    """From paper size to ten times its rows."""
    large = simulate_cohort(500_000)
    sizes = [(large.X, large.Y, large.confounds), inputs()]
    del large
    if measure == "memory":
        return peak_bytes("shrunk-em", sizes[0]) / peak_bytes("shrunk-em", sizes[1])
    return ratio(*(partial(CCA().fit, *tables) for tables in sizes))


ROWS = [
    Row("CCA, complete data", 0.5, "x cca-zoo", beside_cca_zoo),
    *(Row(f"{name}, paper size", target, "G", partial(fit_time, name)) for name, target in TARGETS.items()),
    Row(
        "shrunk-em, 40% and 60% absent, 15% of cells",
        20,
        "G",
        partial(fit_time, "shrunk-em", p_sm=0.4, p_um=0.15),
    ),
    *(Row(f"{name}, peak memory", 3, "x inputs", partial(fit_memory, name)) for name in TARGETS),
    *(
        Row(f"shrunk-em, {what} at ten times the rows", 12, "x", partial(growth, what))
        for what in ("time", "memory")
    ),
]
