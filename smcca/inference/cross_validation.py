"""How large is each mode out of sample?"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from smcca.arguments import check_count
from smcca.arrays import Floats, Ints
from smcca.cohort.align import Table, align_sides
from smcca.cohort.confounds import Design
from smcca.cohort.folds import k_folds
from smcca.cohort.records import Aligned
from smcca.errors import DataError
from smcca.inference.fitted import Fitted, each_that_fits, families
from smcca.inference.records import ByMode
from smcca.models.base import Model
from smcca.models.multiset import MultisetCCA, named_sets
from smcca.models.scaling import ratio
from smcca.models.scoring import column_correlations
from smcca.threads import own_threads

_SITE_SPARE_ROWS = 5  # beyond its confounds; with fewer, a site's correlation would be near 1 or -1


@dataclass(frozen=True, repr=False)
class CrossValidation(ByMode):
    """In sample r is too high and held out too low; their average is nearer (Helmer et al. 2020)."""

    correlations: Floats  # (k,) held out: the mean over folds
    in_sample: Floats  # (k,) of the fit to everyone
    noise: Floats  # (k,) pure noise gives a held-out mean of 0, and less than this about 95% of the time
    folds: pd.DataFrame  # repeat, fold, mode, n_train, n_test, in_sample, held_out
    pairs: pd.DataFrame  # held out, pair of sides by mode
    skipped: tuple[Hashable, ...]  # sites with too few participants to score; they are always trained on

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
) -> CrossValidation:
    """Fit every step of `model` to training rows alone, and score the held-out rows that have both sides.

    Families stay together. With `sites`, each site is left out in turn, in place of `n_splits` folds.
    For MultisetCCA, X is the dict of sets, and there is no Y.
    """
    _check_settings(n_splits, n_repeats)
    multiset = isinstance(model, MultisetCCA)
    if multiset and Y is not None:
        raise DataError("MultisetCCA takes one dict of sets and no Y. Pass confounds as `confounds=`.")
    cohort = align_sides(named_sets(X) if multiset else [X, Y], confounds, groups, sites)
    return cross_validation_of(Fitted.of(model, cohort), n_splits, n_repeats, random_state, sites is not None)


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
    scores = each_that_fits(lambda split: _score(fitted, split), splits, "folds", remedy)
    folds = pd.concat([score.table for score in scores], ignore_index=True)
    pairs = np.mean([score.pairs for score in scores], axis=0)
    # Folds are not independent: each pair of them meets twice, once as training and once as test rows,
    # which about doubles the variance of their mean. Repeats reuse the rows, so count for nothing.
    n_folds = len(scores) / folds["repeat"].nunique()
    variance = 2 * np.mean([score.noise_variance for score in scores], axis=0) / n_folds
    names = pd.MultiIndex.from_tuples(list(combinations(cohort.sides, 2)))
    return CrossValidation(
        pairs.mean(axis=0),
        fitted.model.correlations_,
        np.minimum(1.645 * np.sqrt(variance), 1),
        folds,
        pd.DataFrame(pairs, names, fitted.model.mode_labels),
        skipped,
    )


def _check_settings(n_splits: int, n_repeats: int) -> None:
    check_count("n_splits", n_splits, 2)
    check_count("n_repeats", n_repeats)


def _score(fitted: Fitted, split: _Split) -> _Score:
    model, test = fitted.refit(fitted.cohort.take(split.train)), fitted.cohort.take(split.test)
    with own_threads():
        pairs = model.solution.scorer.adjusted_rows(test, model.solution.modes.projection).values()
        held_out = np.array([column_correlations(*scores) for _, scores in pairs])
        variances = [fisher_variance(test, rows, *scores) for rows, scores in pairs]
    columns = {
        "repeat": split.repeat,
        "fold": split.fold,
        "mode": model.mode_labels,
        "n_train": model.counts_.analysed,
        "n_test": len(np.unique(np.concatenate([rows for rows, _ in pairs]))),
        "in_sample": model.correlations_,
        "held_out": held_out.mean(axis=0),
    }
    return _Score(pd.DataFrame(columns), held_out, np.mean(variances, axis=0) / len(variances))


def fisher_variance(test: Aligned, rows: Ints, u: Floats, v: Floats) -> Floats:
    """The variance of arctanh(r) of held-out scores, with families as the units; for noise, that of r."""
    m, family = len(rows), families(test, rows)
    freedom = m - _design_width(test, rows)
    u, v = ratio(u, np.linalg.norm(u, axis=0)), ratio(v, np.linalg.norm(v, axis=0))
    r = np.einsum("nk,nk->k", u, v)
    totals = np.zeros((family.max() + 1, len(r)))
    np.add.at(totals, family, u * v - r * (u**2 + v**2) / 2)
    # Few families give a noisy estimate, so independent rows set a floor.
    robust = ratio(np.sum(totals**2, axis=0), (1 - r**2) ** 2) * len(totals) / max(len(totals) - 1, 1)
    return np.maximum(robust * m / (freedom + 1), 1 / freedom)


def _design_width(cohort: Aligned, rows: Ints) -> int:
    return 1 + Design.fit(cohort.confounds.take(rows)).rotation.shape[1]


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
    family = families(cohort, np.arange(len(cohort)))
    for site in sites:
        test = np.asarray(cohort.sites == site)
        train = ~np.isin(family, family[test]) & (cohort.sites.codes >= 0)
        yield _Split(1, site, np.flatnonzero(train), np.flatnonzero(test))
