"""Check the p-values, intervals and held-out correlations against synthetic data with a known answer.

    python -m smcca.simulation.calibration [--only TEXT] [--share 0.1] [--jobs N] [--cache DIR]

It prints one line for each check, and exits with status 1 if any is out of range.
"""

import argparse
import sys
from collections.abc import Sequence

import numpy as np
import pandas as pd

from smcca.arguments import check_number
from smcca.arrays import Floats
from smcca.errors import DataError
from smcca.simulation import calibration_modes, calibration_outcomes
from smcca.simulation.checks import measure
from smcca.sweep import Sweep

CHECKS = {check.name: check for check in [*calibration_modes.CHECKS, *calibration_outcomes.CHECKS]}

_BATCH = 20  # data sets in one cell of the sweep
_MOST_REFUSED = 0.02


def _batch(name: str, first: int, count: int, rng: np.random.Generator) -> Floats:
    return measure(CHECKS[name], count, rng)


def calibrate(names: Sequence[str], share: float, sweep: Sweep) -> pd.DataFrame:
    """Run these checks on a share of their data sets. `se` is the Monte Carlo error of `value`."""
    check_number("share", share, 0, ends="()")
    rows = {}
    for name in names:
        check = CHECKS[name]
        n_sets = max(round(share * check.measure.n_sets), 2)
        cells = [
            {"name": name, "first": i, "count": min(_BATCH, n_sets - i)} for i in range(0, n_sets, _BATCH)
        ]
        found = [row for batch in sweep.run(_batch, cells, label=name) for row in batch]
        values = pd.DataFrame(found, columns=range(len(check.measure.ranges)), dtype=float)
        for (what, low, high), (_, own) in zip(check.measure.ranges, values.items(), strict=True):
            refused = n_sets - len(found)
            ok = low <= round(own.mean(), 10) <= high and refused <= _MOST_REFUSED * n_sets
            rows[f"{what}: {check.design}"] = own.count(), refused, own.mean(), own.sem(), low, high, ok
    columns = ["data sets", "refused", "value", "se", "low", "high", "ok"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m smcca.simulation.calibration", description=__doc__.split("\n")[0]
    )
    parser.add_argument("--only", default="", help="run the checks whose name holds this text")
    parser.add_argument(
        "--share", type=float, default=1.0, help="of the data sets; the ranges suit all of them"
    )
    parser.add_argument("--jobs", type=int, help="processes; by default one per core")
    parser.add_argument("--cache", help="a folder that keeps finished work, so that a stopped run resumes")
    options = parser.parse_args(arguments)
    names = [name for name in CHECKS if options.only in name]
    if not names:
        parser.error(f"No check's name holds {options.only!r}. They are:\n" + "\n".join(CHECKS))
    print("| Check | Data sets | Refused | Measured | Standard error | Range |\n|---|---|---|---|---|---|")
    passed = True
    for name in names:
        try:
            table = calibrate([name], options.share, Sweep(options.jobs, cache=options.cache))
        except DataError as error:
            parser.error(str(error))
        for label, count, refused, value, se, low, high, ok in table.itertuples():
            verdict = f"{low:g} to {high:g}{' MISSED' * (not ok)}"
            print(f"| {label} | {count:,} | {refused} | {value:.3f} | {se:.3f} | {verdict} |", flush=True)
            passed &= ok
    return int(not passed)


if __name__ == "__main__":
    # Workers find a task by its module's name, which must not be __main__.
    from smcca.simulation import calibration

    sys.exit(calibration.main())
