"""The sections of a report on several sub-studies, taken in pairs and all at once."""

import pandas as pd

from smcca.analysis import verdicts
from smcca.analysis.analysis import Analysis
from smcca.analysis.methods import Methods, model_name
from smcca.analysis.notices import notices
from smcca.analysis.pairs import PairComparisons
from smcca.analysis.sections.section import Parts, section
from smcca.display import Captioned, Paragraph, number_text
from smcca.words import counted, series


@section
def shared(analysis: Analysis) -> Parts:
    """For a multiset model: whether the sets share a mode, and how closely each pair of them follows it."""
    text = verdicts.is_real(analysis)
    if analysis.real and analysis.replicates[0]:
        text += f" {verdicts.how_large(analysis)}"
    yield Paragraph(text, "Is there a mode across sub-studies?", "answer")
    yield verdicts.modes_table(analysis)
    if analysis.held_out is not None:
        by_pair = analysis.held_out.pairs
        names = [" with ".join(map(analysis.cohort.block_label, pair)) for pair in by_pair.index]
        table = by_pair.set_axis(pd.Index(names, name="pair")).add_prefix("mode ")
        yield Captioned(table, "Held-out correlations between the sub-studies' scores.", name="multiset")
    yield Captioned(analysis.loadings, "", name="multiset-loadings", max_rows=0)
    yield from (Paragraph(f"All sub-studies at once: {text}", role="notice") for text in notices(analysis))


@section
def stability_by_model(*analyses: Analysis) -> Parts:
    """Whether mode 1's loadings are stable, under each of several models of the same blocks."""
    found = []
    for analysis in analyses:
        name, agreement = type(analysis.model).__name__, verdicts.agreement(analysis)[0]
        if analysis.stability is None:
            why = analysis.why_not["stability"]
            yield Paragraph(f"The stability of {name} could not be checked. {why}", role="notice")
            continue
        stable = "stable" if agreement >= verdicts.STABLE else "not stable"
        found.append(f"{number_text(agreement)} under {name} ({stable})")
        curves = analysis.stability.curves
        counts = curves.filter(["size", "overlap"]).round(-1)  # exact ones could restore a hidden count
        yield Captioned(curves.assign(**counts), "", name=f"stability-{name.lower()}", max_rows=0)
    first = analyses[0]
    title = " with ".join(first.cohort.block_label(name) for side in first.sides.values() for name in side)
    text = (
        f"For {title}, halves of the cohort agree on them at {series(found)}; {verdicts.STABLE:g} or more is "
        "stable."
    )
    if not first.real:
        text += " But that mode was not shown to be real."
    yield Paragraph(
        text if found else "Not known: it could not be checked.", "Are the loadings stable?", "answer"
    )


def pair_methods(together: Analysis, comparisons: PairComparisons) -> Methods:
    """The paragraphs for a manuscript, on a multiset analysis and on the pairs of its cohort's blocks.

    Parameters
    ----------
    together : Analysis
    comparisons : the result of `Pairs.compare_methods`

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=300, px=3, py=2, sigma_u=0.5)
    >>> cohort = smcca.Cohort({"brain": data.X, "blood": data.Y})
    >>> comparisons = smcca.analyse_pairs(cohort, n_bootstrap=0).compare_methods(["mean"], n_splits=2)
    >>> together = smcca.analyse(cohort, model=smcca.MultisetCCA(1), n_bootstrap=0, stability=False)
    >>> methods = smcca.sections.pair_methods(together, comparisons)
    """
    pairs = comparisons.pairs
    models = series(dict.fromkeys(model_name(pairs[pair].model) for pair in pairs), 3)
    text = (
        f"We also estimated the first mode of {counted(len(pairs.analyses), 'pair')} of sub-studies by "
        f"{models}, each from all who took part in either."
    )
    if pairs.cohort.adjust == "auto" and pairs.cohort.confounds is not None:
        text += " Further terms of the confounds were added for a pair where they predicted either side."
    text += " P-values were corrected over pairs (Holm 1979)." * (len(pairs.analyses) > 1)
    if others := int(comparisons.scores.iloc[1:].notna().any(axis=1).sum()):
        text += (
            f" In {comparisons.n_splits} splits into 80% for training and 20% for testing, we compared "
            f"{comparisons.scores.index[0]} with {counted(others, 'other way')} of handling missing data, "
            "after Radosavljević et al. (2025), with intervals that allow for the overlap between splits "
            "(Nadeau and Bengio 2003)."
        )
    return Methods([*together.methods().paragraphs, text])
