"""The record that every way of handling gaps returns."""

from dataclasses import dataclass

from smcca.arrays import Floats

Bases = tuple[Floats | None, ...]


@dataclass(frozen=True)
class Estimate:
    """A covariance of standardised residuals, with divisor n."""

    for_weights: Floats  # (p, p) the covariance to take weights from
    for_report: Floats  # (p, p) the covariance to evaluate them on; the same array unless the first is shrunk
    mean: Floats  # (p,)
    n_iter: int = 0
    converged: bool = True
    last_change: float = 0.0  # of any correlation, in the last iteration
    ridge: tuple[float, ...] = ()  # by side: what CCA should use where it has no penalty of its own
    bases: Bases = ()  # by side, if any is narrowed: the arrays above are then of its axes, not its variables
