"""Frames that mislead are refused by name, by a Cohort and by an estimator; their honest twins pass."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import smcca
from smcca import CCA, Cohort, DataError
from smcca.cohort.align import align_sides
from smcca.cohort.misleading import participants_are_rows
from tests.examples import classical_correlations, confounds_for, linked

X, Y = linked()
C = confounds_for(X)
RNG = np.random.default_rng(0)
TRIALS = pd.MultiIndex.from_product([range(40), range(10)], names=["subject", "trial"])
GENES = [f"gene{i}" for i in range(300)]
PROFILE = RNG.normal(8, 2, (300, 1))


def omics(columns, profile=PROFILE, rows=GENES):
    return [pd.DataFrame(profile + RNG.normal(size=(300, len(columns))), rows, columns) for _ in "xy"]


def fit(x, y, confounds=None, groups=None):
    return CCA().fit(x, y, confounds, groups)


def cohort(x, y, confounds=None, groups=None):
    return Cohort({"X": x, "Y": y}, confounds, groups)


MISLEADING = {
    "pandas's counter": (
        (X.assign(**{"Unnamed: 0": RNG.permutation(400)}), Y),
        "'Unnamed: 0' .* row counter",
    ),
    "R's counter, filtered": ((X.assign(X=np.arange(1, 401)).iloc[::2], Y), "'X' of the block 'X' is an ID"),
    "a family ID": ((X, Y.assign(FID=RNG.permutation(400) // 2 * 31)), "'FID' of the block 'Y' is an ID"),
    "the index again": ((X.assign(number=X.index)[::-1], Y), "'number' .* is an ID"),
    "an ID left in": ((X.reset_index(), Y.reset_index()), "'id' .* is an ID"),
    "a text ID": ((X.assign(name=[f"p{i}" for i in range(400)]), Y), "'name' .* looks like an ID"),
    "a text ID as a confound": ((X, Y, C.assign(code=[f"p{i}" for i in range(400)])), "'code' .* like an ID"),
    "a numeric ID as a confound": ((X, Y, C.assign(eid=X.index * 7)), "'eid' of the confounds is an ID"),
    "decimal commas": ((X.assign(a0=X.a0.map("{:.0f},5".format)), Y), "'a0' .* holds the text"),
    "unequal row numbers": (
        (X.reset_index(drop=True), Y.iloc[3:].reset_index(drop=True)),
        "400 rows in the block 'X' but 397 .* default row numbers",
    ),
    "row numbers against IDs": ((X.reset_index(drop=True), Y.rename(index=lambda i: i - 999)), "default row"),
    "trials": ((X.set_axis(TRIALS), Y.set_axis(TRIALS)), "several rows .* 'subject'"),
    "genes as rows": (omics([f"k{j}" for j in range(30)]), "transpose"),
    "standardised genes as rows": (omics([f"TCGA-A{j}" for j in range(30)], 0), "transpose"),
}


@pytest.mark.parametrize("call", [fit, cohort])
@pytest.mark.parametrize(("arguments", "message"), MISLEADING.values(), ids=MISLEADING)
def test_a_misleading_frame_is_refused_by_name(call, arguments, message):
    with pytest.raises(DataError, match=message):
        call(*arguments)


def measured(frame, name):
    frame.attrs["measured"] = [name]
    return frame


SITES = pd.MultiIndex.from_arrays([C.site, X.index])
HONEST = {
    "ranks": (X.rank(), Y),
    "sorted volumes": (X.assign(a0=(X.a0 * 1e6).round()).sort_values("a0"), Y),
    "names that end in id": (X.assign(ID=1.0 * (X.a0 > 0), **{"URIC ACID": (X.a1**3 * 99).round()}), Y),
    "a counter asked for by name": (measured(X.assign(day=np.arange(400)), "day"), Y),
    "run order as a confound": (X, Y, C.assign(run=np.arange(400))),
    "row numbers with rows dropped": (X.reset_index(drop=True), Y.reset_index(drop=True).drop([3, 9])),
    "trials with groups": (X.set_axis(TRIALS), Y.set_axis(TRIALS), None, TRIALS.get_level_values("subject")),
    "site and subject": (X.set_axis(SITES), Y.set_axis(SITES)),
    "the same items at two visits": omics([f"item{j}" for j in range(30)], PROFILE / 2),
}


@pytest.mark.parametrize("arguments", HONEST.values(), ids=HONEST)
def test_an_honest_frame_passes(arguments):
    assert len(fit(*arguments).x_weights_) == arguments[0].shape[1]
    assert list(cohort(*arguments).aligned().blocks[0].columns) == list(arguments[0].columns)


KIND = pd.cut(Y.b0, [-np.inf, -1, 0, 1, np.inf], labels=False).map({0: 2, 1: 4, 2: 1, 3: 3})


@pytest.mark.parametrize(
    "kind", [KIND.astype("category"), KIND.map("type {}".format)], ids=["numbers", "text"]
)
def test_categories_get_an_indicator_for_each_level(kind):
    x = X.assign(kind=kind)
    expected = classical_correlations(X.join(pd.get_dummies(KIND, drop_first=True).astype(float)), Y)
    assert_allclose(CCA().fit(x, Y).correlations_, expected[:3])
    assert cohort(x, Y).aligned().blocks[0].columns[5:] == tuple(f"kind={k}" for k in sorted(set(kind)))


def test_ordered_levels_keep_their_order_and_rare_ones_are_not_named():
    grade = pd.Categorical(["low", "high", None, "mid"] * 3, ["low", "mid", "high"], ordered=True)
    dose = pd.Categorical([0, 5, 20] * 4, ordered=True)
    frame = pd.DataFrame({"grade": grade, "dose": dose, "job": ["nurse"] * 6 + [*"abcde", " "]})
    (block,) = align_sides([frame]).blocks
    assert block.columns == ("grade", "dose", "job=nurse", "job=(other)")
    expected = [[0, 0, 1, 0], [2, 5, 1, 0], [np.nan, 5, 0, 1], [1, 20, np.nan, np.nan]]
    assert_array_equal(block.values[[0, 1, 10, 11]], expected)
    assert align_sides([frame[:9]]).blocks[0].columns[2:] == ("job=nurse",)


def test_blocks_need_not_meet_each_other():
    blocks = {"metals": X.iloc[:200, :2], "caffeine": X.iloc[200:, 2:]}
    assert len(Cohort(blocks | {"blood": Y}).ids) == 400
    assert smcca.describe_missingness(blocks).overlap.loc["metals", "caffeine"] == 0


def test_float_frames_are_not_copied():
    assert np.shares_memory(cohort(X, Y).aligned().blocks[0].values, X.to_numpy())


@pytest.mark.parametrize(
    "columns",
    [
        pd.IntervalIndex.from_arrays(range(8), range(3, 11)),
        pd.MultiIndex.from_product([["l", "r"], range(4)]),
    ],
)
def test_columns_of_any_kind_are_not_taken_for_the_numbered_ones_beside_them(columns):
    values = np.random.default_rng(0).standard_normal((50, 14))
    blocks = {"a": pd.DataFrame(values[:, :6]), "b": pd.DataFrame(values[:, 6:], columns=columns)}
    participants_are_rows(blocks)
    with pytest.raises(DataError, match="look like samples"):
        participants_are_rows(dict.fromkeys("ab", blocks["b"].rename_axis(index="gene")))
