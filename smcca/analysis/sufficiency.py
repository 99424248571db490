"""The overlap that a study has, against the overlap that its held-out correlation needs."""

from dataclasses import dataclass

from smcca.analysis.analysis import Analysis
from smcca.analysis.manuscript.masking import is_small
from smcca.analysis.manuscript.wording import series, side_names
from smcca.analysis.verdicts import TIED, UNSTABLE, readability
from smcca.errors import DataError
from smcca.models.cca import PLS
from smcca.planning.design import Goal
from smcca.planning.sample_size import overlap_needed
from smcca.simulation.generative import STEEPEST_DECAY, covariance_decay
from smcca.tables import count_text

_TYPICAL = 0.3  # Helmer et al. (2020) found that published true correlations are seldom larger


@dataclass(frozen=True)
class Sufficiency:
    """Of mode 1. In a multiset model, of its most strongly correlated pair of sets."""

    sides: str
    widths: tuple[int, int]
    overlap: int
    complete: int  # those with every block of both sides
    r: float  # held out or, if that is no more than noise, a typical true correlation
    supposed: bool  # whether it is the latter
    unsteady: bool  # whether its loadings were seen not to replicate
    needed: int | None  # to two figures; None if it cannot be simulated


def sufficiency(analysis: Analysis) -> Sufficiency:
    model, cohort = analysis.model, analysis.fitted.prepared.cohort
    solution = model.solution
    pair, r, sides = [0, 1], float(analysis.held_out.correlations[0]), "both sides"
    if not analysis.two_sided:
        by_pair = analysis.held_out.pairs[1]
        pair, r = [solution.sides.index(name) for name in by_pair.idxmax()], float(by_pair.max())
        names = side_names(analysis.study, model)
        sides = (
            f"{series(names[side] for side in pair)}, the most strongly linked pair (weaker pairs need more)"
        )
    supposed = not (1 in analysis.real and analysis.replicates(1))
    r = _TYPICAL if supposed else r
    px, py = (analysis.dimensions[side] for side in pair)
    try:
        needed = overlap_needed(px, py, r, *(("pls", _decays(analysis)) if isinstance(model, PLS) else ()))
    except DataError:
        needed = None
    blocks = [block.side in pair for block in cohort.blocks]
    return Sufficiency(
        sides,
        (px, py),
        int(cohort.has_side()[:, pair].all(axis=1).sum()),
        int(cohort.present()[:, blocks].all(axis=1).sum()),
        r,
        supposed,
        readability(analysis)[0] in (TIED, UNSTABLE),
        needed and int(float(f"{needed:.2g}")),
    )


def _decays(analysis: Analysis) -> tuple[float, float]:
    """How fast each side's principal variances fall, on which PLS's errors depend."""
    scaled = analysis.fitted.scaled
    x, y = (max(covariance_decay(side.own(scaled.covariance)), STEEPEST_DECAY) for side in scaled.sides)
    return x, y


def sufficiency_text(found: Sufficiency) -> str:
    """The verdict."""
    has = f"{count_text(found.overlap)} participants have {found.sides}"
    if found.needed is None:
        return f"Not known. {has}, but what this design needs is beyond what can be simulated."
    if found.supposed:
        verdict = "Enough" if found.overlap >= found.needed else "Too few"
        return (
            f"{verdict} for a true r of {found.r:g}, a common benchmark, used because mode 1 gives no guide. "
            f"{has}, and that r needs about {found.needed:,}."
        )
    comparison = f"{has}, and mode 1's held-out r of {found.r:.2f} needs about {found.needed:,}"
    if found.overlap < found.needed:
        return f"No. {comparison}."
    if found.complete < found.needed and not is_small(found.overlap - found.complete):
        complete = count_text(found.complete)
        return f"Perhaps. {comparison} with complete data, but only {complete} have every block."
    if found.unsteady:
        return f"Perhaps. {comparison} if it is one distinct mode, but its loadings were not stable here."
    return f"Yes. {comparison}."


def needs_text(found: Sufficiency) -> str:
    """What the number needed means."""
    design = "With {:,} + {:,} dimensions and a true r of {:.2f}".format(*found.widths, found.r)
    if found.needed is None:
        return f"{design}, no size could be found."
    return (
        f"{design}, about {found.needed:,} participants give {Goal().power:.0%} power, with errors under "
        f"{Goal().error:.0%} in the correlation, weights, scores and loadings. This study has "
        f"{count_text(found.overlap)}."
    )


def assumptions_text(analysis: Analysis) -> str:
    """What was simulated."""
    if isinstance(analysis.model, PLS):
        simulated = "PLS with this study's spread of principal variances. Gaps"
    else:
        simulated = "unpenalised CCA with uncorrelated variables on each side. Gaps and correlated variables"
    return f"The simulation is of {simulated} raise the number; the sample_size report allows for them."
