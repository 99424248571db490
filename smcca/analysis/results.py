"""An analysis as the keys of results.json."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from smcca.analysis import verdicts
from smcca.analysis.tally import publishable

if TYPE_CHECKING:
    from smcca.analysis.analysis import Analysis


def results(analysis: "Analysis") -> dict[str, Any]:
    """Lists are by mode, and hold None for what could not be computed."""
    model, held_out, needed = analysis.model, analysis.held_out, analysis.sufficiency
    table = analysis.strength.join(analysis.modes[["p", "agreement"]])
    table = table.assign(
        in_sample=model.correlations_, noise=analysis.noise, limit=held_out.noise if held_out else None
    )
    columns = {
        "p_values": "p",
        "r": "r",
        "r_lower": "lower",
        "r_upper": "upper",
        "correlations": "in_sample",
        "noise_correlations": "noise",
        "held_out_correlations": "held_out",
        "held_out_noise": "limit",
        "held_out_random_folds": "held_out_random",
        "split_half_similarity": "agreement",
    }
    table = table.astype(object).where(table.notna(), None)
    return {
        "n": analysis.counts.totals,
        "n_rounded": analysis.counts.rounded,
        **{key: table[column].tolist() for key, column in columns.items() if column in table},
        "interpretable": verdicts.readability(analysis),
        "overlap_needed": None if needed.supposed else needed.to_read,
        "overlap_to_detect": None if needed.supposed else needed.to_detect,
        "record": asdict(analysis.record)
        | {"effective_n": publishable(analysis.record.effective_n, analysis.counts.rounded)},
        "transformed": analysis.transformed,
        "confound_terms": analysis.cohort.decisions(analysis.sides).terms,
        **_further(analysis),
        "converged": model.converged_,
        "dropped": model.dropped_.to_dict("records"),
    }


def _further(analysis: "Analysis") -> dict[str, Any]:
    if not analysis.comparisons:
        return {}
    return {"compare_p_values": {str(by): found.p_value for by, found in analysis.comparisons.items()}}
