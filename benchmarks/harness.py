"""What a benchmark is, and the yardstick G that times are divided by."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np


@dataclass(frozen=True)
class Row:
    """One measurement. It meets its target if `measure()` is no larger; None sets no target."""

    name: str
    target: float | None
    unit: str  # "G", "s", "GB", or a ratio such as "x cca-zoo"
    measure: Callable[[], float]


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least wall time of a few runs, which leaves out one-off loading and other jobs' noise."""
    times = []
    for _ in range(repeats):
        time.sleep(0.2)  # idle BLAS threads spin for a moment after the previous work
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def ratio(work: Callable[[], object], yardstick: Callable[[], object], turns: int = 2) -> float:
    """The least time of `work` over that of `yardstick`. They take turns, so that both meet the same load.

    A turn is two runs, so that each is also timed with its own memory still warm.
    """
    times = np.min([(seconds(work, 2), seconds(yardstick, 2)) for _ in range(turns)], axis=0)
    return float(times[0] / times[1])


@cache
def _a() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((50_000, 400))


def g_seconds() -> float:
    """G: the time of A.T @ A for a 50,000 x 400 array, the least that any exact method must do."""
    return seconds(lambda: _a().T @ _a())


def in_g(work: Callable[[], object], repeats: int = 3) -> float:
    """G is timed before and after the work, and the shorter time counts."""
    before, taken, after = g_seconds(), seconds(work, repeats), g_seconds()
    return taken / min(before, after)
