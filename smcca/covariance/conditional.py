"""The Gaussian regression of the variables that participants lack on those that they have."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.dense import invert, product, take
from smcca.threads import MANY_VARIABLES

_MOST_INFLATION = 300  # of a variance; a gradient's rounding error grows as its square


@dataclass(frozen=True)
class Gaussian:
    """A second moment of the variables and then the design."""

    moment: Floats
    precision: Floats
    log_determinant: float
    kind: type[np.floating]  # of the floats that its E-step and gradient need

    @classmethod
    def of(cls, moment: Floats, rough: bool = False) -> "Gaussian":
        """Raises LinAlgError unless `moment` is positive definite.

        For `rough` work, single precision serves unless some variable is nearly a combination of others.
        """

        def suits_single(precision: np.ndarray) -> bool:
            return rough and (precision.diagonal() * moment.diagonal()).max() < _MOST_INFLATION

        if rough and len(moment) > MANY_VARIABLES:
            with suppress(np.linalg.LinAlgError):
                precision, log_determinant = invert(moment.astype(np.float32))
                if suits_single(precision):
                    return cls(moment, precision.astype(float), log_determinant, np.float32)
        precision, log_determinant = invert(moment)
        return cls(moment, precision, log_determinant, np.float32 if suits_single(precision) else np.float64)


class Conditional:
    """The `rest` of a Gaussian's variables, given those that are `known`.

    It inverts only the smaller of the two sets: the known ones' moment, or the others' precision.
    """

    def __init__(self, whole: Gaussian, known: Ints) -> None:
        lacking = np.ones(len(whole.moment), dtype=bool)
        lacking[known] = False
        self.whole, self.known, self.rest = whole, known, np.flatnonzero(lacking)
        if not self.rest.size:
            self.precision, self.log_determinant = whole.precision, whole.log_determinant
        elif len(known) < len(self.rest):
            self.precision, self.log_determinant = invert(take(whole.moment, known, known))
            between = take(whole.moment, self.rest, known)
            self.slopes = product(between, self.precision)
            self.covariance = take(whole.moment, self.rest, self.rest) - product(self.slopes, between.T)
        else:
            self.covariance, of_rest = invert(take(whole.precision, self.rest, self.rest))
            self.slopes = product(-self.covariance, take(whole.precision, self.rest, known))
            self.log_determinant = whole.log_determinant + of_rest  # of the known variables' moment

    @cached_property
    def precision(self) -> Floats:
        """Of the known variables alone."""
        precision = product(take(self.whole.precision, self.rest, self.known).T, self.slopes)
        precision += take(self.whole.precision, self.known, self.known)
        return precision

    def completed(self, products: Floats, n: float) -> list[tuple[Ints, Ints, Floats]]:
        """From n rows' products of the known variables, those expected of all: (rows, columns, values)."""
        known, rest = self.known, self.rest
        if not rest.size:
            return [(known, known, products)]
        cross = product(self.slopes, products)
        own = product(cross, self.slopes.T) + n * self.covariance
        return [(known, known, products), (rest, known, cross), (known, rest, cross.T), (rest, rest, own)]


def given_design(moment: Floats, p: int) -> tuple[Floats, Floats]:
    """The first p variables' covariance given the design that follows them, and its (q, p) effects."""
    design = moment[p:, p:] + 1e-13 * np.eye(len(moment) - p)  # a part of a cohort may lack a site
    effects = np.asarray(np.linalg.solve(design, moment[p:, :p]), dtype=float)
    explained = moment[:p, p:] @ effects.astype(moment.dtype, copy=False)
    return np.subtract(moment[:p, :p], explained, out=explained), effects


def joint_moment(covariance: Floats, effects: Floats, design: Floats) -> Floats:
    """The reverse of `given_design`, with the design's own (q, q) second moment."""
    everything = np.hstack([effects, np.eye(len(design))])
    moment = everything.T @ design @ everything
    moment[: len(covariance), : len(covariance)] += covariance
    return moment
