"""Saved models: they score as the fitted ones do, hold no individual, and open in every released format."""

import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import smcca
from smcca.cohort.categories import Coding
from smcca.cohort.rank_normal import RankNormal
from smcca.runner.results import read_results
from smcca.storage.anonymous import smoothed
from smcca.storage.format_2 import FIELDS
from tests.examples import confounds_for, linked, with_gaps

X, Y = (with_gaps(table, seed=i) for i, table in enumerate(linked(120)))
C = confounds_for(X)
# Written by each release from synthetic data, with new rows and their scores. They are never regenerated.
KEPT = Path(__file__).with_name("kept")
PINNED = {
    f"{path.parent.name}/{name}": case
    for path in sorted(KEPT.glob("*/scores.json"))
    for name, case in json.loads(path.read_text()).items()
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def reloaded(model, path):
    smcca.save_model(model, path)
    return smcca.load_model(path)


def contents(path):
    """The document's text, and every number in the file."""
    with np.load(path) as archive:
        arrays = dict(archive)
    text, numbers = arrays.pop("document").tobytes().decode(), []
    json.loads(text, parse_float=lambda each: numbers.append(float(each)))
    return text, np.concatenate([numbers, *(array.ravel() for array in arrays.values())])


def holds(numbers, values):
    return np.isclose(numbers[:, None], np.ravel(values), rtol=1e-10, atol=0).any()


@pytest.mark.parametrize(
    "model",
    [
        smcca.CCA(2, ridge=(0.1, 0.3), screen=smcca.Screen(max_same=0.9)),
        smcca.PLS(scale=False, missing="mean+em", missing_options={"max_iter": 500}),
        smcca.SparseCCA(l1_bound=np.array([0.7, 0.8]), n_nonzero=(2, None), missing_confounds="keep"),
    ],
)
def test_a_loaded_model_gives_the_same_scores(model, path):
    x, y, c = X.assign(flat=1.0), Y.set_axis(range(4), axis=1), C.assign(age=C.age.mask(C.index % 9 == 0))
    loaded = reloaded(model.fit(x, y, c), path)
    assert (type(loaded), loaded.solution.criterion) == (type(model), model.solution.criterion)
    assert (loaded.screen, loaded.record_.missing) == (model.screen, model.missing)
    for ours, theirs in zip(loaded.transform(x, y, c), model.transform(x, y, c), strict=True):
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-9)
    pd.testing.assert_frame_equal(loaded.y_loadings_, model.y_loadings_)
    pd.testing.assert_frame_equal(loaded.dropped_, model.dropped_)
    assert list(path.parent.iterdir()) == [path]


def test_format_2_has_a_key_for_every_field():
    unsaved = {
        (kind, f.name) for kind, keys in FIELDS.items() for f in fields(kind) if f.name not in keys.values()
    }
    assert unsaved == {(Coding, "rare")}


def test_multiset_and_wide_models_survive_saving(path):
    sets = {"a": X.iloc[:, :2], "b": X.iloc[:, 2:], "c": Y}
    model = smcca.MultisetCCA().fit(sets)
    assert reloaded(model, path).score(sets) == pytest.approx(model.score(sets))
    x, y = linked(60, 3_000, 4)
    model = smcca.CCA(2, n_pcs=(5, 4)).fit(with_gaps(x), y)
    loaded = reloaded(model, path)
    assert loaded.record_.reduced == model.record_.reduced != ()
    assert_allclose(loaded.transform(with_gaps(x, seed=1)), model.transform(with_gaps(x, seed=1)))


def test_a_cohorts_decisions_are_saved_and_apply_to_raw_data(path):
    rng, (x, y) = np.random.default_rng(0), linked(2_000)
    c = confounds_for(x).rename(columns={"site": "region"}).assign(batch=rng.integers(1, 7, 2_000))
    sites = pd.Series(rng.choice(list("abc"), 2_000), x.index)
    curve = (
        ((c.age - 55) / 10) ** 2 + (c.region == "north") * (c.age - 55) / 10 + c.batch % 2 + (sites == "a")
    )
    x = with_gaps(np.exp(x / 2).add(curve, axis=0)).assign(kind=rng.choice(["p", "q", "r"], 2_000))
    y = y.add(curve, axis=0).assign(zeros=rng.poisson(0.3, 2_000))
    cohort = smcca.Cohort({"X": x, "Y": y}, c, sites=sites)
    assert {"the sites", "batch as categories", "a spline of age", "age by region"} <= {
        *cohort.decisions().terms
    }
    model = smcca.CCA(2).fit_cohort(cohort.aligned())
    loaded = reloaded(model, path)
    for scores, own, ours in zip(
        model.cohort_scores(cohort.aligned()),
        model.transform(x, y, c, sites=sites),
        loaded.transform(x, y, c, sites=sites),
        strict=True,
    ):
        assert_allclose(own, scores, atol=1e-9)
        assert (ours - own).std().max() < 0.02
    assert_allclose(loaded.cohort_scores(cohort.aligned())[1], ours)
    assert_allclose(reloaded(loaded, path).transform(None, y, c, sites=sites), ours)
    with pytest.raises(smcca.DataError, match="adjusted for sites"):
        loaded.transform(x, y, c)


