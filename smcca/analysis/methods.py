"""Paragraphs for a methods section, computed from what was fitted and run."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from smcca import __version__
from smcca.analysis.names import side_descriptions
from smcca.analysis.references import references
from smcca.display import Paragraph, Part, Shown
from smcca.models.base import Model
from smcca.models.cca import PLS
from smcca.models.criteria import Sparse
from smcca.models.multiset import MultisetCCA
from smcca.models.settings import is_cv
from smcca.models.tuning import N_FOLDS
from smcca.words import counted, series

if TYPE_CHECKING:
    from smcca.analysis.analysis import Analysis
    from smcca.inference.cross_validation import CrossValidation

_EM = "expectation-maximisation (EM; Dempster et al. 1977)"
_THEN_EM = f"within each block, and the covariance was then estimated over absent blocks by {_EM}"
_PAPER = ", as proposed by Radosavljević et al. (2025)"
_SOFTIMPUTE = "SoftImpute (Mazumder et al. 2010)"
_MICE = "multiple imputation by chained equations (van Buuren and Groothuis-Oudshoorn 2011)"
_AT_RANDOM = "This assumes that values are missing at random, given the confounds and the observed values."
_GAPS = {
    "shrunk-em": (
        f"The covariance was estimated over absent blocks and missing cells by {_EM}, after "
        "Radosavljević et al. (2025). For the weights, the covariance between sides was shrunk towards "
        "zero by empirical Bayes; correlations were evaluated on the unshrunk estimate for the overlap. "
        f"{_AT_RANDOM}"
    ),
    "exact-em": (
        f"The maximum-likelihood covariance was estimated over absent blocks and missing cells by {_EM}. "
        f"{_AT_RANDOM}"
    ),
    "mean+em": f"Missing cells were set to the variable's mean {_THEN_EM}{_PAPER}. {_AT_RANDOM}",
    "softimpute+em": f"Missing cells were filled by {_SOFTIMPUTE} {_THEN_EM}{_PAPER}. {_AT_RANDOM}",
    "mice+em": f"Missing cells were filled by {_MICE} {_THEN_EM}{_PAPER}. {_AT_RANDOM}",
    "mean": "All missing values, absent blocks included, were set to the variable's mean.",
    "softimpute": f"All missing values, absent blocks included, were filled by {_SOFTIMPUTE}.",
    "mice": f"All missing values, absent blocks included, were filled by {_MICE}. {_AT_RANDOM}",
    "pairwise": (
        "Each correlation was estimated from the participants with both variables, and the result replaced "
        "by the nearest correlation matrix (Higham 2002)."
    ),
}


@dataclass(frozen=True, repr=False)
class Methods(Shown):
    """Paragraphs for a manuscript. `str` gives them with their references, as plain text."""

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


def model_name(model: Model) -> str:
    """What a fitted model is, with its citation and its settings as they were used."""
    criterion = model.solution.criterion
    if isinstance(criterion, Sparse):
        bounds = _setting(model, "l1_bound", criterion.l1_bound)
        return (
            f"sparse canonical correlation analysis (Witten et al. 2009), with relative L1 bounds of {bounds}"
        )
    if isinstance(model, PLS):
        scaled = "standardised variables" if model.scale else "variables in their own units"
        text = f"partial least squares (PLS-SVD; Wegelin 2000) of {scaled}"
    elif isinstance(model, MultisetCCA):
        text = "multiset canonical correlation analysis (Kettenring 1971)"
    else:
        text = "canonical correlation analysis (Hotelling 1936)"
    if not isinstance(model, PLS) and (any(criterion.ridge) or is_cv(model.get_params()["ridge"])):
        text += f", with ridge penalties (Vinod 1976) of {_setting(model, 'ridge', criterion.ridge)}"
    if any(criterion.n_pcs):
        kept = criterion.dimensions(np.bincount(model.solution.side).tolist())
        text += f", keeping each side's leading principal components, {_setting(model, 'n_pcs', kept)}"
    return text


def _setting(model: Model, name: str, values: tuple[float, ...] | list[int]) -> str:
    tuned = f", chosen by {N_FOLDS}-fold cross-validation" if is_cv(model.get_params()[name]) else ""
    return series(f"{value:g}" for value in values) + tuned


def data_paragraph(analysis: "Analysis") -> str:
    """Who and what was analysed, and how it was prepared."""
    study, model = analysis.cohort, analysis.model
    solution, flow = model.solution, analysis.counts
    sides = side_descriptions(study, model)
    two = len(sides) == 2
    parts = ["The data are synthetic." if study.origin.synthetic else ""]
    parts.append(f"We related {sides[0]} to {sides[1]}." if two else f"We related {series(sides)}.")
    overlap = f"{flow.stages[-1].count} had data on {'both' if two else 'at least two'} sides (the overlap)"
    if losses := [
        f"{why[:1].lower()}{why[1:]} ({n})" for stage in flow.stages[:-2] for why, n in stage.losses
    ]:
        parts.append(
            f"Of {flow.stages[0].count} participants, {flow.stages[-2].count} were analysed, of whom {overlap}."
        )
        parts.append(f"Exclusions, in order, were: {'; '.join(losses)}.")
    else:
        parts.append(f"All {flow.stages[-2].count} participants were analysed, of whom {overlap}.")
    if dropped := len(solution.dropped):
        parts.append(f"{_screening(model)}, which left out {counted(dropped, 'variable')}.")
    elif model.screen:
        parts.append(f"{_screening(model)}; none had to be left out.")
    steps = solution.scorer.steps
    if ranked := [study.block_label(block.name) for block in steps.blocks if block.rank_normal]:
        parts.append(f"A rank-based inverse normal transform was applied to {series(ranked)}.")
    if names := dict.fromkeys(_term(study.label(name)) for name in steps.design.names):
        parts.append(f"Each variable was adjusted by linear regression for {series(names, 25)}.")
        if False:
            parts.append("A missing confound was set to its mean and given an indicator.")
    else:
        parts.append("No confound was adjusted for.")
    return " ".join(filter(None, parts))


def _term(name: str) -> str:
    """age^2*sex[male] as age² by sex."""
    if "^" not in name and "*" not in name:
        return name
    return re.sub(r"\[[^]]*\]", "", name).replace("^2", "²").replace("^3", "³").replace("*", " by ")


def _screening(model: Model) -> str:
    faults = ["were empty, redundant or varied in fewer than 5 participants of the overlap"]
    if screen := model.screen:
        limits = {
            "were missing in more than {:.0%} of their block": screen.max_missing,
            "had one value in at least {:.0%} of participants": screen.max_same,
            "correlated above {:g} with another": screen.max_correlation,
        }
        faults += [text.format(limit) for text, limit in limits.items() if limit is not None]
    return f"We screened for variables that {', or '.join(faults)}"


def model_paragraph(analysis: "Analysis") -> str:
    """How gaps were handled, and the model."""
    model = analysis.model
    options = ", ".join(f"{name} = {value}" for name, value in (model.missing_options or {}).items())
    parts = [
        _GAPS[model.missing],
        f"Settings other than the defaults were {options}." if options else "",
        "" if model.converged_ else f"The estimate had not converged after {model.n_iter_:,} iterations.",
        f"We estimated {counted(len(model.correlations_), 'mode')} by {model_name(model)}.",
        "The weights had a ridge that grows with the share of missing values and with kurtosis."
        * _steadied(model),
        f"The software was smcca {__version__}.",
    ]
    return " ".join(filter(None, parts))


def _steadied(model: Model) -> bool:
    """Whether shrunk-em's own ridge applies: to a side with no penalty and all its components."""
    criterion = model.solution.criterion
    if model.missing != "shrunk-em" or isinstance(criterion, Sparse):
        return False
    return not all(ridge or pcs for ridge, pcs in zip(criterion.ridge, criterion.n_pcs, strict=True))


