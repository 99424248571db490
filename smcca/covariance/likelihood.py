"""The Gaussian likelihood of incomplete data.

The parameter S is the second moment of the variables and then the design, whose first column is constant.
With K = inv(S), and T the products of all n rows that are expected given what was observed, one EM step goes
to T / n, and twice the gradient is G = K (T - n S) K.
"""

from collections.abc import Sequence

import numpy as np

from smcca.arrays import Floats, Ints
from smcca.covariance.conditional import Conditional, Gaussian
from smcca.covariance.information import Information, Point, Slope
from smcca.covariance.moments import Moments
from smcca.dense import add_at, mirror
from smcca.threads import thread_map

# Where variables approach rows the likelihood has no maximum. This many imagined rows give it one.
REGULARISING_ROWS = 10.0
_ROWS_PER_AXIS = 3
_MANY_CELLS = 300_000

Prior = Sequence[tuple[float, Floats | float]]


def rows_to_spare(overlap: float, p: int, q: int) -> bool:
    """Whether the likeliest link is more than noise. If not, it says nothing of those who lack a side."""
    return overlap >= _ROWS_PER_AXIS * p + q


def is_rough(moments: Sequence[Moments], tolerance: float) -> bool:
    """Whether a fit is large enough to gain from single precision, and loose enough not to feel it."""
    return tolerance >= 1 and sum(part.n * len(part.columns) for part in moments) > _MANY_CELLS


class Likelihood:
    """The likelihood of the real rows, and of two optional kinds of imagined ones.

    `regulariser` is the products of a few complete rows, which shape the E-step and no more.
    `prior` has, for each pattern, a number of rows and their products on that pattern's columns.
    `tolerance` is how near its maximum must be found, in standard errors.
    """

    def __init__(
        self,
        moments: Sequence[Moments],
        block: Ints,
        tolerance: float,
        regulariser: Floats | None = None,
        prior: Prior | None = None,
    ) -> None:
        self.moments, self.block, self.regulariser = moments, block, regulariser
        self.tolerance, self.rough = tolerance, is_rough(moments, tolerance)
        self.prior = prior or [(0.0, 0.0)] * len(moments)
        self.prior_rows = [rows for rows, _ in self.prior]
        self.n_regularising = 0.0 if regulariser is None else float(regulariser[len(block), len(block)])
        self.n = sum(part.n for part in moments) + sum(self.prior_rows) + self.n_regularising

        self.information = Information(moments, block, self.prior_rows, self.n_regularising)

    def at(self, moment: Floats) -> Point:
        """Evaluate. Raises LinAlgError unless `moment` is positive definite."""
        whole, tasks = Gaussian.of(moment, self.rough), zip(self.moments, self.prior, strict=True)
        excess, fit = -self.n * moment, self.n_regularising * whole.log_determinant
        if self.regulariser is not None:
            excess += self.regulariser

        def expected(
            task: tuple[Moments, tuple[float, Floats | float]],
        ) -> tuple[float, list[tuple[Ints, Ints, Floats]]]:
            part, (imagined, more) = task
            given = Conditional(whole, part.known(len(self.block)))
            cells = part.expected(given)
            products = cells.products + more if imagined else cells.products
            n = part.n + imagined
            return n * given.log_determinant + cells.log_determinant, given.completed(products, n)

        # Threads go to the patterns where those are many, and otherwise to each pattern's rows.
        many = len(moment) > 50 and len(self.moments) > max(8, *(4 * len(part.rows) for part in self.moments))
        lacking = {b: np.zeros(moment.shape) for b in self.information.to_examine()}
        results = (thread_map if many else map)(expected, tasks)
        for part, (log_determinants, pieces) in zip(self.moments, results, strict=True):
            fit += log_determinants
            for total in [excess, *(own for b, own in lacking.items() if b not in part.columns)]:
                for piece in pieces:
                    add_at(total, *piece)
        mirror(excess)
        for b, own in lacking.items():
            self.information.examine(b, excess + self.n * moment, own, self.rough)
        fit += np.vdot(whole.precision, excess)
        return Point(**vars(whole), log_likelihood=-fit / 2, slope=self._slope(whole, excess))

    def _slope(self, at: Gaussian, excess: Floats) -> Slope:
        return Slope.of_excess(at, excess)

    def em_step(self, point: Point) -> Floats:
        return point.slope.excess / self.n

    def scoring_step(self, point: Point, slope: Slope) -> Floats:
        return self.information.solve(point, slope)

    def without_regulariser(self, moment: Floats) -> Floats:
        """From the second moment of all rows to that of all but the regularising ones."""
        if self.regulariser is None:
            return moment
        return (self.n * moment - self.regulariser) / (self.n - self.n_regularising)
