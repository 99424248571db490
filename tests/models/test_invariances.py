import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import smcca
from smcca.covariance.methods import METHODS
from tests.examples import confounds_for, linked, with_gaps

MODELS = [smcca.CCA, smcca.PLS, smcca.SparseCCA, lambda **k: smcca.CCA(ridge=0.3, n_pcs=3, **k)]


@pytest.mark.parametrize("missing", [name for name in METHODS if "mice" not in name])
@settings(max_examples=8)
@given(
    seed=st.integers(0, 10**6),
    make=st.sampled_from(MODELS),
    absent=st.sampled_from([0, 0.3]),
    cells=st.sampled_from([0, 0.1]),
)
def test_order_units_and_sides_do_not_matter(missing, seed, make, absent, cells):
    rng = np.random.default_rng(seed)
    x, y = (with_gaps(table, absent, cells, seed + i) for i, table in enumerate(linked(250, 8, 7, seed)))
    confounds = confounds_for(x, seed)
    model = make(n_components=2, missing=missing).fit(x, y, confounds)

    def disguised(table):
        table = table * 10.0 ** rng.integers(-4, 5, table.shape[1])
        return table.iloc[rng.permutation(len(table)), rng.permutation(table.shape[1])]

    renumbered = dict(zip(x.index, rng.permutation(len(x)), strict=True))
    tables = (disguised(y), disguised(x), confounds.iloc[::-1, ::-1])
    other = make(n_components=2, missing=missing).fit(*(table.rename(index=renumbered) for table in tables))
    assert_allclose(other.correlations_, model.correlations_, atol=1e-6)
    assert_allclose(other.y_weights_.loc[x.columns], model.x_weights_, atol=1e-5)
    assert_allclose(other.x_loadings_.loc[y.columns], model.y_loadings_, atol=1e-5)
