"""Appraise a table of published CCAs (Helmer et al. 2020, Figure 6)."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from smcca.arguments import check_number
from smcca.data.cells import plain
from smcca.data.tables import read_table
from smcca.display import Captioned, Paragraph, Part, Shown
from smcca.errors import DataError
from smcca.planning.appraisal import ASSUMPTIONS, appraise
from smcca.planning.design import Design
from smcca.sweep import Sweep
from smcca.words import counted

_SHIPPED = Path(__file__).with_name("published_ccas.csv")
_CREDIT = (
    "The 100 brain-behaviour CCAs were compiled from 31 publications by Helmer et al. (2020, "
    "doi:10.1101/2020.08.25.265546), who report that size explains 83% of their variance. For 91, n, px, py "
    "and r are as printed in the documentation of their package, gemmr. The other 9 were read from their "
    "figure, to about 2% in samples per variable and 1% in r, and have no sizes. The studies' names are not "
    "available, so rows are numbered."
)
_SIZES = ["n", "px", "py"]
_HEADINGS = {
    "noise_r": "noise r",
    "p_value": "p",
    "r_true_low": "true r from",
    "r_true_high": "true r to",
    "weight_error": "weight error",
    "error_low": "error from",
    "error_high": "error to",
}
_MEANINGS = {
    "noise r": "The mean correlation that unrelated sides give at the same sizes.",
    "p": "The chance that they give the reported one or more.",
    "true r from": "The 95% interval for the true correlation.",
    "error from": "The middle 95% of weight errors in simulated studies that report the same correlation.",
}


@dataclass(frozen=True, repr=False)
class Review(Shown):
    """Published CCAs with their appraisals.

    Attributes
    ----------
    studies : one row for each CCA, with its appraisal or a note of why there is none.
    error : the largest weight error that counts as accurate.
    path, credit : the file that was read, if any, and whose work it is.
    """

    studies: pd.DataFrame
    error: float
    path: Path | None
    credit: str

    @property
    def appraised(self) -> pd.DataFrame:
        return self.studies.dropna(subset="weight_error")

    @property
    def n_accurate(self) -> int:
        """How many have an expected weight error of `error` or less."""
        return int((self.studies["weight_error"] <= self.error).sum())

    @property
    def r_squared(self) -> float | None:
        """Of ln r on ln(samples per variable); None for under five studies, or if either is constant."""
        logs = np.log(self.studies[["r", "per_variable"]].dropna().to_numpy())
        return (
            float(np.corrcoef(logs.T)[0, 1] ** 2) if len(logs) >= 5 and np.ptp(logs, axis=0).all() else None
        )

    def parts(self) -> Iterator[Part]:
        appraised, ratios = self.appraised, self.studies["per_variable"].dropna()
        median = appraised[["weight_error", "r", "noise_r"]].median()
        answers = {
            "Can their weights be trusted?": f"The expected weight error is {self.error:g} or less for "
            f"{self.n_accurate:,} of the {counted(len(appraised), 'CCA')} that can be appraised. The median "
            f"is {median['weight_error']:.2f}, where 0 is perfect and 1 is unrelated to the truth.",
            "Are the associations real?": "If the data were Gaussian, the true correlation could be 0 in "
            f"{(appraised['r_true_low'] == 0).sum():,} of the {len(appraised):,}. The median reported "
            f"correlation is {median['r']:.2f}; noise alone would give {median['noise_r']:.2f}.",
        }
        if self.r_squared is not None:
            answers["What predicts a reported correlation?"] = (
                f"Samples per variable alone explain {self.r_squared:.0%} of the variance in {len(ratios):,} "
                f"reported correlations, on log scales. The median study has {ratios.median():.1f}."
            )
        yield from (Paragraph(text, question, "answer") for question, text in answers.items())
        yield from map(Paragraph, filter(None, [self.credit, ASSUMPTIONS]))
        yield Captioned(
            self.studies.rename(columns=_HEADINGS | {"per_variable": "per variable"}),
            "Every CCA, with its appraisal.",
            name="appraisals",
            digits=dict.fromkeys(_SIZES, 0) | {"per variable": 1, "p": "p"},
            meanings=_MEANINGS,
            max_rows=200,
            folded=len(self.studies) > 25,
        )


def appraise_published(
    studies: pd.DataFrame | Path | str | None = None,
    error: float = 0.1,
    random_state: int = 0,
    sweep: Sweep | None = None,
) -> Review:
    """Run `smcca.appraise`, which assumes Gaussian data, on each CCA of a table.

    Parameters
    ----------
    studies : a table or its file, with the columns n, px, py, r and, optionally, study. A row may lack its
        sizes. By default, the 100 CCAs compiled by Helmer et al. (2020).
    error : the largest weight error that counts as accurate.

    Returns
    -------
    Review

    Examples
    --------
    >>> import pandas as pd, smcca
    >>> studies = pd.DataFrame({"n": [5000], "px": [10], "py": [10], "r": [0.5]})
    >>> smcca.planning.appraise_published(studies).n_accurate
    1
    """
    check_number("error", error, 0, 1, "()")
    if isinstance(studies, pd.DataFrame):
        path, table = None, _checked(studies, "The table")
    else:
        path = Path(studies or _SHIPPED)
        table = _checked(read_table(path, keys=[*_SIZES, "r"]), path.name)
    notes = table[_SIZES].apply(_obstacle, axis=1)
    able = table[notes == ""]
    if able.empty:
        raise DataError(
            f"No study can be appraised: {'; '.join(notes.unique())}. Each needs n above px + py + 1."
        )
    cells = able[[*_SIZES, "r"]].to_dict("records")
    results = (sweep or Sweep()).run(_appraisal_cell, cells, random_state, "Appraisals")
    table = table.join(pd.DataFrame(results, able.index, list(_HEADINGS), float)).assign(note=notes)
    return Review(table, error, path, _CREDIT * (path == _SHIPPED))


def _checked(raw: pd.DataFrame, source: str) -> pd.DataFrame:
    """One row per CCA: study, n, px, py, r and per_variable."""
    raw = raw.rename(columns=lambda name: plain(str(name)))
    for name in [*_SIZES, "r"]:
        if list(raw.columns).count(name) != 1:
            raise DataError(f"{source} needs one column named {name!r}. It has: {', '.join(raw.columns)}.")
    if raw.empty:
        raise DataError(f"{source} has no rows. Give one row for each CCA.")
    table = pd.DataFrame({name: _numbers(raw[name], source) for name in [*_SIZES, "r"]})
    table["per_variable"] = table["n"] / (table["px"] + table["py"])
    if "samples_per_feature" in raw:
        table["per_variable"] = table["per_variable"].fillna(_numbers(raw["samples_per_feature"], source))
    numbers = pd.Series(np.arange(len(raw)) + 1)
    names = pd.Series(raw.get("study", numbers).to_numpy(object), dtype=object).fillna(numbers)
    table.insert(0, "study", [name if isinstance(name, str) else f"{name:.15g}" for name in names])
    if "precision" in raw:
        table["precision"] = raw["precision"].to_numpy()
    return table


def _numbers(column: pd.Series, source: str) -> pd.Series:
    values = pd.to_numeric(column, errors="coerce").astype(float)
    if column.name == "r":
        fine, wanted = (values > 0) & (values <= 1), "the first canonical correlation, above 0 and at most 1"
    else:
        whole = (values % 1 == 0) | (column.name not in _SIZES)
        fine, wanted = column.isna() | ((values > 0) & whole), "a positive count, or leave it blank"
    for row, value in column[~fine].items():
        raise DataError(f"{source}, row {row}: {column.name} is {str(value)!r}. Give {wanted}.")
    return values.reset_index(drop=True)


def _obstacle(sizes: pd.Series) -> str:
    if sizes.isna().any():
        return "sizes not reported"
    too_few = sizes["n"] < Design.checked(sizes["px"], sizes["py"], 0).fewest
    return "too few participants for unregularised CCA" if too_few else ""


def _appraisal_cell(n: float, px: float, py: float, r: float, rng: np.random.Generator) -> list[float]:
    found = appraise(int(n), int(px), int(py), r, rng)
    return [found.noise_r, found.p_value, *found.r_true, found.weight_error, *found.weight_error_range]
