"""The conclusions of Radosavljević et al. (2025), set against a simulation study."""

import pandas as pd

from smcca.display import Captioned, Paragraph, Section
from smcca.simulation.paired import TIE, Comparison


def paper_claims(study: Comparison) -> Section:
    """Test each conclusion about accuracy that concerns the methods in `study`, on paired repeats.

    Parameters
    ----------
    study : the result of `smcca.compare_on_simulations`.

    Returns
    -------
    Section
        Its table is `section["claims"]`.

    Examples
    --------
    >>> import smcca
    >>> methods = ["shrunk-em", "pairwise"]
    >>> study = smcca.compare_on_simulations(0.2, 0.15, 0.3, n=500, px=8, py=8, methods=methods, n_repeats=1)
    >>> smcca.simulation.paper_claims(study)["claims"]["The paper finds"].tolist()
    ['pairwise is the worst overall.']
    """
    scores = study.by_repeat().dropna(axis="columns", how="all")

    def lead(method: str, other: str) -> pd.Series:
        if method not in scores or other not in scores:
            return pd.Series(dtype=float)
        return (scores[method] - scores[other]).groupby(list(study.settings)).mean().dropna()

    rows = []
    for method in ("softimpute+em", "mice+em"):
        if len(margin := lead(method, "mice")):
            level = (margin >= -TIE).sum()
            found = f"Within {TIE:g} of it or better in {level} of {len(margin)} settings."
            rows.append((f"{method} matches or beats mice in most settings.", found, 2 * level > len(margin)))
    if "pairwise" in (means := study.paired_means()) and min(means.shape) > 0:
        last = means.idxmin(axis="columns").str.startswith("pairwise").sum()
        found = f"A pairwise variant is last in {last} of {len(means)} settings."
        rows.append(("pairwise is the worst overall.", found, means.mean().idxmin().startswith("pairwise")))
    for other in ("softimpute:complete-blocks", "mice:complete-blocks"):
        margin = lead("softimpute+em", other)
        if len(margin) and len(by_rate := margin.groupby("p_um").mean()) > 1:
            found = (
                f"softimpute+em leads it by {by_rate.iloc[0]:+.3f} at p_um = {by_rate.index[0]:g}, and by "
                f"{by_rate.iloc[-1]:+.3f} at {by_rate.index[-1]:g}."
            )
            claim = f"With many missing cells, {other} is better than the proposed method."
            rows.append((claim, found, by_rate.iloc[-1] < 0))
    if not rows:
        return Section(["None of the paper's conclusions concerns the methods that were run."])
    claims = pd.DataFrame(rows, columns=["The paper finds", "Here", "Holds"])
    held = f"Under this generator, {claims['Holds'].sum()} of the {len(claims)} tested."
    caption = "The conclusions of Radosavljević et al. (2025), under this generator."
    answer = Paragraph(held, "Do the paper's conclusions hold?", "answer")
    return Section([answer, Captioned(claims, caption, name="claims")])
