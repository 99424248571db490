"""Find variables that are exact linear combinations of others: duplicates, and totals beside their items.

Such a relation shows only in rows that have all its variables, and with many variables no row may be
complete. So the search goes by neighbourhoods: a well-predicted variable and as many of its closest
partners as leave enough complete rows. Every relation found is confirmed on all the rows that can show it.
"""

import warnings
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack, solve_triangular

from smcca.arrays import Bools, Floats, Ints
from smcca.cohort import checks
from smcca.cohort.layout import Layout
from smcca.cohort.residuals import Residuals
from smcca.cohort.steps import Steps
from smcca.dense import invert
from smcca.words import series

_EXACT = 1e-11  # residual variance, as a share; single-precision storage leaves about 1e-14
_SPARE_ROWS = 8  # beyond the unknowns, so that a relation cannot hold by construction
_MOST_MISSES = 8  # neighbourhoods in a row with nothing in them, after which the search ends
_LARGEST = 512  # variables in a neighbourhood


def without_redundancy(
    data: Residuals, design: Floats, steps: Steps, wide: Collection[int], resampled: bool, keep_gappy: bool
) -> Residuals:
    """The data on axes of which none is a combination of others. The layout gives such variables back.

    `keep_gappy` keeps, with a warning, a total whose gaps differ from its items'.
    """
    searched = np.flatnonzero(~np.isin(data.block, list(wide)))
    if not 1 < len(searched) <= max(data.n, _LARGEST):
        return data
    plain = Layout.plain(data.block[searched], data.side[searched])
    narrow = data.select(searched, plain) if wide else data
    relations, kept = [], []
    for members, coefficients in exact_relations(narrow, design):
        gone = redundant_member(narrow, members, coefficients)
        variables = [v for b, k in enumerate(steps.blocks) if b not in wide for v in k.variables()]
        if np.ptp(narrow.side[members]):
            if resampled:
                continue
            raise checks.on_two_sides([variables[i] for i in members])
        if keep_gappy and len(members) > 2 and np.isnan(narrow.dense(members)[1]).any():
            others = series([variables[i][1] for i in members if i != gone], 6)
            kept.append(f"{variables[gone][1]} is a linear combination of {others}")
        else:
            relations.append(
                (searched[gone], searched[members], -coefficients / coefficients[members == gone])
            )
    if kept and not resampled:
        warnings.warn(
            f"{'; '.join(kept)}. Their gaps differ, so filling them with means breaks the relation, and "
            "mean+em keeps them all, as its authors' code does. That can make a spurious mode: remove one "
            "of them, or use another method.",
            stacklevel=2,
        )
    return _set_aside(data, relations) if relations else data


def _set_aside(data: Residuals, relations: list[tuple[int, Ints, Floats]]) -> Residuals:
    """Each relation is an axis to leave out, the members, and their slopes; its own slope is -1."""
    layout, basis = data.layout, np.eye(data.p)
    for gone, members, slopes in relations[
        ::-1
    ]:  # an earlier relation may use an axis that a later one takes
        basis[gone] += slopes @ basis[members]
    stay = np.delete(np.arange(data.p), [gone for gone, _, _ in relations])
    bases = list(layout.bases)
    for side in np.unique(data.side[[gone for gone, _, _ in relations]]):
        own = basis[layout.sides[side]][:, stay[data.side[stay] == side]]
        bases[side] = own if bases[side] is None else bases[side] @ own
    signal = None if layout.signal is None else layout.signal[stay]
    layout = replace(layout, block=data.block[stay], side=data.side[stay], bases=tuple(bases), signal=signal)
    return data.select(stay, layout)


def exact_relations(data: Residuals, design: Floats) -> Iterator[tuple[Ints, Floats]]:
    """Yield relations as (variables, coefficients): that combination is a function of the confounds.

    After each, the variable that `redundant_member` picks is left out of the search.
    """
    rows, sample = _sample(data)
    observed, q = ~np.isnan(sample), design.shape[1]
    active = np.ones(data.p, dtype=bool)
    for columns in _neighbourhoods(sample, observed, q, active):
        complete = np.flatnonzero(observed[:, columns].all(axis=1))[: len(columns) + q + 100]
        if not _relations(sample[np.ix_(complete, columns)], design[rows[complete]]):
            continue
        # A rare variable can look redundant in a sample, and hide a true relation there.
        found = True
        while found:
            found, columns = False, columns[active[columns]]
            for members, _ in _relations(*_complete_rows(data, design, columns)[:2]):
                if active[columns[members]].all() and (
                    relation := _confirmed(data, design, columns[members])
                ):
                    yield relation
                    active[redundant_member(data, *relation)] = False
                    found = True


def _confirmed(data: Residuals, design: Floats, columns: Ints) -> tuple[Ints, Floats] | None:
    """A relation among these variables that holds in every row that has them all, and not by construction."""
    if len(columns) < 2:
        return None
    values, confounds, share = _complete_rows(data, design, columns)
    for members, coefficients in _relations(values, confounds):
        # Where gaps leave a small part of the rows, a few people with rare values can make up a relation.
        weight = np.sum((values[:, members] * coefficients) ** 2, axis=1)
        informative = weight.sum() ** 2 / (weight @ weight)
        if len(members) > 1 and (share > 0.5 or informative > len(members) + _SPARE_ROWS):
            return columns[members], coefficients
    return None


