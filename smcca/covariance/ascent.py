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
_HISTORY_CELLS = 20_000_000  # bounds the memory of L-BFGS


@dataclass(frozen=True)
class Summit:
    point: Point
    n_iter: int
    converged: bool
    last_change: float  # the largest that the last step made to a correlation


@dataclass(frozen=True)
class _Move:
    taken: Floats
    bent: Floats  # how far the gradient fell
    scored: Floats  # how far the scoring step fell
    curvature: float


def climb(likelihood: Likelihood, start: Floats, tolerance: float, max_iter: int = MAX_ITERATIONS) -> Summit:
    """Climb until the maximum is within `tolerance` standard errors, in every direction."""
    point = likelihood.at(start)
    history: deque[_Move] = deque(maxlen=min(12, max(_HISTORY_CELLS // start.size, 2)))
    taken, scoring = np.zeros(start.shape), likelihood.scoring_step(point)
    for n_iter in range(1, max_iter + 1):
        step = _direction(point.gradient, scoring, history)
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
        point, previous, scoring = reached, scoring, likelihood.scoring_step(reached)
        if (curvature := np.vdot(taken, bent)) > 0:
            history.append(_Move(taken, bent, previous - scoring, float(curvature)))
    scale = np.sqrt(point.moment.diagonal())
    return Summit(point, n_iter, converged, float(np.abs(taken / scale / scale[:, None]).max()))


def _direction(gradient: Floats, scoring: Floats, history: deque[_Move]) -> Floats:
    """The two-loop recursion of L-BFGS, with the scoring step as its first guess.

    That step is linear in the gradient, so past steps stand in for scoring the corrected gradient afresh.
    """
    gradient, step, shares = gradient.copy(), scoring.copy(), []
    for move in reversed(history):
        shares.append(np.vdot(move.taken, gradient) / move.curvature)
        gradient -= shares[-1] * move.bent
        step -= shares[-1] * move.scored
    for move, share in zip(history, reversed(shares), strict=True):
        step += (share - np.vdot(move.bent, step) / move.curvature) * move.taken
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
