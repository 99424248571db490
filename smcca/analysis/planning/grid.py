"""The designs that the settings ask for, and the summaries that several figures share."""

from dataclasses import astuple, replace

import numpy as np
import pandas as pd

from smcca.planning.design import Design
from smcca.planning.experiments import size_at_target
from smcca.planning.linear_model import PUBLISHED, fit_log_linear, split_half
from smcca.runner.schemas.stability import Settings
from smcca.simulation.generative import METHODS

EXAMPLE_RATIOS = (5, 50)  # samples per variable: typical of the literature, and the paper's rule of thumb
SUPPLEMENT_RATIOS = (2, 4, 8, 16, 32, 64, 128)


def both_methods(settings: Settings, p: int, r: float | None = None) -> list[Design]:
    """The CCA and the PLS design with p variables a side, by default at the examples' correlation."""
    decays = {"cca": 0, "pls": settings.pls_decay}
    return [Design.checked(p, p, r or settings.example_r, method, decays[method]) for method in METHODS]


def grid_designs(settings: Settings) -> list[Design]:
    """The slowest come first, so that no core is left with a long cell at the end."""
    return [
        design
        for p in settings.variables[::-1]
        for r in settings.r
        for design in both_methods(settings, p, r)
    ]


def random_decay_designs(settings: Settings) -> list[Design]:
    """The PLS designs, each with a summed decay uniform on (-3, 0), split at random between the sides."""
    rng, designs = np.random.default_rng(settings.seed), []
    for design in grid_designs(settings):
        for total, share in rng.random((settings.pls_decay_repeats * (design.method == "pls"), 2)).tolist():
            designs.append(replace(design, decay=(-3 * total * share, -3 * total * (1 - share))))
    return designs


def per_variable(sizes: pd.DataFrame, column: str = "n") -> pd.DataFrame:
    """Required samples per variable, by correlation and method: the geometric mean over sizes."""
    logs = np.log(sizes[column] / sizes["variables"])
    return np.exp(logs.groupby([sizes["r"], sizes["method"]]).mean()).unstack()


def with_profile(table: pd.DataFrame) -> pd.DataFrame:
    """The designs with over two variables a side. The loadings of two always correlate perfectly."""
    return table[table["variables"] > 4]


def cross_loading_ratios(sizes: pd.DataFrame) -> pd.DataFrame:
    """The n for cross-loadings over that for loadings."""
    profiled = with_profile(sizes)
    return profiled.assign(ratio=profiled["cross_loading"] / profiled["loading"])


def line_fits(samples: dict[str, pd.DataFrame]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Our coefficients beside the published ones, and every design with its split-half prediction."""
    rows, checks = {}, []
    for method, sizes in samples.items():
        checks.append(sizes.assign(predicted=split_half(sizes)))
        miss = np.log(checks[-1]["predicted"] / sizes["n"])
        r_squared = 1 - (miss**2).mean() / np.log(sizes["n"]).var(ddof=0)
        rows[method.upper(), "this run"] = (
            *astuple(fit_log_linear(sizes)),
            r_squared,
            np.exp(miss.abs().median()) - 1,
        )
        for version, models in PUBLISHED.items():
            rows[method.upper(), version] = (*astuple(models[method]), np.nan, np.nan)
    columns = ["b0", "b1", "b2", "b3", "split-half R\N{SUPERSCRIPT TWO}", "median miss"]
    table = pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows, names=["method", "source"]), columns)
    return table, pd.concat(checks, ignore_index=True)


def needed_for_errors(curve: pd.DataFrame) -> float:
    """The samples per variable at which a curve's four main errors are all at most 0.1."""
    worst = curve[["association", "weight", "score", "loading"]].max(axis=1)
    return size_at_target(curve["per_variable"].to_numpy(float), worst.to_numpy(), 0.1)
