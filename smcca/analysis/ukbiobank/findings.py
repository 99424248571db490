"""The report's computed sentences, and its table of overlaps."""

from collections.abc import Mapping, Sequence

import pandas as pd

from smcca.analysis.manuscript.masking import is_small
from smcca.analysis.manuscript.wording import block_name, counted, series
from smcca.analysis.ukbiobank.pairs import Pair, method_table, pair_table, score_table
from smcca.cohort.missingness import Missingness
from smcca.data.study import Study
from smcca.inference.cross_validation import CrossValidation
from smcca.inference.stability import Stability
from smcca.runner.schemas.ukbiobank import ALPHA, Settings
from smcca.tables import number_text, p_text

STABLE = 0.9  # a cosine between weights: the 10% error that Helmer et al. (2020) accept


def overlap_table(study: Study, found: Missingness) -> pd.DataFrame:
    """The share of participants in both of two sub-studies; NaN where it would give away a small count."""
    names = [block_name(study, name) for name in found.overlap.index]
    shares = (found.overlap / found.n).round(3).mask(found.overlap.map(is_small))
    return pd.DataFrame(shares.to_numpy(), pd.Index(names, name="Sub-study"), names)


def strongest(pairs: Sequence[Pair]) -> Pair:
    return pairs[int(pair_table(pairs)["Held-out r"].fillna(-1).argmax())]


def links_sentence(pairs: Sequence[Pair], loadings: pd.DataFrame) -> str:
    """`loadings` is the strongest pair's table."""
    table, best = pair_table(pairs), strongest(pairs)
    n_linked, row = int((table["Holm p"] <= ALPHA).sum()), table.iloc[pairs.index(best)]
    verdict = (
        f"The first mode passes its test in {n_linked} of {counted(len(pairs), 'pair')}"
        f"{', after Holm’s correction' if len(pairs) > 1 else ''}."  # noqa: RUF001
    )
    size = f"held-out r = {number_text(best.held_out)}, {p_text(row['Holm p'])}"
    if row["Holm p"] > ALPHA:
        return f"{verdict} The largest held-out correlation, of {best.title}, could be chance ({size})."
    first, second = (f"“{label}”" for label in loadings.groupby("side", sort=False)["label"].first())
    return f"{verdict} The strongest link is {best.title} ({size}); {first} and {second} load most on it."


def pair_sentence(row: pd.Series) -> str:
    sizes = f"r = {number_text(row['In-sample r'])} in sample and {number_text(row['Held-out r'])} held out"
    verdict = (
        "" if row["Holm p"] <= ALPHA else " It could be chance, so its loadings should not be interpreted."
    )
    return f"The first mode has {sizes} ({p_text(row['Holm p'])} after correction).{verdict}"


def methods_sentence(pairs: Sequence[Pair]) -> str:
    """Pairs with no link are left out of the average, to which they would add only noise."""
    linked = [pair for pair, p in zip(pairs, pair_table(pairs)["Holm p"], strict=True) if p <= ALPHA]
    means = score_table(linked or pairs).mean(axis="columns", skipna=False)
    own, others = means.index[0], means.iloc[1:].dropna()
    if others.empty or pd.isna(means.iloc[0]):
        return f"No other method could be compared with {own} on every pair."
    table = method_table(pairs)
    gains = table.loc[table["lower"] > 0, "difference"]
    beaten = gains.index.get_level_values("pair").unique()
    clear = (
        f"Another method is clearly better for {counted(len(beaten), 'pair')}, by at most "
        f"{number_text(gains.max(), 3)}, with no correction for multiple tests."
        if len(beaten)
        else "No other method is clearly better for any pair."
    )
    return (
        f"Averaged over {'linked ' * bool(linked)}pairs, held-out r is {number_text(means.iloc[0], 3)} "
        f"under {own}; under the others it runs from {number_text(others.min(), 3)} ({others.idxmin()}) to "
        f"{number_text(others.max(), 3)} ({others.idxmax()}). {clear}"
    )


def multiset_table(study: Study, held_out: CrossValidation) -> pd.DataFrame:
    """Held-out correlations, by pair of sub-studies and mode."""
    titles = [" with ".join(block_name(study, name) for name in pair) for pair in held_out.pairs.index]
    return held_out.pairs.add_prefix("Mode ").set_axis(pd.Index(titles, name="Pair"))


def multiset_sentence(study: Study, held_out: CrossValidation) -> str:
    by_pair = multiset_table(study, held_out).iloc[:, 0]
    mean, noise = held_out.correlations[0], held_out.noise[0]
    text = f"Over pairs of sub-studies, the first multiset mode has a mean held-out r of {number_text(mean)}"
    if not mean > noise:
        return f"{text}, which noise alone could give (up to {number_text(noise)})."
    ends = [
        f"{number_text(by_pair.iloc[i])} for {by_pair.index[i]}" for i in (by_pair.argmin(), by_pair.argmax())
    ]
    spread = f" It runs from {ends[0]} to {ends[1]}." if len(by_pair) > 1 else ""
    return f"{text}; noise gives up to {number_text(noise)}.{spread}"


def stability_sentence(pair: Pair, results: Mapping[str, Stability]) -> str:
    """`results` is by the name of the model."""
    if not results:
        return f"The stability of {pair.title} could not be checked."
    cosines = {
        model: result.split_half.loc[1, ["x_weight_similarity", "y_weight_similarity"]].min()
        for model, result in results.items()
    }
    found = series(
        f"{number_text(cosine)} under {model} ({'stable' if cosine >= STABLE else 'not stable'})"
        for model, cosine in cosines.items()
    )
    return (
        f"For {pair.title}, the weights from two halves of the cohort agree, on the worse side, with a "
        f"cosine of {found}. The bar is {STABLE}; the whole cohort does somewhat better than its halves."
    )


def pairs_paragraph(settings: Settings, pairs: Sequence[Pair]) -> str:
    """The part of a methods section that is about the pairs."""
    pcs = f", on at most {settings.n_pcs} principal components of each" if settings.n_pcs else ""
    ridge = f", with a ridge penalty of {settings.ridge:g}" if settings.ridge else ""
    text = (
        f"We also estimated the first mode of each of {counted(len(pairs), 'pair')} of sub-studies by "
        f"canonical correlation analysis (Hotelling 1936){pcs}{ridge}, from all who took part in either. "
        "P-values were corrected over pairs (Holm 1979). "
        f"Each pair's held-out correlation is the mean over {settings.n_splits} splits into 80% for training "
        "and 20% for testing."
    )
    if others := settings.compared()[1:]:
        text += (
            f" On the same splits we compared {counted(len(others), 'other way')} of handling missing data "
            "(Radosavljević et al. 2025), with intervals that allow for the overlap between splits "
            "(Nadeau and Bengio 2003)."
        )
    return text
