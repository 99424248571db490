"""What a statistic would be if the sides were no further linked."""

from collections.abc import Callable
from itertools import combinations
from typing import Protocol

import numpy as np

from smcca.algebra import orthonormal, whitener
from smcca.arrays import Floats
from smcca.cohort.layout import slices_of
from smcca.dense import cross_product, product, project_out
from smcca.inference.dependence import Dependence
from smcca.inference.flips import Flips, in_batches
from smcca.inference.sample import Sample
from smcca.inference.statistics import Statistic

_NEGLIGIBLE = 5e-4  # the share of a resample's variance that the confounds take


class Resamples(Protocol):
    def null(
        self, left: Floats, right: Floats, offset: Floats | None, evaluate: Callable[[np.ndarray], Floats]
    ) -> Floats:
        """Evaluate left' right + offset for each resample of the rows of `right`."""


def two_sided_null(
    statistic: Statistic, sample: Sample, dependence: Dependence, resamples: Resamples
) -> Floats:
    """(resamples, modes). Each resample of Y is residualised and whitened again, to keep its covariance."""
    (x, y), (to_u, to_v) = sample.sides, statistic.bases
    design, y = orthonormal(dependence.whiten(sample.design)), dependence.whiten(y)
    project_out(design, y)
    v, q = product(y, to_v), design.shape[1]
    gram = cross_product(v, v)
    whitening = whitener(gram)
    colouring = whitening.T @ gram
    u = dependence.adjoint(product(x, to_u))
    # That restores what Y loses to the confounds, but the cross-product loses what X's rows would.
    allowance = statistic.allowance * np.sqrt(
        dependence.unexplained(design, v) / dependence.unexplained(design, u)
    )
    offset = sample.offset(0, 1)
    if offset is not None:
        offset = np.pad(to_u.T @ offset @ to_v, ((q, 0), (0, 0)))

    def evaluate(products: np.ndarray) -> Floats:
        """With A the design's products with the whitened v, whitening again is by (I - A'A)^(-1/2)."""
        nuisance, cross = products[:, :q] @ whitening, products[:, q:]
        if np.vdot(nuisance, nuisance) > _NEGLIGIBLE * len(products) * len(colouring):
            if q > nuisance.shape[2]:
                nuisance = np.linalg.qr(nuisance, mode="r")  # fewer rows with the same A'A
            lost, axes = np.linalg.eigh(nuisance @ nuisance.mT)
            root, turned = np.sqrt(np.maximum(1 - lost, 1e-6)), axes.mT @ nuisance
            into = whitening @ turned.mT / (root * (1 + root))[:, None]
            cross += cross @ into.astype(cross.dtype) @ (turned @ colouring).astype(cross.dtype)
        return statistic.evaluate(cross) * allowance

    return resamples.null(np.hstack([design, u]), v, offset, evaluate)


def many_sided_null(statistic: Statistic, sample: Sample, flips: Flips) -> Floats:
    """(resamples, modes). Each side has signs of its own, so `flips` has that many for each resample."""
    bases = statistic.bases
    columns = [side @ basis for side, basis in zip(sample.sides, bases, strict=True)]
    sides = slices_of([basis.shape[1] for basis in bases])
    signs, products = flips.signs.reshape(len(bases), -1, flips.signs.shape[1]), {}
    for a, b in combinations(range(len(bases)), 2):
        offset = sample.offset(a, b)
        products[a, b] = flips.products(
            columns[a], columns[b], None if offset is None else bases[a].T @ offset @ bases[b]
        )

    def batch(some: slice) -> Floats:
        between = np.zeros((some.stop - some.start, sides[-1].stop, sides[-1].stop))
        for (a, b), chunks in products.items():
            between[:, sides[a], sides[b]] = np.tensordot(signs[a, some] * signs[b, some], chunks, axes=1)
        return statistic.evaluate(between + between.mT) * statistic.allowance

    return in_batches(batch, signs.shape[1], sides[-1].stop ** 2)
