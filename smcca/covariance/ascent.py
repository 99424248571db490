"""Safeguarded acceleration of EM.

L-BFGS learns what the approximate scoring step gets wrong. A step that would lower the likelihood is
replaced by a plain EM step, which never does.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from smcca.arrays import Floats
from smcca.covariance.likelihood import Likelihood, Point

MAX_ITERATIONS = 1_000
_HISTORY_CELLS = 30_000_000  # bounds the memory of L-BFGS


@dataclass(frozen=True)
class Summit:
    point: Point
    n_iter: int
    converged: bool
    last_change: float  # the largest that the last step made to a correlation


def climb(likelihood: Likelihood, start: Floats, tolerance: float, max_iter: int = MAX_ITERATIONS) -> Summit:
    """Climb until the maximum is within `tolerance` standard errors, in every direction."""
    point = likelihood.at(start)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=min(12, max(_HISTORY_CELLS // start.size, 2)))
    taken = np.zeros(start.shape)
    for n_iter in range(1, max_iter + 1):
        step = _direction(likelihood, point, history)
        slope = float(np.vdot(point.gradient, step))  # twice the squared distance to go, in standard errors
        converged = bool(abs(slope) < 2 * tolerance**2)
        if converged or n_iter == max_iter:
            break
        reached = _along(likelihood, point, step, slope) if slope > 0 else None
        if reached is None:
            history.clear()
            try:
                reached = likelihood.at(point.moment + point.em_step)
            except np.linalg.LinAlgError:
                break  # the likelihood rises without limit toward a singular covariance
        taken, bent = reached.moment - point.moment, point.gradient - reached.gradient
        if (curvature := np.vdot(taken, bent)) > 0:
            history.append((taken, bent, float(curvature)))
        point = reached
    scale = np.sqrt(point.moment.diagonal())
    return Summit(point, n_iter, converged, float(np.abs(taken / scale / scale[:, None]).max()))


def _direction(likelihood: Likelihood, point: Point, history: deque[tuple[Floats, Floats, float]]) -> Floats:
    """The two-loop recursion of L-BFGS, with the scoring step as its first guess."""
    gradient, shares = point.gradient.copy(), []
    for moved, bent, curvature in reversed(history):
        shares.append(np.vdot(moved, gradient) / curvature)
        gradient -= shares[-1] * bent
    step = likelihood.scoring_step(point, gradient)
    for (moved, bent, curvature), share in zip(history, reversed(shares), strict=True):
        step += (share - np.vdot(bent, step) / curvature) * moved
    return step


def _along(likelihood: Likelihood, point: Point, step: Floats, slope: float) -> Point | None:
    """The longest of a few shortening steps that raises the likelihood, if any does."""
    rounding = 1e-14 * likelihood.n * np.vdot(point.precision.diagonal(), point.moment.diagonal())
    for length in (1, 0.5, 0.2):
        try:
            reached = likelihood.at(point.moment + length * step)
        except np.linalg.LinAlgError:
            continue
        gain = reached.log_likelihood - point.log_likelihood
        # Near the top the gain is lost in rounding, but the slopes at both ends still tell it.
        if gain > rounding or (gain > -rounding and slope + np.vdot(reached.gradient, step) > 0):
            return reached
    return None