def redundant_member(data: Residuals, variables: Ints, coefficients: Floats) -> int:
    """The one to set aside: a total, not its items; of duplicates, the less observed, then the later."""
    size = np.abs(coefficients)
    candidates = variables if len(variables) == 2 else variables[size > (1 - 1e-6) * size.max()]
    observed = [np.count_nonzero(~np.isnan(data.dense(np.array([j]))[1])) for j in candidates]
    return int(candidates[::-1][np.argmin(observed[::-1])])


def _sample(data: Residuals) -> tuple[Ints, Floats]:
    """Some rows with NaN for what is missing, from the patterns with most variables first."""
    room = data.p + 600 if data.is_complete else 2_000
    rows, parts = [], []
    for pattern in sorted(data.patterns, key=lambda k: -len(k.columns) * min(len(k.rows), room)):
        part = np.full((min(len(pattern.rows), room), data.p), np.nan)
        part[:, pattern.columns] = np.where(pattern.gaps[:room], np.nan, pattern.values[:room])
        rows.append(pattern.rows[:room])
        parts.append(part)
        room -= len(part)
        if room == 0:
            break
    return np.concatenate(rows), np.vstack(parts)


def _neighbourhoods(sample: Floats, observed: Bools, q: int, active: Bools) -> Iterator[Ints]:
    """Sets of variables with enough complete rows. The caller updates `active` between them."""
    p = sample.shape[1]
    if observed.all(axis=1).sum() >= p + q + _SPARE_ROWS:
        yield np.arange(p)
        return
    filled = np.where(observed, sample, 0.0).astype(np.float32)
    filled /= np.maximum(np.linalg.norm(filled, axis=0), 1e-30)
    # The precision of a slightly ridged correlation matrix, up to a factor, through the smaller Gram matrix.
    if 2 * len(filled) < p:
        closeness = np.eye(p, dtype=np.float32) - filled.T @ (_ridged_inverse(filled @ filled.T) @ filled)
    else:
        closeness = _ridged_inverse(filled.T @ filled)
    diagonal = np.maximum(closeness.diagonal(), 1e-6)
    closeness /= np.sqrt(diagonal)
    closeness /= np.sqrt(diagonal)[:, None]
    np.abs(closeness, out=closeness)
    np.fill_diagonal(closeness, 0)
    # Alternate two signs of a relation: a strong partial correlation, and little variance of one's own.
    seeds = np.column_stack([np.argsort(-closeness.max(axis=1)), np.argsort(-diagonal)]).ravel()
    examined, misses = np.zeros(p, dtype=bool), 0
    by_variable = np.packbits(observed.T, axis=1)
    for seed in seeds:
        if examined[seed] or not active[seed]:
            continue
        order = np.argsort(-np.where(np.arange(p) == seed, np.inf, closeness[seed]))
        order = order[active[order]][:_LARGEST]
        complete = np.bitwise_count(np.bitwise_and.accumulate(by_variable[order])).sum(axis=1)
        columns = np.sort(order[complete >= np.arange(1, len(order) + 1) + q + _SPARE_ROWS])
        examined[seed] = True
        before = active.sum()
        if len(columns) > 1:
            yield columns
        misses = 0 if active.sum() < before else misses + 1
        if misses == _MOST_MISSES:
            return


def _ridged_inverse(gram: np.ndarray) -> np.ndarray:
    gram.flat[:: len(gram) + 1] += 0.01
    return invert(gram)[0]


def _complete_rows(data: Residuals, design: Floats, columns: Ints) -> tuple[Floats, Floats, float]:
    """The rows with all these variables, their design, and their share of the least observed one's rows."""
    rows, values = data.dense(columns)
    observed = ~np.isnan(values)
    complete = observed.all(axis=1)
    return values[complete], design[rows[complete]], complete.sum() / observed.sum(axis=0).min()


def _relations(values: Floats, design: Floats) -> list[tuple[Ints, Floats]]:
    """A basis of the relations among these complete columns, given the design."""
    axes, singular, _ = np.linalg.svd(design, full_matrices=False)
    axes = axes[:, singular > 1e-9 * singular[0]]
    residual = values - axes @ (axes.T @ values)
    factor, pivots, rank, _ = lapack.dpstrf(residual.T @ residual / len(values), tol=_EXACT)
    pivots = pivots.astype(np.intp) - 1
    if rank == len(pivots):
        return []
    slopes = solve_triangular(factor[:rank, :rank], factor[:rank, rank:])
    relations = []
    for dependent, slope in zip(pivots[rank:], slopes.T, strict=True):
        coefficients = np.zeros(len(pivots))
        coefficients[pivots[:rank]], coefficients[dependent] = -slope, 1
        members = np.flatnonzero(np.abs(coefficients) > 1e-6)
        relations.append((members, coefficients[members]))
    return relations
