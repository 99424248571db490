"""A statistic's null distribution, by flipping the sign of each family's rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.cohort.folds import deal
from smcca.cohort.patterns import members
from smcca.cohort.records import Aligned
from smcca.progress import progress
from smcca.threads import thread_map

# Families are dealt into chunks, which flip as one. Any number is valid; very few cost power.
_MOST_CHUNKS, _FEWEST_CHUNKS = 500, 64
_STORED_CELLS = 6_000_000
_BATCH_CELLS = 2_000_000
_SINGLE_FROM = 4_000  # cells of a cross-product; past this, resamples are in single precision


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

    def products(self, left: Floats, right: Floats, offset: Floats | None = None) -> np.ndarray:
        """Each chunk's left' right, with its share of `offset`."""
        kind = np.float32 if left.shape[1] * right.shape[1] > _SINGLE_FROM else np.float64
        chunks = members(self.chunk)
        out = np.empty((len(chunks), left.shape[1], right.shape[1]), kind)

        def multiply(c: int) -> None:
            rows = chunks[c]
            np.matmul(left[rows].astype(kind).T, right[rows].astype(kind), out=out[c])

        if len(chunks) == len(left):
            order = np.concatenate(chunks)
            np.multiply(left[order, :, None], right[order, None], out=out, casting="same_kind")
        else:
            list(thread_map(multiply, range(len(chunks)), parallel=kind is np.float32))
        if offset is not None:
            out += (np.bincount(self.chunk) / len(left)).astype(kind)[:, None, None] * offset.astype(kind)
        return out

    def null(
        self, left: Floats, right: Floats, offset: Floats | None, evaluate: Callable[[np.ndarray], Floats]
    ) -> Floats:
        """(resamples, any). Each chunk's cross-product is made once, and a resample is their signed sum."""
        products = self.products(left, right, offset)

        def batch(some: slice) -> Floats:
            return evaluate(np.tensordot(self.signs[some].astype(products.dtype), products, axes=1))

        return in_batches(batch, len(self.signs), products[0].size)


def in_batches(batch: Callable[[slice], Floats], n_resamples: int, cells: int) -> Floats:
    """Stack the results of batches of resamples, each of which takes this many cells."""
    size = min(max(_BATCH_CELLS // cells, min(4 * _BATCH_CELLS // cells, 48), 4), 250)
    batches = [slice(start, min(start + size, n_resamples)) for start in range(0, n_resamples, size)]
    return np.vstack(list(progress(thread_map(batch, batches), "Resampling", len(batches))))
