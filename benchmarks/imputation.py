"""Time and memory of a whole fit under each method that imputes, and under pairwise."""

import tracemalloc
from functools import cache, partial

from benchmarks.harness import Row, in_g
from smcca import CCA, simulate_cohort

TARGETS = {"softimpute+em": 10, "mice+em": 80, "mean": 8, "pairwise": 8, "softimpute": 25, "mice": 400}


@cache
def inputs(n: int = 50_000) -> tuple:
    cohort = simulate_cohort(n)
    return cohort.X, cohort.Y, cohort.confounds


def fit_time(missing: str) -> float:
    model = CCA(missing=missing).fit(*inputs(1_000))  # loads the compiled code
    tables = inputs()
    return in_g(lambda: model.fit(*tables), repeats=1 if "mice" in missing else 3)


def fit_memory(missing: str) -> float:
    """The peak beyond the inputs, over their size. More sweeps of MICE take more time but no more memory."""
    tables = inputs()
    tracemalloc.start()
    CCA(missing=missing, missing_options={"n_sweeps": 1} if "mice" in missing else None).fit(*tables)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / sum(table.memory_usage().sum() for table in tables)


ROWS = [Row(f"{name}, paper size", target, "G", partial(fit_time, name)) for name, target in TARGETS.items()]
ROWS += [Row(f"{name}, peak memory", 3, "x inputs", partial(fit_memory, name)) for name in TARGETS]