@given(st.integers(0, 10**6), st.integers(5, 3_000), st.sampled_from([0, 1, 2, 12]), st.floats(0, 0.8))
def test_smoothed_quantiles_keep_common_values_and_no_other(seed, n, digits, zeros):
    rng = np.random.default_rng(seed)
    column = rng.lognormal(size=n).round(digits) * (rng.random(n) > zeros)
    column[0] = 1e6 + rng.random()
    exact = RankNormal.fit(column)
    smooth, common = smoothed(exact), exact.counts >= 5
    assert (np.diff(smooth.values) > 0).all() and (np.diff(smooth.scores) > 0).all()
    if common.any():
        assert_allclose(smooth(exact.values[common]), exact.scores[common])
    if digits == 12:
        assert not holds(smooth.values, exact.values[~common])
    if n > 200:
        assert smooth.values[-1] < 1e4
        assert np.std(smooth(column) - exact(column)) < (0.05 if n > 1_000 else 0.12)


def test_the_file_holds_no_value_no_rare_level_and_no_small_count(path):
    x, y = linked(300)
    x = np.exp(x).assign(
        grade=pd.Categorical(["low", "mid"] * 149 + ["mid", "dire"], ["low", "mid", "dire"], True)
    )
    x = x.assign(job=["nurse"] * 149 + ["baker"] * 149 + ["bishop", "nurse"])
    c = confounds_for(x)
    c.iloc[5, 1], c.iloc[7:10, 0] = "Rockall", np.nan
    model = smcca.CCA(2, rank_normal=["X"]).fit(x, y, c)
    loaded = reloaded(model, path)
    text, numbers = contents(path)
    assert not any(word in text for word in ("Rockall", "bishop", "dire"))
    assert not holds(numbers, pd.concat([x.iloc[:, :5], y, c.age], axis=1).dropna())
    assert (model.counts_.analysed, loaded.counts_.analysed, loaded.record_.effective_n) == (297, 300, 300)
    differences = (loaded.transform(x, confounds=c) - model.transform(x, confounds=c)).drop(c.index[5])
    assert (differences.std() < 0.04 * np.linalg.norm(model.x_weights_, axis=0)).all()  # 0.03 a variable
    assert differences.iloc[-1].abs().max() < 0.3


@pytest.mark.parametrize(
    "how", ["own level", "own flag", "alone at a site", "one cell at a site", "coded site"]
)
def test_no_effect_rests_on_one_person(how, path):
    """Someone with an effect of their own is fitted exactly, so a score of 0 would give away their values."""
    x, y = linked(600)
    site = pd.Series(np.arange(600) % 6, x.index)
    y = y.add(site % 2, axis=0)
    person, others = x.index[3], (site == 3) & (x.index != x.index[3])
    c = pd.DataFrame({"age": confounds_for(x).age, "site": site if how == "coded site" else site.astype(str)})
    if how == "own level":
        c.loc[person, "site"] = "elsewhere"
    elif how == "own flag":
        c["flag"] = 1.0 * (c.index == person)
    else:
        y.loc[others, "b0" if how == "one cell at a site" else y.columns] = np.nan

    def expected_b0(value):
        changed = y.copy()
        changed.loc[person, "b0"] = value
        cohort = smcca.Cohort({"X": x.add(site % 2, axis=0), "Y": changed}, c, transform="none")
        model = smcca.CCA(1, missing="mean+em").fit_cohort(cohort.aligned())
        found = []
        for steps in (model.solution.scorer.steps, reloaded(model, path).solution.scorer.steps):
            design = steps.design.matrix(steps.confounds_of(cohort.aligned()))
            found.append(steps.regression.shift[5] + design @ steps.regression.effects[:, 5])
        return found

    (fitted, saved), (_, saved_otherwise) = expected_b0(4.0), expected_b0(-4.0)
    assert fitted[3] == pytest.approx(4.0, abs=0.01)
    assert_allclose(saved, saved_otherwise, atol=1e-6)
    assert_allclose(saved[site != 3], fitted[site != 3], atol=1e-6)


