import numpy as np
import pandas as pd
import pytest

import smcca
from smcca.cohort.align import align_sides
from smcca.inference.cross_validation import cross_validation_of
from smcca.inference.fitted import Fitted
from smcca.inference.groups import comparison_of
from smcca.inference.partial import Sampling
from smcca.simulation.calibration_outcomes import GroupsAndOutcomes, differs


def two_groups(n, links, seed=0, widths=(4, 4)):
    """Sides whose first variables have these correlations with X's first, in the odd and the even rows."""
    rng, group = np.random.default_rng(seed), np.arange(n) % 2
    sides, r = [rng.standard_normal((n, p)) for p in widths], np.array(links)[group]
    for side in sides[1:]:
        side[:, 0] = r * sides[0][:, 0] + np.sqrt(1 - r**2) * side[:, 0]
    return *sides, group


def compared(sides, by, model=None, **design):
    fitted = Fitted.of(model or smcca.CCA(1), align_sides(sides, **design))
    return comparison_of(fitted, cross_validation_of(fitted), by, 199)


def test_opposite_links_that_cancel_when_pooled_are_found():
    x, y, group = two_groups(400, (0.6, -0.6))
    assert abs(np.corrcoef(x[:, 0], y[:, 0])[0, 1]) < 0.1
    assert compared([x, y], group).p_value == 0.005


def test_a_weaker_mode_is_found_along_its_weights_among_many_variables():
    x, y, group = two_groups(3_000, (0.75, 0.62), widths=(60, 60))
    found = compared([x, y], group)
    assert found.p_value <= 0.01
    np.testing.assert_allclose(found.table["r"], [0.75, 0.62], atol=0.05)


def test_scale_gaps_and_confounds_that_differ_by_group_are_no_difference():
    x, y, group = two_groups(10_000, (0.8, 0.8))
    rng, first = np.random.default_rng(1), (group == 0)[:, None]
    age = rng.standard_normal((len(x), 1))
    x, y = (np.where(first, 2 * side + age + 3, side - age) for side in (x, y))
    x[rng.random(x.shape) < 0.3 * first] = np.nan
    y[rng.random(len(y)) < 0.5 * group] = np.nan
    assert compared([x, y], group, confounds=np.column_stack([age, group])).p_value > 0.05
    found = compared([x, y], group, confounds=np.column_stack([age, group, age * first]))
    assert found.p_value > 0.05
    np.testing.assert_allclose(found.table["r"], 0.8, atol=0.03)


@pytest.mark.parametrize("recalled", [lambda x: x > 0, lambda x: abs(x) > 1], ids=["top", "extremes"])
def test_recalling_one_group_by_its_scores_neither_makes_nor_hides_a_difference(recalled):
    for links in ((0.6, 0.6), (0.6, 0.75), (0.6, 0.45)):
        x, y, group = two_groups(30_000, links)
        y[(group == 1) & ~recalled(x[:, 0])] = np.nan
        found = compared([x, y], group)
        assert found.selected
        assert "only the fitted modes" in repr(found)
        assert found.p_value > 0.05 if links[0] == links[1] else found.p_value < 0.001
        np.testing.assert_allclose(found.table["r"], links, atol=0.04)


def test_a_group_too_small_for_its_own_likelihood_is_compared_beside_a_recalled_one():
    x, y, group = two_groups(2_000, (0.6, 0.6))
    y[(group == 1) & (x[:, 0] < 0)] = np.nan
    group[:30:2] = 2
    found = compared([x, y], group)
    assert found.selected
    assert found.table["n"].iloc[-1] == 15
    assert "if it is too small for that, those of its overlap" in found.method


def test_multiset_and_wide_models():
    *sides, group = two_groups(600, (0.8, 0.2), widths=(3, 3, 3))
    found = compared(dict(zip("abc", sides, strict=True)), group, smcca.MultisetCCA(1))
    assert found.p_value == 0.005
    np.testing.assert_allclose(found.table["r"], [(0.8 + 0.8 + 0.64) / 3, (0.2 + 0.2 + 0.04) / 3], atol=0.08)
    x, y, group = two_groups(200, (0.7, -0.7))
    rng = np.random.default_rng(2)
    wide = x @ rng.standard_normal((4, 3_000)) + rng.standard_normal((200, 3_000))
    assert compared([wide, y], group, smcca.CCA(1, n_pcs=4)).p_value == 0.005


def test_small_groups_are_left_out_unnamed_and_a_number_is_refused():
    x, y, group = two_groups(200, (0.6, 0.6))
    labels = pd.Series(np.array(["f", "m"], dtype=object)[group], name="sex")
    labels[:3], labels[3] = "intersex", None
    found = compared([x, y], labels)
    assert (list(found.table["group"]), found.table["n"].sum(), found.n_left_out) == (["f", "m"], 196, 4)
    assert "intersex" not in repr(found)
    assert "group: <5." in " ".join(repr(found).split())
    with pytest.raises(smcca.DataError, match="200 different values"):
        compared([x, y], x[:, 1])


def test_a_variance_is_that_of_the_units_totals_within_strata():
    rng = np.random.default_rng(0)
    unit, values = np.arange(60) // 5, rng.standard_normal(60)
    stratum = np.array([0, 0, 0, 1, 1, 2, 2, 2, 2, 3, 3, 4])
    totals = pd.Series(values).groupby(unit).sum()
    literal = sum(len(t) * t.var() if len(t) > 1 else t.iloc[0] ** 2 for _, t in totals.groupby(stratum))
    variance, freedom = Sampling(np.ones((60, 1)), unit, stratum).variance(values[:, None])
    assert (variance[0], freedom[0]) == (pytest.approx(literal), 8)


def test_false_positives_with_families_that_span_groups():
    scenario, rng = GroupsAndOutcomes(sampling="families"), np.random.default_rng(0)
    assert sum(differs(Fitted.of(smcca.CCA(1), scenario.draw(rng)), scenario, i) for i in range(40)) <= 5
