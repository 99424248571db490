"""The parts of a page that every report on a study shares."""

import pandas as pd

from smcca.analysis.manuscript.characteristics import characteristics, imbalance_text
from smcca.analysis.manuscript.flow import flow_figure, left_out_table, participant_flow
from smcca.analysis.manuscript.missingness import (
    BLOCK_DIGITS,
    absence_text,
    block_table,
    pattern_figure,
    pattern_table,
)
from smcca.analysis.manuscript.references import references
from smcca.analysis.manuscript.wording import series, side_descriptions
from smcca.cohort.missingness import Missingness
from smcca.cohort.records import Aligned
from smcca.data.study import Study
from smcca.inference.fitted import Fitted
from smcca.models.base import Model
from smcca.runner.report import Report


def introduce(report: Report, study: Study, model: Model) -> None:
    """The source, the sides, and the notices from reading."""
    for path in study.inputs:
        report.add_input(path)
    if study.synthetic:
        report.mark_synthetic()
    for notice in study.notices:
        report.notice(notice)
    if study.credit:
        report.say(study.credit, lead="Source.")
    sides = side_descriptions(study, model)
    two_sided = model.solution.sides == ("X", "Y")
    text = (
        f"X is {sides[0]}. Y is {sides[1]}."
        if two_sided
        else f"Each of these sets is a side: {series(sides)}."
    )
    report.say(text, lead="Variables.")


def show_participants(report: Report, study: Study, fitted: Fitted) -> None:
    """The flow, included against excluded, and whatever else was left out."""
    model = fitted.model
    flow = participant_flow(study, model.counts_, len(model.solution.sides))
    blurred = not all(count.exact for stage in flow.stages for _, count in stage.losses)
    masking = " Counts under 5 are masked, and one that would give them away is shown as a range." * blurred
    report.figure("participant-flow", flow_figure(flow), f"The flow of participants.{masking}")
    report.save_table("participant-flow", flow.table())
    compared = characteristics(study, fitted.cohort, fitted.prepared)
    if len(compared):
        if text := imbalance_text(compared):
            report.say(text)
        smd = " SMD is the standardised mean difference from the overlap." * bool(text)
        caption = f"Included and excluded participants, as mean (SD) or count (%).{smd}"
        report.table("included-excluded", compared, f"{caption} Small groups are not described.")
    left_out = left_out_table(study, model.dropped_)
    if len(left_out):
        report.table("left-out", left_out, "Variables, rows and cells left out.", folded=len(left_out) > 12)


def show_missingness(report: Report, study: Study, found: Missingness) -> None:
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


def show_methods(report: Report, paragraphs: list[str]) -> None:
    """The paragraphs and the works that they cite, on the page and in methods.txt."""
    for paragraph in paragraphs:
        report.say(paragraph)
    report.heading("References")
    for work in (works := references(paragraphs)):
        report.say(work)
    if path := report.file("methods.txt"):
        path.write_text("\n\n".join([*paragraphs, "References", *works]) + "\n", encoding="utf-8")


def write_scores(report: Report, model: Model, cohort: Aligned, id_name: str | None) -> None:
    """A row for each participant with any score, and a column such as X_1 for each side and mode."""
    sides = zip(model.solution.sides, model.cohort_scores(cohort), strict=True)
    table = pd.concat([scores.add_prefix(f"{side}_") for side, scores in sides], axis="columns")
    table = table.dropna(how="all").dropna(axis="columns", how="all")
    report.save_table("scores", table.rename_axis(id_name or "id"))
    report.notice(
        "As requested, tables/scores.csv holds each participant's ID and scores. Remove it before this "
        "folder leaves a secure environment."
    )
