"""Each result that Helmer et al. (2020) publish beside ours, and the sentences that open the report."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import beta

from smcca.arrays import Floats
from smcca.display import Captioned, Paragraph, Part, Shown
from smcca.planning.design import REQUIRED, Goal
from smcca.planning.linear_model import R_SQUARED, LineFits

# Read by eye from the preprint's Figure 8B, where PLS has a summed decay of -2.
_PER_VARIABLE = {
    "cca": {0.1: 440, 0.3: 48, 0.5: 15, 0.7: 6},
    "pls": {0.1: 800, 0.3: 185, 0.5: 75, 0.7: 68},
}
_DIFFERENCES = (
    "Figure 8 was read by eye. Ours are geometric means over the numbers of variables, with their range. "
    "PLS's need per variable rises with that number, so its mean depends on the grid; the paper's runs from "
    "2 to 128 a side, less some costly cells. The paper measures loadings in a finite test sample, which "
    "raises its sizes at large r and changes Figure 7: here only cross-loadings bear that noise. CCA's need "
    "falls faster than a power law as r nears 1, so each half of Figure S17 predicts too much for the other."
)


@dataclass(frozen=True, repr=False)
class Findings(Shown):
    """What the tables of `Experiments` show."""

    r: float  # the grid's correlation nearest to the examples'
    sizes: pd.DataFrame
    lines: LineFits
    profiles: pd.DataFrame
    validation: pd.DataFrame
    resampled: pd.DataFrame
    sparse: pd.DataFrame

    @property
    def samples_per_variable(self) -> pd.Series:
        """By method, at that correlation: the geometric mean over the numbers of variables."""
        return self.sizes[self.sizes["r"] == self.r].groupby("method")["per_variable"].agg(_geometric_mean)

    @property
    def pc1_similarity(self) -> pd.Series:
        """Of the weights with the first component at the fewer samples, by method and by chance."""
        first = self.profiles.query("component == 1 and estimate == '5 per variable'").set_index("method")
        return pd.Series(
            {**first["similarity"], "random": random_similarity(self.profiles["component"].max())}
        )

    @property
    def cross_loading_ratio(self) -> pd.Series:
        """By method, the median n for cross-loadings over that for loadings."""
        return self.sizes.groupby("method")["cross_loading_ratio"].median()

    def parts(self) -> Iterator[Part]:
        sides, means, pc1 = self.sizes["variables"] // 2, self.samples_per_variable, self.pc1_similarity
        largest = self.sizes[(self.sizes["r"] == self.r) & (sides == sides.max())].set_index("method")
        saving = 1 - self.cross_loading_ratio["pls"]
        answers = {
            "How many samples?": f"At a true correlation of {self.r:g} and {sides.max()} variables a side, "
            f"CCA needs {largest['per_variable']['cca']:,.0f} samples per variable and PLS "
            f"{largest['per_variable']['pls']:,.0f}. Over {sides.min()} to {sides.max()} variables, the "
            f"means are {means['cca']:,.0f} and {means['pls']:,.0f}.",
            "Where do weights point?": "With 5 samples per variable, their similarity to the first principal "
            f"component is {pc1['pls']:.2f} for PLS and {pc1['cca']:.2f} for CCA. A random direction gives "
            f"{pc1['random']:.2f}.",
            "Loadings or cross-loadings?": f"For PLS, cross-loadings reach 10% error with {abs(saving):.0%} "
            f"{'fewer' if saving > 0 else 'more'} samples than loadings.",
        }
        yield from (Paragraph(text, question, "answer") for question, text in answers.items())
        rows = [*self._sample_sizes(), *self._others(largest)]
        table = pd.DataFrame(rows, columns=["Figure", "Quantity", "Published", "Here"])
        yield Captioned(table, "Helmer et al. (2020) and this run.", name="published")
        yield Paragraph(_DIFFERENCES, "Why they can differ.")

    def _sample_sizes(self) -> Iterator[tuple[str, ...]]:
        for (method, r), needs in self.sizes.groupby(["method", "r"])["per_variable"]:
            if published := _PER_VARIABLE[method].get(r):
                here = f"{_geometric_mean(needs):,.0f} ({needs.min():,.0f} to {needs.max():,.0f})"
                yield "8", f"{method.upper()} samples per variable, r = {r:g}", str(published), here

    def _others(self, largest: pd.DataFrame) -> list[tuple[str, ...]]:
        sparse = self.sparse[self.sparse["estimate"] == "sparse CCA"]
        worst = sparse[list(REQUIRED[1:])].max(axis=1).to_numpy()
        needed = size_at_target(sparse["per_variable"].to_numpy(float), worst, Goal().error)
        held_out, resampled = (
            table.groupby("estimate", sort=False)["association"].mean()
            for table in (self.validation, self.resampled)
        )
        rows = [
            (
                "4",
                "Similarity to the first component",
                "PLS well above chance, CCA at it",
                self.pc1_similarity,
            ),
            (
                "7",
                "n for cross-loadings over n for loadings",
                "CCA about 1, PLS 0.5 to 0.8",
                self.cross_loading_ratio,
            ),
            ("S7", "Mean association error", "above 0, below 0, nearest 0", held_out),
            ("S8", "Mean association error", "resamples overstate more", resampled),
            (
                "S8",
                "Bootstrap SD of a weight over its true SD",
                "about 1",
                self.resampled.groupby("method")["spread_ratio"].median(),
            ),
            (
                "S15",
                f"n for power over n for all criteria, in the largest design at r = {self.r:g}",
                "CCA below 1, PLS near 1",
                largest["power"] / largest["n"],
            ),
            (
                "S17",
                f"The line's {R_SQUARED}",
                "very good for CCA, less so for PLS",
                self.lines.coefficients.xs("this run", level="source")[R_SQUARED],
            ),
        ]
        last = (
            "S18",
            "Sparse CCA samples per variable, power aside, for {0} + {0} variables at r = {1:g}".format(
                sparse["variables"].iloc[0] // 2, sparse["r"].iloc[0]
            ),
            "35 to 50 at r = 0.3",
            f"{needed:.0f}" if np.isfinite(needed) else f"over {sparse['per_variable'].max():g}",
        )
        return [*((*row[:3], _listed(row[3])) for row in rows), last]


def _listed(values: pd.Series) -> str:
    return ", ".join(
        f"{name.upper() if name in _PER_VARIABLE else name} {x:.2f}" for name, x in values.items()
    )


def _geometric_mean(values: pd.Series) -> float:
    return math.exp(np.log(values).mean())


def random_similarity(p: int) -> float:
    """The mean |cosine| of a random direction with an axis, whose law is 2 Beta((p-1)/2, (p-1)/2) - 1."""
    return 1.0 if p == 1 else 2 / ((p - 1) * beta(0.5, (p - 1) / 2))


def size_at_target(per_variable: Floats, errors: Floats, target: float) -> float:
    """Where a simulated curve last falls to `target`, by log-linear interpolation; NaN if it never does."""
    above = np.flatnonzero(errors > target)
    if not above.size or above[-1] == len(errors) - 1:
        return math.nan if above.size else float(per_variable[0])
    pair = [above[-1] + 1, above[-1]]
    levels = np.log(np.maximum(errors[pair], target / 100))
    return math.exp(np.interp(math.log(target), levels, np.log(per_variable[pair])))
