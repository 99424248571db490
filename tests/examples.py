"""Small synthetic data sets and literal estimators that several test files share."""

import numpy as np
import pandas as pd


def linked(n=400, px=5, py=4, seed=0, strength=0.8):
    """X and Y with two shared factors and correlated variables, indexed by ID."""
    rng = np.random.default_rng(seed)
    shared = rng.standard_normal((n, 2)) * [strength, strength / 2]
    ids = pd.Index(np.arange(n) + 1000, name="id")

    def side(p, stem):
        values = (
            shared @ rng.standard_normal((2, p)) + rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
        )
        return pd.DataFrame(values, ids, [f"{stem}{j}" for j in range(p)])

    return side(px, "a"), side(py, "b")


def with_gaps(table, absent=0.2, cells=0.05, seed=0):
    rng = np.random.default_rng(seed)
    return table.mask((rng.random(table.shape) < cells) | (rng.random((len(table), 1)) < absent))


def confounds_for(table, seed=0):
    rng = np.random.default_rng(seed + 100)
    n = len(table)
    columns = {"age": rng.uniform(40, 70, n), "site": rng.choice(["north", "south", "west"], n)}
    return pd.DataFrame(columns, table.index)


def classical_correlations(x, y):
    """Björck and Golub: the singular values of the product of two orthonormal bases."""
    qx, qy = (np.linalg.qr(np.asarray(side) - np.asarray(side).mean(axis=0))[0] for side in (x, y))
    return np.linalg.svd(qx.T @ qy, compute_uv=False)


def literal_residuals(table, confounds):
    """One least-squares fit for each variable, on the rows where it is observed."""
    design = np.column_stack([np.ones(len(table)), pd.get_dummies(confounds).to_numpy(float)])
    out = table.to_numpy(float, copy=True)
    for column in out.T:
        seen = ~np.isnan(column)
        column[seen] -= design[seen] @ np.linalg.lstsq(design[seen], column[seen], rcond=None)[0]
    return pd.DataFrame(out, table.index, table.columns)


def literal_em(values, imagined=(), n_iter=400):
    """Textbook EM, a row at a time. Each of `imagined` is (rows, columns seen, their mean, covariance)."""
    values = np.asarray(values)[~np.isnan(np.asarray(values)).all(axis=1)]
    p = values.shape[1]
    kinds, kind = np.unique(~np.isnan(values), axis=0, return_inverse=True)
    groups = []
    for k, seen in enumerate(kinds):
        rows = values[kind.ravel() == k][:, seen]
        groups.append((len(rows), seen, rows.mean(axis=0), np.atleast_2d(np.cov(rows.T, bias=True))))
    groups += imagined
    mean, covariance = np.nanmean(values, axis=0), np.diag(np.nanvar(values, axis=0))
    for _ in range(n_iter):
        first, second = np.zeros(p), np.zeros((p, p))
        for count, seen, centre, spread in groups:
            slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen]).T
            filled = mean + slopes @ (centre - mean[seen])
            unknown = covariance - slopes @ covariance[seen]
            first += count * filled
            second += count * (np.outer(filled, filled) + slopes @ spread @ slopes.T + unknown)
        n = sum(group[0] for group in groups)
        mean = first / n
        covariance = second / n - np.outer(mean, mean)
    return mean, covariance


def cosine(a, b):
    a, b = np.asarray(a), np.asarray(b)
    return np.abs((a * b).sum(axis=0)) / np.linalg.norm(a, axis=0) / np.linalg.norm(b, axis=0)
