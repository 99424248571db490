"""What a fit did, as opposed to what it was allowed to do."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from smcca.cohort.prepare import Prepared
from smcca.covariance.estimate import Estimate
from smcca.covariance.methods import METHODS
from smcca.models.criteria import Criterion

_MOST_PAIRS = 100


@dataclass(frozen=True)
class Record:
    """What a fit did. A report's methods are written from it."""

    missing: str  # the way of handling gaps that was asked for
    absent_blocks: bool  # whether anyone analysed lacked a block
    scattered_cells: bool  # or a cell of a block that they had
    em: bool  # whether EM ran
    confounds_in_likelihood: bool  # otherwise each variable was regressed on them, where it was observed
    shrinkage: float  # imagined rows with no link, for each row of the overlap
    ridge: tuple[float, ...]  # by side; 1 is PLS
    n_iter: int
    tolerance: float
    converged: bool
    standardised: bool
    reduced: tuple[tuple[str, int, bool], ...]  # wide blocks: name, axes, whether a low-rank fit filled cells
    unmet_blocks: tuple[tuple[str, str], ...]  # pairs whose covariance is what the other variables imply
    unmet_variables: tuple[tuple[Hashable, Hashable], ...]  # the first 100
    kept_missing_confounds: bool  # whether anyone analysed lacked a confound
    weighted: bool
    effective_n: float  # of the overlap: Kish's, or without weights its count

    @classmethod
    def of(cls, missing: str, prepared: Prepared, estimate: Estimate, criterion: Criterion) -> "Record":
        data, method = prepared.residuals, METHODS[missing]
        block = prepared.variables.block
        gappy = np.bincount(block, prepared.observed < data.present.sum(axis=0)[block]) > 0
        weights = (
            prepared.cohort.take(np.flatnonzero(prepared.cohort.in_overlap())).effective_weights()
            if data.weights is not None
            else None
        )
        blocks, variables = prepared.unmet_names()
        return cls(
            missing,
            not data.present.all(),
            bool(gappy.any()),
            estimate.em,
            estimate.em and method.likelihood and data.design.shape[1] > 1,
            estimate.shrinkage,
            criterion.ridge,
            estimate.n_iter,
            estimate.tolerance,
            estimate.converged,
            data.layout.units is None,
            tuple(
                (
                    prepared.steps.blocks[b].name,
                    int(np.sum(data.block == b)),
                    bool(gappy[b]) and method.wide_fill == "low-rank",
                )
                for b in prepared.reduced
            ),
            tuple(blocks),
            tuple(variables[:_MOST_PAIRS]),
            bool(np.isnan(data.design).any()),
            data.weights is not None,
            float(prepared.counts.overlap if weights is None else weights.sum()),
        )
