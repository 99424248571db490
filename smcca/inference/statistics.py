"""Each model's own criterion as a stepwise test statistic.

The statistic for mode k leaves out the earlier modes, so it is noise if fewer than k exist. It depends on
the data only through the cross-products of a set of columns from each side.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from smcca.algebra import largest_eigenvalue, largest_singular_value, leading_eigenpairs, ratio, whitener
from smcca.arrays import Floats
from smcca.cohort.layout import slices_of
from smcca.dense import cross_product
from smcca.inference.sample import Sample
from smcca.models.criteria import Criterion, Sparse
from smcca.models.pmd import Directions, Limits, alternate

_POWER_STEPS, _SPARSE_STEPS = 6, 8  # the same for the data as for each resample, so a few will do
_NAMES = {"cca": "canonical correlation", "pls": "covariance", "ridge": "ridge-penalised correlation"}


@dataclass(frozen=True)
class Statistic:
    name: str
    bases: list[Floats]  # by side, (r_s, any): its columns are the sample's rows times these
    # From a stack of cross-products to (stack, modes). For two sides they are X's columns by Y's; for more,
    # all by all, with zeros within each side.
    evaluate: Callable[[np.ndarray], Floats]
    weights: list[Floats]  # by side, (r_s, k) of each mode up to the last tested
    observed: Floats  # (modes,)
    allowance: Floats | float = 1.0  # (modes,) the null's factor for what the earlier modes used up


def statistic_for(
    criterion: Criterion, sample: Sample, modes: Sequence[int], directions: Directions
) -> Statistic:
    """`modes` count from 0."""
    if isinstance(criterion, Sparse):
        return _sparse(criterion.limits, sample, modes, directions)
    m = len(sample.design)
    bases = [
        whitener(cross_product(side, side) / m, ridge, n_pcs) / m**0.5
        for side, ridge, n_pcs in zip(sample.sides, criterion.ridge, criterion.n_pcs, strict=True)
    ]
    return (_two_sides if len(bases) == 2 else _many_sides)(criterion, sample, modes, bases)


def _two_sides(criterion: Criterion, sample: Sample, modes: Sequence[int], bases: list[Floats]) -> Statistic:
    """The columns are the scores of all modes in order, so leaving out a mode is leaving out a column."""
    m, q = sample.design.shape
    to_x, values, to_y = np.linalg.svd(bases[0].T @ sample.cross(0, 1) @ bases[1], full_matrices=True)
    bases = [bases[0] @ to_x, bases[1] @ to_y.T]

    def evaluate(cross: np.ndarray) -> Floats:
        return np.column_stack([largest_singular_value(cross[:, k:, k:]) for k in modes])

    # Later canonical scores are orthogonal to the earlier ones of both sides, which a resample is not.
    allowance = 1.0 if any(criterion.ridge) else np.sqrt((m - q) / np.maximum(m - q - np.array(modes), 1))
    observed = np.pad(values, (0, modes[-1] + 1))[list(modes)]
    return Statistic(_NAMES[criterion.name], bases, evaluate, _first(bases, modes), observed, allowance)


def _many_sides(criterion: Criterion, sample: Sample, modes: Sequence[int], bases: list[Floats]) -> Statistic:
    """Each side's first columns span its earlier modes."""
    m, q = sample.design.shape
    widths = [basis.shape[1] for basis in bases]
    sides, place = slices_of(widths), np.concatenate([np.arange(w) for w in widths])
    crosses = {pair: sample.cross(*pair) for pair in combinations(range(len(bases)), 2)}

    def between() -> Floats:
        out = np.zeros((sum(widths),) * 2)
        for (a, b), cross in crosses.items():
            out[sides[a], sides[b]] = bases[a].T @ cross @ bases[b]
        return out + out.T

    for k in range(min(modes[-1] + 1, *widths)):
        vector = np.zeros(len(place))
        vector[place >= k] = leading_eigenpairs(between()[np.ix_(place >= k, place >= k)], 1)[1][:, 0]
        for basis, s in zip(bases, sides, strict=True):
            basis[:, k:] = basis[:, k:] @ np.linalg.qr(vector[s][k:, None], mode="complete").Q

    def evaluate(stack: np.ndarray) -> Floats:
        return np.column_stack(
            [largest_eigenvalue(stack.compress(place >= k, 1).compress(place >= k, 2)) for k in modes]
        )

    # A resample is not residualised again, so it lacks the variance that the confounds' fit adds.
    allowance = np.sqrt(m / np.maximum(m - q - np.array(modes), 1))
    name = "summed covariance between sets"
    return Statistic(name, bases, evaluate, _first(bases, modes), evaluate(between()[None])[0], allowance)


def _sparse(limits: Limits, sample: Sample, modes: Sequence[int], directions: Directions) -> Statistic:
    """Earlier modes are projected out (Wedderburn's rank reduction).

    Regressing on their scores, as the model does, leaves whatever the sparse weights missed, which would
    count as a second mode.
    """
    directions = [None if own is None else own.astype(np.float32) for own in directions]

    def first_modes(cores: np.ndarray) -> tuple[np.ndarray, np.ndarray, Floats]:
        start = cores[np.arange(len(cores)), np.argmax(np.vecdot(cores, cores), axis=1), :, None]
        for _ in range(_POWER_STEPS):
            start = cores.mT @ (cores @ ratio(start, np.linalg.norm(start, axis=1, keepdims=True)))
        return alternate(cores, directions, limits, start[:, :, 0], 0, _SPARSE_STEPS)

    bases = [np.eye(side.shape[1]) / len(side) ** 0.5 for side in sample.sides]
    core = sample.cross(0, 1) / len(sample.design)
    weights = [np.zeros((len(basis), modes[-1] + 1)) for basis in bases]
    removed, observed = [], []
    for k in range(modes[-1] + 1):
        *found, strength = first_modes(core[None])
        a, b = (own[0] if d is None else own[0] @ d for own, d in zip(found, directions, strict=True))
        weights[0][:, k], weights[1][:, k] = a, b
        observed.append(strength[0])
        removed.append((a, ratio(core @ b, a @ core @ b), b, ratio(a @ core, a @ core @ b)))
        core = _without(core[None], *removed[-1])[0]

    def evaluate(cores: np.ndarray) -> Floats:
        found = []
        for k in range(modes[-1] + 1):
            if k in modes:
                found.append(first_modes(cores)[2])
            cores = (
                _without(cores, *(vector.astype(cores.dtype) for vector in removed[k]))
                if k < modes[-1]
                else cores
            )
        return np.column_stack(found)

    return Statistic("sparse covariance", bases, evaluate, weights, np.array(observed)[list(modes)])


def _without(cores: np.ndarray, a: Floats, x_loadings: Floats, b: Floats, y_loadings: Floats) -> np.ndarray:
    cores = cores - x_loadings[:, None] * (a @ cores)[:, None]
    return cores - (cores @ b)[:, :, None] * y_loadings


def _first(bases: list[Floats], modes: Sequence[int]) -> list[Floats]:
    return [np.pad(basis, ((0, 0), (0, modes[-1] + 1)))[:, : modes[-1] + 1] for basis in bases]
