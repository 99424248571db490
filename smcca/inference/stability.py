"""Would another sample of this size give the same mode? The curves of Helmer et al. (2020), Figure 5."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from smcca.algebra import leading_eigenpairs
from smcca.arguments import check_count
from smcca.arrays import Floats, Ints
from smcca.cohort.align import Table
from smcca.cohort.checks import MIN_TOGETHER, together
from smcca.cohort.folds import deal
from smcca.cohort.records import Aligned
from smcca.display import Captioned, Part, Shown
from smcca.errors import DataError
from smcca.inference.fitted import Fitted, refusal_or, those_that_fit
from smcca.inference.matching import on_variables_of
from smcca.limits import check_limit
from smcca.models.base import Model
from smcca.models.scoring import column_correlations

# If two halves' loadings agree at s, the whole cohort's agree with the truth at about sqrt(2 s / (1 + s)).
# That is 0.9, the 10% error that sample sizes aim for, near s = 0.7.
STABLE = 0.7
ROUGH = 0.5

_MOST_SIZES = 4
_WIDEST_RANGE = 16  # the largest size over the smallest
_MOST_SPLITS, _SPLIT_WORK = 40, 200_000_000  # of the cohort in two; and the work that these may take in all
_STEADY, _CLEAR = 0.04, 2.5  # the standard error of an agreement; and its distance from a threshold, in those
_MEANINGS = {
    "size": "Participants in each subsample.",
    "held_out": "The correlation in the other subsample.",
    "x_weight_similarity": "The cosine between the two subsamples' weights; likewise for each side.",
    "x_loading_similarity": f"The same for loadings. Between halves, {STABLE:g} or more is stable.",
    "x_pc1_similarity": "The cosine of the weights with the side's first principal component.",
}


@dataclass(frozen=True, repr=False)
class Stability(Shown):
    """Fits to pairs of disjoint subsamples.

    Columns: `size` (participants in each subsample), `mode`, `overlap`, the correlations `in_sample` and
    `held_out` (in the other subsample), and for each side three absolute cosines: between the two subsamples'
    weights, between their loadings, and between the weights and the side's first principal component.
    They start with x and y or, for more than two sides, with the sides' names.
    """

    draws: pd.DataFrame  # a row for each size, repeat and mode

    @property
    def curves(self) -> pd.DataFrame:
        """A row for each size and mode: the mean over repeats."""
        return self.draws.drop(columns="repeat").groupby(["size", "mode"], as_index=False).mean()

    @property
    def split_half(self) -> pd.DataFrame:
        """By mode, the curves at their largest size: by default, half the cohort."""
        curves = self.curves
        return curves[curves["size"] == curves["size"].max()].set_index("mode")

    @property
    def agreement(self) -> Floats:
        """For each mode, how well the loadings agree at the largest size, on the worst side."""
        return self.split_half.filter(regex="_loading_similarity$").min(axis=1).to_numpy()

    def table(self) -> pd.DataFrame:
        return self.curves.set_index(["mode", "size"]).sort_index()

    def parts(self) -> Iterable[Part]:
        return [Captioned(self.table(), "Means over pairs of disjoint subsamples", meanings=_MEANINGS)]


def stability(
    model: Model,
    X: Table,
    Y: Table = None,
    confounds: Table = None,
    groups: Table = None,
    sizes: Sequence[int] | None = None,
    n_repeats: int | None = None,
    random_state: int | None = 0,
    *,
    weights: Table = None,
) -> Stability:
    """Fit every step of `model` to pairs of disjoint subsamples of whole families, and compare each pair.

    Parameters
    ----------
    model : CCA, PLS, SparseCCA or MultisetCCA
    X, Y : array, DataFrame, or dict of them
        For MultisetCCA, X is the dict of sets and there is no Y.
    confounds, groups, weights : array or pandas object, optional
    sizes : list of int, optional
        Participants in each subsample; by default up to four, the largest half the cohort.
    n_repeats : int, optional
        Pairs at each size. By default a few and, at the largest, as many as make the agreement steady.
    random_state : int

    Returns
    -------
    Stability
        With ``curves`` by size and mode, and each mode's ``agreement`` at the largest size.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=500, px=4, py=3, sigma_u=0.5)  # synthetic
    >>> smcca.stability(smcca.CCA(1), data.X, data.Y, n_repeats=2).agreement.shape
    (1,)
    """
    return stability_of(
        Fitted.of_sides(model, X, Y, confounds, groups, weights=weights), sizes, n_repeats, random_state
    )


def stability_of(
    fitted: Fitted,
    sizes: Sequence[int] | None = None,
    n_repeats: int | None = None,
    random_state: int | None = 0,
) -> Stability:
    """`stability` for a fit that the caller already has."""
    fitted.count_groups("subsampling")
    cohort = fitted.prepared.cohort
    sizes = _default_sizes(fitted) if sizes is None else _checked_sizes(sizes, len(cohort))
    fewest = n_repeats if n_repeats is not None else int(np.clip(1_500_000 // fitted.work, 1, 5))
    check_count("n_repeats", fewest)
    check_limit("folds", fewest * len(sizes))
    most = n_repeats or int(np.clip(_SPLIT_WORK // fitted.work, 2, _MOST_SPLITS))
    rng, axes = np.random.default_rng(random_state), _first_components(fitted)
    at_largest: list[list[Floats]] = []

    def tasks() -> Iterator[tuple[int, int, list[Ints]]]:
        for repeat in range(most):
            if repeat >= fewest and (len(at_largest) < repeat / 2 or _is_steady(at_largest)):
                return
            halves = _halves(cohort, rng)
            yield from ((size, repeat, halves) for size in (sizes if repeat < fewest else sizes[-1:]))

    def compare(task: tuple[int, int, list[Ints]]) -> pd.DataFrame:
        size, repeat, halves = task
        columns = _compare(
            fitted, [fitted.prepared.rows[_first_families(cohort, h, size)] for h in halves], axes
        )
        if size == sizes[-1]:
            at_largest.append(
                [values for name, values in columns.items() if name.endswith("_loading_similarity")]
            )
        return pd.DataFrame({"size": size, "repeat": repeat + 1, **columns})

    remedy = "Stability needs a model that can be fitted to half the cohort."
    count = fewest * len(sizes) + most - fewest
    return Stability(
        pd.concat(
            those_that_fit(map(refusal_or(compare), tasks()), "pairs of subsamples", remedy, count),
            ignore_index=True,
        )
    )


def _is_steady(found: list[list[Floats]]) -> bool:
    """From (repeats, sides, k) agreements: whether each verdict is clear and, if readable, precise."""
    values = np.array(found)
    worst = np.take_along_axis(values, values.mean(axis=0).argmin(axis=0)[None, None], axis=1)[:, 0]
    mean, n = worst.mean(axis=0), len(worst)
    # A few repeats may agree by chance, so two more count, with a spread typical of that agreement.
    error = np.sqrt((n * worst.var(axis=0) + 2 * np.minimum(1 - mean, 0.3) ** 2) / (n + 1) / n)
    distance = np.abs(mean - np.array([[ROUGH], [STABLE]])).min(axis=0)
    return bool((((error < _STEADY) | (mean < ROUGH)) & (distance > _CLEAR * error)).all())


def _default_sizes(fitted: Fitted) -> list[int]:
    """Down to where the two blocks least often seen together still have rows to spare."""
    cohort, solution = fitted.prepared.cohort, fitted.model.solution
    weights = sum(solution.criterion.free_dimensions(np.bincount(fitted.layout.side).tolist()))
    needed = max(2 * (weights + fitted.prepared.design.shape[1]), 2 * MIN_TOGETHER)
    counts = together(cohort.present())
    for a, b in fitted.prepared.unmet.blocks:
        counts[a, b] = counts[b, a] = len(cohort)
    half, rarest = len(cohort) // 2, counts.min() / len(cohort)
    smallest = np.clip(needed / max(rarest, 1 / len(cohort)), half / _WIDEST_RANGE, half)
    count = min(_MOST_SIZES, 1 + int(np.log(half / smallest) / np.log(1.25)))
    return sorted({round(size) for size in np.geomspace(half, smallest, count)})


def _checked_sizes(sizes: Sequence[int], n: int) -> list[int]:
    if np.ndim(sizes) != 1 or not len(sizes):
        raise DataError(f"sizes is {sizes!r}, but must be a list of numbers of participants.")
    for size in sizes:
        check_count("A size in sizes", size)
        if size > n // 2:
            raise DataError(
                f"A size in sizes is {size:,}, but two disjoint subsamples of the cohort have at "
                f"most {n // 2:,} each."
            )
    return sorted(set(map(int, sizes)))


def _halves(cohort: Aligned, rng: np.random.Generator) -> list[Ints]:
    """The rows of two halves, each with its families in a random order."""
    half, family = deal(cohort, 2, rng), cohort.families()
    order = np.argsort(rng.permutation(family.max() + 1)[family], kind="stable")
    return [order[half[order] == which] for which in (0, 1)]


def _first_families(cohort: Aligned, rows: Ints, size: int) -> Ints:
    """The whole families that the first `size` of these rows belong to."""
    family = cohort.families(rows)
    return np.sort(rows[np.isin(family, family[:size])])


def _first_components(fitted: Fitted) -> list[Floats]:
    """Each side's (p_s, 1) first principal axis in the whole cohort, in the model's units."""
    axes = (leading_eigenpairs(fitted.scaled.covariance[s, s], 1)[1] for s in fitted.sides)
    return [
        own if turn is None else turn @ own for turn, own in zip(fitted.scaled.directions, axes, strict=True)
    ]


def _compare(fitted: Fitted, parts: list[Ints], axes: list[Floats]) -> dict[str, Any]:
    found = list(fitted.refits(lambda pair: fitted.held_out(*pair), [parts, parts[::-1]]))
    models = [one.model for one in found]
    columns = {
        "mode": fitted.model.mode_labels,
        "overlap": np.mean([model.counts_.overlap for model in models]),
        "in_sample": np.mean([model.correlations_ for model in models], axis=0),
        "held_out": np.mean([one.correlations for one in found], axis=0),
    }
    weights = [on_variables_of(fitted.model, model, model.solution.modes.weights) for model in models]
    loadings = [on_variables_of(fitted.model, model, model.solution.modes.loadings) for model in models]
    names = "xy" if len(axes) == 2 else fitted.cohort.sides
    for name, s, axis in zip(names, fitted.layout.variables, axes, strict=True):
        with_axis = [column_correlations(one[s], np.repeat(axis, fitted.n_modes, axis=1)) for one in weights]
        columns[f"{name}_weight_similarity"] = np.abs(column_correlations(weights[0][s], weights[1][s]))
        columns[f"{name}_loading_similarity"] = np.abs(column_correlations(loadings[0][s], loadings[1][s]))
        columns[f"{name}_pc1_similarity"] = np.abs(with_axis).mean(axis=0)
    return columns
