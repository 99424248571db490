"""The reader of format 1, which smcca 0.1.0 wrote. Its keys are fixed here, whatever the classes become."""

import numpy as np
from scipy.special import ndtr

from smcca.arrays import Floats, Ints
from smcca.cohort.confounds import Design
from smcca.cohort.deconfound import Regression
from smcca.cohort.disclosure import without_rare_levels
from smcca.cohort.prepare import Counts
from smcca.cohort.rank_normal import RankNormal
from smcca.cohort.steps import BlockSteps, Steps
from smcca.cohort.terms import Absent
from smcca.limits import LIMITS
from smcca.models.base import Model, Solution
from smcca.models.modes import Modes
from smcca.models.scoring import Scorer
from smcca.storage.parts import Document, criterion_of, fitted_model

_COUNTS = ("enrolled", "no_block", "missing_confound", "incomplete_blocks", "analysed", "overlap")
_MODES = ("weights", "projection", "loadings", "cross_loadings", "score_covariances")
_REGULARISING_ROWS = 10.0  # that its scores were filled with


def read(document: Document) -> Model:
    stored = document["solution"]
    scorer, counts = stored["scorer"], Counts(*(stored["counts"][key] for key in _COUNTS))
    steps, moments = _steps(scorer["steps"], counts.analysed), _moments(scorer, np.bincount(stored["side"]))
    solution = Solution(
        sides=stored["sides"],
        side=stored["side"],
        criterion=criterion_of(stored["criterion"]),
        modes=Modes(*(stored["modes"][key] for key in _MODES)),
        scorer=Scorer(steps, moments, (None,) * len(moments)),
        dropped=stored["dropped"],
        counts=counts,
        n_iter=stored["n_iter"],
        converged=stored["converged"],
        shareable=without_rare_levels(steps, _level_counts(steps.design, counts.analysed)),
    )
    return fitted_model(document, solution)


def _moments(scorer: Document, widths: Ints) -> tuple[Floats, ...]:
    """Each side's second moment, from one covariance and mean of all the sides' axes."""
    moments, start, n = [], 0, scorer["n"]
    for width, basis in zip(widths, scorer["bases"] or [None] * len(widths), strict=True):
        axes = slice(start, start := start + (width if basis is None else basis.shape[1]))
        covariance, mean = scorer["covariance"][axes, axes], scorer["mean"][axes]
        if basis is not None:
            covariance, mean = basis @ covariance @ basis.T, basis @ mean
        moment = np.outer(*[np.append(mean, 1)] * 2)
        moment[:-1, :-1] += covariance
        moment *= n / (n + _REGULARISING_ROWS)
        moment.flat[:: len(moment) + 1] += _REGULARISING_ROWS / (n + _REGULARISING_ROWS)
        moments.append(moment)
    return tuple(moments)


def _steps(stored: Document, analysed: int) -> Steps:
    blocks = tuple(
        BlockSteps(
            block["name"],
            block["side"],
            block["columns"],
            block["kept"],
            block["rank_normal"] and tuple(_rank_normal(each, analysed) for each in block["rank_normal"]),
        )
        for block in stored["blocks"]
    )
    design, regression = stored["design"], stored["regression"]
    absent = tuple(Absent(design["names"][i]) for i in design["indicators"])
    return Steps(
        blocks,
        Design(design["names"], design["levels"], design["centre"], design["rotation"], absent),
        Regression(regression["shift"], regression["effects"], regression["scale"]),
        stored["keep_missing_confounds"],
    )


def _level_counts(design: Design, analysed: int) -> list[dict[str, float] | None]:
    """The centre of a level's indicator is its share of those who have that confound."""
    counts: list[dict[str, float] | None] = []
    shares, absent = iter(design.centre), design.centre[len(design.centre) - len(design.terms) :]
    for name, levels in zip(design.names, design.levels, strict=True):
        known = analysed * (
            1 - sum(a for term, a in zip(design.terms, absent, strict=True) if term == Absent(name))
        )
        own = {level: next(shares) * known for level in (("",) if levels is None else levels)}
        counts.append(None if levels is None else own)
    return counts


def _rank_normal(stored: Document, analysed: int) -> RankNormal:
    """The map, with how many participants had each value: Blom's scores of mean ranks give those back."""
    shares = ndtr(stored["scores"])
    sizes = np.arange(len(shares), min(analysed, LIMITS["participants"][0]) + 1)
    for share in shares[
        np.linspace(0, len(shares) - 1, 5).astype(int)
    ]:  # a mean rank is a multiple of a half
        doubled = 2 * (share * (sizes + 1 / 4) + 3 / 8)
        sizes = sizes[np.abs(doubled - doubled.round()) < 1e-6]
    ranks = shares * (sizes[0] + 1 / 4) + 3 / 8
    signs = (-1.0) ** np.arange(len(ranks))
    totals = signs * np.cumsum(signs * (2 * ranks - 1).round())  # each and the one before sum to 2 rank - 1
    return RankNormal(stored["values"], stored["scores"], np.diff(totals, prepend=0).astype(int))