def inference_paragraph(analysis: "Analysis") -> str:
    """A sentence for each piece of evidence."""
    study, test, held_out = analysis.cohort, analysis.test, analysis.held_out
    draws, stability, by_site = analysis.draws, analysis.stability, analysis.across_sites is not None
    unit = "participant" if study.groups is None else f"group ({study.groups.name})"
    parts = []
    if test is not None:
        scheme = (
            f"random sign flips of each {unit}'s residuals"
            if test.method == "flip"
            else "permutations (Winkler et al. 2020)"
        )
        stepwise = ", stepwise, with the family-wise error rate controlled over modes" * (
            len(test.p_values) > 1
        )
        parts.append(f"Significance was tested in the overlap by {test.n_resamples:,} {scheme}{stepwise}.")
    if held_out is not None:
        parts.append(
            f"Held-out correlations are means from {folds_text(held_out, by_site)}"
            f"{'' if study.groups is None else ', keeping groups together'}, "
            "with every fitted step repeated on the training participants alone."
        )
    if draws is not None:
        parts.append(f"Loadings have 95% intervals from {draws.n_resamples:,} bootstrap draws by {unit}.")
    if stability is not None:
        parts.append(
            "Stability was assessed as the agreement between fits to disjoint subsamples, up to half the "
            "cohort (Helmer et al. 2020)."
        )
    return " ".join(parts)


def folds_text(held_out: "CrossValidation", by_site: bool) -> str:
    folds, repeats = held_out.folds["fold"].nunique(), held_out.folds["repeat"].nunique()
    if by_site:
        return f"leave-one-site-out cross-validation over {folds} sites"
    return f"{folds}-fold cross-validation" + (f" repeated {repeats} times" if repeats > 1 else "")
