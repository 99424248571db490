"""The in-sample correlation that a model finds in these data once the link between the sides is gone."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from smcca.arrays import Floats
from smcca.cohort.folds import deal
from smcca.inference.fitted import Fitted
from smcca.models.modes import solve_modes
from smcca.models.pmd import ROUGH
from smcca.progress import progress

_MOST_FITS, _FEWEST_FITS = 20, 4
_SMALL = 100_000  # cells; past this, and with many variables, noise hardly varies, so one fit does


def noise_correlations(fitted: Fitted, random_state: int | None = 0) -> Floats:
    """Each mode's mean correlation over refits, with Y's sign flipped in half the families.

    Gaps, families and confounds stay as they are, and so does a tuned setting: the figure is for the model
    that was fitted.
    """
    fitted.count_groups("an estimate of noise")
    rng, prepared, data = np.random.default_rng(random_state), fitted.prepared, fitted.prepared.residuals
    criterion = fitted.model.solution.criterion
    cells = sum(a * b for a, b in combinations(criterion.dimensions(np.bincount(data.side).tolist()), 2))
    count = int(np.clip(-(-600 // cells), _FEWEST_FITS if data.n * data.p < _SMALL else 1, _MOST_FITS))
    correlations = []
    for _ in progress(range(count), "Noise"):
        halves = [deal(prepared.cohort, 2, rng) for _ in fitted.sides[1:]]
        signs = 1 - 2 * np.array([0 * halves[0], *halves], dtype=np.int8).T
        flipped = (
            replace(k, values=k.values * signs[k.rows][:, data.side[k.columns]]) for k in data.patterns
        )
        estimate = fitted.model.estimate(replace(prepared, residuals=replace(data, patterns=tuple(flipped))))
        correlations.append(solve_modes(estimate, data.layout, criterion, fitted.n_modes, ROUGH).correlations)
    return np.mean(correlations, axis=0)
