"""Paragraphs for a manuscript. Each sentence is written from the record of what was done."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from smcca import __version__
from smcca.analysis.names import sentence, side_descriptions, unmet_pairs
from smcca.analysis.references import references
from smcca.analysis.tally import publishable
from smcca.cohort.adjustment import SITE
from smcca.covariance.methods import METHODS
from smcca.display import Paragraph, Part, Shown
from smcca.models.base import Model
from smcca.models.settings import is_cv
from smcca.models.tuning import N_FOLDS
from smcca.words import counted, series

if TYPE_CHECKING:
    from smcca.analysis.analysis import Analysis
    from smcca.inference.cross_validation import CrossValidation
_COMPARED = {
    False: "We tested by sign flips whether the link between the sides differs by {}.",
    True: "Because participation depended on the scores, we tested whether the modes differ by {} with "
    "Cochran's Q, on the maximum-likelihood correlations of each group's held-out scores, or on the "
    "observed ones in any group too small for that.",
}


@dataclass(frozen=True, repr=False)
class Methods(Shown):
    """Paragraphs for a manuscript. `text`, like `str`, gives them with their references."""

    paragraphs: Sequence[str]

    @property
    def references(self) -> list[str]:
        return references(self.paragraphs)

    @property
    def text(self) -> str:
        return "\n\n".join([*self.paragraphs, "References", *self.references]) + "\n"

    def parts(self) -> Iterable[Part]:
        yield from map(Paragraph, self.paragraphs)
        yield Paragraph("References", role="heading")
        yield from map(Paragraph, self.references)

    def __str__(self) -> str:
        return self.text


def paragraphs(analysis: "Analysis") -> list[str]:
    return [data_paragraph(analysis), model_paragraph(analysis), inference_paragraph(analysis)]


def data_paragraph(analysis: "Analysis") -> str:
    """Who and what was analysed, and how it was prepared."""
    return " ".join([*_participants(analysis), *_screening(analysis.model), *preparation(analysis)])


def model_paragraph(analysis: "Analysis") -> str:
    """How gaps were handled, and the model."""
    model = analysis.model
    units = "standardised variables" if analysis.record.standardised else "variables in their own units"
    fit = f"We estimated {counted(analysis.fitted.n_modes, 'mode')} of the {units} by {model_name(model)}."
    software = f"The software was smcca {__version__}, which builds on Radosavljević et al. (2025)."
    return " ".join([*_gaps(analysis), fit, software])


def inference_paragraph(analysis: "Analysis") -> str:
    """A sentence for each piece of evidence that could be had, and for each further test so far."""
    return " ".join(_inference(analysis))


def model_name(model: Model) -> str:
    """What a fitted model is, with its citation and its settings as they were used."""
    solution, asked = model.solution, model.get_params()
    criterion = solution.criterion

    def setting(name: str, values: Iterable[float]) -> str:
        tuned = f", chosen by {N_FOLDS}-fold cross-validation" * is_cv(asked.get(name))
        return series(f"{value:.3g}" for value in values) + tuned

    if criterion.name == "sparse":
        counts, bounds = criterion.settings["n_nonzero"], criterion.settings["l1_bound"]
        limits = (
            f"{counted(count, 'variable')} selected"
            if count
            else f"an L1 bound of {setting('l1_bound', [bound])}"
            for count, bound in zip(counts, bounds, strict=True)
        )
        text = f"L1 bounds of {setting('l1_bound', bounds)}"
        if any(counts):
            text = series(f"{limit} for {side}" for limit, side in zip(limits, solution.sides, strict=True))
        return f"sparse canonical correlation analysis (Witten et al. 2009), with {text}"
    text = "canonical correlation analysis (Hotelling 1936)"
    if len(solution.sides) > 2:
        text = "multiset canonical correlation analysis (Kettenring 1971)"
    if "ridge" not in asked:
        text = "partial least squares (PLS-SVD; Wegelin 2000)"
    elif any(criterion.penalised) or is_cv(asked["ridge"]):
        text += f", with ridge penalties (Vinod 1976) of {setting('ridge', criterion.ridge)}"
    if any(criterion.n_pcs):
        kept = criterion.dimensions(np.bincount(solution.side).tolist())
        text += f", keeping each side's leading principal components, {setting('n_pcs', kept)}"
    return text


def folds_text(held_out: "CrossValidation", by_site: bool) -> str:
    folds, repeats = held_out.folds["fold"].nunique(), held_out.folds["repeat"].nunique()
    if by_site:
        return f"leave-one-site-out cross-validation over {folds} sites"
    return f"{folds}-fold cross-validation" + f" repeated {repeats} times" * (repeats > 1)


def preparation(analysis: "Analysis") -> Iterator[str]:
    """The transforms, the confounds and the weights."""
    cohort, record, confounds = analysis.cohort, analysis.record, analysis.fitted.cohort.confounds
    decided, asked, chosen = cohort.decisions(analysis.sides), [], []
    for block in analysis.model.solution.scorer.steps.blocks:
        if count := len(analysis.transformed.get(block.name, ())):
            label, automatic = cohort.block_label(block.name), cohort.transform_of(block.name) == "auto"
            if automatic and count <= len(decided.transformed.get(block.name, ())):  # else the model asked
                chosen.append(f"{count:,} of {len(block.kept):,} in {label}")
            else:
                asked.append(label)
    why = "the variables with marked skew, heavy tails or a gross outlier"
    for names in (series(asked, 12), chosen and f"{why}: {series(chosen, 12)}"):
        if names:
            yield f"A rank-based inverse normal transform was applied to {names}."
    if not asked + chosen:
        yield "No variable was transformed."
    if names := series(
        dict.fromkeys(
            _term(cohort.label(name) if isinstance(name, str) else f"confound {name}")
            for name in confounds.names
        ),
        25,
    ):
        how = "within the likelihood" if record.confounds_in_likelihood else "by linear regression"
        yield f"Each variable was adjusted {how} for {names}."
    else:
        yield "No confound was adjusted for."
    if terms := decided.terms[SITE in confounds.names :]:  # the sites come first
        yield f"Further terms were added where they predicted either side: {'; '.join(terms)}."
    if record.kept_missing_confounds:
        yield "Missing confounds were treated as gaps in the likelihood."
    if record.weighted:
        yield (
            "Participants were weighted throughout, which gives the overlap an effective size of about "
            f"{publishable(record.effective_n, analysis.counts.rounded):,} (Kish 1965)."
        )


def _term(name: str) -> str:
    """age^2*sex[male] as age² by sex."""
    if "^" not in name and "*" not in name:
        return "site" if name == SITE else name
    return re.sub(r"\[[^]]*\]", "", name).replace("^2", "²").replace("^3", "³").replace("*", " by ")


def _participants(analysis: "Analysis") -> Iterator[str]:
    sides, stages = side_descriptions(analysis.cohort, analysis.model), analysis.counts.stages
    two = len(sides) == 2
    if analysis.cohort.origin.synthetic:
        yield "The data are synthetic."
    yield f"We related {sides[0]} to {sides[1]}." if two else f"We related {series(sides)}."
    overlap = f"{stages[-1].count} had data on {'both' if two else 'at least two'} sides (the overlap)"
    if losses := [f"{why[:1].lower()}{why[1:]} ({n})" for stage in stages[:-2] for why, n in stage.losses]:
        yield f"Of {stages[0].count} participants, {stages[-2].count} were analysed, of whom {overlap}."
        yield f"Exclusions, in order, were: {'; '.join(losses)}."
    else:
        yield f"All participants were analysed ({stages[-2].count}), of whom {overlap}."


def _screening(model: Model) -> Iterator[str]:
    if screen := model.screen:
        limits = {
            "were missing in more than {:.0%} of their block": screen.max_missing,
            "had one value in at least {:.0%} of participants": screen.max_same,
            "correlated above {:g} with another": screen.max_correlation,
        }
        if faults := [text.format(limit) for text, limit in limits.items() if limit is not None]:
            yield f"We screened for variables that {', or '.join(faults)}."
    if dropped := model.solution.dropped:
        reasons = series(dict.fromkeys(why for *_, why in dropped), 3)
        yield f"We left out {counted(len(dropped), 'variable')} ({reasons})."


def _gaps(analysis: "Analysis") -> Iterator[str]:
    model, record = analysis.model, analysis.record
    kinds = {"absent blocks": record.absent_blocks, "scattered missing cells": record.scattered_cells}
    gaps = series(kind for kind, found in kinds.items() if found)
    if gaps and (record.em or not METHODS[record.missing].likelihood):  # a wide block fills its own cells
        name = record.missing
        if name.endswith("+em") and not all(kinds.values()):  # only one of its two steps had anything to do
            name = "exact-em" if record.absent_blocks else name.removesuffix("+em")
        within = " within each block" * (name != record.missing and record.scattered_cells)
        yield sentence(
            f"{gaps} were handled by {METHODS[name].description}{within} ({METHODS[name].citation})"
        )
    elif not gaps and not record.kept_missing_confounds:
        yield "No value was missing among those analysed."
    if record.em:
        yield "This assumes that values are missing at random, given the confounds and the observed values."
        if options := ", ".join(f"{k} = {v}" for k, v in (model.missing_options or {}).items()):
            yield f"Settings other than the defaults were {options}."
    if record.shrinkage:
        yield (
            f"For the weights alone, the prior added {record.shrinkage:.2g} rows with no link between the "
            "sides for each row of the overlap; correlations come from the unshrunk estimate."
        )
    if not record.converged:
        yield f"The estimate had not converged after {counted(record.n_iter, 'iteration')}."
    for block, axes, filled in record.reduced:
        cells = ", after its missing cells were filled from a low-rank fit" * filled
        label = analysis.cohort.block_label(block)
        yield f"The block {label} was analysed on {axes:,} principal axes{cells}."
    if pairs := series(unmet_pairs(analysis.cohort, record), 4):
        yield (
            f"No one, or hardly anyone, had both {pairs}, so that covariance was taken to be what the "
            "other variables imply (zero partial correlation)."
        )


def _inference(analysis: "Analysis") -> Iterator[str]:
    test, aligned = analysis.test, analysis.fitted.cohort
    unit = "participant" if aligned.groups is None else "group"
    if aligned.groups is not None:
        name = getattr(analysis.cohort.groups, "name", None)
        yield f"The independent units were {test.n_groups:,} groups{f' ({name})' * isinstance(name, str)}."
    scheme = f"random sign flips by {unit}" if test.method == "flip" else "permutations (Winkler et al. 2020)"
    stepwise = ", each mode given the earlier ones, with the family-wise error rate controlled over modes"
    yield f"Significance was tested by {test.n_resamples:,} {scheme}{stepwise * (len(test.p_values) > 1)}."
    if folds := analysis.random_folds:
        estimate = (
            "a weighted mean of its in-sample and held-out values, both on the maximum-likelihood "
            "covariance; overfitting biases these in opposite directions"
            if analysis.fitted.has_rows_to_spare
            else "at most its held-out value, since rows were too few to correct for overfitting"
        )
        yield (
            f"Held-out correlations are means from {folds_text(folds, False)} by {unit}, with the model "
            f"refitted to the training participants alone. Each mode's correlation, r, is {estimate}. "
            f"Its 95% interval uses a sandwich estimate of variance by {unit}."
        )
    if sites := analysis.across_sites:
        yield f"Held-out correlations across sites are means from {folds_text(sites, True)}."
    if draws := analysis.draws:
        strata = " within strata (Rao and Wu 1988)" * (aligned.strata is not None)
        yield (
            f"Loadings have 95% intervals from {draws.n_resamples:,} bootstrap draws by {unit}{strata}: each "
            "is centred on the estimate, and as wide as the middle 95% of the draws."
        )
    if analysis.stability:
        yield (
            "Stability was assessed as the agreement between fits to disjoint subsamples, up to half the "
            "cohort (Helmer et al. 2020)."
        )
    if found := analysis.associations:
        yield (
            f"Held-out scores were correlated with {counted(found.table['variable'].nunique(), 'outcome')}, "
            f"given the confounds, and tested by {found.n_resamples:,} sign flips with the family-wise error "
            "rate controlled over outcomes, sides and modes (Westfall and Young 1993)."
        )
    for selected, how in _COMPARED.items():
        alike = [by for by, found in analysis.comparisons.items() if found.selected == selected]
        if alike:
            yield how.format(series(map(analysis.cohort.label, alike)))
