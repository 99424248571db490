"""How large is each mode out of sample?"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from smcca.algebra import ratio
from smcca.arguments import check_count
from smcca.arrays import Floats, Ints
from smcca.cohort.align import Table
from smcca.cohort.confounds import Design
from smcca.cohort.folds import k_folds
from smcca.cohort.records import Aligned
from smcca.display import count_text
from smcca.errors import DataError
from smcca.inference.fitted import Fitted, refusal_or, those_that_fit
from smcca.inference.matching import matched_projection
from smcca.inference.records import ByMode
from smcca.limits import check_limit
from smcca.models.base import Model
from smcca.models.modes import standard_deviations
from smcca.models.scoring import column_correlations
from smcca.models.settings import is_cv

_SITE_SPARE_ROWS = 5  # beyond its confounds; with fewer, a site's correlation would be near 1 or -1


@dataclass(frozen=True, repr=False)
class CrossValidation(ByMode):
    """In sample r is too high and held out too low; their average is nearer (Helmer et al. 2020)."""

    correlations: Floats  # (k,) held out: the mean over folds
    in_sample: Floats  # (k,) of the fit to everyone
    noise: Floats  # (k,) pure noise gives a held-out mean of 0, and less than this about 95% of the time
    folds: pd.DataFrame  # repeat, fold, mode, n_train, n_test, in_sample, held_out, and any tuned setting
    pairs: pd.DataFrame  # held out, pair of sides by mode
    skipped: tuple[Hashable, ...]  # sites with too few participants to score; they are always trained on
    # The rest are of the first repeat, with each fold's modes in the order and with the signs of the fit's.
    fold: Ints  # (analysed,) the fold that held each participant out, from 0; -1 if none did
    projections: Floats  # (folds, p, k) each fold's weights, on the residuals of the fit to everyone
    scores: Floats  # (analysed, sides, k) held out, in units of their training SD; NaN without that side

    _MEANINGS = {  # noqa: RUF012
        "in_sample": "Of the fit to everyone: too high by overfitting.",
        "held_out": "Of new participants' scores as observed: too low by overfitting and by gaps.",
        "average": "Of those two.",
        "noise_95": "A held-out value that pure noise exceeds about one time in 20.",
    }

    @property
    def average(self) -> Floats:
        return (self.in_sample + self.correlations) / 2

    def _columns(self) -> dict[str, np.ndarray]:
        return {
            "in_sample": self.in_sample,
            "held_out": self.correlations,
            "average": self.average,
            "noise_95": self.noise,
        }

    def _title(self) -> str:
        skipped = f"; too small to score: {', '.join(map(str, self.skipped))}" if self.skipped else ""
        return f"Correlations over {len(self.folds) // len(self.correlations)} folds{skipped}"


@dataclass(frozen=True)
class _Split:
    repeat: int
    fold: Hashable
    train: Ints
    test: Ints


@dataclass(frozen=True)
class _Score:
    table: pd.DataFrame
    pairs: Floats  # (pairs of sides, k)
    noise_variance: Floats  # (k,) of their mean
    split: _Split
    projection: Floats
    scores: Floats  # (test rows, sides, k)


def cross_validate(
    model: Model,
    X: Table,
    Y: Table = None,
    confounds: Table = None,
    groups: Table = None,
    sites: Table = None,
    n_splits: int = 5,
    n_repeats: int = 1,
    random_state: int | None = 0,
    *,
    weights: Table = None,
) -> CrossValidation:
    """Fit every step of `model` to training rows alone, and score the held-out rows that have both sides.

    Parameters
    ----------
    model : CCA, PLS, SparseCCA or MultisetCCA
    X, Y : array, DataFrame, or dict of them
        For MultisetCCA, X is the dict of sets and there is no Y.
    confounds, groups, sites, weights : array or pandas object, optional
        Groups stay together. With sites, each is left out in turn, in place of `n_splits` folds.
    n_splits, n_repeats, random_state : int

    Returns
    -------
    CrossValidation
        With the held-out ``correlations``, those ``in_sample``, and a table of the ``folds``.

    Examples
    --------
    >>> import smcca
    >>> data = smcca.simulate_cohort(n=500, px=4, py=3, sigma_u=0.5)  # synthetic
    >>> len(smcca.cross_validate(smcca.CCA(1), data.X, data.Y, data.confounds).folds)
    5
    """
    _check_settings(n_splits, n_repeats)
    fitted = Fitted.of_sides(model, X, Y, confounds, groups, sites, weights=weights)
    return cross_validation_of(fitted, n_splits, n_repeats, random_state, sites is not None)


def cross_validation_of(
    fitted: Fitted, n_splits: int = 5, n_repeats: int = 1, random_state: int | None = 0, by_site: bool = False
) -> CrossValidation:
    """`cross_validate` for a fit that the caller already has. Only `in_sample` comes from that fit."""
    _check_settings(n_splits, n_repeats)
    cohort, rng = fitted.cohort, np.random.default_rng(random_state)
    if by_site:
        scored, skipped = _sites_to_score(fitted)
        splits, remedy = _site_splits(cohort, scored), "Merge small sites, or use K folds."
    else:
        splits = (
            _Split(repeat + 1, fold + 1, *rows)
            for repeat in range(n_repeats)
            for fold, rows in enumerate(k_folds(cohort, n_splits, rng))
        )
        skipped, remedy = (), "Try another n_splits: more leaves more to train on, fewer more to score."
    remedy = f"The overlap has {count_text(len(fitted.overlap))} participants. {remedy}"
    count = len(scored) if by_site else n_splits * n_repeats
    attempts = fitted.refits(refusal_or(lambda split: _score(fitted, split)), splits)
    scores = those_that_fit(attempts, "folds", remedy, count)
    folds = pd.concat([score.table for score in scores], ignore_index=True)
    pairs = np.mean([score.pairs for score in scores], axis=0)
    # Folds are not independent: each pair of them meets twice, once as training and once as test rows,
    # which about doubles the variance of their mean. Repeats reuse the rows, so count for nothing.
    n_folds = len(scores) / folds["repeat"].nunique()
    variance = 2 * np.mean([score.noise_variance for score in scores], axis=0) / n_folds
    names = pd.MultiIndex.from_tuples(list(combinations(cohort.sides, 2)))
    first = [score for score in scores if score.split.repeat == scores[0].split.repeat]
    fold, held = np.full(len(cohort), -1), np.full((len(cohort), len(cohort.sides), fitted.n_modes), np.nan)
    for number, score in enumerate(first):
        fold[score.split.test], held[score.split.test] = number, score.scores
    return CrossValidation(
        pairs.mean(axis=0),
        fitted.model.correlations_,
        np.minimum(1.645 * np.sqrt(variance), 1),
        folds,
        pd.DataFrame(pairs, names, fitted.model.mode_labels),
        skipped,
        fold[fitted.prepared.rows],
        np.array([score.projection for score in first]),
        held[fitted.prepared.rows],
    )


def _check_settings(n_splits: int, n_repeats: int) -> None:
    check_count("n_splits", n_splits, 2)
    check_count("n_repeats", n_repeats)
    check_limit("folds", n_splits * n_repeats)


def _score(fitted: Fitted, split: _Split) -> _Score:
    found = fitted.held_out(split.train, split.test)
    model, pairs = found.model, list(found.pairs.values())
    criterion = model.solution.criterion
    held_out = np.array([column_correlations(*scores) for _, scores in pairs])
    variances = [fisher_variance(found.test, rows, *scores) for rows, scores in pairs]
    tuned = [name for name in criterion.settings if is_cv(getattr(model, name, None))]
    columns = {
        "repeat": split.repeat,
        "fold": split.fold,
        "mode": model.mode_labels,
        "n_train": model.counts_.analysed,
        "n_test": len(np.unique(np.concatenate([rows for rows, _ in pairs]))),
        "in_sample": model.correlations_,
        "held_out": held_out.mean(axis=0),
        **{name: ", ".join(f"{value:g}" for value in criterion.settings[name]) for name in tuned},
    }
    projection, order, signs = matched_projection(fitted.model, model)
    sd = standard_deviations(model.solution.modes.score_covariances).T
    scores = ratio(np.stack(found.scores, axis=1), sd)[..., order] * signs
    variance = np.mean(variances, axis=0) / len(variances)
    return _Score(pd.DataFrame(columns), held_out, variance, split, projection, scores)


def fisher_variance(test: Aligned, rows: Ints, u: Floats, v: Floats) -> Floats:
    """The variance of arctanh(r) of held-out scores, with families as the units; for noise, that of r."""
    m, family = len(rows), test.families(rows)
    freedom = m - _design_width(test, rows)
    u, v = ratio(u, np.linalg.norm(u, axis=0)), ratio(v, np.linalg.norm(v, axis=0))
    r = np.einsum("nk,nk->k", u, v)
    totals = np.zeros((family.max() + 1, len(r)))
    np.add.at(totals, family, u * v - r * (u**2 + v**2) / 2)
    # Few families give a noisy estimate, so independent rows set a floor.
    robust = ratio(np.sum(totals**2, axis=0), (1 - r**2) ** 2) * len(totals) / max(len(totals) - 1, 1)
    return np.maximum(robust * m / (freedom + 1), 1 / freedom)


def _design_width(cohort: Aligned, rows: Ints) -> int:
    return Design.fit(cohort.confounds.take(rows))[1].shape[1]


def _sites_to_score(fitted: Fitted) -> tuple[list[Hashable], tuple[Hashable, ...]]:
    """The sites with enough participants for every pair of sides, and the rest."""
    cohort = fitted.prepared.cohort
    if cohort.sites is None:
        raise DataError("Leaving one site out needs `sites`, a label for each participant.")
    has_side = cohort.has_side()
    scored: list[Hashable] = []
    skipped: list[Hashable] = []
    for site in cohort.sites.remove_unused_categories().categories:
        here = np.asarray(cohort.sites == site)
        both = (np.flatnonzero(here & a & b) for a, b in combinations(has_side.T, 2))
        enough = all(
            len(rows) and len(rows) >= _design_width(cohort, rows) + _SITE_SPARE_ROWS for rows in both
        )
        (scored if enough else skipped).append(site)
    if len(scored) < 2:
        raise DataError(
            f"Of {len(scored) + len(skipped)} sites, {len(scored)} have enough participants with both sides "
            "to be scored, and leaving one out needs 2. Merge small sites, or leave out `sites`."
        )
    return scored, tuple(skipped)


def _site_splits(cohort: Aligned, sites: list[Hashable]) -> Iterator[_Split]:
    """Training leaves out the site, its participants' relatives, and anyone whose site is unknown."""
    assert cohort.sites is not None
    family = cohort.families()
    for site in sites:
        test = np.asarray(cohort.sites == site)
        train = ~np.isin(family, family[test]) & (cohort.sites.codes >= 0)
        yield _Split(1, site, np.flatnonzero(train), np.flatnonzero(test))
