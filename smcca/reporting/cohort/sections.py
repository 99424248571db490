"""Put an analysis on the page. The captions are here, because they depend on what was run."""

import numpy as np

from smcca.reporting.cohort import figures, tables, verdicts
from smcca.reporting.cohort.analysis import Analysis
from smcca.reporting.cohort.sensitivity import sensitivity_table, sensitivity_text
from smcca.reporting.cohort.sufficiency import Sufficiency, assumptions_text, needs_text
from smcca.reporting.manuscript import methods
from smcca.reporting.manuscript.characteristics import characteristics, imbalance_text
from smcca.reporting.manuscript.flow import flow_figure, left_out_table, participant_flow
from smcca.reporting.manuscript.loadings import loadings_figure
from smcca.reporting.manuscript.missingness import (
    BLOCK_DIGITS,
    absence_text,
    block_table,
    pattern_figure,
    pattern_table,
)
from smcca.reporting.manuscript.references import references
from smcca.reporting.manuscript.scores import SCORES_NOTICE, scores_table
from smcca.reporting.manuscript.stability import stability_figure
from smcca.reporting.manuscript.wording import counted, sentence, series, side_blocks
from smcca.reporting.report import Report
from smcca.storage import save_model

_MOST_DRAWN = 5  # modes whose loadings get a figure


def show_design(report: Report, analysis: Analysis) -> None:
    study, model = analysis.study, analysis.model
    for path in study.inputs:
        report.add_input(path)
    if study.synthetic:
        report.mark_synthetic()
    for notice in verdicts.data_notices(analysis):
        report.notice(notice)
    widths = [counted(width, "variable") for width in np.bincount(model.solution.side)]
    sides = [
        f"{series(blocks, 8)} ({p})" for blocks, p in zip(side_blocks(study, model), widths, strict=True)
    ]
    report.say(
        f"X is {sides[0]}. Y is {sides[1]}." if analysis.two_sided else f"The sets are {series(sides)}."
    )
    if study.credit:
        report.say(study.credit, lead="Source.")


def show_participants(report: Report, analysis: Analysis) -> None:
    study, model = analysis.study, analysis.model
    flow = participant_flow(study, model.counts_, len(model.solution.sides))
    blurred = not all(count.exact for stage in flow.stages for _, count in stage.losses)
    masking = " Counts under 5 are masked, and one that would give them away is shown as a range." * blurred
    report.figure("participant-flow", flow_figure(flow), f"The flow of participants.{masking}")
    report.save_table("participant-flow", flow.table())
    compared = characteristics(study, analysis.cohort, analysis.fitted.prepared)
    if len(compared):
        if text := imbalance_text(compared):
            report.say(text)
        smd = " SMD is the standardised mean difference from the overlap." * bool(text)
        caption = f"Included and excluded participants, as mean (SD) or count (%).{smd}"
        report.table("included-excluded", compared, f"{caption} A group of under 10 is not described.")
    left_out = left_out_table(study, model.dropped_)
    if len(left_out):
        report.table("left-out", left_out, "Variables, rows and cells left out.", folded=len(left_out) > 12)


def show_missingness(report: Report, analysis: Analysis) -> None:
    study, found = analysis.study, analysis.missingness
    report.say(absence_text(study, found))
    if len(found.patterns) > 1:
        report.figure(
            "missingness", pattern_figure(study, found), "Patterns of absent blocks among those enrolled."
        )
    report.save_table("patterns", pattern_table(study, found))
    caption = "The blocks. Missing cells are counted among those who took part."
    if found.auc.notna().any():
        caption += (
            " The AUC says how well the confounds predict who is absent: 0.5 is not at all, 1 perfectly."
        )
    report.table("blocks", block_table(study, found), caption, digits=BLOCK_DIGITS)


def show_test(report: Report, analysis: Analysis) -> None:
    test = analysis.test
    if test is None:
        report.say(
            "Multiset CCA has no such test, so modes are judged by their held-out correlations, below."
        )
        return
    scheme = "sign flips" if test.method == "flip" else "permutations"
    caption = (
        f"The test's statistic, against {test.n_resamples:,} {scheme}; the least possible p is "
        f"{1 / (1 + test.n_resamples):.2g}. It is computed in the overlap with each side filled from itself "
        "alone, so it can differ from the model's own value."
    )
    report.figure("null-distributions", figures.null_figure(test), caption)
    if analysis.real == analysis.modes and len(analysis.modes) < _most_modes(analysis):
        report.say("Every mode that was fitted passes. More may exist: raise n_components to look.")


def _most_modes(analysis: Analysis) -> int:
    solution = analysis.model.solution
    return min(solution.criterion.dimensions(np.bincount(solution.side).tolist()))


