"""Wide blocks: fill their gaps from a low-rank fit, and put them on their principal components.

Every later step then works on no more axes than there are participants. Without gaps nothing is lost: the
components kept are all that the rows span, or all that `n_pcs` would keep.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from smcca.algebra import NULL_VARIANCE, leading_eigenpairs
from smcca.arrays import Bools, Floats, Ints
from smcca.cohort import kernels
from smcca.cohort.layout import Layout
from smcca.cohort.residuals import Pattern, Residuals
from smcca.progress import working
from smcca.threads import cell_chunks, thread_map

ALL = 0  # as a number of components: every one that the rows span

# Below these widths EM on the variables themselves is quick, and exact.
_BESIDE_ROWS, _BESIDE_COMPONENTS, _ALWAYS = 100, 250, 1_000
_EXACT_UP_TO = 4_000  # rows or variables, whichever are fewer; past it, leading components are iterated
_LEAST_RANK, _SPARE_RANK = 40, 10  # of the fit that fills gaps
_PASSES = 4


@dataclass(frozen=True)
class Reduction:
    """What a model and its way of handling gaps allow."""

    components: tuple[int | None, ...]  # by side, how many the model needs: a count, ALL, or None for none
    fill: str | None  # for scattered cells, "low-rank" or "mean"; None if only complete data may be reduced

    def plan(self, rows: Ints, widths: Ints, side: Ints, complete: bool) -> dict[int, int]:
        """From each block's size and side, the wide blocks and how many components each keeps."""
        found = {}
        for b, (n, p, s) in enumerate(zip(rows.tolist(), widths.tolist(), side, strict=True)):
            needed = self.components[s]
            if needed is None or not (self.fill or complete):
                continue
            alone = np.count_nonzero(side == s) == 1
            if needed != ALL and alone and p > _BESIDE_COMPONENTS and (p >= 3 * needed or p > n):
                found[b] = min(needed, n, p)
            elif p > _ALWAYS or (p > _BESIDE_ROWS and 2 * p > n):
                found[b] = min(n, p)
        return found


class _Components(NamedTuple):
    values: Floats  # (rows, axes)
    basis: Floats | None  # (variables, axes); None if the two are alike
    signal: Floats  # (axes,) as in Layout


def reduced(data: Residuals, plan: Mapping[int, int], fill: str | None) -> Residuals:
    """The data with each block of the plan filled, and on that many of its components."""
    layout = data.layout
    blocks = [slice(*np.searchsorted(data.block, [b, b + 1])) for b in range(data.block[-1] + 1)]
    parts = {b: _reduce(data, b, blocks[b], count, fill) for b, count in plan.items()}
    widths = [parts[b].values.shape[1] if b in parts else s.stop - s.start for b, s in enumerate(blocks)]
    block = np.repeat(np.arange(len(blocks)), widths)
    block_side = data.side[[s.start for s in blocks]]

    def narrow(pattern: Pattern) -> Pattern:
        held = np.unique(data.block[pattern.columns]).tolist()
        values, gaps = [], []
        for b in held:
            own = pattern.within(blocks[b])
            values.append(parts[b].values[pattern.rows] if b in parts else own.values)
            absent = ~data.present[pattern.rows, b, None]
            gaps.append(np.broadcast_to(absent, values[-1].shape) if b in parts else own.gaps)
        columns = np.flatnonzero(np.isin(block, held))
        return Pattern(pattern.rows, columns, np.hstack(values), np.hstack(gaps))

    bases = [
        _side_basis(
            [
                (parts[b].basis if b in parts else None, widths[b])
                for b in np.flatnonzero(block_side == s).tolist()
            ]
        )
        for s in range(len(layout.bases))
    ]
    wide = frozenset(s for s, basis in enumerate(bases) if basis is not None)
    signal = np.concatenate([parts[b].signal if b in parts else np.ones(w) for b, w in enumerate(widths)])
    layout = Layout(block, block_side[block], layout.variable_side, tuple(bases), wide, layout.units, signal)
    return replace(data, patterns=tuple(map(narrow, data.patterns)), layout=layout)


def _side_basis(blocks: Sequence[tuple[Floats | None, int]]) -> Floats | None:
    if all(basis is None for basis, _ in blocks):
        return None
    bases = [np.eye(width) if basis is None else basis for basis, width in blocks]
    return bases[0] if len(bases) == 1 else block_diag(*bases)


def _reduce(data: Residuals, block: int, where: slice, count: int, fill: str | None) -> _Components:
    """One block's components, for the whole cohort."""
    rows, table, gaps = _table(data, block, where)
    n, p = table.shape
    by_row = np.ones((n, 1)) if data.weights is None else np.sqrt(data.weights[rows, None])
    units = data.layout.units
    by_column = np.ones(p) if units is None else units[where] / np.sqrt(np.mean(units[where] ** 2))
    if data.weights is not None or units is not None:
        table = table * by_row * by_column
    gappy = fill == "low-rank" and gaps is not None
    if count < min(n, p) and (gappy or min(n, p) > _EXACT_UP_TO):
        axes, basis, signal = _iterated(table.astype(np.float32), gaps if gappy else None, count)
    else:
        if gappy and gaps is not None:
            _iterated(filled := table.astype(np.float32), gaps, 1)
            table = np.where(gaps, filled, table)
        axes, basis, signal = (
            (table / by_column, None, np.ones(p)) if count == p < n else _exact(table, count)
        )
    out = np.zeros((len(data.present), axes.shape[1]))
    out[rows] = axes / by_row
    return _Components(out, basis if basis is None or units is None else basis / by_column[:, None], signal)


