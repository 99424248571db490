"""Each figure that Helmer et al. (2020) publish beside ours, and the sentences that open the report."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from smcca.analysis.planning.grid import cross_loading_ratios, needed_for_errors, per_variable
from smcca.planning.appraisal import share_explained_by_size
from smcca.planning.experiments import random_similarity
from smcca.planning.literature import PUBLISHED_R_SQUARED, SHIPPED, read_studies

# Read by eye from the preprint's Figure 8B, where PLS has a summed decay of -2.
PER_VARIABLE = pd.DataFrame({"cca": [440, 48, 15, 6], "pls": [800, 185, 75, 68]}, index=[0.1, 0.3, 0.5, 0.7])

Row = tuple[str, str, str, str]


@dataclass(frozen=True)
class Findings:
    """The tables that the notebook has computed."""

    sizes: pd.DataFrame
    lines: pd.DataFrame
    profiles: pd.DataFrame
    validation: pd.DataFrame
    resampled: pd.DataFrame
    sparse: pd.DataFrame
    r: float  # the grid's correlation nearest to the examples'

    @property
    def needed(self) -> pd.Series:
        """Samples per variable at that correlation, by method."""
        return per_variable(self.sizes).loc[self.r]

    @property
    def largest(self) -> pd.DataFrame:
        """The sizes that the designs with the most variables need at that correlation, by method."""
        sizes = self.sizes
        return sizes[(sizes["r"] == self.r) & (sizes["variables"] == sizes["variables"].max())].set_index(
            "method"
        )

    @property
    def pc1(self) -> pd.Series:
        """Similarity to the first component at the fewer samples, by method and by chance."""
        first = self.profiles[self.profiles["component"] == 1].set_index("method").iloc[:, 2]
        return pd.Series({**first, "random": random_similarity(self.profiles["component"].max())})

    @property
    def cross_loading_ratio(self) -> pd.Series:
        return cross_loading_ratios(self.sizes).groupby("method")["ratio"].median()

    def answers(self) -> dict[str, str]:
        sides, saving = self.sizes["variables"] // 2, 1 - self.cross_loading_ratio["pls"]
        largest = self.largest["n"] / self.largest["variables"]
        return {
            "How many samples?": (
                f"At a true correlation of {self.r:g} and {sides.max()} variables a side, CCA needs "
                f"{largest['cca']:.0f} samples per variable and PLS {largest['pls']:,.0f}. Over "
                f"{sides.min()} to {sides.max()} variables, the means are {self.needed['cca']:.0f} and "
                f"{self.needed['pls']:,.0f}."
            ),
            "Where do weights point?": (
                f"With {self.profiles.columns[3].replace('per', 'samples per')}, their similarity to "
                f"the first principal component is {self.pc1['pls']:.2f} for PLS and "
                f"{self.pc1['cca']:.2f} for CCA. A random direction gives {self.pc1['random']:.2f}."
            ),
            "Loadings or cross-loadings?": (
                f"For PLS, cross-loadings reach 10% error with {abs(saving):.0%} "
                f"{'fewer' if saving > 0 else 'more'} samples than loadings."
            ),
        }

    def beside_published(self) -> pd.DataFrame:
        rows = [*self._sample_sizes(), *self._weights(), *self._supplement()]
        return pd.DataFrame(rows, columns=["Quantity", "Published", "Here", "Why they can differ"])

    def _sample_sizes(self) -> list[Row]:
        means, rows = per_variable(self.sizes), []
        why = {
            "cca": "The published values are read by eye. The paper measures loadings in a finite "
            "test sample, which raises its figure at large r.",
            "pls": "The need per variable rises with the number of variables (range in brackets), so the "
            "mean depends on the grid. The paper's runs from 2 to 128 a side, but some of its simulations "
            "were too costly to finish, which may lower its mean at small r.",
        }
        for method in PER_VARIABLE:
            for index, r in enumerate(PER_VARIABLE.index.intersection(means.index)):
                part = self.sizes[(self.sizes["method"] == method) & (self.sizes["r"] == r)]
                ratios = part["n"] / part["variables"]
                here = f"{means.loc[r, method]:,.0f} ({ratios.min():,.0f} to {ratios.max():,.0f})"
                what = f"Figure 8: {method.upper()} samples per variable, r = {r:g}"
                rows.append(
                    (what, str(PER_VARIABLE.loc[r, method]), here, "As above." if index else why[method])
                )
        share, fits = self.largest["power"] / self.largest["n"], self.lines.xs("this run", level="source")
        return [
            *rows,
            (
                "Figure S15: n for power over n for all criteria",
                "CCA below 1, PLS near 1",
                f"CCA {share['cca']:.2f}, PLS {share['pls']:.2f}",
                f"Ours is for the largest design at r = {self.r:g}.",
            ),
            (
                "Figure S17: split-half R\N{SUPERSCRIPT TWO} of the line",
                "very good for CCA, less so for PLS",
                ", ".join(f"{method} {value:.2f}" for method, value in fits.iloc[:, 4].items()),
                "CCA's need falls faster than a power law as r nears 1, so each half predicts too "
                "much for the other. Our PLS sizes are for the mean over true weights, which removes "
                "their scatter.",
            ),
        ]

    def _weights(self) -> list[Row]:
        studies, ratio, pc1 = read_studies(SHIPPED), self.cross_loading_ratio, self.pc1
        r_squared = share_explained_by_size(studies["r"], studies["per_variable"])
        finite = (
            "Our loadings are the whole population's, and only cross-loadings bear the noise of a test "
            "sample. In the paper both do."
        )
        return [
            (
                "Figure 4: similarity of weights to the first component",
                "PLS well above chance, CCA at chance",
                f"PLS {pc1['pls']:.2f}, CCA {pc1['cca']:.2f}, chance {pc1['random']:.2f}",
                "",
            ),
            (
                "Figure 6: R\N{SUPERSCRIPT TWO} of published r on samples per variable",
                str(PUBLISHED_R_SQUARED),
                f"{r_squared:.2f}",
                "",
            ),
            (
                "Figure 7: n for cross-loadings over n for loadings, CCA",
                "about 1",
                f"{ratio['cca']:.2f}",
                finite,
            ),
            (
                "Figure 7: the same for PLS",
                "0.5 to 0.8",
                f"{ratio['pls']:.2f}",
                "The definitions differ as above, and so do the true weights at large r, where the paper "
                "finds them by an optimiser.",
            ),
        ]

    def _supplement(self) -> list[Row]:
        errors = self.validation[["in-sample", "cross-validated", "their average"]].mean()
        inflation = self.resampled[["association", "bootstrap association"]].mean()
        needed, first = needed_for_errors(self.sparse), self.sparse.iloc[0]
        return [
            (
                "Figure S7: association error in sample, cross-validated, averaged",
                "above 0, below 0, nearest 0",
                ", ".join(f"{value:+.2f}" for value in errors),
                "Ours are means over the sizes drawn, for both methods.",
            ),
            (
                "Figure S8: association error in sample, and in resamples",
                "resamples overstate more",
                ", ".join(f"{value:+.2f}" for value in inflation),
                "As above.",
            ),
            (
                "Figure S8: bootstrap SD of a weight over its true SD",
                "about 1",
                f"{self.resampled['spread ratio'].median():.2f}",
                "",
            ),
            (
                f"Figure S18: sparse CCA samples per variable, r = {first['r']:g}",
                "35 to 50 at r = 0.3",
                f"{needed:.0f}" if np.isfinite(needed) else f"over {self.sparse['per_variable'].max():g}",
                f"Ours is for {first['variables'] // 2} variables a side, from few draws, and leaves "
                "out power.",
            ),
        ]
