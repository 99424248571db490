"""Would another sample of this size give the same mode? The curves of Helmer et al. (2020), Figure 5."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from smcca.arguments import check_count
from smcca.arrays import Floats, Ints
from smcca.cohort.align import Table
from smcca.cohort.checks import MIN_TOGETHER, together
from smcca.cohort.folds import deal
from smcca.cohort.records import Aligned
from smcca.covariance.whitening import leading_eigenpairs
from smcca.errors import DataError
from smcca.inference.fitted import Fitted, each_that_fits, families
from smcca.models.base import Model
from smcca.models.scoring import column_correlations

_MOST_SIZES = 4
_WIDEST_RANGE = 16  # the largest size over the smallest


@dataclass(frozen=True, repr=False)
class Stability:
    """Fits to pairs of disjoint subsamples.

    Columns: `size` (participants in each subsample), `mode`, `overlap`, the correlations `in_sample` and
    `held_out` (in the other subsample), and for each side three absolute cosines: between the two subsamples'
    weights, between their loadings, and between the weights and the side's first principal component.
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

    def table(self) -> pd.DataFrame:
        return self.curves.set_index(["mode", "size"]).sort_index()

    def __repr__(self) -> str:
        return f"Means over pairs of disjoint subsamples\n{self.table().round(2).to_string()}"


def stability(
    model: Model,
    X: Table,
    Y: Table,
    confounds: Table = None,
    groups: Table = None,
    sizes: Sequence[int] | None = None,
    n_repeats: int | None = None,
    random_state: int | None = 0,
) -> Stability:
    """Fit every step of `model` to pairs of disjoint subsamples of whole families, and compare each pair.

    sizes: participants in each subsample; by default up to four, the largest half the cohort.
    n_repeats: pairs at each size; by default 10 for a small cohort, falling to 2 for a large one.
    """
    return stability_of(Fitted.of_sides(model, X, Y, confounds, groups), sizes, n_repeats, random_state)


def stability_of(
    fitted: Fitted,
    sizes: Sequence[int] | None = None,
    n_repeats: int | None = None,
    random_state: int | None = 0,
) -> Stability:
    """`stability` for a fit that the caller already has."""
    fitted.two_sides()
    fitted.count_groups("subsampling")
    cohort = fitted.cohort.take(fitted.prepared.rows)
    sizes = _default_sizes(fitted) if sizes is None else _checked_sizes(sizes, len(cohort))
    if n_repeats is None:
        n_repeats = int(np.clip(600_000 // (len(cohort) * fitted.prepared.residuals.p), 2, 10))
    check_count("n_repeats", n_repeats)
    rng, axes = np.random.default_rng(random_state), _first_components(fitted)
    halves = [_halves(cohort, rng) for _ in range(n_repeats)]

    def compare(task: tuple[int, int]) -> pd.DataFrame:
        size, repeat = task
        parts = [cohort.take(_first_families(cohort, half, size)) for half in halves[repeat]]
        return pd.DataFrame({"size": size, "repeat": repeat + 1, **_compare(fitted, parts, axes)})

    tasks = [(size, repeat) for size in sizes for repeat in range(n_repeats)]
    remedy = "Stability needs a model that can be fitted to half the cohort."
    return Stability(
        pd.concat(each_that_fits(compare, tasks, "pairs of subsamples", remedy), ignore_index=True)
    )


def _default_sizes(fitted: Fitted) -> list[int]:
    """Down to where the two blocks least often seen together still have rows to spare."""
    cohort, solution = fitted.prepared.cohort, fitted.model.solution
    weights = sum(solution.criterion.free_dimensions(np.bincount(solution.side).tolist()))
    needed = max(2 * (weights + fitted.prepared.design.shape[1]), 2 * MIN_TOGETHER)
    half, rarest = len(cohort) // 2, together(cohort.present()).min() / len(cohort)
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
                f"A size in sizes is {size:,}, but two disjoint subsamples of {n:,} participants have at "
                f"most {n // 2:,} each."
            )
    return sorted(set(map(int, sizes)))


def _halves(cohort: Aligned, rng: np.random.Generator) -> list[Ints]:
    """The rows of two halves, each with its families in a random order."""
    half, family = deal(cohort, 2, rng), families(cohort, np.arange(len(cohort)))
    order = np.argsort(rng.permutation(family.max() + 1)[family], kind="stable")
    return [order[half[order] == which] for which in (0, 1)]


def _first_families(cohort: Aligned, rows: Ints, size: int) -> Ints:
    """The whole families that the first `size` of these rows belong to."""
    family = families(cohort, rows)
    return np.sort(rows[np.isin(family, family[:size])])


def _first_components(fitted: Fitted) -> list[Floats]:
    """Each side's (p_s, 1) first principal axis in the whole cohort, in the model's units."""
    scaled = fitted.scaled
    return [
        scaled.widen(s, leading_eigenpairs(one.own(scaled.covariance), 1)[1])
        for s, one in enumerate(scaled.sides)
    ]


def _compare(fitted: Fitted, parts: list[Aligned], axes: list[Floats]) -> dict[str, object]:
    models = [fitted.refit(part) for part in parts]
    held_out = [model.held_out_correlations(other) for model, other in zip(models, parts[::-1], strict=True)]
    columns = {
        "mode": fitted.model.mode_labels,
        "overlap": np.mean([model.counts_.overlap for model in models]),
        "in_sample": np.mean([model.correlations_ for model in models], axis=0),
        "held_out": np.mean(held_out, axis=0),
    }
    weights = [_on_all_variables(fitted, model, model.solution.modes.weights) for model in models]
    loadings = [_on_all_variables(fitted, model, model.solution.modes.loadings) for model in models]
    for name, s, axis in zip("xy", fitted.sides, axes, strict=True):
        with_axis = [column_correlations(one[s], np.repeat(axis, fitted.n_modes, axis=1)) for one in weights]
        columns[f"{name}_weight_similarity"] = np.abs(column_correlations(weights[0][s], weights[1][s]))
        columns[f"{name}_loading_similarity"] = np.abs(column_correlations(loadings[0][s], loadings[1][s]))
        columns[f"{name}_pc1_similarity"] = np.abs(with_axis).mean(axis=0)
    return columns


def _on_all_variables(fitted: Fitted, model: Model, values: Floats) -> Floats:
    """A subsample's (p, k) values on the whole cohort's variables, with 0 for those that it dropped."""
    position = {variable: i for i, variable in enumerate(model.solution.scorer.steps.variables())}
    rows = [position.get(variable, -1) for variable in fitted.prepared.steps.variables()]
    return np.vstack([values, np.zeros(values.shape[1])])[rows]
