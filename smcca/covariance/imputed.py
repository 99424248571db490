"""The ways of handling gaps that fill them in: everywhere, or within each block and then by EM."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from smcca.arguments import check_count
from smcca.arrays import Floats, Ints
from smcca.cohort.pairs import as_pattern
from smcca.cohort.residuals import Residuals
from smcca.covariance.ascent import MAX_ITERATIONS
from smcca.covariance.em import block_em, mean_em
from smcca.covariance.estimate import Estimate, Fit
from smcca.covariance.mice import Chain
from smcca.covariance.moments import Moments, mean_filled_moments, merged
from smcca.covariance.softimpute import Convergence, SoftImpute, zero_filled_products
from smcca.limits import check_limit
from smcca.progress import working
from smcca.threads import own_threads, row_chunks, thread_map

_CHAINS_AT_ONCE = 3  # each holds a copy of the data
_JITTER = 1e-10  # gives a singular covariance a Cholesky factor


def mean(data: Residuals, rng: np.random.Generator) -> Estimate:
    """Put each variable's mean in all that is missing."""
    return _sample_covariance(zero_filled_products(mean_filled_moments(data), data.p))


def softimpute(
    data: Residuals,
    rng: np.random.Generator,
    *,
    rank: int | None = None,
    threshold: float | None = None,
    tol: float = 1e-4,
    max_iter: int = MAX_ITERATIONS,
) -> Estimate:
    """Fill all that is missing from one low-rank approximation."""
    imputer = SoftImpute(rank, threshold, tol, max_iter)
    if data.is_complete:
        return mean(data, rng)
    if data.n < data.p:
        table = data.dense()[1]
        convergence = imputer.fill(table)
        products = Moments.of_table(np.arange(data.p), table).products
    else:
        writable = [replace(k, values=k.values.copy()) if k.gaps.any() else k for k in data.patterns]
        products, convergence = imputer.complete(writable, data.p)
    return _after(_sample_covariance(products), [convergence], tol)


def softimpute_em(
    data: Residuals,
    rng: np.random.Generator,
    *,
    rank: int | None = None,
    threshold: float | None = None,
    tol: float = 1e-4,
    max_iter: int = MAX_ITERATIONS,
) -> Estimate:
    """SoftImpute within each block for its scattered cells, then EM over absent blocks."""
    imputer = SoftImpute(rank, threshold, tol, max_iter)
    if not data.has_gaps:
        return mean_em(data, rng, max_iter=max_iter)
    tables = [data.dense(columns)[1] for columns in _block_columns(data)]
    convergence = [imputer.fill(table) for table in tables]
    return _after(block_em(_filled_moments(data, tables), data.block, max_iter), convergence, tol)


def mice(
    data: Residuals,
    rng: np.random.Generator,
    *,
    n_imputations: int = 10,
    n_sweeps: int = 5,
    n_predictors: int = 20,
) -> Estimate:
    """Multiple imputation of all that is missing."""
    _check_mice(n_imputations, n_sweeps, n_predictors)
    if data.is_complete:
        return mean(data, rng)

    def estimate(tables: Sequence[np.ndarray]) -> Estimate:
        return _sample_covariance(_moments(np.arange(data.p), tables).products)

    chains = [Chain.of(data.patterns, data.p, n_predictors)]
    return _pooled(_imputations("mice", chains, estimate, rng.spawn(n_imputations), n_sweeps))


def mice_em(
    data: Residuals,
    rng: np.random.Generator,
    *,
    n_imputations: int = 10,
    n_sweeps: int = 5,
    n_predictors: int = 5,
    max_iter: int = MAX_ITERATIONS,
) -> Estimate:
    """Multiple imputation within each block of its scattered cells, then EM over absent blocks in each."""
    _check_mice(n_imputations, n_sweeps, n_predictors)
    check_count("max_iter", max_iter)
    if not data.has_gaps:
        return mean_em(data, rng, max_iter=max_iter)

    def estimate(tables: Sequence[np.ndarray]) -> Estimate:
        return block_em(_filled_moments(data, tables), data.block, max_iter)

    chains = [
        Chain.of([as_pattern(data.dense(columns)[1])], len(columns), n_predictors)
        for columns in _block_columns(data)
    ]
    return _pooled(_imputations("mice+em", chains, estimate, rng.spawn(n_imputations), n_sweeps))


