"""Read a table of published CCAs, and appraise each one."""

from pathlib import Path

import numpy as np
import pandas as pd

from smcca.data.source import plain
from smcca.data.tables import read_table
from smcca.errors import DataError
from smcca.planning.appraisal import appraise
from smcca.planning.design import Design
from smcca.sweep import Sweep

SHIPPED = Path(__file__).with_name("published_ccas.csv")
CREDIT = (
    "The 100 brain-behaviour CCAs were compiled from 31 publications by Helmer et al. (2020, "
    "doi:10.1101/2020.08.25.265546). For 91, n, px, py and r are as printed in the documentation of their "
    "package, gemmr. The other 9 were read from their figure, to about 2% in samples per variable and 1% in "
    "r, and have no sizes. The studies' names are not available, so rows are numbered."
)
PUBLISHED_R_SQUARED = 0.83

_SIZES = ["n", "px", "py"]
_RESULTS = ["noise_r", "p_value", "r_true_low", "r_true_high", "weight_error", "error_low", "error_high"]


def read_studies(path: Path) -> pd.DataFrame:
    """One row per CCA: study, n, px, py, r and per_variable. A row may lack its sizes."""
    raw = read_table(path, keys=[*_SIZES, "r"]).rename(columns=plain)
    for name in [*_SIZES, "r"]:
        if list(raw.columns).count(name) != 1:
            raise DataError(f"{path.name} needs one column named {name!r}. It has: {', '.join(raw.columns)}.")
    if raw.empty:
        raise DataError(f"{path.name} has no rows. Give one row for each CCA.")
    table = pd.DataFrame({name: _numbers(raw, name, path) for name in [*_SIZES, "r"]})
    table["per_variable"] = table["n"] / (table["px"] + table["py"])
    if "samples_per_feature" in raw:
        table["per_variable"] = table["per_variable"].fillna(_numbers(raw, "samples_per_feature", path))
    numbers = pd.Series(range(1, len(raw) + 1), raw.index)
    names = raw.get("study", numbers).astype(object).fillna(numbers)
    table.insert(0, "study", [name if isinstance(name, str) else f"{name:.15g}" for name in names])
    if "precision" in raw:
        table["precision"] = raw["precision"]
    return table.reset_index(drop=True)


def _numbers(raw: pd.DataFrame, name: str, path: Path) -> pd.Series:
    values = pd.to_numeric(raw[name], errors="coerce")
    if name == "r":
        bad, wanted = (
            ~((values > 0) & (values <= 1)),
            "the first canonical correlation, above 0 and at most 1",
        )
    else:
        whole = (values % 1 == 0) | (name not in _SIZES)
        bad, wanted = raw[name].notna() & ~((values > 0) & whole), "a positive count, or leave it blank"
    if bad.any():
        row = bad.idxmax()
        raise DataError(f"{path.name}, row {row}: {name} is {str(raw[name][row])!r}. Give {wanted}.")
    return values.astype(float)


def appraise_studies(sweep: Sweep, studies: pd.DataFrame, seed: int) -> pd.DataFrame:
    """`studies` with each one's appraisal, or with a note of why there is none."""
    notes = studies[_SIZES].apply(_obstacle, axis=1)
    able = studies[notes == ""]
    if able.empty:
        raise DataError(
            f"No study can be appraised: {'; '.join(notes.unique())}. Each needs n above px + py + 1."
        )
    cells = able[[*_SIZES, "r"]].to_dict("records")
    results = pd.DataFrame(sweep.run(_appraisal_cell, cells, seed, "appraisals"), able.index, _RESULTS, float)
    return studies.join(results).assign(note=notes)


def _obstacle(sizes: pd.Series) -> str:
    if sizes.isna().any():
        return "sizes not reported"
    too_few = sizes["n"] < Design.checked(sizes["px"], sizes["py"], 0).fewest
    return "too few participants for unregularised CCA" if too_few else ""


def _appraisal_cell(n: float, px: float, py: float, r: float, rng: np.random.Generator) -> list[float]:
    found = appraise(int(n), int(px), int(py), r, rng)
    return [found.noise_r, found.p_value, *found.r_true, found.weight_error, *found.weight_error_range]
