"""The sentences that open the report, and its notices."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from smcca.analysis.analysis import Analysis
from smcca.analysis.manuscript.wording import (
    block_name,
    counted,
    modes_text,
    sentence,
    series,
    variable_name,
)
from smcca.models.criteria import Dense
from smcca.tables import number_text, p_text

# If two halves' loadings agree at s, the whole cohort's agree with the truth at about sqrt(2 s / (1 + s)).
# That is 0.9, the 10% error that sample sizes aim for, near s = 0.7.
STABLE = 0.7
ROUGH = 0.5
_LIKE_PC1 = 0.9
_LISTED = 3  # modes whose numbers a sentence gives

YES, BROADLY, TIED, UNSTABLE, UNCHECKED, NOT_REAL = (
    "yes",
    "broadly",
    "near-tied",
    "unstable",
    "unchecked",
    "no",
)


def is_real(analysis: Analysis) -> str:
    real, test = analysis.real, analysis.test
    rest = analysis.modes[len(real) :]
    if test is None:
        verdict = f"Probably: {modes_text(real)}" if real else "Not shown: mode 1"
        found = f"{verdict} {'correlate' if len(real) > 1 else 'correlates'} {'' if real else 'no '}more"
        others = f"; {modes_text(rest[:1])} does not" if real and rest else ""
        return f"{found} in held-out participants than noise would{others}. Multiset CCA has no p-values."
    if not real:
        return (
            f"Not shown. No mode is stronger than chance ({p_text(test.p_values[0])} for the first), "
            "although a link too weak for this study cannot be ruled out."
        )
    corrected = ", corrected over modes" if len(analysis.modes) > 1 else ""
    text = f"{modes_text(real)} {_is(real)} stronger than chance ({_p_values(analysis, real)}{corrected})"
    others = f"; {modes_text(rest)} {_is(rest)} not ({_p_values(analysis, rest)})" if rest else ""
    return f"Yes. {sentence(text + others)}"


def _is(modes: list[int]) -> str:
    return "is" if len(modes) == 1 else "are"


def _p_values(analysis: Analysis, modes: list[int]) -> str:
    assert analysis.test is not None
    texts = [p_text(analysis.test.p_values[mode - 1]) for mode in modes]
    if len(set(texts)) == 1:
        return texts[0] + (" each" if len(modes) > 1 else "")
    return series(texts) if len(modes) == 2 else f"from {texts[0]} to {texts[-1]}"


def how_large(analysis: Analysis) -> str:
    held_out = analysis.held_out
    r, noise = (number_text(values[0]) for values in (held_out.correlations, held_out.noise))
    what = "r" if analysis.two_sided else "a mean r between sets of"
    text = f"In held-out participants, mode 1 has {what}{' =' * analysis.two_sided} {r}, "
    if analysis.replicates(1):
        text += f"where noise would stay under {noise}"
    else:
        text += f"which noise could give (up to {noise})"
    if later := analysis.real[1:_LISTED]:
        values = [
            number_text(held_out.correlations[mode - 1]) + " (within noise)" * (not analysis.replicates(mode))
            for mode in later
        ]
        text += f"; {modes_text(later)} {'has' if len(later) == 1 else 'have'} {series(values)}"
    return (
        f"{text}. In sample, mode 1 has {number_text(analysis.model.correlations_[0])}, where noise alone "
        f"would give about {number_text(analysis.noise[0])}."
    )


def split_half(analysis: Analysis) -> np.ndarray:
    """For each mode, how well the loadings of two halves agree, on the worse side."""
    if analysis.stability is None:
        return np.full(len(analysis.modes), np.nan)
    return (
        analysis.stability.split_half[["x_loading_similarity", "y_loading_similarity"]].min(axis=1).to_numpy()
    )


def readability(analysis: Analysis) -> list[str]:
    """For each mode, whether its loadings can be interpreted."""
    tied = np.zeros(len(analysis.modes), bool) if analysis.draws is None else analysis.draws.near_tied

    def verdict(mode: int, agreement: float) -> str:
        if mode not in analysis.real:
            return NOT_REAL
        if np.isnan(agreement):
            return UNCHECKED
        if agreement < ROUGH:
            return UNSTABLE
        return TIED if tied[mode - 1] else YES if agreement >= STABLE else BROADLY

    return list(map(verdict, analysis.modes, split_half(analysis)))


def can_interpret(analysis: Analysis) -> str:
    if not analysis.real:
        return "No. With no mode shown to be real, the loadings may describe only noise."
    if np.bincount(analysis.model.solution.side).max() == 1:
        return "There is nothing to interpret: each side is a single variable."
    if analysis.stability is None:
        return sentence(f"Not known. Stability was not checked: {analysis.why_not['stability']}")
    verdicts, agreement = readability(analysis), split_half(analysis)
    openings = {
        YES: "yes for {}",
        BROADLY: "only the largest for {}",
        TIED: "not one at a time for {}, near-tied with a neighbour",
        UNSTABLE: "no for {}",
        UNCHECKED: "not known for {}",
    }
    runs = groupby(analysis.real, key=lambda mode: verdicts[mode - 1])
    text = sentence("; ".join(openings[verdict].format(modes_text(modes)) for verdict, modes in runs))
    listed = analysis.real[:_LISTED]
    values = series(number_text(agreement[mode - 1]) for mode in listed)
    which = f" for {modes_text(listed)}" if len(listed) < len(analysis.real) else ""
    text += f" Halves of the cohort agree on them at {values}{which}; {STABLE:g} or more is stable."
    return f"{text} {mode_meaning(analysis, 1)}" if verdicts[0] in (YES, BROADLY) else text


def mode_meaning(analysis: Analysis, mode: int, most: int = 2) -> str:
    """The variables with the largest loadings on each side, less those whose interval includes zero."""
    if not analysis.two_sided:
        by_pair = analysis.held_out.pairs[mode]
        pair = series(block_name(analysis.study, name) for name in by_pair.idxmax())
        return f"Mode {mode} is strongest between {pair}, with a held-out r of {number_text(by_pair.max())}."
    table = analysis.loadings[analysis.loadings["mode"] == mode]
    sides = []
    for _, rows in table.groupby("side", sort=False):
        clear = rows["loading"].abs() >= rows["loading"].abs().max() / 2
        if "lower" in rows:
            clear &= rows["lower"] * rows["upper"] > 0
        best = rows[clear].head(most)
        ways = {"higher": best[best["loading"] > 0], "lower": best[best["loading"] < 0]}
        sides.append(
            ", and ".join(f"{way} {series(each['label'])}" for way, each in ways.items() if len(each))
        )
    if not all(sides):
        return f"On one side of mode {mode}, no large loading is clearly different from zero."
    return f"Mode {mode} links {sides[0]}{',' * (', and lower' in sides[0])} with {sides[1]}."


def data_notices(analysis: Analysis) -> Iterator[str]:
    dropped = analysis.model.dropped_
    if len(dropped):
        named = (
            f"{variable_name(analysis.study, row.variable)} ({row.reason})" for row in dropped.itertuples()
        )
        verb = "was" if len(dropped) == 1 else "were"
        yield f"{counted(len(dropped), 'variable')} {verb} left out: {series(named, 3)}."
    counts = analysis.model.counts_
    if counts.missing_confound > counts.enrolled / 4:
        yield (
            f"{counts.missing_confound / counts.enrolled:.0%} of participants were dropped for a missing "
            "confound. To keep them, set missing_confounds: keep."
        )


def mode_notices(analysis: Analysis) -> Iterator[str]:
    """Reasons to doubt a mode that passed the test."""
    real, test, draws = analysis.real, analysis.test, analysis.draws
    if skipped := list(analysis.held_out.skipped):
        yield f"The held-out correlations leave out {counted(len(skipped), 'site')} too small to score."
    if modes := [mode for mode in real if not analysis.replicates(mode)]:
        yield sentence(
            f"{modes_text(modes)} passed the test, but held-out participants show no more than noise: a link "
            "exists, but these weights may not capture it"
        )
    tied = [mode for mode in real if draws is not None and draws.near_tied[mode - 1]]
    if tied:
        unseen = " (perhaps one that was not fitted)" * (tied[-1] == analysis.modes[-1] < analysis.most_modes)
        yield sentence(
            f"{modes_text(tied)} {_is(tied)} near-tied with a neighbouring mode{unseen}. Another sample "
            "could swap or blend them, so do not rely on their order or their loadings' intervals"
        )
    if test is not None and (modes := [m for m in real if test.poor_match[m - 1] and m not in tied]):
        yield (
            f"For {modes_text(modes)}, the fitted scores are unlike those that were tested. The p-value says "
            "how many modes exist, not that the one shown is among them."
        )
    yield from _pc1_notices(analysis)


def _pc1_notices(analysis: Analysis) -> Iterator[str]:
    """Penalised weights are drawn to the first principal component, where they look stable even if wrong."""
    solution = analysis.model.solution
    if analysis.stability is None or not analysis.real:
        return
    for side, (name, width) in enumerate(zip("XY", np.bincount(solution.side), strict=True)):
        penalised = not isinstance(solution.criterion, Dense) or solution.criterion.ridge[side] > 0
        likeness = analysis.stability.split_half.loc[1, f"{name.lower()}_pc1_similarity"]
        if penalised and width > 2 and likeness > _LIKE_PC1:
            yield (
                f"Mode 1's weights for {name} closely follow that side's first principal component (cosine "
                f"{likeness:.2f}). This model is drawn to it, so they can be stable without being accurate."
            )
