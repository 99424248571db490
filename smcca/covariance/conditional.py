"""The Gaussian regression of the variables that participants lack on those that they have."""

from dataclasses import dataclass

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.covariance.dense import invert, product, take


@dataclass(frozen=True)
class Gaussian:
    """A second moment of the variables and a last, constant one."""

    moment: Floats
    precision: Floats
    log_determinant: float

    @classmethod
    def of(cls, moment: Floats) -> "Gaussian":
        """Raises LinAlgError unless `moment` is positive definite."""
        return cls(moment, *invert(moment))


class Conditional:
    """The `rest` of a Gaussian's variables, given those that are `known`.

    It inverts only the smaller of the two sets: the known ones' moment, or the others' precision.
    """

    def __init__(self, whole: Gaussian, known: Ints) -> None:
        lacking = np.ones(len(whole.moment), dtype=bool)
        lacking[known] = False
        self.whole, self.known, self.rest = whole, known, np.flatnonzero(lacking)
        self._precision: Floats | None = None
        if len(known) < len(self.rest):
            self._precision, self.log_determinant = invert(take(whole.moment, known, known))
            between = take(whole.moment, self.rest, known)
            self.slopes = product(between, self._precision)
            self.covariance = take(whole.moment, self.rest, self.rest) - product(self.slopes, between.T)
        else:
            self.covariance, of_rest = invert(take(whole.precision, self.rest, self.rest))
            self.slopes = product(-self.covariance, take(whole.precision, self.rest, known))
            self.log_determinant = whole.log_determinant + of_rest  # of the known variables' moment

    def known_precision(self) -> Floats:
        if self._precision is not None:
            return self._precision
        precision = product(take(self.whole.precision, self.rest, self.known).T, self.slopes)
        precision += take(self.whole.precision, self.known, self.known)
        return precision
