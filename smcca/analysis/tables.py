"""The cohort report's own tables, and its entries in results.json."""

from typing import Any

import pandas as pd

from smcca.analysis.analysis import Analysis
from smcca.analysis.manuscript.flow import totals
from smcca.analysis.manuscript.wording import block_name, side_names
from smcca.analysis.sufficiency import Sufficiency
from smcca.analysis.verdicts import readability, split_half
from smcca.tables import masked

MODE_DIGITS = {"p": 3}


def modes_table(analysis: Analysis) -> pd.DataFrame:
    """The numbers to report for each mode."""
    model, held_out = analysis.model, analysis.held_out
    table = pd.DataFrame(
        {
            "p": None if analysis.test is None else analysis.test.p_values,
            "Held-out r": held_out.correlations,
            "Noise limit, held out": held_out.noise,
            "In-sample r": model.correlations_,
            "Noise mean, in sample": analysis.noise,
            "Average r": held_out.average,
        },
        model.mode_labels.rename("Mode"),
    )
    return table.dropna(axis="columns", how="all")


def variance_table(analysis: Analysis) -> pd.DataFrame:
    """The share of each side's standardised variance that goes with its own score, and with the other's."""
    model = analysis.model
    modes = model.solution.modes
    parts = [
        pd.DataFrame(
            {
                "Side": name,
                "Variance explained": model.mean_square(modes.loadings, side),
                "Redundancy": model.mean_square(modes.cross_loadings, side),
            }
        )
        for side, name in enumerate(side_names(analysis.study, model))
    ]
    return pd.concat(parts).sort_index(kind="stable").rename_axis("Mode")


def pairs_table(analysis: Analysis) -> pd.DataFrame:
    """In a multiset model, the held-out correlation of each pair of sets."""
    pairs = analysis.held_out.pairs
    names = [" \N{EN DASH} ".join(block_name(analysis.study, name) for name in pair) for pair in pairs.index]
    table = pairs.set_axis(pd.Index(names, name="Pair")).add_prefix("Mode ")
    return table.sort_values("Mode 1", ascending=False)


def folds_table(analysis: Analysis) -> pd.DataFrame:
    """Each fold's correlations. The training counts are left out, as they would give away a small site's."""
    return analysis.held_out.folds.drop(columns="n_train")


def interpretation_table(analysis: Analysis) -> pd.DataFrame:
    """The evidence behind each mode's verdict."""
    table = pd.DataFrame({"Halves agree": split_half(analysis)}, analysis.model.mode_labels.rename("Mode"))
    if analysis.draws is not None:
        loadings = analysis.loadings
        clear = (loadings["lower"] * loadings["upper"] > 0).groupby(loadings["mode"])
        table["Intervals without 0"] = clear.sum().astype(str) + " of " + clear.size().astype(str)
        table["Near-tied"] = analysis.draws.near_tied
    table["Interpretable"] = readability(analysis)
    return table.dropna(axis="columns", how="all")


def results(analysis: Analysis, enough: Sufficiency) -> dict[str, Any]:
    return {
        "n": totals(analysis.model.counts_),
        "correlations": analysis.model.correlations_,
        "held_out_correlations": analysis.held_out.correlations,
        "p_values": None if analysis.test is None else analysis.test.p_values,
        "noise_correlations": analysis.noise,
        "held_out_noise": analysis.held_out.noise,
        "split_half_similarity": split_half(analysis),
        "interpretable": readability(analysis),
        "overlap_needed": None if enough.supposed else enough.needed,
        "converged": analysis.model.converged_,
        "dropped": analysis.model.dropped_,
    }


def headline(analysis: Analysis) -> dict[str, Any]:
    """Mode 1's numbers, by which an index page compares reports."""
    numbers = {
        "Overlap": masked(analysis.model.counts_.overlap),
        "In-sample r": analysis.model.correlations_[0],
        "Held-out r": analysis.held_out.correlations[0],
    }
    return numbers | ({} if analysis.test is None else {"p": analysis.test.p_values[0]})