def _check_mice(n_imputations: int, n_sweeps: int, n_predictors: int) -> None:
    check_count("n_imputations", n_imputations)
    check_count("n_sweeps", n_sweeps)
    check_count("n_predictors", n_predictors)
    check_limit("sweeps", n_imputations * n_sweeps)


def _sample_covariance(products: Floats) -> Estimate:
    moment = products / products[-1, -1]
    return Fit(len(moment) - 1, moment, moment).estimate()


def _after(estimate: Estimate, imputations: Sequence[Convergence], tol: float) -> Estimate:
    """Count the iterations that came before the estimate's own."""
    change = max(step.last_change for step in imputations)
    return replace(
        estimate,
        n_iter=max(estimate.n_iter, *(step.n_iter for step in imputations)),
        converged=estimate.converged and change <= tol,
        last_change=max(estimate.last_change, change),
    )


def _block_columns(data: Residuals) -> list[Ints]:
    return [np.flatnonzero(data.block == b) for b in np.unique(data.block)]


def _filled_moments(data: Residuals, tables: Sequence[np.ndarray]) -> list[Moments]:
    """Each pattern's moments, from one filled table per block with its rows pattern after pattern."""
    used = np.zeros(len(tables), dtype=np.intp)
    moments = []
    for pattern in data.patterns:
        held, n = np.unique(data.block[pattern.columns]), len(pattern.rows)
        moments.append(_moments(pattern.columns, [tables[b][used[b] : used[b] + n] for b in held]))
        used[held] += n
    return moments


def _moments(columns: Ints, parts: Sequence[np.ndarray]) -> Moments:
    """The moments of tables side by side, of which only a few rows at a time are joined."""

    def of(rows: slice) -> Moments:
        return Moments.of_table(columns, np.hstack([part[rows] for part in parts], dtype=float))

    chunks = thread_map(of, row_chunks(len(parts[0]), len(columns)))
    total = next(chunks)
    for chunk in chunks:
        (total,) = merged([total, chunk])
    return total


def _imputations(
    method: str,
    chains: Sequence[Chain],
    estimate: Callable[[Sequence[np.ndarray]], Estimate],
    streams: Sequence[np.random.Generator],
    n_sweeps: int,
) -> Iterator[Estimate]:
    """Yield the estimate from one imputation per stream. A few run at once, each on its own copy."""

    def run(task: tuple[Sequence[Chain], np.random.Generator]) -> Estimate:
        own, stream = task
        for chain in own:
            chain.impute(n_sweeps, stream, bar.update)
        return estimate([chain.table.T for chain in own])

    with (
        own_threads() as threads,
        working(method, len(streams) * n_sweeps * len(chains)) as bar,
    ):
        at_once = min(threads, _CHAINS_AT_ONCE, len(streams))
        copies = [chains, *([chain.copy() for chain in chains] for _ in range(at_once - 1))]
        for first in range(0, len(streams), at_once):
            yield from thread_map(run, zip(copies, streams[first:], strict=False))


def _pooled(estimates: Iterator[Estimate]) -> Estimate:
    """Average the covariances' Cholesky factors, as Radosavljević et al. (2025) do."""
    factors: Floats = np.zeros(())
    means, endings = [], []
    for one in estimates:
        factors = factors + np.linalg.cholesky(one.for_report + _JITTER * np.eye(len(one.for_report)))
        means.append(one.effects)
        endings.append((one.n_iter, not one.converged, one.last_change, one.tolerance, one.em))
    covariance = factors @ factors.T / len(means) ** 2
    n_iter, stopped, change, tolerance, em = map(max, zip(*endings, strict=True))
    return Estimate(
        covariance, covariance, np.mean(means, axis=0), n_iter, not stopped, change, tolerance, em
    )
