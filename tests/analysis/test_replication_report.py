import numpy as np
import pandas as pd
import pytest

import smcca
from smcca.analysis.transfer import correlation_table, replicates, transfer
from smcca.cohort.align import align_sides
from smcca.errors import DataError
from smcca.runner.params import plan_runs
from tests.examples import confounds_for, linked, with_gaps

X, Y = (with_gaps(side, seed=i) for i, side in enumerate(linked(900)))
TABLES = {"x": X, "y": Y, "confounds": confounds_for(X)}
OLD, NEW = ({name: table[rows] for name, table in TABLES.items()} for rows in (slice(500), slice(500, None)))


def as_arguments(tables):
    return {"x": tables["x"]}, {"y": tables["y"]}, tables["confounds"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.npz"
    smcca.save_model(smcca.CCA(2).fit(*as_arguments(OLD)), path)
    return str(path)


def test_a_report_saves_scores_and_a_model_that_another_applies(params_file, run_notebook, tmp_path):
    (tmp_path / "new").mkdir()
    quick = {"n_components": 1, "n_bootstrap": 0, "stability": False, "sensitivity": False}
    asked = {"scores": True, "save_model": True, "block_x": {"transform": "rank-normal"}}
    first = run_notebook(params_file(tmp_path, OLD, **quick, **asked))
    assert "ID and scores" in first.results["notices"][-2]
    assert "sorted values" in first.results["notices"][-1]
    new = NEW | {"x": NEW["x"].iloc[:, ::-1]}
    params = params_file(tmp_path / "new", new, notebook="replication", model="../out/model.npz", scores=True)
    second = run_notebook(params)

    model = smcca.CCA(1, rank_normal=["x"]).fit(*as_arguments(OLD))
    assert second.results["held_out_correlations"] == pytest.approx([model.score(*as_arguments(NEW))])
    assert "Yes for mode 1" in second.results["summary"][0]
    for page, tables in ((first, OLD), (second, NEW)):
        written = pd.read_csv(page.folder / "tables" / "scores.csv", index_col="id")
        u = model.transform(*as_arguments(tables))[0][1].dropna()
        assert written["X_1"].dropna().to_dict() == pytest.approx(u.to_dict())


def test_one_side_alone_is_scored_without_a_correlation(params_file, run_notebook, tmp_path, saved):
    tables = {name: NEW[name] for name in ("x", "confounds")}
    page = run_notebook(params_file(tmp_path, tables, notebook="replication", model=saved, scores=True))
    assert page.results["n"]["analysed"] == len(NEW["x"].dropna(how="all"))
    assert page.results["held_out_correlations"] is None
    assert pd.read_csv(page.folder / "tables" / "scores.csv").columns.tolist() == ["id", "X_1", "X_2"]


def test_shuffled_participants_do_not_replicate(params_file, tmp_path, saved):
    tables = NEW | {"y": NEW["y"].set_axis(np.random.default_rng(1).permutation(NEW["y"].index))}
    params = params_file(tmp_path, tables, notebook="replication", model=saved)
    assert replicates(transfer(plan_runs(str(params))[0].settings())).startswith("Not shown.")


@pytest.mark.parametrize(
    "tables, message",
    [
        ({"ex": X, "confounds": TABLES["confounds"]}, "no block 'ex'"),
        ({"x": X}, "adjusted for age and site"),
        (TABLES | {"x": X.drop(columns="a1")}, "lacks the fitted variables a1"),
    ],
)
def test_what_does_not_match_the_model_is_named(params_file, tmp_path, saved, tables, message):
    params = params_file(tmp_path, tables, notebook="replication", model=saved)
    with pytest.raises(DataError, match=message):
        transfer(plan_runs(str(params))[0].settings())


def test_intervals_cover_the_truth_with_twins():
    rng, r = np.random.default_rng(0), 0.4

    def draw(n):
        x, noise = np.repeat(rng.standard_normal((2, n // 2, 1)), 2, axis=1)
        return x, r * x + np.sqrt(1 - r**2) * noise

    model = smcca.CCA(1).fit(*draw(400))
    tables = [
        correlation_table(model, align_sides(draw(200), groups=np.arange(200) // 2), ["X", "Y"])
        for _ in range(400)
    ]
    ends = pd.concat(tables)
    assert 0.92 <= ((ends["Lower"] < r) & (r < ends["Upper"])).mean() <= 0.98
