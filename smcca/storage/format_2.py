"""Format 2. Its keys are those that are spelt out here, whatever the classes' fields are called.

A variable's standardised residual is (value - intercept - (confound columns - centre) @ slopes) / scale.
The confound columns are each numeric confound, an indicator for each level of the others, and the terms'.
"""

from typing import Any

import numpy as np

from smcca.cohort.categories import Coding
from smcca.cohort.confounds import Design
from smcca.cohort.deconfound import Regression
from smcca.cohort.disclosure import effects_by_column
from smcca.cohort.prepare import Counts
from smcca.cohort.rank_normal import RankNormal
from smcca.cohort.steps import BlockSteps, Steps
from smcca.cohort.terms import Absent, Categories, Indicators, Linear, Product, Spline
from smcca.models.base import Model, Solution
from smcca.models.fingerprint import count_bins
from smcca.models.modes import Modes
from smcca.models.record import Record
from smcca.models.scoring import Scorer
from smcca.storage.anonymous import anonymous
from smcca.storage.parts import MODELS, SCREEN, Document, criterion_of, fitted_model


def _same(keys: str) -> dict[str, str]:
    return {key: key for key in keys.split()}


# For each plain record, the field that each stored key fills. A renamed field changes only the right side.
FIELDS: dict[type, dict[str, str]] = {
    Modes: _same("weights projection loadings cross_loadings score_covariances covariance_shares"),
    Counts: _same("enrolled no_block no_weight missing_confound incomplete_blocks analysed overlap"),
    Record: _same(
        "missing absent_blocks scattered_cells em confounds_in_likelihood shrinkage ridge n_iter tolerance "
        "converged standardised reduced unmet_blocks unmet_variables kept_missing_confounds weighted "
        "effective_n"
    ),
    Coding: _same("variable levels ordered"),
    Absent: {"confound": "name"},
    Categories: {"confound": "name", "values": "values"},
    Indicators: {"confound": "name", "levels": "levels"},
    Linear: {"confound": "name", "centre": "centre"},
    Spline: {"confound": "name", "knots": "knots"},
}
_TERMS = {
    "absent": Absent,
    "categories": Categories,
    "indicators": Indicators,
    "linear": Linear,
    "spline": Spline,
}


def _stored(record: Any) -> Document:
    return {key: getattr(record, field) for key, field in FIELDS[type(record)].items()}


def _built(kind: type, stored: Document) -> Any:
    return kind(**{field: stored[key] for key, field in FIELDS[kind].items()})


def write(model: Model) -> Document:
    solution = anonymous(model.solution)
    scorer, steps, criterion = solution.scorer, solution.scorer.steps, solution.criterion
    design, (slopes, intercept) = steps.design, effects_by_column(steps)
    settings = {name: list(v) if isinstance(v, np.ndarray) else v for name, v in model.get_params().items()}
    return {
        "model": next(name for name, kind in MODELS.items() if isinstance(model, kind)),
        "settings": settings
        | {"screen": model.screen and {key: getattr(model.screen, key) for key in SCREEN}},
        "criterion": {key: criterion.settings[key] for key in ("l1_bound", "n_nonzero")}
        if criterion.name == "sparse"
        else {"ridge": criterion.ridge, "n_pcs": criterion.n_pcs},
        "sides": [
            {"name": name, "second_moment": moment, "factors": factors}
            for name, moment, factors in zip(solution.sides, scorer.moments, scorer.factors, strict=True)
        ],
        "blocks": [_write_block(block) for block in steps.blocks],
        "confounds": {
            "names": design.names,
            "levels": design.levels,
            "terms": [_write_term(term) for term in design.terms],
            "centre": design.centre,
            "slopes": slopes,
            "keep_missing": steps.keep_missing_confounds,
        },
        "intercept": intercept,
        "scale": steps.regression.scale,
        "modes": _stored(solution.modes),
        "dropped": solution.dropped,
        "counts": _stored(solution.counts),
        "iterations": solution.n_iter,
        "converged": solution.converged,
        "record": solution.record and _stored(solution.record),
        "fingerprint": solution.fingerprint,
    }


def read(stored: Document) -> Model:
    confounds, sides = stored["confounds"], stored["sides"]
    centre, terms = confounds["centre"], tuple(map(_read_term, confounds["terms"]))
    steps = Steps(
        tuple(map(_read_block, stored["blocks"])),
        Design(confounds["names"], confounds["levels"], centre, np.eye(len(centre)), terms),
        Regression(stored["intercept"], np.pad(confounds["slopes"], ((1, 0), (0, 0))), stored["scale"]),
        confounds["keep_missing"],
    )
    solution = Solution(
        sides=tuple(side["name"] for side in sides),
        side=np.repeat([block.side for block in steps.blocks], [len(block.kept) for block in steps.blocks]),
        criterion=criterion_of(stored["criterion"]),
        modes=_built(Modes, stored["modes"]),
        scorer=Scorer(steps, *(tuple(side[key] for side in sides) for key in ("second_moment", "factors"))),
        dropped=stored["dropped"],
        counts=_built(Counts, stored["counts"]),
        n_iter=stored["iterations"],
        converged=stored["converged"],
        record=stored["record"] and _built(Record, stored["record"]),
        fingerprint=stored["fingerprint"],
    )
    sketch = solution.fingerprint
    if sketch is not None and (
        sketch.dtype.kind != "i" or sketch.shape != (count_bins(solution.counts.overlap),)
    ):
        raise ValueError("The fingerprint is not that of so many participants.")
    return fitted_model(stored, solution)


def _write_block(block: BlockSteps) -> Document:
    return {
        "name": block.name,
        "side": block.side,
        "columns": block.columns,
        "kept": block.kept,
        "categories": [_stored(coding) for coding in block.codings],
        "confound_limits": block.limits,
        "quantiles": _write_maps(block.rank_normal) if any(block.rank_normal or ()) else None,
    }


def _read_block(stored: Document) -> BlockSteps:
    maps = stored["quantiles"] and _read_maps(stored["quantiles"])
    codings = tuple(_built(Coding, coding) for coding in stored["categories"])
    return BlockSteps(
        stored["name"],
        stored["side"],
        stored["columns"],
        stored["kept"],
        maps,
        codings,
        stored["confound_limits"],
    )


def _write_maps(maps: Any) -> Document:
    """All of a block's knots in two arrays. A kept column with no knots is not transformed."""
    return {
        "knots": np.array([len(each.values) if each else 0 for each in maps]),
        "values": np.concatenate([each.values for each in maps if each]),
        "scores": np.concatenate([each.scores for each in maps if each]),
    }


def _read_maps(stored: Document) -> tuple[RankNormal | None, ...]:
    ends = np.cumsum(stored["knots"])
    if not ends[-1] == len(stored["values"]) == len(stored["scores"]):
        raise ValueError("The knots do not add up.")
    pairs = zip(*(np.split(stored[key], ends[:-1]) for key in ("values", "scores")), strict=True)
    return tuple(RankNormal(values, scores) if len(values) else None for values, scores in pairs)


def _write_term(term: Any) -> Document:
    if isinstance(term, Product):
        return {"kind": "product", "factors": [_write_term(term.first), _write_term(term.second)]}
    return {"kind": {kind: name for name, kind in _TERMS.items()}[type(term)], **_stored(term)}


def _read_term(stored: Document) -> Any:
    if stored["kind"] == "product":
        return Product(*map(_read_term, stored["factors"]))
    return _built(_TERMS[stored["kind"]], stored)
