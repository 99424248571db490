"""What every format shares: the kinds of model, their settings, and the check of what was read."""

from dataclasses import astuple
from typing import Any

import numpy as np

from smcca.cohort.confounds import Confounds
from smcca.cohort.screening import Screen
from smcca.cohort.terms import held_within
from smcca.models.base import Model, Solution
from smcca.models.cca import CCA, PLS
from smcca.models.criteria import Criterion, Dense, Sparse
from smcca.models.multiset import MultisetCCA
from smcca.models.sparse import SparseCCA

Document = dict[str, Any]

MODELS: dict[str, type[Model]] = {"CCA": CCA, "PLS": PLS, "SparseCCA": SparseCCA, "MultisetCCA": MultisetCCA}
SCREEN = ("max_missing", "max_same", "max_correlation")


def fitted_model(document: Document, solution: Solution) -> Model:
    """The stored settings are the models' public arguments."""
    screen = document["settings"]["screen"]
    settings = document["settings"] | {"screen": screen and Screen(*(screen[key] for key in SCREEN))}
    model = MODELS[document["model"]](**settings)
    model.solution_ = solution
    return model


def criterion_of(stored: Document) -> Criterion:
    if "l1_bound" in stored:
        return Sparse(stored["l1_bound"], stored.get("n_nonzero", (None, None)))
    return Dense(stored["ridge"], stored["n_pcs"])


def check_shapes(solution: Solution) -> None:
    """Raise unless the arrays are finite floats that fit together: compiled code does not check."""
    modes, scorer, steps = solution.modes, solution.scorer, solution.scorer.steps
    design, regression = steps.design, steps.regression
    side = np.repeat([block.side for block in steps.blocks], [len(block.kept) for block in steps.blocks])
    widths, (p, k), n_sides = np.bincount(side), modes.weights.shape, len(solution.sides)
    blank = Confounds(
        design.names, np.full((1, len(design.names)), np.nan), design.levels, terms=design.terms
    )
    q = design.matrix(held_within(blank, sum((block.limits for block in steps.blocks), ()))).shape[1]
    expected: list[tuple[Any, tuple[int, ...]]] = [
        *(
            (array, (p, k))
            for array in (modes.weights, modes.projection, modes.loadings, modes.cross_loadings)
        ),
        (modes.score_covariances, (k, n_sides, n_sides)),
        *((array, (p,)) for array in (regression.shift, regression.scale)),
        (regression.effects, (q, p)),
        (design.centre, (len(design.rotation),)),
    ]
    for width, moment, factors in zip(widths, scorer.moments, scorer.factors, strict=True):
        expected.append(
            (moment, (width + 1,) * 2) if factors is None else (factors, (width, factors.shape[1]))
        )
    for block in steps.blocks:
        if block.kept.dtype.kind != "i" or not 0 <= block.kept.min() <= block.kept.max() < len(block.columns):
            raise ValueError(f"The block {block.name!r} keeps columns that it does not have.")
        for _, each in zip(block.kept, block.rank_normal, strict=True) if block.rank_normal else ():
            expected += [(each.values, each.scores.shape), (each.scores, each.values.shape)] if each else []
    facts = (*astuple(solution.counts), solution.n_iter, solution.converged)
    if not all(isinstance(fact, int) for fact in facts) or any(len(each) != 3 for each in solution.dropped):
        raise ValueError("A count, or a variable that was left out, is of the wrong kind.")
    fit = (
        len(side) == p
        and len(widths) == n_sides
        and (np.diff(side) >= 0).all()
        and (regression.scale > 0).all()
    )
    if not fit or not all(
        a.shape == shape and a.dtype == float and np.isfinite(a).all() for a, shape in expected
    ):
        raise ValueError("The arrays do not fit together.")