def _table(data: Residuals, block: int, where: slice) -> tuple[Ints, Floats, Bools | None]:
    """The rows, values and gaps of those who have the block. They may be the data's own arrays."""
    parts: list[list[np.ndarray]] = []
    for pattern in data.patterns:
        own, has = pattern.within(where), data.present[pattern.rows, block]
        if has.any():
            parts.append([a if has.all() else a[has] for a in (own.rows, own.values, own.gaps)])
    rows, table, gaps = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    return rows, table, gaps if gaps.any() else None


def _exact(table: Floats, count: int) -> _Components:
    """The leading components and their directions, from the smaller Gram matrix."""
    tall = len(table) > table.shape[1]
    gram = table.T @ table if tall else table @ table.T
    squares, vectors = leading_eigenpairs(gram, count)
    real = squares > NULL_VARIANCE * squares[0]
    lengths, vectors = np.sqrt(squares[real]), vectors[:, real]
    signal, rank = np.zeros(len(lengths)), min(_rank(1, *table.shape), len(lengths))
    signal[:rank] = _shrinkage(squares[:rank], gram.trace(), *table.shape)
    if tall:
        return _Components(table @ vectors, vectors, signal)
    return _Components(vectors * lengths, ((vectors / lengths).T @ table).T, signal)


def _rank(count: int, n: int, p: int) -> int:
    """Of the low-rank fit, where this many components are wanted."""
    return min(max(count, min(_LEAST_RANK, min(n, p) // 3)) + _SPARE_RANK, n, p)


def _iterated(table: np.ndarray, gaps: Bools | None, count: int) -> _Components:
    """Leading components by subspace iteration. Each pass refills the gaps of `table` from the shrunk fit."""
    n, p = table.shape
    rank = _rank(count, n, p)
    total = float(sum(np.vdot(table[c], table[c]) for c in cell_chunks(n, p)))
    observed = 1.0 if gaps is None else 1 - np.count_nonzero(gaps) / gaps.size
    left = np.random.default_rng(0).standard_normal((n, rank), dtype=np.float32)
    left = table @ (left.T @ table).T
    passes = _PASSES + round(6 * (1 - observed)) if gaps is not None else 2 * _PASSES
    with working("principal components", passes) as bar:
        for done in range(1, passes + 1):
            left = np.linalg.qr(left).Q
            right = left.T @ table
            squares, turn = (a.astype(np.float32) for a in leading_eigenpairs(_gram(right), rank))
            left, right = left @ turn, right.T @ turn
            bar.update()
            if done == passes:
                break
            if gaps is not None:
                # The first pass saw zeros in the gaps, which scale the fit down by the share observed.
                gain = _shrinkage(squares, total, n, p) / (observed if done == 1 else 1)
                total += _refill(table, gaps, (left * gain).astype(np.float32), right)
            left = table @ right
    right = right[:, : min(count, np.count_nonzero(squares > 1e-6 * squares[0]))].astype(float)
    basis = right @ np.linalg.inv(np.linalg.cholesky(right.T @ right)).T
    # Refilling restored each component only by its signal. Weights are for participants with no gaps.
    signal = _shrinkage(squares, total, n, p)[: basis.shape[1]].astype(float)
    return _Components(table @ basis.astype(np.float32) / (observed + (1 - observed) * signal), basis, signal)


def _gram(rows: np.ndarray) -> Floats:
    return (rows @ rows.T).astype(float)


def _shrinkage(squares: np.ndarray, total: float, n: int, p: int) -> Floats:
    """What share of each singular value to keep (Gavish and Donoho 2017).

    The noise is what is left by the leading components that stand clear of what those before them leave.
    """
    aspect, before = min(n, p) / max(n, p), np.arange(len(squares))
    left = np.maximum(total - np.cumsum(squares, dtype=float) + squares, 1e-6 * total)
    noise, edge = left / ((n - before) * (p - before)) * max(n, p), (1 + aspect**0.5) ** 2
    ratio = np.maximum(squares / noise[np.argmin(np.r_[(squares > edge * noise)[:-1], False])], edge)
    return np.sqrt(np.maximum((ratio - aspect - 1) ** 2 - 4 * aspect, 0)) / ratio


def _refill(table: np.ndarray, gaps: Bools, left: np.ndarray, right: np.ndarray) -> float:
    """Set the gaps to left @ right.T. Returns the change in the sum of squares."""
    used = np.flatnonzero(left.any(axis=0))
    left, right = left.take(used, axis=1), right.take(used, axis=1)
    chunks = cell_chunks(*table.shape)
    return sum(thread_map(lambda c: kernels.refill(table[c], gaps[c], left[c], right), chunks))
