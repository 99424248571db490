"""The answers with which an analysis opens, and the rules behind them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from smcca.analysis.names import modes_text, sentence
from smcca.arrays import Floats
from smcca.display import Captioned, Paragraph, count_text, number_text, p_text
from smcca.inference.stability import ROUGH, STABLE
from smcca.words import series

if TYPE_CHECKING:
    from smcca.analysis.analysis import Analysis

_MOST_INFORM = 0.9  # of the overlap

# Whether a mode's loadings can be interpreted, as results.json has it; and the verdict that goes with that.
YES, BROADLY, TIED, UNSTABLE, UNCHECKED = "yes", "broadly", "near-tied", "unstable", "unchecked"
UNREPLICATED, NOT_REAL = "not replicated", "no"
VERDICTS = {
    YES: "real, with stable loadings",
    BROADLY: "real; read only its largest loadings",
    TIED: "real, but near-tied with another mode",
    UNSTABLE: "real, but its loadings are unstable",
    UNCHECKED: "passes, but was not fully checked",
    UNREPLICATED: "passes, but does not replicate",
    NOT_REAL: "not shown",
}
MEANINGS = {
    "p": "Corrected over modes.",
    "r": "The estimated correlation in the population; lower and upper are its 95% interval. "
    "Quote it for a mode that passes.",
    "agreement": f"Of the loadings in two halves of the cohort: {STABLE:g} or more is stable.",
}


def agreement(analysis: "Analysis") -> Floats:
    """For each mode, how well the loadings of two halves agree, on the worst side."""
    if analysis.stability is None:
        return np.full(analysis.fitted.n_modes, np.nan)
    return analysis.stability.agreement


def shown_agreement(analysis: "Analysis") -> Floats:
    """Rounded down, so that what is shown is on the same side of each threshold."""
    return np.floor(100 * agreement(analysis) + 1e-9) / 100


def readability(analysis: "Analysis") -> list[str]:
    """For each mode, whether its loadings can be interpreted: the first rule that applies."""
    agrees = agreement(analysis)
    rules = {
        NOT_REAL: analysis.test.p_values > analysis.alpha,
        UNREPLICATED: ~analysis.replicates & (analysis.held_out is not None),
        UNCHECKED: ~analysis.replicates | np.isnan(agrees),
        UNSTABLE: agrees < ROUGH,
        TIED: np.zeros(len(agrees), dtype=bool) if analysis.draws is None else analysis.draws.near_tied,
        BROADLY: agrees < STABLE,
    }
    return np.select(list(rules.values()), list(rules), YES).tolist()


def answers(analysis: "Analysis") -> Iterator[Paragraph]:
    for question, answer in (
        ("Is it real?", is_real),
        ("How large?", how_large),
        ("Can the loadings be interpreted?", can_interpret),
        ("Enough participants?", enough),
    ):
        yield Paragraph(answer(analysis), question, "answer")


def modes_table(analysis: "Analysis") -> Captioned:
    table, caption = analysis.modes.assign(agreement=shown_agreement(analysis)), "The modes."
    if analysis.record.unmet_blocks:
        caption += " Each r assumes that blocks that never meet are related only through the other variables."
    return Captioned(table, caption, name="modes", digits={"p": "p"}, meanings=MEANINGS)


def is_real(analysis: "Analysis") -> str:
    real, p_values = analysis.real, analysis.test.p_values
    if not real:
        return (
            f"Not shown. No mode is stronger than chance ({p_text(p_values[0])} for the first), "
            "although a link too weak for this study cannot be ruled out."
        )
    worst = p_text(p_values[len(real) - 1])
    p = (worst if len(real) == 1 else worst.replace("=", "≤")) + ", corrected over modes" * (
        len(p_values) > 1
    )
    passed = f"{modes_text(real)} {'is' if len(real) == 1 else 'are'} stronger than chance ({p})"
    rest = (
        f" Mode {len(real) + 1} is not ({p_text(p_values[len(real)])})." if len(real) < len(p_values) else ""
    )
    where = "at held-out sites" if analysis.across_sites else "in held-out participants"
    holding = [mode for mode in real if analysis.replicates[mode - 1]]
    failing = [mode for mode in real if mode not in holding]
    if analysis.held_out is None:
        return f"In part. {sentence(f'{passed}, but could not be checked {where}')}{rest}"
    if not failing:
        replicate = _verb(real, "replicates", "replicate")
        return f"Yes. {sentence(f'{passed}, and {replicate} {where}')}{rest}"
    opening = f"Yes for {modes_text(holding)}" if 1 in holding else "In part"
    fails = f"{modes_text(failing)} {_verb(failing, 'does', 'do')} not replicate {where}"
    return f"{opening}. {sentence(passed)}{rest} But {fails}: the link may be real and the weights wrong."


def _verb(modes: list[int], one: str, several: str) -> str:
    return one if len(modes) == 1 else several


def how_large(analysis: "Analysis") -> str:
    first, overlap = analysis.strength.loc[1], analysis.model.counts_.overlap
    held_out, in_sample = map(number_text, first[["held_out", "in_sample"]])
    inside = (
        f"In sample it has {in_sample}, where noise alone would give about {number_text(analysis.noise[0])}."
    )
    if analysis.held_out is None or np.isnan(first["r"]):
        return (
            f"Not known. With an overlap of {analysis.counts.total(overlap)}, mode 1 could not be "
            f"cross-validated. {inside}"
        )
    if not (analysis.real and analysis.replicates[0]):
        limit = number_text(analysis.held_out.noise[0])
        noise = (
            f"beyond noise ({limit})" if analysis.replicates[0] else f"which noise could give (up to {limit})"
        )
        return f"No size can be quoted. Held out, mode 1 has r = {held_out}, {noise}. {inside}"
    if unmet := analysis.record.unmet_blocks:
        return _by_block(analysis, {name for pair in unmet for name in pair})
    mean = " as a mean over pairs of sets" * (len(analysis.sides) > 2)
    text = f"Mode 1 has r = {with_interval(first)}{mean}, the figure to quote. "
    fewer = _fewer(analysis, first["informing"])
    worth = f", who inform it as well as {fewer} with complete data would" * bool(fewer)
    text += f"It rests on an overlap of {analysis.counts.total(overlap)} participants{worth}."
    if analysis.across_sites:
        random = number_text(first["held_out_random"])
        by_site = analysis.across_sites.folds.query("mode == 1")["held_out"]
        text += (
            f" Held out, it has {random} across random folds and {held_out} across sites, where it runs from "
            f"{number_text(by_site.min())} to {number_text(by_site.max())}."
        )
    return text


def _by_block(analysis: "Analysis", unmet: set[str]) -> str:
    """Where blocks never meet, each one's own link is known, and the mode's r rests on an assumption."""
    rows = analysis.blocks.query("mode == 1")
    links = (
        f"{analysis.cohort.block_label(row['block'])} has r = {with_interval(row)} in "
        f"{analysis.counts.detail(row['n'])} participants"
        for _, row in rows[rows["block"].isin(unmet)].iterrows()
    )
    return (
        f"Some blocks never meet, so quote each one's own link with the other side. For mode 1, held out, "
        f"{series(links, 4)}. Someone with every block would have r = "
        f"{with_interval(analysis.strength.loc[1])}, if those blocks are related only through "
        "the other variables."
    )


def with_interval(row: pd.Series) -> str:
    return "{} (95% interval {} to {})".format(*map(number_text, row[["r", "lower", "upper"]]))


def _fewer(analysis: "Analysis", informing: float) -> str:
    """The number who really inform mode 1, if that is clearly less than the overlap."""
    fewer = informing < _MOST_INFORM * analysis.model.counts_.overlap
    return f"about {count_text(float(f'{round(informing):.2g}'))}" * bool(fewer)


def can_interpret(analysis: "Analysis") -> str:
    if not analysis.real:
        return "No. With no mode shown to be real, the loadings may describe only noise."
    if np.bincount(analysis.model.solution.side).max() == 1:
        return "There is nothing to interpret: each side is a single variable."
    verdict, later = readability(analysis)[0], len(analysis.real) > 1
    which = " for mode 1" * later
    agrees = f"Halves of the cohort agree on them at {number_text(shown_agreement(analysis)[0])}"
    agrees += f"; {STABLE:g} or more is stable."
    text = {
        YES: f"Yes{which}. {agrees}",
        BROADLY: f"Only the largest{which}. {agrees}",
        TIED: "Not one mode at a time. Mode 1 is near-tied with another, so another sample could blend them.",
        UNSTABLE: f"No{which}. {agrees}",
        UNREPLICATED: "No. Mode 1 does not replicate, so its loadings may describe only noise.",
        UNCHECKED: f"Not known. {_unchecked(analysis)}",
    }[verdict]
    meaning = f" {mode_meaning(analysis, 1)}" if verdict in (YES, BROADLY) else ""
    return text + meaning + " The table of modes judges the others." * later


def _unchecked(analysis: "Analysis") -> str:
    if analysis.stability is None:
        return f"Stability was not checked. {analysis.why_not['stability']}"
    return "The model could not be cross-validated."


def enough(analysis: "Analysis") -> str:
    """What each number is for: to detect mode 1, or to read its loadings."""
    found = analysis.sufficiency
    overlap = f"an overlap of {analysis.counts.total(analysis.model.counts_.overlap)}"
    fewer = _fewer(analysis, found.available)
    has = f"This study has {f'the equivalent of {fewer} with complete data' if fewer else overlap}."
    if found.to_detect is None and (found.supposed or found.to_read is None):
        return f"Not known: what this design needs is beyond what can be simulated. {has}"
    if found.supposed and found.to_detect:
        return (
            f"{'Enough' if found.available >= found.to_detect else 'Too few'} to detect a true r of "
            f"{found.r:g}, which needs about {found.to_detect:,}. That is a common benchmark, used because "
            f"mode 1 gives no guide. {has}"
        )
    aims = {"to detect mode 1 reliably": found.to_detect, "to read its loadings": found.to_read}
    if found.to_detect is None:
        aims = {"to read mode 1's loadings": found.to_read}
    stable = agreement(analysis)[0] >= STABLE
    met = {aim: stable if needed is None else found.available >= needed for aim, needed in aims.items()}
    if found.to_read is None and np.isnan(agreement(analysis)[0]):
        del met["to read its loadings"]
    texts = {aim: aim + f" (about {needed or 0:,} needed)" * bool(needed) for aim, needed in aims.items()}
    yes, no = (series(texts[aim] for aim in met if met[aim] == wanted) for wanted in (True, False))
    if analysis.draws is not None and analysis.draws.near_tied[0]:
        has += " Mode 1 is near-tied with another, so its loadings need more participants than usual."
    if no:
        return f"Enough {yes}, but too few {no}. {has}" if yes else f"No: too few {no}. {has}"
    if readability(analysis)[0] == TIED:
        return f"Enough {yes} if it were one distinct mode. {has}"
    return f"Yes: enough {yes}. {has}"


def mode_meaning(analysis: "Analysis", mode: int, most: int = 2) -> str:
    """The variables with the largest loadings on each side, less those whose interval includes zero."""
    table, sides, lead = analysis.loadings[analysis.loadings["mode"] == mode], list(analysis.sides), "links"
    if len(sides) > 2 and analysis.held_out is not None:
        sides = list(analysis.held_out.pairs[mode].idxmax())
        lead = f"is strongest between {series(analysis.cohort.block_label(s) for s in sides)}, where it links"
    record, described, named = analysis.record, [], table.head(0)
    for side in sides[:2]:
        rows = table[table["side"] == side]
        large = rows["loading"].abs() >= rows["loading"].abs().max() / 2
        for what, pairs in (("block", record.unmet_blocks), ("variable", record.unmet_variables)):
            apart = [b for pair in pairs for a, b in (pair, pair[::-1]) if a in set(named[what])]
            large &= ~rows[what].isin(apart)  # nothing is known of their link with those named already
        named = best = rows[large & ~(rows["lower"] * rows["upper"] <= 0)].head(most)
        ways = {"higher": best[best["loading"] > 0], "lower": best[best["loading"] < 0]}
        described.append([f"{way} {series(each['label'])}" for way, each in ways.items() if len(each)])
    if not all(described):
        return f"On one side of mode {mode}, no large loading is clearly different from zero."
    first, second = (", and ".join(side) for side in described)
    return f"Mode {mode} {lead} {first}{',' * (len(described[0]) > 1)} with {second}."
