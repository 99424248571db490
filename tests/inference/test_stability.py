import numpy as np
import pandas as pd
import pytest

import smcca
from smcca.inference.fitted import Fitted
from smcca.inference.stability import _is_steady
from tests.examples import cosine, linked


def test_a_pair_equals_two_fits_to_disjoint_families(monkeypatch):
    seen, refit = [], Fitted.refit
    monkeypatch.setattr(Fitted, "refit", lambda self, part: seen.append(part.ids) or refit(self, part))
    X, Y = linked()
    twins = pd.Series(np.arange(400) // 2, X.index)
    row = smcca.stability(smcca.CCA(1), X, Y, groups=twins, sizes=[100], n_repeats=1).curves.iloc[0]
    assert [len(ids) for ids in seen] == [100, 100]
    assert len(set(twins[seen[0]]) | set(twins[seen[1]])) == 100
    a, b = (smcca.CCA(1).fit(X.loc[ids], Y.loc[ids]) for ids in seen)
    axis = np.linalg.eigh(Y.corr())[1][:, -1:]
    expected = {
        "in_sample": (a.correlations_[0] + b.correlations_[0]) / 2,
        "held_out": np.mean([m.score(X.loc[i], Y.loc[i]) for m, i in zip((b, a), seen, strict=True)]),
        "x_weight_similarity": cosine(a.x_weights_, b.x_weights_)[0],
        "y_loading_similarity": cosine(a.y_loadings_, b.y_loadings_)[0],
        "y_pc1_similarity": (cosine(a.y_weights_, axis)[0] + cosine(b.y_weights_, axis)[0]) / 2,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected)


def test_the_curves_converge_as_subsamples_grow():
    result = smcca.stability(smcca.CCA(1), *linked(2_000, 10, 10, strength=0.3), n_repeats=4)
    first, last = result.curves.iloc[0], result.split_half.iloc[0]
    assert result.curves["size"].tolist() == [62, 157, 397, 1_000]
    assert first["in_sample"] > last["in_sample"] > last["held_out"] > first["held_out"]
    assert last["x_weight_similarity"] > first["x_weight_similarity"] + 0.2


def test_on_noise_pls_is_drawn_to_the_first_component_and_cca_is_not():
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((2, 400, 12)) + 2 * rng.standard_normal((2, 400, 1))
    cca, pls = (smcca.stability(model, x, y, sizes=[200]).curves for model in (smcca.CCA(1), smcca.PLS(1)))
    assert cca["x_pc1_similarity"][0] < 0.2 < 0.6 < pls["x_pc1_similarity"][0]


def test_sizes_that_the_cohort_cannot_supply_are_refused():
    with pytest.raises(smcca.DataError, match="at most 200 each"):
        smcca.stability(smcca.CCA(), *linked(), sizes=[201])
    with pytest.raises(smcca.DataError, match="half the cohort"):
        smcca.stability(smcca.CCA(), *linked(50, 15, 15))


@pytest.mark.parametrize(("mean", "steady"), [(0.2, True), (0.42, False), (0.85, False)])
def test_only_a_clearly_unstable_mode_may_stop_with_a_rough_agreement(mean, steady):
    few = [[np.array([0.97, mean + change])] * 2 for change in (-0.14, 0.14) * 3]
    assert _is_steady(few) == steady
    assert _is_steady(few * 10)
