"""Compare the ways of handling gaps on every pair of six NHANES 2011-2012 sub-studies.

    python -m benchmarks.nhanes_pairs FOLDER [--methods shrunk-em mean+em] [--splits 10] [--out draws.csv]

FOLDER holds confounds.csv and one CSV file per sub-study, keyed by SEQN. Each pair is analysed as it is, and
with a fifth of its cells removed at random. Splits and removed cells do not depend on the methods chosen.
Variables and confounds are used as given or, with --auto, as a Cohort transforms and adjusts them by default.
"""

import argparse
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd

from smcca import CCA, Cohort
from smcca.simulation.comparison import compare_methods
from smcca.simulation.variants import ALL_VARIANTS
from smcca.sweep import Sweep

BLOCKS = ("seafood", "nutrients", "biochemistry", "audiometry", "fatty_acids", "urine_metals")
CONFOUNDS = ["age", "sex", "income", "bmi"]
REMOVED = (0.0, 0.2)


def compare_pairs(
    folder: Path, methods: list[str], n_splits: int, seed: int, sweep: Sweep, auto: bool = False
) -> pd.DataFrame:
    """One row for each share removed, pair, split and method, for CCA with three modes."""
    tables = {name: pd.read_csv(folder / f"{name}.csv", index_col="SEQN") for name in (*BLOCKS, "confounds")}
    rng = np.random.default_rng(seed)
    uniform = {name: rng.random(tables[name].shape) for name in BLOCKS}
    settings = {
        "methods": methods,
        "model": CCA(3),
        "n_splits": n_splits,
        "random_state": seed,
        "sweep": sweep,
    }
    draws = {}
    for removed, pair in product(REMOVED, combinations(BLOCKS, 2)):
        blocks = {name: tables[name].mask(uniform[name] < removed) for name in pair}
        cohort = Cohort(blocks, confounds=tables["confounds"][CONFOUNDS])
        draws[removed, " / ".join(pair)] = compare_methods(
            cohort if auto else cohort.as_given(), **settings
        ).draws
    return pd.concat(draws, names=["removed", "pair"]).reset_index(["removed", "pair"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--methods", nargs="+", default=list(ALL_VARIANTS))
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--auto", action="store_true")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--out", type=Path, help="a CSV file for every split's scores")
    args = parser.parse_args()
    draws = compare_pairs(
        args.folder, args.methods, args.splits, args.seed, Sweep(args.jobs, progress=False), args.auto
    )
    if args.out:
        draws.to_csv(args.out, index=False)
    means = draws.pivot_table(["correlation", "first_mode"], "method", "removed", sort=False)
    print("Mean held-out correlation, of three modes and of the first, by the share of cells removed")
    print(means.round(4).to_string())
    refused, unfinished = (draws["refusal"] != "").sum(), (~draws["converged"]).sum()
    print(f"Of {len(draws):,} fits, {refused} were refused and {unfinished - refused} did not converge.")


if __name__ == "__main__":
    main()
