"""What a simulation study found, as tables and computed sentences."""

from collections.abc import Collection, Iterable

import pandas as pd

from smcca.simulation.paired import Comparison
from smcca.simulation.variants import PUBLISHED

LEVEL = 0.01  # a smaller difference in relative score counts as a tie


def lead_over_best(study: Comparison, among: Collection[str] | None = None) -> pd.DataFrame:
    """For each setting, the first method's paired lead over the other method that did best there."""
    reference = study.methods[0]
    others = study.summary().drop(reference, level="method").dropna(subset="difference").reset_index("method")
    others = others if among is None else others[others["method"].isin(among)]
    best = others.sort_values("difference").groupby(list(study.settings)).tail(1).sort_index()
    return pd.DataFrame(
        {
            "best other": best["method"],
            "lead": -best["difference"],
            "lower": -best["upper"],
            "upper": -best["lower"],
        }
    )


def setting_text(setting: Iterable[float]) -> str:
    return "p_sm = {:g}, p_um = {:g}, sigma_u = {:g}".format(*setting)


def ranking_sentence(study: Comparison) -> str:
    scores = shared_means(study).mean().dropna().sort_values(ascending=False)
    if len(scores) < 2:
        return "Too few methods answered on the same cohorts to rank them."
    return (
        f"Averaged over settings, {scores.index[0]} keeps {scores.iloc[0]:.1%} of the out-of-sample "
        f"correlation that complete data would give. Next is {scores.index[1]} with {scores.iloc[1]:.1%}; "
        f"last is {scores.index[-1]} with {scores.iloc[-1]:.1%}."
    )


def shared_means(study: Comparison) -> pd.DataFrame:
    """Settings by the methods that answered in every setting: means over the cohorts that they all saw."""
    everywhere = study.table().dropna(axis="columns").columns
    return study.by_repeat()[everywhere].dropna().groupby(list(study.settings)).mean()


def lead_sentence(study: Comparison) -> str:
    reference, leads = study.methods[0], lead_over_best(study)
    if leads.empty:
        return f"There is no setting in which both {reference} and another method gave an answer."
    lead = leads["lead"]
    ahead, behind = (lead > LEVEL).sum(), (lead < -LEVEL).sum()
    published = lead_over_best(study, PUBLISHED)["lead"]
    aside = ""
    if len(published) and not published.equals(lead):
        aside = f" Against the paper's alone, from {published.min():+.3f} to {published.max():+.3f}."
    return (
        f"Against the best other method in each of {len(lead)} settings, {reference} is ahead by over "
        f"{LEVEL:g} in {ahead}, level in {len(lead) - ahead - behind} and behind in {behind}. Its margin in "
        f"relative score runs from {lead.min():+.3f} to {lead.max():+.3f}.{aside}"
    )


def paper_claims(study: Comparison) -> pd.DataFrame:
    """The conclusions of Radosavljević et al. (2025) that the methods run can test, on paired repeats."""
    scores = study.by_repeat().dropna(axis="columns", how="all")
    settings = list(study.settings)

    def lead(method: str, other: str) -> pd.Series:
        if method not in scores or other not in scores:
            return pd.Series(dtype=float)
        return (scores[method] - scores[other]).groupby(settings).mean().dropna()

    rows = []
    for method in ("softimpute+em", "mice+em"):
        if len(margin := lead(method, "mice")):
            level = (margin >= -LEVEL).sum()
            found = f"Within {LEVEL:g} of it or better in {level} of {len(margin)} settings."
            rows.append((f"{method} matches or beats mice in most settings.", found, 2 * level > len(margin)))
    if "pairwise" in (means := shared_means(study)) and min(means.shape) > 0:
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
    return pd.DataFrame(rows, columns=["The paper finds", "Here", "Holds"])


def middle_setting(study: Comparison) -> tuple[list[float], pd.DataFrame]:
    """The setting with the middle value of each factor, which the paper times, and its draws."""
    levels = {name: sorted(study.draws[name].unique().tolist()) for name in study.settings}
    setting = {name: values[len(values) // 2] for name, values in levels.items()}
    return list(setting.values()), study.draws[
        (study.draws[list(setting)] == pd.Series(setting)).all(axis="columns")
    ]
