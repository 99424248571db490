"""The permutation test of Winkler et al. (2020), and the designs that it must refuse."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.linalg import qr

from smcca.arrays import Floats, Ints
from smcca.cohort.align import Table
from smcca.cohort.ids import canonical_ids
from smcca.errors import DataError
from smcca.inference.fitted import MIN_GROUPS, Fitted
from smcca.inference.flips import in_batches
from smcca.inference.sample import Sample, log_variance

_USE_FLIPS = 'Use the default, method="flip" (in params, `test: flip`), which allows for this.'


@dataclass(frozen=True)
class Permutations:
    count: int
    make: Callable[[int], tuple[Ints, Floats | float]]  # resample number -> (order of Y's rows, their signs)

    def null(
        self, left: Floats, right: Floats, offset: Floats | None, evaluate: Callable[[np.ndarray], Floats]
    ) -> Floats:
        """(resamples, modes). Permutations are made as they are used, so memory does not grow with them."""

        def batch(some: slice) -> Floats:
            made = map(self.make, range(some.start, some.stop))
            return evaluate(np.array([left.T @ (right[order] * signs) for order, signs in made]))

        return in_batches(batch, self.count, left.shape[1] * right.shape[1])


def check_exchangeable(fitted: Fitted, x: Floats, y: Floats, design: Floats) -> None:
    """Refuse rows whose variance rises and falls together on both sides: permuting them looks like a link."""
    if len(fitted.sides) > 2 or fitted.prepared.residuals.weights is not None:
        raise DataError(f"A permutation test is for two sides, and for equal weights. {_USE_FLIPS}")
    x_share, y_share = (share - share.mean() for share in _observed_shares(fitted))
    spread = np.linalg.norm(x_share) * np.linalg.norm(y_share)
    if spread > 1e-9 and x_share @ y_share > 3 * spread / len(x) ** 0.5:
        raise DataError(
            "A permutation test is not valid here: the same participants tend to have gaps in X and in Y "
            f"(r = {x_share @ y_share / spread:.2f}), so rows are not exchangeable. {_USE_FLIPS}"
        )
    x_variance, y_variance = (np.exp(log_variance(side, design)) for side in (x, y))
    inflation = np.mean(x_variance * y_variance) / (x_variance.mean() * y_variance.mean())
    if inflation > 1.002 + 4 / len(x):
        raise DataError(
            "A permutation test is not valid here: the variance of both X and Y changes with the confounds, "
            f"so rows are not exchangeable. {_USE_FLIPS}"
        )


def _observed_shares(fitted: Fitted) -> Floats:
    """(2, overlap): the share of each side's variables that each participant has."""
    data = fitted.prepared.variables
    shares = np.zeros((2, data.n))
    for pattern in data.overlap().patterns:
        for side, width in enumerate(np.bincount(data.side)):
            held = data.side[pattern.columns] == side
            shares[side, pattern.rows] = (~pattern.gaps[:, held]).sum(axis=1) / width
    return shares[:, fitted.overlap]


def theil_residuals(sample: Sample) -> Sample:
    """Residuals that are uncorrelated, at the cost of one row for each column of the design.

    These are Theil's BLUS residuals, from a q by q decomposition in place of the m by m projection.
    """
    design = sample.design
    kept = np.ones(len(design), dtype=bool)
    kept[qr(design.T, mode="r", pivoting=True)[1][: design.shape[1]]] = False
    left, values, right = np.linalg.svd(design[~kept])
    share = right.T / (1 + values) @ left.T
    sides = [side[kept] - design[kept] @ (share @ side[~kept]) for side in sample.sides]
    return Sample(sides, np.empty((kept.sum(), 0)), sample.uncertainty)


def among_families(family: Ints, n_resamples: int, rng: np.random.Generator) -> Permutations:
    """Swap whole families of equal size, and shuffle within each."""
    size, by_family = np.bincount(family)[family], np.argsort(family, kind="stable")
    classes = [by_family[size[by_family] == count].reshape(-1, count) for count in np.unique(size)]
    movable = [rows for rows in classes if len(rows) > 1]
    if size.max() > 1 and (
        sum(map(len, movable)) < MIN_GROUPS or 2 * sum(rows.size for rows in movable) < len(family)
    ):
        raise DataError(
            "A permutation test can only swap groups of equal size, and too few of these groups share a "
            f"size. {_USE_FLIPS}"
        )
    return Permutations(n_resamples, partial(_shuffle, classes, int(rng.integers(2**63))))


