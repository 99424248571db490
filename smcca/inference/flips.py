"""A statistic's null distribution, by flipping the sign of each family's rows of Y."""

from dataclasses import dataclass

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.cohort.folds import deal
from smcca.cohort.records import Aligned
from smcca.inference.statistics import Resampled
from smcca.threads import thread_map

# Families are dealt into chunks, which flip as one. Any number is valid; very few cost power.
_MOST_CHUNKS, _FEWEST_CHUNKS = 500, 32
_STORED_CELLS = 32_000_000
_BATCH_CELLS = 3_000_000


@dataclass(frozen=True)
class Flips:
    chunk: Ints  # (m,) of each row
    signs: np.ndarray  # (resamples, chunks) of 1 and -1

    @classmethod
    def draw(
        cls, overlap: Aligned, n_groups: int, cells: int, n_resamples: int, rng: np.random.Generator
    ) -> "Flips":
        """`cells` is the size of one chunk's cross-product, which bounds how many can be kept."""
        n_chunks = min(n_groups, _MOST_CHUNKS, max(_STORED_CELLS // cells, _FEWEST_CHUNKS))
        signs = 2 * rng.integers(2, size=(n_resamples, n_chunks), dtype=np.int8) - 1
        return cls(deal(overlap, n_chunks, rng), signs)

    def null(self, statistic: Resampled) -> Floats:
        """(resamples, modes). Each chunk's cross-product is made once, and a resample is their signed sum."""
        left, right = statistic.left, statistic.right
        members = np.split(np.argsort(self.chunk, kind="stable"), np.cumsum(np.bincount(self.chunk))[:-1])
        products = np.empty((len(members), left.shape[1], right.shape[1]))
        for rows, product in zip(members, products, strict=True):
            np.matmul(left[rows].T, right[rows], out=product)

        def batch(signs: np.ndarray) -> Floats:
            return statistic.evaluate(np.tensordot(signs.astype(float), products, axes=1))

        size = int(np.clip(_BATCH_CELLS // products[0].size, 4, 250))
        batches = np.split(self.signs, range(size, len(self.signs), size))
        return np.vstack(list(thread_map(batch, batches)))
