"""Correlations on Fisher's scale, where their errors are nearly normal."""

import numpy as np
from numpy.typing import ArrayLike

from smcca.arrays import Floats

LARGEST = 1 - 1e-9


def fisher_z(r: ArrayLike) -> Floats:
    """Finite even for a perfect correlation."""
    return np.asarray(np.arctanh(np.clip(r, -LARGEST, LARGEST)))


def interval(r: Floats, margin: Floats) -> tuple[Floats, Floats]:
    """The correlations that lie `margin` below and above r on that scale."""
    return np.tanh(fisher_z(r) - margin), np.tanh(fisher_z(r) + margin)
