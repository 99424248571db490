import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm, rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import smcca
from smcca.cohort.align import align_sides
from smcca.cohort.folds import k_folds
from smcca.cohort.ids import canonical_ids
from tests.examples import linked, with_gaps


def test_id_spellings():
    given = pd.Index([17, 17.0, " 17", "17.00", "007", "1e+05", "A1.0", 2.5, None], dtype=object)
    assert list(canonical_ids(given)) == ["17", "17", "17", "17", "007", "100000", "A1.0", "2.5", ""]
    assert list(canonical_ids(pd.Index(["3.00e+01", "\uff11\uff17"]))) == ["30", "17"]


def test_rank_normal_is_bloms_transform_and_keeps_ties():
    x, y = linked()
    x = with_gaps(np.exp(x).round())
    ranks = rankdata(x, axis=0, nan_policy="omit")
    by_hand = pd.DataFrame(norm.ppf((ranks - 3 / 8) / (x.count().to_numpy() + 1 / 4)), x.index, x.columns)
    model, expected = smcca.CCA(rank_normal=["X"]).fit(x, y), smcca.CCA().fit(by_hand, y)
    assert_allclose(model.correlations_, expected.correlations_)
    assert_allclose(model.transform(x.head(20)), expected.transform(by_hand.head(20)))


def test_screen_drops_mostly_missing_nearly_constant_and_nearly_duplicated_variables():
    x, y = linked()
    noise = np.random.default_rng(0).standard_normal(len(x))
    near = (x.a0 + 0.01 * noise).mask(x.index < 1005)
    x = x.assign(thin=x.a1.where(x.index < 1150) + noise, flat=1.0 * (noise > 1.5), near=near)
    reasons = smcca.CCA(screen=smcca.Screen(0.5, 0.9, 0.98)).fit(x, y).dropped_.set_index("variable").reason
    assert reasons.to_dict() == {
        "thin": "missing in more than 50% of its block",
        "flat": "the same value in at least 90% of participants",
        "near": "correlates above 0.98 with a0",
    }


def test_folds_keep_families_together_and_share_out_the_overlap():
    x, y = linked()
    families = pd.Series(np.arange(300) // 3, x.index[:300])  # the rest have no relatives
    cohort = align_sides([x, y.iloc[::4]], groups=families)
    folds = list(k_folds(cohort, 5, np.random.default_rng(0)))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(400))
    for train, test in folds:
        assert not set(cohort.groups[train]) & set(cohort.groups[test])
        assert cohort.in_overlap()[test].sum() == 20


def test_missingness_matches_direct_counts_and_scikit_learns_auc():
    data = smcca.simulate_cohort(n=6000, px=4, py=3, p_confounds=0)
    result = smcca.describe_missingness({"x": data.X.dropna(how="all"), "y": data.Y}, data.confounds)
    has_x, has_y = data.X.notna().any(axis=1), data.Y.notna().any(axis=1)
    assert_allclose(result.rates.block_rate, [1 - has_x.mean(), 1 - has_y.mean()])
    assert result.rates.cell_rate["y"] == pytest.approx(data.Y[has_y].isna().mean(axis=None))
    assert result.overlap.loc["x", "y"] == (has_x & has_y).sum()
    assert result.patterns.set_index(["x", "y"]).participants[True, False] == (has_x & ~has_y).sum()
    expected = cross_val_score(LogisticRegression(), data.confounds, has_x, scoring="roc_auc").mean()
    assert result.auc["x"] == pytest.approx(expected, abs=0.005)


def test_the_auc_is_held_out():
    rng = np.random.default_rng(0)
    block = with_gaps(pd.DataFrame(rng.standard_normal((600, 2))), absent=0.5)
    assert smcca.describe_missingness(block, rng.standard_normal((600, 100))).auc.iloc[0] < 0.58
