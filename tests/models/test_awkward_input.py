"""Each kind of awkward input gives the clean answer or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import smcca
from smcca import CCA, DataError
from smcca.cohort.align import align_sides
from tests.examples import classical_correlations, confounds_for, linked, literal_residuals, with_gaps

X, Y = linked()
C = confounds_for(X)
CLEAN = classical_correlations(X, Y)[:3]


def test_rows_are_joined_by_id():
    stranger = pd.DataFrame(np.nan, [5], Y.columns)
    assert_allclose(CCA().fit(X, pd.concat([Y[::-1], stranger])).correlations_, CLEAN)


@pytest.mark.parametrize("spell", [float, str, " {} ".format, "{}.0".format])
def test_ids_match_however_they_are_spelt(spell):
    assert_allclose(CCA().fit(X, Y.rename(index=spell)[::-1]).correlations_, CLEAN)


def test_leading_zeros_are_part_of_an_id():
    padded = X.rename(index="00{}".format)
    assert CCA().fit(padded, Y.rename(index="00{}".format)).transform(padded).index[0] == "001000"
    with pytest.raises(DataError, match="No ID in the block 'X'"):
        CCA().fit(padded, Y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, pd.concat([Y, Y.iloc[:1]])), "1000 is repeated in the block 'Y'"),
        ((X, Y.rename(index={1003: np.nan})), "Row 4 of the block 'Y' has no ID"),
        ((X.to_numpy(), Y.to_numpy()[1:]), "399 rows in the block 'Y' but 400"),
        ((X, Y[::-1], C.to_numpy()), "the confounds, an array, cannot be matched"),
        ((X, Y, C.reset_index(drop=True)), "No ID in the confounds"),
        ((X.iloc[:203], Y.iloc[200:]), "'X' and 'Y' .* <5 participants"),
        ((X, Y.assign(a2=X.a2)), "both sides.*'a2'"),
        ((X, Y.assign(copy=3 - 2 * X.a2)), "both sides.*'a2'.*'copy'"),
        ((with_gaps(X), with_gaps(Y.assign(total=X.a0 + X.a1), seed=1)), "both sides.*'total'"),
        ((X.assign(age=C.age), Y, C), "'age' .* also a confound"),
        ((X.assign(months=12 * C.age), Y, C), "'months' .* determined by the confounds"),
        ((X, Y.assign(b1=Y.b1.mask(Y.index == 1006, np.inf))), "'b1' of the block 'Y' holds inf in row 7"),
        ((X, Y.assign(b1=Y.b1.astype(object).mask(Y.index == 1006, "<5"))), "'b1' .* '<5' in row 7"),
        ((X, Y, C.assign(age=C.age.astype(object).mask(C.index == 1006, "?"))), r"'age' .* '\?'"),
        ((X, Y, C.assign(age=np.nan)), "400 were dropped for a missing confound"),
        ((X, Y * 0), "No usable variable is left in 'Y'"),
        ((X, None), "Y has no block"),
        ((X, pd.concat([Y, Y.b0], axis=1)), "'b0' is repeated"),
    ],
)
def test_refusals_name_the_cause(arguments, message):
    with pytest.raises(DataError, match=message):
        CCA().fit(*arguments)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 5}, "at most 4 modes"),
        ({"n_components": 3, "n_pcs": 2}, "at most 2 modes"),
        ({"n_components": 0}, "at least 1"),
        ({"missing": "shrunk_em"}, "Did you mean 'shrunk-em'"),
        ({"missing_options": {"maxiter": 3}}, "Did you mean 'max_iter'"),
        ({"rows": "complete"}, "complete-blocks"),
        ({"ridge": 2}, "from 0 to 1"),
        ({"n_pcs": (1, 2, 3)}, "each of the 2 sides"),
        ({"rank_normal": ["Z"]}, "rank_normal"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(DataError, match=message):
        CCA(**settings).fit(X, Y)


def test_the_rank_normal_transform_hides_no_shared_variable():
    with pytest.raises(DataError, match=r"'age' .* also a confound"):
        CCA(rank_normal=True).fit(X.assign(age=C.age), Y, C)


def test_tuning_survives_a_ranked_block_that_was_dropped_whole():
    model = CCA(ridge="cv", rank_normal=["flat"]).fit({"kept": X, "flat": X[["a0"]] * 0}, Y)
    assert list(model.dropped_.block) == ["flat"]


def test_a_name_on_both_sides_with_other_values_is_another_variable():
    assert_allclose(CCA().fit(X, Y.set_axis(X.columns[:4], axis=1)).correlations_, CLEAN)


def test_an_overlap_no_larger_than_the_variables_is_refused_with_remedies():
    x, y = linked(200, 20, 20)
    with pytest.raises(DataError, match=r"Only 43 .* 3 confounds.* 20 \+ 20 .*n_pcs, ridge, or PLS"):
        CCA().fit(x.iloc[:143], y.iloc[100:], confounds_for(x))
    assert CCA(n_pcs=3).fit(x.iloc[:143], y.iloc[100:], confounds_for(x)).correlations_[0] < 0.99


@pytest.mark.parametrize(
    ("missing", "cells"),
    [("shrunk-em", 0), ("shrunk-em", 0.1), ("exact-em", 0.1), ("softimpute+em", 0.1), ("mean+em", 0)],
)
def test_useless_columns_are_dropped_and_redundant_ones_change_nothing(missing, cells):
    x, y = with_gaps(X, 0.2, cells), with_gaps(Y, 0.2, cells, seed=1)
    rare = pd.Series(0.0, X.index).mask(X.index < 1004, 1.0)
    extra = {"flat": 7.0, "empty": np.nan, "total": x.a0 + x.a1 + x.a3, "again": x.a2 * 1000, "rare": rare}
    cluttered = x.assign(**extra).where(x.notna().any(axis=1), axis=0)
    model = CCA(missing=missing).fit(cluttered[["total", *cluttered.columns.drop("total")]], y, C)
    clean = CCA(missing=missing).fit(x, y, C)
    assert set(model.dropped_.variable) == {"flat", "empty", "rare"}
    assert_allclose(model.correlations_, clean.correlations_, atol=1e-9)
    assert_allclose(model.x_loadings_.loc[x.columns].abs(), clean.x_loadings_.abs(), atol=1e-6)
    assert_allclose(model.x_loadings_.loc["again"], model.x_loadings_.loc["a2"])


def test_mean_em_keeps_a_total_with_other_gaps_as_published_and_warns():
    with pytest.warns(UserWarning, match="total is a linear combination of a0 and a1"):
        model = CCA(missing="mean+em").fit(with_gaps(X.assign(total=X.a0 + X.a1)), Y)
    assert model.dropped_.empty


def test_a_total_and_duplicates_are_found_where_no_row_is_complete():
    x, y = linked(3000, 120, 10)
    x = x.assign(total=x.iloc[:, 5:17].sum(axis=1), again=x.a40, once_more=x.a77)
    layout = CCA().prepare(align_sides([with_gaps(x, 0.1, 0.08), y])).residuals.layout
    assert layout.bases[0].shape == (123, 120)
    assert np.count_nonzero(layout.bases[0][120]) == 12


def test_rare_counts_with_gaps_are_not_mistaken_for_redundant():
    rng = np.random.default_rng(0)
    counts = pd.DataFrame(rng.poisson(0.02, (2000, 40)).astype(float))
    cohort = align_sides([with_gaps(counts, 0, 0.2), rng.standard_normal((2000, 3))])
    assert CCA().prepare(cohort).residuals.p == 43


def test_a_variable_that_few_have_makes_no_spurious_mode():
    x, y = linked(3000, 30, 30, strength=0)
    x.iloc[70:, :3] = np.nan
    assert CCA().fit(x, y).correlations_[0] < 0.3


def test_units_and_offsets_change_nothing():
    x, y = with_gaps(X), with_gaps(Y, seed=1)
    moved = CCA().fit(x * [1e6, 1e-4, 1, 1, 1] + [0, 0, 1e9, 0, 0], y, C.assign(age=C.age + 1e9))
    assert_allclose(moved.correlations_, CCA().fit(x, y, C).correlations_, atol=1e-6)


def test_a_site_that_never_measured_a_block_and_collinear_confounds():
    y = Y[C.site != "west"]
    doubled = C.assign(months=12 * C.age, north=C.site == "north", study=1)
    by_hand = literal_residuals(X, C), literal_residuals(y, C.loc[y.index])
    expected = CCA(missing="mean+em").fit(*by_hand).correlations_
    assert_allclose(CCA(missing="mean+em").fit(X, y, doubled).correlations_, expected, atol=1e-8)
    for missing in ("shrunk-em", "exact-em"):
        found = CCA(missing=missing).fit(X, y, doubled).correlations_
        assert_allclose(found, CCA(missing=missing).fit(X, y, C).correlations_, atol=1e-6)
        assert found[0] == pytest.approx(expected[0], abs=0.01)


def test_missing_confounds_are_dropped_and_counted_or_kept():
    gappy = C.assign(age=C.age.mask(C.index < 1030))
    model = CCA().fit(X, Y, gappy)
    assert (model.counts_.missing_confound, model.counts_.analysed) == (30, 370)
    assert_allclose(model.correlations_, CCA().fit(X[30:], Y[30:], C[30:]).correlations_)
    kept = CCA(missing_confounds="keep").fit(X, Y, gappy)
    assert (kept.counts_.analysed, kept.record_.kept_missing_confounds) == (400, True)
    assert CCA(missing="mean", missing_confounds="keep").fit(X, Y, gappy).counts_.analysed == 370


def test_nullable_and_integer_columns_and_lists_are_numbers():
    x = (X * 100).round()
    expected = CCA().fit(x.mask(x > 250), Y).correlations_
    assert_allclose(CCA().fit(x.astype("Int64").mask(x > 250), Y).correlations_, expected)
    assert_allclose(CCA().fit(x.mask(x > 250).to_numpy().tolist(), Y.to_numpy()).correlations_, expected)


@pytest.mark.parametrize("shape", [(100, 600_000), (6_000_000, 1), (1_000_000, 5_000)])
def test_input_past_the_limits_is_refused_before_allocating(shape):
    with pytest.raises(DataError, match="the limit is"):
        smcca.PLS().fit(np.broadcast_to(np.float32(1), shape), np.broadcast_to(1.0, (shape[0], 1)))


def test_too_many_patterns_are_refused_by_a_method_that_cannot_pool_them():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((20_000, 16)) < 0.5, np.nan, rng.standard_normal((20_000, 16)))
    with pytest.raises(DataError, match="patterns of absent blocks"):
        smcca.estimate_covariance({str(j): values[:, j] for j in range(16)}, missing="mean+em")
