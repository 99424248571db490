"""Put an analysis on the page. The captions are here, because they depend on what was run."""

from smcca.analysis import tables, verdicts
from smcca.analysis.analysis import Analysis
from smcca.analysis.manuscript import methods
from smcca.analysis.manuscript.loadings import loadings_figure
from smcca.analysis.manuscript.sections import introduce, write_scores
from smcca.analysis.manuscript.stability import stability_figure
from smcca.analysis.manuscript.wording import sentence
from smcca.analysis.sensitivity import one_fold_will_do, sensitivity_table, sensitivity_text
from smcca.analysis.sufficiency import Sufficiency, assumptions_text, needs_text
from smcca.plot import evidence as figures
from smcca.runner.report import Report
from smcca.storage import save_model

_MOST_DRAWN = 5  # modes whose loadings get a figure


def show_design(report: Report, analysis: Analysis) -> None:
    introduce(report, analysis.study, analysis.model)
    for notice in verdicts.data_notices(analysis):
        report.notice(notice)


def show_test(report: Report, analysis: Analysis) -> None:
    test = analysis.test
    if test is None:
        report.say(
            "Multiset CCA makes the covariance summed over all pairs of sets largest. It has no such test"
            ", so modes are judged by their held-out correlations, below."
        )
        return
    scheme = "sign flips" if test.method == "flip" else "permutations"
    caption = (
        f"The test's statistic, against {test.n_resamples:,} {scheme}; the least possible p is "
        f"{1 / (1 + test.n_resamples):.2g}. It is computed in the overlap with each side filled from itself "
        "alone, so it can differ from the model's own value."
    )
    report.figure("null-distributions", figures.null_figure(test), caption)
    if analysis.real == analysis.modes and len(analysis.modes) < analysis.most_modes:
        report.say("Every mode that was fitted passes. More may exist: raise n_components to look.")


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
        verdicts.UNSTABLE: "Its loadings differ between halves of the cohort. Do not interpret them.",
    }
    readability = verdicts.readability(analysis)
    for mode in analysis.real[:_MOST_DRAWN] or [1]:
        verdict = readability[mode - 1]
        caution = {
            verdicts.TIED: " It is near-tied, so another sample could blend it with a neighbour.",
            verdicts.BROADLY: " Only the largest loadings are likely to replicate.",
            verdicts.UNCHECKED: " Whether its loadings would replicate was not checked.",
        }.get(verdict, "")
        report.heading(f"Mode {mode}")
        report.say(cautions.get(verdict) or verdicts.mode_meaning(analysis, mode, 3) + caution)
        figure = loadings_figure(analysis.loadings, mode, analysis.settings.n_loadings)
        report.figure(f"loadings-{mode}", figure, f"Loadings of mode {mode}{marks}")
    caption = "Loadings, cross-loadings and weights of every variable and mode."
    report.table("loadings", analysis.loadings, caption, folded=True)


def show_stability(report: Report, analysis: Analysis) -> None:
    if analysis.stability is None:
        report.say(sentence(f"stability was not checked: {analysis.why_not['stability']}"))
        return
    caption = (
        "Fits to pairs of subsamples that share no participant, up to half the cohort. Look for curves that "
        "level off. PLS and penalised weights are drawn to PC 1, a side's first principal component."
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
    caption = "Each mode under other choices. Agreement is with the reported loadings, on the worse side."
    if one_fold_will_do(analysis):
        caption += " To save time, every held-out r here is from the same single fold."
    report.table("sensitivity", table, caption, max_rows=25)


def methods_paragraphs(analysis: Analysis) -> list[str]:
    study, model = analysis.study, analysis.model
    return [
        methods.data_paragraph(study, model),
        methods.model_paragraph(model),
        methods.inference_paragraph(
            study, analysis.test, analysis.held_out, analysis.draws, analysis.stability, analysis.by_site
        ),
    ]


def write_requested(report: Report, analysis: Analysis) -> None:
    """Scores and the fitted model, if the settings ask for them."""
    settings, model = analysis.settings, analysis.model
    if settings.scores:
        write_scores(report, model, analysis.cohort, settings.id)
    if settings.save_model and (path := report.file("model.npz")):
        save_model(model, path)
        if analysis.study.rank_normal:
            report.notice(
                "As requested, model.npz holds the fitted model. It includes the sorted values of each "
                "rank-normal variable, without IDs, so treat it as participant data."
            )
