"""Choosing `ridge`, `n_pcs` or `l1_bound` by the held-out correlation of the first mode."""

from collections.abc import Sequence

import numpy as np

from smcca.arrays import Floats
from smcca.cohort.prepare import Prepared
from smcca.cohort.records import Aligned
from smcca.covariance.estimate import Estimate
from smcca.models.criteria import Criterion
from smcca.models.scaling import Scaled
from smcca.models.scoring import Scorer, column_correlations

N_FOLDS = 5
RIDGES = (0.0, 0.01, 0.1, 0.3, 0.6, 0.9, 1.0)
L1_BOUNDS = (0.2, 0.4, 0.6, 0.8, 1.0)  # the grid of Helmer et al. (2020)
_MOST_COMPONENTS = 500


def pc_counts(p: int, fewest: int, rows: int) -> list[int]:
    """Up to eight numbers of principal components, evenly spaced in their logarithm."""
    most = max(min(p, rows // 3, _MOST_COMPONENTS), min(p, fewest))
    return sorted({round(count) for count in np.geomspace(min(fewest, most), most, 8)})


def held_out_first_modes(
    candidates: Sequence[Criterion], prepared: Prepared, estimate: Estimate, test: Aligned
) -> Floats:
    """Each candidate's first mode, from this estimate: its mean correlation between the sides in `test`."""
    layout = prepared.residuals.layout
    scaled = Scaled.of(estimate.for_weights, layout)
    weights = candidates[0].first_weights(candidates, scaled.covariance, layout.sides, scaled.directions)
    pairs = Scorer.of(prepared, estimate).adjusted_rows(test, np.vstack(weights) * scaled.factor[:, None])
    return np.mean([column_correlations(*scores) for _, scores in pairs.values()], axis=0)