def tables(stored):
    if stored is None or "columns" not in stored:
        return stored and {name: tables(each) for name, each in stored.items()}
    return pd.DataFrame(**stored).fillna(np.nan).infer_objects()


def scores_of(model, case):
    sides, confounds = tables(case["sides"]), tables(case["confounds"])
    if isinstance(model, smcca.MultisetCCA):
        return np.hstack(list(model.transform(sides, confounds).values()))
    return np.hstack(model.transform(*sides.values(), confounds, sites=tables(case.get("sites"))))


@pytest.mark.parametrize(("name", "case"), PINNED.items(), ids=PINNED)
def test_a_kept_model_scores_as_it_did_and_can_be_saved_again(name, case, path):
    model = smcca.load_model(KEPT / f"{name}.npz")
    pinned = np.hstack(list(tables(case["scores"]).values()))
    assert_allclose(scores_of(model, case), pinned, atol=1e-7)
    assert_allclose(model.correlations_, case["correlations"])
    loadings = model.loadings_["a"] if name.endswith("multiset") else model.x_loadings_
    assert_allclose(loadings, tables(case["loadings"]), atol=1e-8)
    assert_allclose(scores_of(reloaded(model, path), case), pinned, atol=0.15 if "rank" in name else 1e-7)


@pytest.mark.parametrize("name", ["rank-normal", "text-confounds", "sparse", "multiset", "wide", "blocks"])
def test_a_format_1_model_has_the_same_held_out_correlation(name):
    """Not the model that kept missing confounds: `score` now leaves out anyone who lacks one."""
    model, case = smcca.load_model(KEPT / "format-1" / f"{name}.npz"), PINNED[f"format-1/{name}"]
    sides = tables(case["sides"])
    sides = [sides] if name == "multiset" else sides.values()
    assert model.score(*sides, tables(case["confounds"])) == pytest.approx(case["score"])


def test_saving_a_format_1_model_again_removes_its_participants_values(path):
    model = smcca.load_model(KEPT / "format-1" / "model.npz")
    assert_allclose(model.transform(X, confounds=C).iloc[1], [-1.7286941, -0.1673392], atol=1e-6)
    assert (model.counts_.enrolled, model.record_) == (120, None)
    smcca.save_model(model, path)
    assert holds(contents(KEPT / "format-1" / "model.npz")[1], X.stack().dropna())
    assert not holds(contents(path)[1], pd.concat([X, Y], axis=1).stack().dropna())


def test_the_ties_of_a_format_1_model_are_recovered():
    maps = smcca.load_model(KEPT / "format-1" / "rank-normal.npz").solution.scorer.steps.blocks[0].rank_normal
    for each in maps:
        assert each.counts.min() == 1 < each.counts.max()
        assert_array_equal(RankNormal.fit(np.repeat(each.values, each.counts)).scores, each.scores)


def test_a_format_1_results_file_is_read():
    assert read_results(KEPT / "format-1")["format_version"] == 1


def rewritten(path, **changes):
    with np.load(path) as archive:
        arrays = dict(archive)
    document = json.loads(arrays["document"].tobytes()) | changes.pop("document", {})
    np.savez(path, **arrays | changes | {"document": np.frombuffer(json.dumps(document).encode(), np.uint8)})
    return path


def test_newer_and_absent_files_and_other_objects_are_refused(path):
    with pytest.raises(smcca.DataError, match="Cannot read"):
        smcca.load_model(path)
    smcca.save_model(smcca.CCA().fit(X, Y), path)
    with pytest.raises(smcca.DataError, match="Upgrade smcca"):
        smcca.load_model(rewritten(path, document={"format_version": 3}))
    with pytest.raises(smcca.DataError, match=r"analysis\.model"):
        smcca.save_model(X, path)


def test_any_damage_is_refused(path):
    smcca.save_model(smcca.CCA(2, rank_normal=True).fit(X, Y, C), path)
    whole = path.read_bytes()
    with np.load(path) as archive:
        arrays = dict(archive)
    keys = json.loads(arrays.pop("document").tobytes()).keys() - {"smcca_version", "record", "fingerprint"}
    damage = [{name: a[1:]} for name, a in arrays.items()] + [
        {name: a * np.nan} for name, a in arrays.items()
    ]
    damage += [{"array0": np.array([{"needs": "pickle"}])}, *({"document": {key: "?"}} for key in keys)]
    for changes in damage:
        path.write_bytes(whole)
        with pytest.raises(smcca.DataError, match="damaged"):
            smcca.load_model(rewritten(path, **changes))
    for broken in (b"", whole[:200], whole[:3_000] + bytes(50) + whole[3_050:]):
        path.write_bytes(broken)
        with pytest.raises(smcca.DataError, match="damaged"):
            smcca.load_model(path)
