"""Real tables with no link left: one side is shuffled among participants of the same age and sex.

Skew, ties, gaps and the true shape of each confound's effect all stay as they are.
"""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from smcca.cohort.cohort import Cohort
from smcca.cohort.records import Aligned
from smcca.data.load import load_study
from smcca.data.spec import StudySpec

STRATA = ["age", "sex"]


@dataclass(frozen=True)
class Shuffled:
    """Two NHANES sub-studies, adjusted for `[age, sex]` as a Cohort decides.

    `x` and `y` name presets of the shipped example, without "nhanes-". With a `folder`, they name its CSV
    files, which are keyed by their first column and lie beside a confounds.csv.
    """

    x: str = "diet"
    y: str = "blood-pressure"
    folder: Path | None = None
    n: int | None = None  # participants to sample; by default all
    transform: str = "auto"
    adjust: str = "auto"

    def cohort(self, rng: np.random.Generator) -> Cohort:
        x, y, confounds = _tables(self.x, self.y, self.folder)
        stratum = confounds.groupby(STRATA, observed=True).ngroup().to_numpy()
        # Each takes the row of the next in a random cycle. One who kept their own would keep a true link.
        takers = np.lexsort((rng.random(len(stratum)), stratum))
        cycles = np.split(takers, np.flatnonzero(np.diff(stratum[takers])) + 1)
        donors = np.concatenate([np.roll(cycle, 1) for cycle in cycles])
        sample = rng.permutation(np.flatnonzero(takers != donors))[: self.n]
        ids, donated = confounds.index[takers[sample]], confounds.index[donors[sample]]
        blocks = {self.x: x.reindex(ids), self.y: y.reindex(donated).set_axis(ids)}
        return Cohort(blocks, confounds.loc[ids], transform=self.transform, adjust=self.adjust)

    def draw(self, rng: np.random.Generator) -> Aligned:
        return self.cohort(rng).aligned({"X": [self.x], "Y": [self.y]})


@lru_cache(maxsize=4)
def _tables(x: str, y: str, folder: Path | None) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    if folder is None:
        blocks = {name: {"preset": f"nhanes-{name}"} for name in (x, y)}
        spec = {"example": "nhanes", "blocks": blocks, "confounds": {"terms": STRATA}}
        study = load_study(StudySpec.model_validate(spec))
        tables = [study.blocks[x], study.blocks[y], study.confounds]
    else:
        tables = [pd.read_csv(Path(folder) / f"{name}.csv", index_col=0) for name in (x, y, "confounds")]
    return tables[0], tables[1], tables[2][STRATA].dropna()
