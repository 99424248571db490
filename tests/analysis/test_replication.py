import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import smcca
from smcca import plot
from tests.examples import confounds_for, linked, literal_residuals, with_gaps

X, Y = (with_gaps(side, seed=i) for i, side in enumerate(linked(900)))
TABLES = {"x": np.exp(X), "y": Y, "confounds": confounds_for(X)}
OLD, NEW = ({name: table[rows] for name, table in TABLES.items()} for rows in (slice(500), slice(500, None)))
KEPT = Path(__file__).parents[1] / "kept" / "format-1"


def cohort_of(tables, **options):
    blocks = {name: table for name, table in tables.items() if name != "confounds"}
    return smcca.Cohort(blocks, tables.get("confounds"), **options)


def as_arguments(tables):
    return {"x": tables["x"]}, {"y": tables["y"]}, tables["confounds"]


def reloaded(model, folder):
    smcca.save_model(model, folder / "model.npz")
    return folder / "model.npz"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return reloaded(smcca.analyse(cohort_of(OLD), model=smcca.CCA(2)).model, tmp_path_factory.mktemp("saved"))


def test_a_report_applies_the_saved_transforms_to_untransformed_data(
    params_file, run_notebook, tmp_path, saved
):
    new = NEW | {"x": NEW["x"].iloc[:, ::-1]}
    page = run_notebook(params_file(tmp_path, new, notebook="replication", model=str(saved), scores=True))

    model = smcca.load_model(saved)
    assert "Yes for mode" in page.results["summary"][0]
    assert "rank-normal transform was applied to 5 variables" in page.text
    written = pd.read_csv(page.folder / "tables" / "scores.csv", index_col="id")
    u, v = (side[1] for side in model.transform(*as_arguments(NEW)))
    assert written["X_1"].dropna().to_dict() == pytest.approx(u.dropna().to_dict())
    assert abs(written["X_1"].skew()) < 0.5
    both = pd.DataFrame({"u": u, "v": v}).dropna()
    expected = literal_residuals(both, NEW["confounds"].loc[both.index]).corr().iloc[0, 1]
    assert page.results["r"][0] == page.results["held_out_correlations"][0] == pytest.approx(expected)


def test_one_side_alone_is_scored_without_a_correlation(params_file, run_notebook, tmp_path, saved):
    tables = {name: NEW[name] for name in ("x", "confounds")}
    page = run_notebook(params_file(tmp_path, tables, notebook="replication", model=str(saved), scores=True))
    assert page.results["n"]["analysed"] == len(NEW["x"].dropna(how="all"))
    assert page.results["held_out_correlations"] is None
    assert pd.read_csv(page.folder / "tables" / "scores.csv").columns.tolist() == ["id", "X_1", "X_2"]


def test_shuffled_participants_do_not_replicate(saved):
    tables = NEW | {"y": NEW["y"].set_axis(np.random.default_rng(1).permutation(NEW["y"].index))}
    found = smcca.replicate(saved, cohort_of(tables))
    assert found.replicated == []
    assert "Does it replicate? Not shown." in repr(found)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"ex": X, "confounds": TABLES["confounds"]}, "no block 'ex'"),
        ({"x": X}, "adjusted for age and site"),
        (NEW | {"x": NEW["x"].drop(columns="a1")}, "lacks the fitted variables a1"),
    ],
)
def test_what_does_not_match_the_model_is_named(saved, tables, message):
    with pytest.raises(smcca.DataError, match=message):
        smcca.replicate(saved, cohort_of(tables))


@pytest.mark.parametrize(
    "rows", [slice(500), slice(None, None, -1), slice(10, 480)], ids=["same", "more", "most"]
)
def test_the_training_sample_is_refused_also_within_a_larger_one(saved, rows):
    with pytest.raises(smcca.DataError, match="includes participants that the model was fitted to"):
        smcca.replicate(saved, cohort_of({name: table[rows] for name, table in TABLES.items()}))


def test_a_small_training_sample_of_an_estimator_is_refused(tmp_path):
    x, y = linked(30, 2, 2)
    path = reloaded(smcca.CCA(1, rank_normal=True).fit({"x": x}, {"y": y}), tmp_path)
    with pytest.raises(smcca.DataError, match="fitted to"):
        smcca.replicate(path, cohort_of({"x": x, "y": y}))


@pytest.mark.parametrize("gaps", [False, True])
def test_the_training_sample_is_refused_under_other_ids(gaps):
    tables = OLD if gaps else dict(zip("xy", linked(200), strict=True))
    model = smcca.CCA(1).fit({"x": tables["x"]}, {"y": tables["y"]}, tables.get("confounds"))
    with pytest.raises(smcca.DataError, match="fitted to"):
        smcca.replicate(
            model, cohort_of({name: table.rename("p{}".format) for name, table in tables.items()})
        )


