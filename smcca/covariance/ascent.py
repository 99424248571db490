"""Safeguarded acceleration of EM.

L-BFGS learns what the approximate scoring step gets wrong. A step that would lower the likelihood is
replaced by a plain EM step, which never does.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from smcca.arrays import Floats
from smcca.covariance.information import Point
from smcca.covariance.likelihood import Likelihood
from smcca.progress import working

MAX_ITERATIONS = 1_000
_HISTORY_CELLS = 20_000_000  # bounds the memory of L-BFGS


@dataclass(frozen=True)
class Maximum:
    point: Point  # the last that was evaluated
    step: Floats  # the one that would come next
    n_iter: int
    converged: bool
    last_change: float  # the largest that the last step made to a correlation


@dataclass(frozen=True)
class _Move:
    taken: Floats
    gradient_fall: Floats
    scoring_fall: Floats
    curvature: float


def ascend(likelihood: Likelihood, start: Floats, max_iter: int = MAX_ITERATIONS) -> Maximum:
    """Iterate until the maximum is within the likelihood's tolerance, in every direction."""
    history: deque[_Move] = deque(maxlen=min(12, max(_HISTORY_CELLS // start.size, 2)))
    with working("EM") as bar:
        point = likelihood.at(start)
        taken = scoring = likelihood.scoring_step(point, point.slope)
        for n_iter in range(1, max_iter + 1):
            bar.update()
            gradient = point.slope.gradient
            step = _direction(gradient, scoring, history)
            slope = float(np.vdot(gradient, step))  # twice the squared distance to go, in standard errors
            converged = bool(-1e-9 < slope < 2 * likelihood.tolerance**2)
            if converged or n_iter == max_iter:
                break
            reached = _line_search(likelihood, point, step, slope) if slope > 0 else None
            if reached is None:
                history.clear()
                try:
                    reached = likelihood.at(point.moment + likelihood.em_step(point))
                except np.linalg.LinAlgError:
                    break  # the likelihood rises without limit toward a singular covariance
            taken, fall = reached.moment - point.moment, gradient - reached.slope.gradient
            point, previous, scoring = reached, scoring, likelihood.scoring_step(reached, reached.slope)
            if (curvature := np.vdot(taken, fall)) > 0:
                history.append(_Move(taken, fall, previous - scoring, float(curvature)))
    scale = np.sqrt(point.moment.diagonal())
    return Maximum(point, step, n_iter, converged, float(np.abs(taken / scale / scale[:, None]).max()))


def _direction(gradient: Floats, scoring: Floats, history: deque[_Move]) -> Floats:
    """The two-loop recursion of L-BFGS, with the scoring step as its first guess.

    That step is linear in the gradient, so past steps stand in for scoring the corrected gradient afresh.
    """
    gradient, step, shares = gradient.copy(), scoring.copy(), []
    for move in reversed(history):
        shares.append(np.vdot(move.taken, gradient) / move.curvature)
        gradient -= shares[-1] * move.gradient_fall
        step -= shares[-1] * move.scoring_fall
    for move, share in zip(history, reversed(shares), strict=True):
        step += (share - np.vdot(move.gradient_fall, step) / move.curvature) * move.taken
    return step


def _line_search(likelihood: Likelihood, point: Point, step: Floats, slope: float) -> Point | None:
    """The longest of a few shortening steps that raises the likelihood, if any does."""
    error = max(np.finfo(point.kind).eps / 4, 1e-14)
    rounding = error * likelihood.n * np.vdot(point.precision.diagonal(), point.moment.diagonal())
    for length in (1, 0.5, 0.2):
        try:
            reached = likelihood.at(point.moment + length * step)
        except np.linalg.LinAlgError:
            continue
        gain = reached.log_likelihood - point.log_likelihood
        # Near the top the gain is lost in rounding, but the slopes at both ends still tell it.
        if gain > rounding or (gain > -rounding and slope + np.vdot(reached.slope.gradient, step) > 0):
            return reached
    return None