def _shuffle(classes: list[Ints], seed: int, number: int) -> tuple[Ints, float]:
    rng = np.random.default_rng([seed, number])
    order = np.empty(sum(rows.size for rows in classes), dtype=np.intp)
    for rows in classes:
        swapped = rows[rng.permutation(len(rows))]
        order[rows] = rng.permuted(swapped, axis=1) if rows.shape[1] > 1 else swapped
    return order, 1.0


def from_matrix(fitted: Fitted, matrix: Table) -> Permutations:
    """PALM's matrix: a column for each permutation, holding row numbers from 1; a negative one also flips."""
    try:
        numbers = np.asarray(matrix, dtype=float)
    except (TypeError, ValueError):
        raise DataError("`permutations` must hold only row numbers, one column per permutation.") from None
    if numbers.ndim != 2 or not numbers.size:
        raise DataError(f"`permutations` has the shape {numbers.shape}. Give one column per permutation.")
    listed = _matrix_rows(fitted, matrix, len(numbers))
    position = np.full(len(numbers), -1)
    position[listed] = np.arange(len(listed))
    first = int(np.abs(numbers).min() > 0)
    moving = []
    for j, column in enumerate(numbers.T):
        rows = np.abs(column) - first
        if not np.array_equal(np.sort(rows), np.arange(len(rows))):
            raise DataError(
                f"Column {j + 1} of `permutations` does not hold each of the row numbers 1 to {len(rows)} "
                "once. Give one row per participant and one column per permutation, as PALM writes them."
            )
        if (position[rows[listed].astype(np.intp)] < 0).any():
            raise DataError(
                f"Column {j + 1} of `permutations` swaps participants of the overlap with others, who lack a "
                f"side or a confound. Make the matrix for the {len(listed):,} in the overlap alone."
            )
        if not np.array_equal(column[listed] - first, listed):
            moving.append(j)
    if not moving:
        raise DataError("No column of `permutations` moves anyone in the overlap.")

    def make(number: int) -> tuple[Ints, Floats]:
        column = numbers[listed, moving[number]]
        return position[np.abs(column).astype(np.intp) - first], np.where(column < 0, -1.0, 1.0)[:, None]

    permutations = Permutations(len(moving), make)
    _check_keeps_families(fitted, permutations)
    return permutations


def _matrix_rows(fitted: Fitted, matrix: Table, n_rows: int) -> Ints:
    """Each overlap participant's row of the matrix: by ID for a DataFrame, otherwise in the order given."""
    cohort, overlap = fitted.cohort, fitted.prepared.rows[fitted.overlap]
    if isinstance(matrix, pd.DataFrame):
        ids = canonical_ids(matrix.index)
        rows = ids.get_indexer(canonical_ids(cohort.ids[overlap])) if ids.is_unique else np.array([-1])
        if (rows < 0).any():
            raise DataError("The index of `permutations` must list every participant of the overlap once.")
        return rows
    sources = np.array([block.source[overlap] for block in cohort.blocks])
    given = sources.max(axis=0)
    if not ((sources < 0) | (sources == given)).all():
        raise DataError(
            "The blocks list their participants in different orders, so an array of `permutations` cannot "
            "be matched to them. Give it IDs: as a DataFrame's index or, in params, a column named in `id`."
        )
    if n_rows == len(overlap):
        return np.argsort(np.argsort(given))
    if n_rows != len(cohort.blocks[0].values):
        raise DataError(
            f"`permutations` has {n_rows:,} rows, but the overlap has {len(overlap):,} participants. "
            "Give one row for each of them, and one column per permutation."
        )
    return given


def _check_keeps_families(fitted: Fitted, permutations: Permutations) -> None:
    family = fitted.prepared.cohort.families(fitted.overlap)
    member = np.unique(family, return_index=True)[1]
    for number in range(permutations.count):
        donor = family[permutations.make(number)[0]]
        if (donor != donor[member][family]).any():
            raise DataError(
                "`permutations` splits families of `groups`, so its test would not be valid. Check that "
                "its rows are in the participants' order, and that it was made for these families."
            )
