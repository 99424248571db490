"""Time of each kind of inference at paper size, its own fit included."""

from collections.abc import Callable
from functools import partial

import smcca
from benchmarks.fits import inputs
from benchmarks.harness import Row, in_g


def time_of(procedure: Callable[..., object], n_modes: int = 3) -> float:
    smcca.CCA().fit(*inputs(2_000))  # loads the compiled code
    return in_g(partial(procedure, smcca.CCA(n_modes), *inputs()), repeats=2)


ROWS = [
    Row("significance, 999 resamples, 1 mode", 30, "G", partial(time_of, smcca.significance, 1)),
    Row("significance, 999 resamples, 10 modes", 120, "G", partial(time_of, smcca.significance, 10)),
    Row("cross_validate, 5 folds", 30, "G", partial(time_of, smcca.cross_validate)),
    Row("bootstrap, 200 resamples", 80, "G", partial(time_of, smcca.bootstrap)),
    Row("stability", None, "G", partial(time_of, smcca.stability)),
]