def test_other_people_with_the_same_ids_counts_and_variances_are_accepted():
    def standardised(seed):
        sides = linked(400)
        half = (side.iloc[seed::2].reset_index(drop=True) for side in sides)
        return dict(zip("xy", ((side - side.mean()) / side.std(ddof=0) for side in half), strict=True))

    model = smcca.analyse(cohort_of(standardised(0)), model=smcca.CCA(1)).model
    assert smcca.replicate(model, cohort_of(standardised(1))).replicated == [1]


def test_a_format_1_model_scores_new_people_as_the_estimator_does():
    model = smcca.load_model(KEPT / "rank-normal.npz")
    case = json.loads((KEPT / "scores.json").read_text())["rank-normal"]
    tables = {name: pd.DataFrame(**table) for name, table in case["sides"].items()}
    confounds = case["confounds"] and pd.DataFrame(**case["confounds"])
    found = smcca.replicate(KEPT / "rank-normal.npz", smcca.Cohort(tables, confounds))
    expected = model.transform(*tables.values(), confounds)[0][1].dropna()
    assert found.scores()["X_1"].dropna().to_dict() == pytest.approx(expected.to_dict())
    assert "Not known: too few" in repr(found)


def test_new_sites_are_scored_and_their_differences_are_no_link():
    rng = np.random.default_rng(0)
    x, y = linked(400)
    old = smcca.Cohort({"x": x, "y": y}, sites=pd.Series(rng.choice(["a", "b"], 400), x.index))
    sites = pd.Series(rng.choice(["c", "d"], 400), x.index)
    noise = {
        name: t * 0 + rng.normal(size=t.shape) + 5 * (sites == "c").to_numpy()[:, None]
        for name, t in old.blocks.items()
    }
    for fitted_to in (old, smcca.Cohort(old.blocks)):
        found = smcca.replicate(smcca.analyse(fitted_to), smcca.Cohort(noise, sites=sites))
        assert found.table["r"].abs().max() < 0.15
        assert found.scores().notna().all(axis=None) and len(found.scores()) == 400


def test_whole_number_weights_give_the_correlation_of_repeated_rows(saved):
    weights = pd.Series(np.random.default_rng(0).integers(0, 4, 400), NEW["x"].index)
    repeated = {
        name: table.loc[weights.index.repeat(weights)].reset_index(drop=True) for name, table in NEW.items()
    }
    weighted = smcca.replicate(saved, cohort_of(NEW, weights=weights, adjust="as-given"))
    expected = smcca.replicate(saved, cohort_of(repeated, adjust="as-given"))
    np.testing.assert_allclose(weighted.table["r"], expected.table["r"])
    assert weighted.table["lower"][0] < expected.table["lower"][0]


def test_sets_that_never_meet_leave_the_other_pairs_standing():
    x, y = linked(900)
    sets = {"a": x.iloc[:, :3], "b": x.iloc[:, 3:], "c": y}
    model = smcca.MultisetCCA(1).fit({name: table[:400] for name, table in sets.items()})
    found = smcca.replicate(
        model, smcca.Cohort({"a": sets["a"][400:], "b": sets["b"][400:650], "c": y[650:]})
    )
    assert found.table["sides"].tolist() == ["a with b", "a with c"]
    assert found.notices[0].startswith("b and c are not correlated")
    drawn = plot.replication(found).axes[0].collections[1].get_offsets()[:, 0]
    np.testing.assert_allclose(drawn, found.table["r"])
    assert plot.scores(found).axes[0].has_data()


def test_intervals_cover_the_truth_with_weighted_twins():
    rng, r = np.random.default_rng(0), 0.4

    def draw(n):
        x, noise = np.repeat(rng.standard_normal((2, n // 2, 1)), 2, axis=1)
        return {"x": x, "y": r * x + np.sqrt(1 - r**2) * noise}

    model = smcca.analyse(smcca.Cohort(draw(400))).model
    design = {"groups": np.arange(200) // 2, "weights": rng.uniform(1, 4, 200), "transform": "none"}
    ends = pd.concat(smcca.replicate(model, smcca.Cohort(draw(200), **design)).table for _ in range(250))
    assert 0.91 <= ((ends["lower"] < r) & (r < ends["upper"])).mean() <= 0.98


def test_the_count_beside_r_is_of_those_who_were_correlated():
    x, y = linked(600)
    model = smcca.CCA(1).fit({"x": x[:300]}, {"y": y[:300]})
    age = confounds_for(x)["age"][340:]
    found = smcca.replicate(model, smcca.Cohort({"x": x[300:], "y": y[300:]}, age))
    assert found.to_dict()["n"] == {"enrolled": 300, "analysed": 260, "overlap": 260}
    assert len(found.scores()) == 300
