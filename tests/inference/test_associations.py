import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import smcca
from smcca.inference.associations import associations_of
from smcca.inference.cross_validation import cross_validation_of
from smcca.inference.fitted import Fitted
from smcca.inference.many_outcomes import step_down
from smcca.simulation.calibration_outcomes import GroupsAndOutcomes, associates
from tests.examples import confounds_for, linked, with_gaps


def analysed(blocks, model=None, **design):
    cohort = smcca.Cohort(blocks, transform="none", adjust="as-given", **design)
    fitted = Fitted.of(model or smcca.CCA(2), cohort.aligned())
    return fitted, cross_validation_of(fitted)


@pytest.fixture(scope="module")
def study():
    X, Y = linked()
    confounds = confounds_for(X)
    fitted, held_out = analysed({"X": with_gaps(X), "Y": with_gaps(Y, seed=1)}, confounds=confounds)
    return X, confounds, fitted, held_out


def noise(index, columns, seed=0):
    return pd.DataFrame(
        np.random.default_rng(seed).standard_normal((len(index), len(columns))), index, columns
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_r_is_the_partial_correlation_over_the_rows_that_have_the_outcome(weighted):
    X, Y = linked()
    confounds = confounds_for(X)
    weights = np.exp(noise(X.index, ["w"], 5)["w"] * weighted)
    fitted, held_out = analysed(
        {"X": with_gaps(X), "Y": Y}, confounds=confounds, weights=weights if weighted else None
    )
    outcome = (X["a0"] + noise(X.index, ["e"])["e"] + 1e5).where(
        (X["a1"] > 0) & (confounds["site"] != "west")
    )
    table = associations_of(fitted, held_out, outcome.iloc[::-1], 19, adjust="as-given").table
    assert len(table) == 4
    for row in table.itertuples():
        score = pd.Series(held_out.scores[:, "XY".index(row.side), row.mode - 1], X.index)
        seen = outcome.notna() & score.notna()
        design, w = sm.add_constant(pd.get_dummies(confounds[seen], dtype=float)).iloc[:, :3], weights[seen]
        u, z = (sm.WLS(values[seen], design, w).fit().wresid for values in (score, outcome))
        assert row.n == seen.sum()
        assert row.r == pytest.approx(u @ z / np.sqrt((u @ u) * (z @ z)), abs=1e-6)
        assert row.lower < row.r < row.upper


def test_step_down_equals_the_literal_procedure():
    rng = np.random.default_rng(0)
    chunks = (rng.standard_normal((40, 30)) + rng.random((40, 1))) / 7
    observed, signs = chunks.sum(axis=1), 2 * rng.integers(2, size=(60_000, 30)) - 1
    null, literal, so_far = np.abs(signs @ chunks.T), np.empty(40), 0
    order = np.argsort(-np.abs(observed))
    for i, j in enumerate(order):
        count = np.sum(null[:, order[i:]].max(axis=1) >= abs(observed[j]))
        literal[j] = so_far = max(so_far, (1 + count) / 60_001)
    np.testing.assert_allclose(step_down(observed, chunks.astype(np.float32), signs), literal, atol=1e-4)


def test_one_real_outcome_is_found_among_many(study):
    X, _, fitted, held_out = study
    outcomes = noise(X.index, list(range(300)))
    outcomes[7] = np.exp(outcomes[7] + X.iloc[:, np.abs(fitted.model.x_loadings_[1]).argmax()])
    found = associations_of(fitted, held_out, with_gaps(outcomes), 199)
    assert len(found.table) == 1_200
    assert set(found.table.query("p <= 0.05")["variable"]) == {7}
    assert "7 has marked skew" in repr(found)


def test_a_level_is_set_against_the_rest_and_a_rare_one_is_never_named(study):
    X, _, fitted, held_out = study
    kind = np.random.default_rng(1).choice(["a", "b", "c"], len(X)).astype(object)
    kind[:9] = "Fabry"
    outcomes = pd.DataFrame({"kind": kind, "is_b": kind == "b", "sex": ["f", "m"] * 200}, X.index)
    found = associations_of(fitted, held_out, outcomes, 19)
    table = found.table.query("side == 'X' and mode == 1").set_index(["variable", "level"])
    assert list(table.index) == [("kind", "a"), ("kind", "b"), ("kind", "c"), ("is_b", ""), ("sex", "m")]
    assert table["r"]["kind", "b"] == pytest.approx(table["r"]["is_b", ""])
    assert "Fabry" not in repr(found) + found._repr_html_() + found.notes.to_csv() + found.table.to_csv()


def test_confounds_variables_of_the_model_and_sparse_outcomes_are_named(study):
    X, confounds, fitted, held_out = study
    outcomes = noise(X.index, ["fine"]).assign(
        frailty=np.exp(confounds["age"] / 5),
        site=confounds["site"],
        a2=X["a2"],
        renamed=np.exp(with_gaps(X)["a3"]),
        a4=noise(X.index, [0], 1)[0],
        rare=np.arange(len(X)) < 9,
        code=[f"NHS{i}x" for i in X.index],
    )
    with pytest.warns(UserWarning, match="'frailty' and 'site' is a confound"):
        found = associations_of(fitted, held_out, outcomes, 19)
    assert set(found.table["variable"]) == {"fine", "a2", "renamed", "a4"}
    assert list(found.notes[found.notes["note"].str.contains("in the model, in X")]["variable"]) == [
        "a2",
        "renamed",
    ]
    assert set(found.notes.query("not tested")["variable"]) == {"frailty", "site", "rare", "code"}


def test_a_curve_of_a_confound_in_both_score_and_outcome_is_no_association():
    X, Y = linked(2_000)
    age = noise(X.index, ["age"], 3)
    curve = age["age"].abs()
    fitted, held_out = analysed({"X": X.add(curve, axis=0), "Y": Y.add(curve, axis=0)}, confounds=age)
    outcome = 2 * curve + noise(X.index, ["e"], 4)["e"]
    assert associations_of(fitted, held_out, outcome, 99, adjust="as-given").table["p"].min() == 0.01
    assert associations_of(fitted, held_out, outcome, 99).table["p"].min() > 0.05


def test_an_outcome_that_follows_the_other_side_widens_the_interval_of_a_noisy_score():
    frame = noise(pd.RangeIndex(1, 501), list(range(10)))
    fitted, held_out = analysed({"X": frame.iloc[:, :8], "Y": frame[[8]]}, smcca.CCA(1))
    outcomes = pd.DataFrame({"follows": frame[8] + 0.1 * frame[9], "unrelated": frame[9]})
    table = associations_of(fitted, held_out, outcomes, 19).table.query("side == 'X'")
    follows, unrelated = table["upper"] - table["lower"]
    assert follows / unrelated == pytest.approx(2**0.5, abs=0.1)


def test_outcomes_that_cannot_be_matched_or_tested_are_refused(study):
    X, confounds, fitted, held_out = study
    some = noise(X.index, ["z"])
    for outcomes, message in [
        (some.reset_index(drop=True), "No ID in the outcomes"),
        (some.to_numpy()[:-1], "cannot be matched by position"),
        (pd.concat([some, some]), "is repeated in the outcomes"),
        (some.mask(some > 2, np.inf), "'z' has an infinite value"),
        (confounds["age"], "No outcome can be tested. 'age' is a confound"),
    ]:
        with pytest.raises(smcca.DataError, match=message):
            associations_of(fitted, held_out, outcomes)


def test_ids_match_as_text_and_arrays_by_position():
    X, Y = (side.iloc[::-1] for side in linked())
    fitted, held_out = analysed({"X": X, "Y": Y})
    outcome = X["a0"] + noise(X.index, ["e"])["e"]
    forms = outcome, outcome.to_numpy(), outcome.set_axis(outcome.index.astype(str)).sort_index()
    first, *others = (associations_of(fitted, held_out, form, 19).table["r"] for form in forms)
    assert first.abs().max() > 0.2
    np.testing.assert_allclose(others, [first, first])


def test_families_are_not_taken_for_independent_people():
    """Everyone twice: the same evidence, so the same interval."""
    X, Y = linked(300)
    outcome = X["a0"] + 3 * noise(X.index, ["e"])["e"]

    def twice(table):
        return pd.concat([table, table.set_axis(table.index + 5_000)])

    single = associations_of(*analysed({"X": X, "Y": Y}), outcome, 19).table
    both = analysed({"X": twice(X), "Y": twice(Y)}, groups=twice(X.index.to_series()))
    double = associations_of(*both, twice(outcome), 19).table
    np.testing.assert_allclose(
        double["upper"] - double["lower"], single["upper"] - single["lower"], rtol=0.12
    )


def test_false_positives_in_a_survey():
    scenario, rng = GroupsAndOutcomes(sampling="survey"), np.random.default_rng(0)
    assert sum(associates(Fitted.of(smcca.CCA(1), scenario.draw(rng)), scenario, i) for i in range(40)) <= 5