def show_sizes(report: Report, analysis: Analysis) -> None:
    scheme = methods.folds_text(analysis.held_out, analysis.by_site)
    caption = (
        f"Correlations in sample and from {scheme}. Grey is what unrelated sides give: in sample their mean, "
        "and held out the limit that they stay under 95% of the time."
    )
    report.figure("correlations", figures.size_figure(analysis), caption)
    pairs = "" if analysis.two_sided else " Each r is a mean over pairs of sets."
    caption = f"The modes.{pairs} Average r is that of the in-sample and held-out values."
    report.table("modes", tables.modes_table(analysis), caption, digits=tables.MODE_DIGITS)
    if not analysis.two_sided:
        report.table(
            "pairs", tables.pairs_table(analysis), "Held-out correlations by pair of sets.", max_rows=15
        )
    caption = (
        "The share of each side's variance that goes with its own score and, as redundancy, the other's."
    )
    report.table("variance", tables.variance_table(analysis), caption, digits=".1%", folded=True)
    report.table("folds", tables.folds_table(analysis), "Each fold.", counts=["n_test"], folded=True)


def show_loadings(report: Report, analysis: Analysis) -> None:
    """A figure for each real mode or, if there is none, for the first."""
    marks = "."
    if analysis.draws is not None:
        marks = ", with 95% bootstrap intervals. An open circle's interval includes zero."
    else:
        report.say(sentence(f"there are no intervals: {analysis.why_not['draws']}"))
    cautions = {
        verdicts.NOT_REAL: "It was not shown to be real, so these loadings may describe only noise.",
        verdicts.UNSTABLE: "Its loadings do not replicate between halves of the cohort. Do not interpret them.",
    }
    readability = verdicts.readability(analysis)
    for mode in analysis.real[:_MOST_DRAWN] or [1]:
        verdict = readability[mode - 1]
        caution = {
            verdicts.TIED: " It is near-tied with a neighbouring mode, with which another sample could blend it.",
            verdicts.BROADLY: " Only the largest loadings are likely to replicate.",
            verdicts.UNCHECKED: " Whether that would replicate was not checked.",
        }.get(verdict, "")
        report.heading(f"Mode {mode}")
        report.say(cautions.get(verdict) or verdicts.mode_meaning(analysis, mode, 3) + caution)
        figure = loadings_figure(analysis.loadings, mode, analysis.settings.n_loadings)
        report.figure(f"loadings-mode-{mode}", figure, f"Loadings of mode {mode}{marks}")
    caption = "Loadings, cross-loadings and weights of every variable and mode."
    report.table("loadings", analysis.loadings, caption, folded=True)


def show_stability(report: Report, analysis: Analysis) -> None:
    if analysis.stability is None:
        report.say(sentence(f"stability was not checked: {analysis.why_not['stability']}"))
        return
    caption = (
        "Fits to pairs of subsamples that share no participant, up to half the cohort. Look for curves that "
        "level off. PC 1 is a side's first principal component, towards which PLS and penalised weights are drawn."
    )
    report.figure("stability", stability_figure(analysis.stability), caption)
    report.save_table("stability", analysis.stability.curves)
    caption = (
        "Whether loadings can be interpreted. Agreement is on the worse side: "
        f"{verdicts.STABLE:g} or more is stable, and under {verdicts.ROUGH:g} unstable."
    )
    report.table("interpretation", tables.interpretation_table(analysis), caption)


def show_sufficiency(report: Report, analysis: Analysis, enough: Sufficiency) -> None:
    report.say(f"{needs_text(enough)} {assumptions_text(analysis)}")


def show_sensitivity(report: Report, analysis: Analysis) -> None:
    if not analysis.settings.sensitivity:
        report.say("This was skipped, because the setting sensitivity is false.")
        return
    table = sensitivity_table(analysis)
    report.say(sensitivity_text(analysis, table))
    caption = "Each mode under other choices. Agreement is the cosine with the reported loadings, on the worse side."
    report.table("sensitivity", table, caption, max_rows=25)


def show_methods(report: Report, analysis: Analysis) -> None:
    study, model = analysis.study, analysis.model
    paragraphs = [
        methods.data_paragraph(study, model),
        methods.model_paragraph(model),
        methods.inference_paragraph(
            study, analysis.test, analysis.held_out, analysis.draws, analysis.stability, analysis.by_site
        ),
    ]
    for paragraph in paragraphs:
        report.say(paragraph)
    report.heading("References")
    for work in (works := references(paragraphs)):
        report.say(work)
    if path := report.file("methods.txt"):
        path.write_text("\n\n".join([*paragraphs, "References", *works]) + "\n", encoding="utf-8")


def write_requested(report: Report, analysis: Analysis) -> None:
    """Scores and the fitted model, if the settings ask for them."""
    settings, model = analysis.settings, analysis.model
    if settings.scores:
        report.save_table("scores", scores_table(model, analysis.cohort, settings.id))
        report.notice(SCORES_NOTICE)
    if settings.save_model and (path := report.file("model.npz")):
        save_model(model, path)
        if analysis.study.rank_normal:
            report.notice(
                "As requested, model.npz holds the fitted model. It includes the sorted values of each "
                "rank-normal variable, without IDs, so treat it as participant data."
            )
