"""Connectomes and omics, beside what a user would write: mean filling, least squares, PCA, then cca-zoo."""

import tracemalloc
from functools import lru_cache, partial

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from benchmarks.harness import Row, in_g, ratio
from benchmarks.reports import report_seconds
from smcca import CCA, PLS, SparseCCA

# rows, X's and Y's variables, the share of cells missing; n_pcs; and the report's target in seconds
SHAPES = {
    "connectome, 1,000 x (64,620 + 150)": ((1_000, 64_620, 150, 0.0), 100, 60),
    "omics, 500 x (20,000 + 300), 10% of cells": ((500, 20_000, 300, 0.1), 30, 30),
    "proteome, 20,000 x (3,000 + 1,000), 5% of cells": ((20_000, 3_000, 1_000, 0.05), 100, 90),
}
OMICS = (500, 20_000, 300, 0.1)
PENALISED = {
    "PLS": (PLS(), {"method": "pls"}),
    "ridge": (CCA(ridge=0.5), {"ridge": 0.5}),
    "sparse CCA": (SparseCCA(), {"method": "sparse-cca"}),
}


@lru_cache(maxsize=1)
def tables(
    n: int, px: int, py: int, cells: float, noise: float = 2.0, seed: int = 0
) -> tuple[np.ndarray, ...]:
    """Synthetic X, Y and 8 confounds: 3 shared factors, 20 of each side's own, and noise."""
    rng = np.random.default_rng(seed)
    shared, confounds = rng.standard_normal((n, 3)) * [0.6, 0.45, 0.3], rng.standard_normal((n, 8))
    sides = []
    for p in (px, py):
        own = rng.standard_normal((n, 23)) * np.r_[0.4, 0.4, 0.4, np.arange(1, 21) ** -0.5]
        own[:, :3] += shared
        side = rng.normal(0, noise, (n, p))
        side += np.hstack([own, 0.2 * confounds]) @ rng.standard_normal((31, p))
        side[rng.random((n, p), dtype=np.float32) < cells] = np.nan
        sides.append(side)
    return *sides, confounds


def peer(x: np.ndarray, y: np.ndarray, confounds: np.ndarray, n_pcs: int, train: slice = slice(None)) -> list:
    """Each side's scores for all rows, fitted to the `train` ones."""
    from cca_zoo.linear import CCA as Peer

    design, components = np.column_stack([np.ones(len(x)), confounds]), []
    for side in (x, y):
        gaps = np.isnan(side)
        filled = np.where(gaps, np.nanmean(side[train], axis=0), side) if gaps.any() else side
        residuals = filled - design @ np.linalg.lstsq(design[train], filled[train])[0]
        pca = PCA(n_pcs, random_state=0)
        components.append(
            pca.fit_transform(residuals)
            if train.stop is None
            else pca.fit(residuals[train]).transform(residuals)
        )
    return Peer(3).fit([side[train] for side in components]).transform(components)


def beside_peer(shape: tuple, n_pcs: int) -> float:
    data = tables(*shape)
    return ratio(partial(CCA(n_pcs=n_pcs).fit, *data), partial(peer, *data, n_pcs))


def peak_bytes(shape: tuple, n_pcs: int) -> int:
    data = tables(*shape)
    tracemalloc.start()
    CCA(n_pcs=n_pcs).fit(*data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def memory(shape: tuple, n_pcs: int) -> float:
    return peak_bytes(shape, n_pcs) / sum(table.nbytes for table in tables(*shape))


def growth(what: str) -> float:
    shapes = (500, 200_000, 300, 0.1), OMICS
    if what == "memory":
        return peak_bytes(shapes[0], 30) / peak_bytes(shapes[1], 30)
    return ratio(*(partial(CCA(n_pcs=30).fit, *tables(*shape)) for shape in shapes))


def shortfall(cells: float, rival: str) -> float:
    """The peer's is over 24 cohorts, since with 500 rows one alone varies by 0.015."""
    return np.mean([one_shortfall(cells, rival, seed) for seed in range(24 if rival == "peer" else 1)])


def one_shortfall(cells: float, rival: str, seed: int) -> float:
    """The rival's held-out r less ours, as a mean over 3 modes, in 2,000 new rows."""
    n, px, py = (500, 5_000, 300) if rival == "peer" else (3_000, 260, 40)
    x, y, confounds = tables(n + 2_000, px, py, cells, 4.0, seed)

    def held_out(**settings: str) -> float:
        model = CCA(n_pcs=30, **settings).fit(x[:n], y[:n], confounds[:n])
        return model.score(x[n:], y[n:], confounds[n:])

    if rival != "peer":
        return held_out(missing=rival) - held_out()
    u, v = peer(x, y, confounds, 30, slice(n))
    return np.mean([np.corrcoef(u[n:, k], v[n:, k])[0, 1] for k in range(3)]) - held_out()


def report(shape: tuple, **settings: object) -> float:
    x, y, confounds = (
        pd.DataFrame(table).add_prefix(name) for table, name in zip(tables(*shape), "xyc", strict=True)
    )
    return report_seconds({"x": x}, {"y": y}, confounds, **settings)


def fit_time(model: CCA | PLS | SparseCCA, shape: tuple) -> float:
    return in_g(partial(model.fit, *tables(*shape)), repeats=2)


ROWS = [
    *(
        row
        for name, (shape, n_pcs, limit) in SHAPES.items()
        for row in (
            Row(f"fit: {name}", None, "G", partial(fit_time, CCA(n_pcs=n_pcs), shape)),
            Row(f"fit: {name}, beside the peer", 0.5, "x", partial(beside_peer, shape, n_pcs)),
            Row(f"fit: {name}, peak memory", 3, "x inputs", partial(memory, shape, n_pcs)),
            Row(f"report: {name}", limit, "s", partial(report, shape, n_pcs=n_pcs)),
        )
    ),
    *(
        Row(f"fit: omics, {name}", 20, "G", partial(fit_time, model, OMICS))
        for name, (model, _) in PENALISED.items()
    ),
    *(
        Row(f"report: omics, {name}", 60, "s", partial(report, OMICS, **own))
        for name, (_, own) in PENALISED.items()
    ),
    *(
        Row(f"fit: omics, {what} at ten times the variables", 12, "x", partial(growth, what))
        for what in ("time", "memory")
    ),
    *(
        Row(
            f"held-out r, {cells:.0%} of cells: {rival} less ours", most, "", partial(shortfall, cells, rival)
        )
        for rival, most in (("peer", 0), ("exact-em", 0.01))
        for cells in (0.1, 0.3)
    ),
]
