import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import smcca
from tests.examples import confounds_for, linked, with_gaps

X, Y = (with_gaps(table, seed=i) for i, table in enumerate(linked(120)))
C = confounds_for(X)


@pytest.mark.parametrize(
    "model",
    [
        smcca.CCA(2, ridge=(0.1, 0.3), rank_normal={"X"}, screen=smcca.Screen(max_same=0.9)),
        smcca.PLS(scale=False, missing="mean+em", missing_options={"max_iter": 500}),
        smcca.SparseCCA(l1_bound=np.array([0.7, 0.8]), missing_confounds="keep"),
    ],
)
def test_a_loaded_model_gives_the_same_scores(model, tmp_path):
    x, y = X.assign(flat=1.0), Y.set_axis(range(4), axis=1)
    smcca.save_model(model.fit(x, y, C), tmp_path / "model")
    loaded = smcca.load_model(tmp_path / "model")
    assert type(loaded) is type(model)
    assert loaded.screen == model.screen
    for ours, theirs in zip(loaded.transform(x, y, C), model.transform(x, y, C), strict=True):
        pd.testing.assert_frame_equal(ours, theirs)
    pd.testing.assert_frame_equal(loaded.y_loadings_, model.y_loadings_)
    pd.testing.assert_frame_equal(loaded.dropped_, model.dropped_)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_multiset_model_survives_saving(tmp_path):
    sets = {"a": X.iloc[:, :2], "b": X.iloc[:, 2:], "c": Y}
    model = smcca.MultisetCCA().fit(sets)
    smcca.save_model(model, tmp_path / "model.npz")
    assert smcca.load_model(tmp_path / "model.npz").score(sets) == model.score(sets)


def test_format_version_1_still_opens():
    """The file was saved from the synthetic X, Y and C above, and is never regenerated."""
    model = smcca.load_model(Path(__file__).with_name("kept") / "format-1" / "model.npz")
    assert_allclose(model.transform(X, confounds=C).iloc[1], [-1.7286941, -0.1673392], atol=1e-6)
    assert model.counts_.enrolled == 120


def rewritten(path, **changes):
    with np.load(path) as archive:
        arrays = dict(archive)
    document = json.loads(arrays["document"].tobytes()) | changes.pop("document", {})
    np.savez(path, **arrays | changes | {"document": np.frombuffer(json.dumps(document).encode(), np.uint8)})
    return path


def test_newer_damaged_and_pickled_files_are_refused(tmp_path):
    path = tmp_path / "model.npz"
    model = smcca.CCA().fit(X, Y)
    smcca.save_model(model, path)
    with pytest.raises(smcca.DataError, match="Upgrade smcca"):
        smcca.load_model(rewritten(path, document={"format_version": 2}))
    smcca.save_model(model, path)
    with pytest.raises(smcca.DataError, match="not a model saved by smcca"):
        smcca.load_model(rewritten(path, array0=np.array([{"needs": "pickle"}], dtype=object)))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(smcca.DataError, match="damaged"):
        smcca.load_model(path)
    with pytest.raises(smcca.DataError, match="Cannot read"):
        smcca.load_model(tmp_path / "absent.npz")
