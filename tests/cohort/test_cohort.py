"""The Cohort's arguments, arrays and display."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import smcca
from smcca import Cohort, DataError
from smcca.cohort.cohort import Origin
from tests.examples import confounds_for, linked, with_gaps

X, Y = linked()
C = confounds_for(X)
BLOCKS = {"diet": X, "lipids": Y}
SIDES = {"X": ["diet"], "Y": ["lipids"]}
ROW = pd.Series(np.arange(400), X.index)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"blocks": X}, "must be a dict"),
        ({"blocks": {"diet": X, "lipids": Y.rename(index=lambda i: -i)}}, "No ID in the block 'diet'"),
        ({"transform": "rank_normal"}, "Did you mean 'rank-normal'"),
        ({"transform": {"deit": "none"}}, "Did you mean 'diet'"),
        ({"adjust": "none"}, "adjust is 'none'"),
        ({"labels": ["Diet"]}, "`labels` is a list"),
        ({"weights": ROW - 1}, "Row 1 of the weights is negative"),
        ({"weights": ROW.astype(float).replace(3, np.inf)}, "Row 4 of the weights is infinite"),
        ({"weights": ROW * 0}, "No participant has a weight"),
        ({"weights": C.site}, "weights holds the text"),
        ({"weights": np.ones(399)}, "399 rows in the weights"),
        ({"sites": C}, "one value per participant in the sites"),
        ({"groups": ROW // 2, "strata": (ROW + 1) // 40}, "more than one of the `strata`"),
        ({"groups": ROW // 2, "strata": ROW % 2}, "more than one of the `strata`"),
    ],
)
def test_bad_arguments_are_refused_at_once(arguments, message):
    with pytest.raises(DataError, match=message):
        Cohort(**{"blocks": BLOCKS} | arguments)


@pytest.mark.parametrize(
    ("sides", "message"),
    [
        ({"X": ["diet"], "Y": ["lipid"]}, "Did you mean 'lipids'"),
        ({"X": "diet", "Y": "diet"}, "listed twice"),
    ],
)
def test_bad_sides_are_refused(sides, message):
    with pytest.raises(DataError, match=message):
        Cohort(BLOCKS).aligned(sides)


def test_arrays_become_frames_that_borrow_the_ids():
    cohort = Cohort({"diet": X, "lipids": Y.to_numpy()}, C.age.to_numpy(), groups=list(ROW // 2))
    assert list(cohort.blocks["lipids"].columns) == [f"lipids_{j}" for j in range(4)]
    assert cohort.groups.index.equals(X.index)
    expected = smcca.CCA().fit(X, Y, C.age).correlations_
    assert_allclose(smcca.CCA().fit_cohort(cohort.as_given().aligned(SIDES)).correlations_, expected)


def test_every_choice_of_sides_has_the_same_rows_and_is_kept():
    cohort = Cohort(
        {"diet": X.iloc[:300], "lipids": Y.iloc[:350], "extra": (X * Y.b0.mean()).add_prefix("e")}
    )
    aligned = cohort.aligned({"Y": ["lipids"], "X": ["diet"]})
    assert aligned.ids.equals(X.index)
    assert aligned.ids.dtype == X.index.dtype
    assert [(block.name, block.side) for block in aligned.blocks] == [("lipids", 0), ("diet", 1)]
    assert cohort.aligned({"Y": "lipids", "X": "diet"}) is aligned


def test_replace_decides_afresh_and_later_edits_to_a_table_change_nothing():
    skewed = np.exp(X)
    cohort = Cohort({"diet": skewed, "lipids": Y})
    assert list(cohort.decisions().transformed) == ["diet"]
    skewed.iloc[0, 0] = -5.0
    changed = replace(cohort, transform={"diet": "none", "lipids": "rank-normal"})
    assert changed.decisions().transformed == {"lipids": list(Y.columns)}
    assert changed.rank_normal == ["lipids"]
    assert_array_equal(changed.aligned().blocks[0].values, np.exp(X))


def test_weights_and_strata_follow_the_ids():
    weights = pd.concat([(ROW + 1.0).iloc[:0:-1], pd.Series({7: 2.0})])
    aligned = Cohort(BLOCKS, weights=weights, strata=(ROW // 100).astype(str)[::-1]).aligned()
    assert_array_equal(aligned.weights, [np.nan, *range(2, 401)])
    assert_array_equal(aligned.strata, ROW // 100)


@pytest.mark.parametrize("two_columns", [False, True])
def test_units_numbered_within_strata_are_nested(two_columns):
    design = pd.DataFrame({"stratum": ROW // 20, "unit": ROW // 10 % 2 + 1})
    cohort = Cohort(BLOCKS, groups=design if two_columns else design.unit, strata=design.stratum)
    assert_array_equal(cohort.aligned().groups, ROW // 10)


def test_labels_fall_back_on_names_and_cover_levels():
    origin = Origin(block_labels={"lipids": "Blood lipids"})
    cohort = Cohort(BLOCKS, labels={"diet": "Diet", "a0": "Fibre", "dx": "Diagnosis"}, origin=origin)
    assert [cohort.block_label(name) for name in BLOCKS] == ["Diet", "Blood lipids"]
    assert [cohort.label(name) for name in ("a0", "a1", "dx=AD")] == ["Fibre", "a1", "Diagnosis: AD"]


def test_the_display_has_counts_but_no_id_value_or_markup():
    ids = pd.Index([f"secret{i}" for i in range(400)])
    blocks = {"<b>": X.set_axis(ids).iloc[:203] + 98765, "late": Y.set_axis(ids).iloc[200:]}
    ledger = pd.DataFrame([("all", "participants", 2, "Withdrew")], columns=Origin().ledger.columns)
    cohort = Cohort(blocks, C.set_axis(ids), origin=Origin(ledger=ledger, notices=["Check the units."]))
    assert "<b>   203  <5" in repr(cohort).replace("<b>    ", "<b>   ")
    for shown in (repr(cohort), cohort._repr_html_()):
        assert all(text in shown for text in ("400 participants", "Withdrew", "Check the units."))
        assert not any(text in shown for text in ("secret", "9876", "north"))
    assert "<b>" not in cohort._repr_html_()


def test_missingness_of_a_weighted_cohort_is_that_of_repeated_rows():
    x, y = with_gaps(X), with_gaps(Y, seed=1)
    weights = 1 + 3 * (x.isna().any(axis=1)).astype(int)
    weighted = smcca.describe_missingness(Cohort({"x": x, "y": y}, weights=weights))
    repeated = smcca.describe_missingness(
        {"x": x.to_numpy().repeat(weights, 0), "y": y.to_numpy().repeat(weights, 0)}
    )
    assert_allclose(weighted.rates[["block_rate", "cell_rate"]], repeated.rates[["block_rate", "cell_rate"]])
    assert weighted.rates.participants["x"] == x.notna().any(axis=1).sum()
    assert "weighted" in repr(weighted)
