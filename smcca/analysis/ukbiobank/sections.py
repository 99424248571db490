"""Put the pairs, the multiset model and the subsamples on the page."""

from collections.abc import Sequence

import pandas as pd

from smcca.analysis.manuscript.loadings import loadings_figure, loadings_table
from smcca.analysis.manuscript.masking import masked_message
from smcca.analysis.manuscript.stability import stability_figure
from smcca.analysis.ukbiobank import findings
from smcca.analysis.ukbiobank.pairs import Pair, fit_blocks, method_table, pair_table, score_table
from smcca.data.study import Study
from smcca.errors import DataError
from smcca.inference.cross_validation import CrossValidation, cross_validation_of
from smcca.inference.fitted import Fitted
from smcca.inference.stability import Stability, stability_of
from smcca.plot.ukbiobank import difference_figure
from smcca.runner.report import Report
from smcca.runner.schemas.ukbiobank import ALPHA
from smcca.tables import masked


def show_links(report: Report, study: Study, pairs: Sequence[Pair]) -> None:
    """The table of pairs, then each pair's loadings."""
    table = pair_table(pairs)
    loadings = [loadings_table(study, pair.model) for pair in pairs]
    best = loadings[pairs.index(findings.strongest(pairs))]
    report.answer(findings.links_sentence(pairs, best), lead="Which sub-studies are linked?")
    caption = (
        f"The first mode of each pair. The least possible p is {1 / (1 + pairs[0].test.n_resamples):.2g}."
    )
    report.table(
        "pairs", table, caption, digits={"p": 3, "Holm p": 3}, counts=["Overlap"], max_rows=len(table)
    )
    for i, (pair, rows) in enumerate(zip(pairs, loadings, strict=True)):
        report.heading(pair.title, level=4)
        report.say(findings.pair_sentence(table.iloc[i]))
        caption = f"{pair.title}: the variables that correlate most with their own side's score."
        report.figure(f"loadings-{i + 1}-{'-'.join(pair.blocks)}", loadings_figure(rows, 1), caption)
        if not pair.model.converged_:
            report.notice(f"{pair.title}: the covariance had not converged, so its results are approximate.")
    titles = [pair.title for pair in pairs]
    report.save_table("loadings", pd.concat(loadings, keys=titles, names=["pair"]).droplevel(1))
    report.save_table(
        "dropped", pd.concat([p.model.dropped_ for p in pairs], keys=titles, names=["pair"]).droplevel(1)
    )


def show_comparison(report: Report, pairs: Sequence[Pair]) -> None:
    report.answer(findings.methods_sentence(pairs), lead="Does the handling of gaps matter?")
    scores, n_splits = score_table(pairs), report.settings.n_splits
    caption = f"Mean held-out r of the first mode over {n_splits} splits. A dash means the method refused."
    report.table("methods", scores.rename_axis("Method"), caption, digits=3)
    report.save_table("method-differences", method_table(pairs))
    if len(scores) > 1:
        caption = (
            f"Each method against {scores.index[0]}, with 95% intervals that allow for the overlap between "
            "splits. Orange intervals exclude zero. The scale differs between panels."
        )
        report.figure("method-differences", difference_figure(pairs), caption)


def show_multiset(report: Report, study: Study, together: Fitted) -> CrossValidation | None:
    held_out = None
    try:
        held_out = cross_validation_of(together, random_state=report.settings.seed)
    except DataError as error:
        report.notice(f"The multiset CCA could not be cross-validated. {masked_message(error)}")
    else:
        report.answer(findings.multiset_sentence(study, held_out), lead="What do they share?")
        caption = "Held-out correlations between the sub-studies' scores, from 5-fold cross-validation."
        report.table("multiset", findings.multiset_table(study, held_out), caption)
    loadings = loadings_table(study, together.model)
    report.figure("multiset-loadings", loadings_figure(loadings, 1), "Loadings of the first multiset mode.")
    report.save_table("multiset-loadings", loadings)
    return held_out


def show_subsamples(report: Report, study: Study, pairs: Sequence[Pair]) -> Stability | None:
    """CCA, then PLS, on the pair that the settings name or else the strongest."""
    settings = report.settings
    named = [pair for pair in pairs if set(pair.blocks) == set(settings.stability_pair or ())]
    pair = named[0] if named else findings.strongest(pairs)
    report.say(f"X is {pair.names[0]} and Y is {pair.names[1]}.")
    results = {}
    for method in ("cca", "pls"):
        name = method.upper()
        try:
            results[name] = stability_of(
                fit_blocks(study, settings, pair.blocks, method), random_state=settings.seed
            )
        except DataError as error:
            report.notice(f"The stability of {name} could not be checked. {masked_message(error)}")
            continue
        caption = f"{name} of {pair.title}, in pairs of subsamples that share no participant."
        report.figure(f"stability-{method}", stability_figure(results[name]), caption)
        report.save_table(f"stability-{method}", results[name].curves)
    report.answer(findings.stability_sentence(pair, results), lead="Are the weights stable?")
    return next(iter(results.values()), None)


def record(report: Report, pairs: Sequence[Pair], together: Fitted, held_out: CrossValidation | None) -> None:
    table, best = pair_table(pairs), findings.strongest(pairs)
    report.record(
        pairs=[
            {
                "blocks": pair.blocks,
                "overlap": masked(pair.model.counts_.overlap),
                "correlation": pair.model.correlations_[0],
                "held_out_correlation": pair.held_out,
                "p_value": pair.test.p_values[0],
                "holm_p_value": corrected,
                "held_out_by_method": pair.scores.to_dict(),
            }
            for pair, corrected in zip(pairs, table["Holm p"], strict=True)
        ],
        multiset={
            "blocks": together.model.solution.sides,
            "correlations": together.model.correlations_,
            "held_out_correlations": None if held_out is None else held_out.correlations,
        },
    )
    linked = int((table["Holm p"] <= ALPHA).sum())
    report.headline({"Pairs": len(pairs), "Pairs linked": linked, "Largest held-out r": best.held_out})
